"""The mean of a Pólya tree: a base law, cut into equally likely leaves that are then reweighted."""

import abc
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from copulax.margins.laws import Student
from copulax.margins.predictive import PredictiveLaw
from copulax.numerics.precision import matmul
from copulax.numerics.unit import interior

_DF = 5.0


def leaf_of(u: Array, leaves: int) -> Array:
    """The leaf that holds a point of [0, 1]. Leaves are half-open, the last closed."""
    return jnp.clip(u * leaves, 0, leaves - 1).astype(np.int32)


def _running(values: Array) -> Array:
    return jnp.cumulative_sum(values, axis=-1, include_initial=True)


class LeafLaw(PredictiveLaw):
    """The law of location + scale·z, where z follows the base law within each leaf.

    Attributes:
        probabilities: Those of the leaves, along the last axis.
        empty: Whether the query had no neighbours, so that its law is the prior's.
    """

    location: Array
    scale: Array
    probabilities: Array
    empty: Array

    @classmethod
    def of(cls, location: Any, scale: Any, probabilities: Array, empty: Any) -> Self:
        """A law whose other arguments broadcast against the rows of `probabilities`."""
        location, scale, flags = (
            jnp.broadcast_to(values, probabilities.shape[:-1])
            for values in (location, scale, empty)
        )
        return cls(location, scale, probabilities, flags)

    @abc.abstractmethod
    def _base(self, z: Array) -> tuple[Array, Array]:
        """The base law's log density and CDF."""

    @abc.abstractmethod
    def _base_quantile(self, u: Array) -> Array: ...

    @abc.abstractmethod
    def _base_partial_mean(self, z: Array) -> Array:
        """∫ t f(t) dt up to z, for the base law's density f."""

    @staticmethod
    @abc.abstractmethod
    def host_quantile(u: np.ndarray) -> np.ndarray:
        """The base law's quantiles, for tables that are made while tracing."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.location.shape

    @property
    def leaves(self) -> int:
        return self.probabilities.shape[-1]

    def _mean(self) -> Array:
        return self.location + self.scale * matmul(self.probabilities, self._leaf_moments()[0])

    def _sd(self) -> Array:
        means, variances, _ = self._leaf_moments()
        gaps = means - matmul(self.probabilities, means)[..., None]
        return self.scale * jnp.sqrt(jnp.sum(self.probabilities * (variances + gaps**2), axis=-1))

    def _crps(self, y: Array) -> Array:
        """z (2F(z) - 1) - 2 E[Z; Z ≤ z] + 2 E[Z (1 - F(Z))], in the base law's units."""
        (means, _, products), shares = self._leaf_moments(), self.probabilities
        z = (y - self.location) / self.scale
        leaf = leaf_of(self._base(z)[1], self.leaves)
        within = self.leaves * self._base_partial_mean(z) - _running(means)[leaf]
        partial = self._pick(_running(shares * means), leaf) + self._pick(shares, leaf) * within
        rest = jnp.sum(shares * ((1 - self._totals()[..., :-1]) * means - shares * products), -1)
        return self.scale * (z * (2 * self._cdf(y) - 1) - 2 * partial + 2 * rest)

    def _leaf_moments(self) -> Array:
        """In each leaf, z's mean, its variance, and its mean product with its rank from 0 to 1."""
        steps = np.linspace(-2.8, 2.8, 57)  # The tanh-sinh rule copes with the unbounded leaves.
        ranks = special.expit(np.pi * np.sinh(steps))
        weights = np.cosh(steps) * ranks * (1 - ranks)
        weights /= weights.sum()
        z = self.host_quantile((np.arange(self.leaves)[:, None] + ranks) / self.leaves)
        means = z @ weights
        moments = means, (z - means[:, None]) ** 2 @ weights, z * ranks @ weights
        return jnp.asarray(np.stack(moments), self.dtype)

    def _log_prob(self, y: Array) -> Array:
        log_prob, u = self._base((y - self.location) / self.scale)
        share = self._pick(self.probabilities, leaf_of(u, self.leaves))
        return log_prob + jnp.log(self.leaves * share / self.scale)

    def _cdf(self, y: Array) -> Array:
        u = self._base((y - self.location) / self.scale)[1]
        leaf = leaf_of(u, self.leaves)
        below, above = self._ends(leaf)
        return below + (above - below) * (u * self.leaves - leaf)

    def _icdf(self, q: Array) -> Array:
        totals = self._totals()

        def halve(level: Array, leaf: Array) -> Array:
            middle = leaf + (self.leaves >> (level + 1)).astype(leaf.dtype)
            return jnp.where(self._pick(totals, middle) <= q, middle, leaf)

        leaf = jax.lax.fori_loop(
            0, self.leaves.bit_length() - 1, halve, jnp.zeros(q.shape, np.int32)
        )
        below, above = self._ends(leaf)
        within = jnp.where(q < above, (q - below) / (above - below), 1)
        return self.location + self.scale * self._base_quantile((leaf + within) / self.leaves)

    def _totals(self) -> Array:
        """The CDF at the leaves' edges, from exactly 0 to exactly 1."""
        return jnp.minimum(_running(self.probabilities), 1).at[..., -1].set(1)

    def _ends(self, leaf: Array) -> tuple[Array, Array]:
        totals = self._totals()
        return self._pick(totals, leaf), self._pick(totals, leaf + 1)

    def _pick(self, table: Array, column: Array) -> Array:
        """Each law's entry in `table`, without repeating the table for each argument."""
        row = np.arange(math.prod(self.batch_shape)).reshape(self.batch_shape)
        return table.reshape(-1, table.shape[-1])[row, column]


class Histogram(LeafLaw):
    """Equal cells between `location` and `location + scale`, and no mass outside them."""

    def _base(self, z: Array) -> tuple[Array, Array]:
        return jnp.where((z < 0) | (z > 1), -jnp.inf, 0), jnp.clip(z, 0, 1)

    def _base_quantile(self, u: Array) -> Array:
        return u

    def _base_partial_mean(self, z: Array) -> Array:
        return jnp.clip(z, 0, 1) ** 2 / 2

    @staticmethod
    def host_quantile(u: np.ndarray) -> np.ndarray:
        return u


class StudentLeaves(LeafLaw):
    """Leaves of Student's t with five degrees of freedom, which cover the whole line."""

    def _base(self, z: Array) -> tuple[Array, Array]:
        df = jnp.asarray(_DF, z.dtype)
        u = jnp.where(jnp.isinf(z), z > 0, Student().cdf(z, df).p)
        return Student().log_prob(z, df), u

    def _base_quantile(self, u: Array) -> Array:
        z = Student().quantile(interior(u), jnp.asarray(_DF, u.dtype))
        return jnp.where(u <= 0, -jnp.inf, jnp.where(u >= 1, jnp.inf, z))

    def _base_partial_mean(self, z: Array) -> Array:
        constant = math.sqrt(_DF) / ((_DF - 1) * float(special.beta(_DF / 2, 0.5)))
        return -constant * (1 + z * z / _DF) ** ((1 - _DF) / 2)

    @staticmethod
    def host_quantile(u: np.ndarray) -> np.ndarray:
        return special.stdtrit(_DF, u)
