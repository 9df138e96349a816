"""The mean of a Pólya tree: a base law, cut into equally likely leaves that are then reweighted."""

import abc
import math
from typing import Self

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
    def of(cls, location: Array, scale: Array, probabilities: Array, empty: Array | bool) -> Self:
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
    def _leaf_means(self) -> np.ndarray: ...

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.location.shape

    @property
    def leaves(self) -> int:
        return self.probabilities.shape[-1]

    def _mean(self) -> Array:
        means = jnp.asarray(self._leaf_means(), self.dtype)
        return self.location + self.scale * matmul(self.probabilities, means)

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
        totals = jnp.cumulative_sum(self.probabilities, axis=-1, include_initial=True)
        return jnp.minimum(totals, 1).at[..., -1].set(1)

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

    def _leaf_means(self) -> np.ndarray:
        return (np.arange(self.leaves) + 0.5) / self.leaves


class StudentLeaves(LeafLaw):
    """Leaves of Student's t with five degrees of freedom, which cover the whole line."""

    @staticmethod
    def edges(leaves: int) -> np.ndarray:
        """The values of z that part the leaves."""
        return special.stdtrit(_DF, np.arange(1, leaves) / leaves)

    def _base(self, z: Array) -> tuple[Array, Array]:
        df = jnp.asarray(_DF, z.dtype)
        u = jnp.where(jnp.isinf(z), z > 0, Student().cdf(z, df).p)
        return Student().log_prob(z, df), u

    def _base_quantile(self, u: Array) -> Array:
        z = Student().quantile(interior(u), jnp.asarray(_DF, u.dtype))
        return jnp.where(u <= 0, -jnp.inf, jnp.where(u >= 1, jnp.inf, z))

    def _leaf_means(self) -> np.ndarray:
        # ∫ z t(z) dz = -(ν + z²) t(z) / (ν - 1), which vanishes at both ends.
        height = (1 + self.edges(self.leaves) ** 2 / _DF) ** ((1 - _DF) / 2)
        integral = -height * math.sqrt(_DF) / ((_DF - 1) * special.beta(_DF / 2, 0.5))
        return self.leaves * np.diff(integral, prepend=0, append=0)
