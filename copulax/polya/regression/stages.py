"""The three stages of y = m(x) + s(x)·z, each with a kernel of its own.

A stage's `loss` is the mean negative log score of some rows, each predicted without its groups.
"""

import functools
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import epsilon
from copulax.numerics.sweep import inverses
from copulax.polya.regression.neighbours import Kernel, Neighbours
from copulax.polya.regression.sample import BATCH, Sample, floats_as, places
from copulax.polya.regression.splits import shift_averaged
from copulax.polya.regression.standard import Standardised

LEVELS = 7
_SMALLEST_SCALE = 1e-3
_RATE = 0.2
# The priors' scales. Residuals say far less than responses do about which covariates matter.
_BROAD, _COVARIATE, _RESIDUAL = 3.0, 1.5, 0.4


class Location(NamedTuple):
    """A local linear fit, whose slopes shrink by a ridge penalty for each covariate."""

    kernel: Kernel
    log_ridge: Any
    ridge_offsets: Any

    @classmethod
    def prior(cls, data: Standardised) -> tuple["Location", "Location"]:
        """The centre, at which the search starts, and the scale of each parameter."""
        each = _freedom(data)
        centre = cls(Kernel(data.screen.log_relevance, 0.0, 1.0), -2.0, 0 * each)
        return centre, cls(_spread(_COVARIATE * each), _BROAD, _COVARIATE * each)

    def estimate(self, near: Neighbours, data: Standardised, queries: Array) -> tuple[Array, Array]:
        """The fit at each query, and the part of the query that the same fit of x would miss."""
        sample, sloped = data.sample, data.screen.sloped
        numeric = ~sample.categorical[sloped, None]
        x = sample.x[sloped] * numeric
        sums = near.products(jnp.vstack([jnp.ones_like(sample.y), sample.y, x]).T)
        total = sums[:, 0, 0] + 1e-10
        moments = jnp.moveaxis(sums, 0, -1) / total
        mean = moments[0, 1:]
        covariance = moments[1:, 1:] - mean[:, None] * mean
        ridge = jnp.exp(self.log_ridge + self.ridge_offsets)[sloped, None] / total
        # This outweighs rounding in the covariance, which so stays positive definite.
        ridge += 1e-5 + 64 * epsilon(x) * mean[1:] ** 2
        matrix = covariance[1:, 1:] + jnp.eye(len(x), dtype=x.dtype)[..., None] * ridge
        lever = _solve(matrix, queries[sloped] * numeric - mean[1:])
        missed = ridge * lever
        if len(sloped) < len(queries):
            smoother = near.tilted(1 - (lever * mean[1:]).sum(axis=0), lever.T, x.T)
            missed = queries - smoother.total(sample.x.T).T / total
        return mean[0] + (lever * covariance[0, 1:]).sum(axis=0), missed

    def held_out(self, data: Standardised, _: None, rows: Array) -> Array:
        """The residuals of rows that are left out of the local and the global fit alike."""
        own = data.sample.take(rows)
        fitted, missed = self.estimate(data.others(self.kernel, rows), data, own.x)
        return own.y - fitted + (missed * data.influence[:, rows]).sum(axis=0)

    def loss(self, data: Standardised, _: None, rows: Array) -> Array:
        return jnp.log(jnp.mean(self.held_out(data, None, rows) ** 2) + 1e-8) / 2


class Scale(NamedTuple):
    """A local mean of the residuals' sizes, drawn towards their overall mean."""

    kernel: Kernel
    log_pull: Any

    @classmethod
    def prior(cls, data: Standardised) -> tuple["Scale", "Scale"]:
        each = _freedom(data)
        return cls(Kernel(0 * each, 0.5, 0.0), 2.0), cls(_spread(_RESIDUAL * each), _BROAD)

    def estimate(self, near: Neighbours, sample: Sample, sizes: Array) -> Array:
        weight, total = near.total(jnp.column_stack([jnp.ones_like(sizes), sizes])).T
        pull = jnp.exp(self.log_pull)
        scale = (total + pull * sample.average(sizes)) / (weight + pull)
        return jnp.maximum(scale, _SMALLEST_SCALE)

    def held_out(self, data: Standardised, sizes: Array, rows: Array) -> Array:
        return self.estimate(data.others(self.kernel, rows), data.sample, sizes)

    def loss(self, data: Standardised, sizes: Array, rows: Array) -> Array:
        scale = self.held_out(data, sizes, rows)
        return jnp.mean(jnp.log(scale) + sizes[rows] / scale)


class Shape(NamedTuple):
    """A shift-averaged tree, in which every row has a little mass beyond its weight."""

    kernel: Kernel
    logit_floor: Any
    log_alpha: Any  # At the third level.
    alpha_growth: Any

    @classmethod
    def prior(cls, data: Standardised) -> tuple["Shape", "Shape"]:
        each = _freedom(data)
        centre = cls(Kernel(0 * each, 1.0, 0.0), -2.0, 2.0, 1.2)
        return centre, cls(_spread(_RESIDUAL * each), _BROAD, _BROAD, _BROAD)

    def estimate(self, near: Neighbours, leaf: Array) -> Array:
        masses = near.histogram(leaf, 2**LEVELS, jax.nn.sigmoid(self.logit_floor))
        levels = jnp.arange(1, LEVELS + 1, dtype=masses.dtype)
        return shift_averaged(masses, jnp.exp(self.log_alpha + self.alpha_growth * (levels - 3)))

    def held_out(self, data: Standardised, leaf: Array, rows: Array) -> Array:
        """The probability of each row's own leaf."""
        return self.estimate(data.others(self.kernel, rows), leaf)[np.arange(len(rows)), leaf[rows]]

    def loss(self, data: Standardised, leaf: Array, rows: Array) -> Array:
        return -jnp.log(self.held_out(data, leaf, rows)).mean()


Stage = TypeVar("Stage", Location, Scale, Shape)


@tuned_jit(0)
def learn(kind: type[Stage], data: Standardised, targets: Any, chosen: Array, steps: Any) -> Stage:
    """Minimise the loss of the chosen rows by Adam, under a t₄ prior that steadies few rows.

    The steps are noisy, so single precision serves them whatever the data's.
    """
    dtype, (rows, count) = data.sample.y.dtype, places(chosen)
    data, targets, prior = floats_as((data, targets, kind.prior(data)), np.float32)
    (centre, unravel), spread = ravel_pytree(prior[0]), ravel_pytree(prior[1])[0]
    adam = optax.scale_by_adam(b2=0.99)

    def objective(values: Array, rows: Array) -> Array:
        penalty = 2.5 * jnp.log1p(((values - centre) / spread) ** 2 / 4).sum()
        return unravel(values).loss(data, targets, rows) + penalty / count

    def step(number: Array, state: tuple[Array, Any]) -> tuple[Array, Any]:
        values, moments = state
        slope = jax.grad(objective)(values, rows[(number * BATCH + jnp.arange(BATCH)) % count])
        move, moments = adam.update(jnp.where(jnp.isfinite(slope), slope, 0), moments)
        rate = _RATE * jnp.cos(jnp.pi / 2 * number / steps) ** 2
        return values - rate.astype(np.float32) * jnp.asarray(move), moments

    values = jax.lax.fori_loop(0, steps, step, (centre, adam.init(centre)))[0]
    return floats_as(unravel(values), dtype)


@tuned_jit(one_core=True)
def held_out(
    stage: Location | Scale | Shape, data: Standardised, targets: Any, chosen: Array
) -> Array:
    """A stage's held-out value for each chosen row, and 0 for the others."""
    rows, count = places(chosen)

    def fill(batch: Array, values: Array) -> Array:
        some = jax.lax.dynamic_slice_in_dim(rows, batch * BATCH, BATCH)
        return values.at[some].set(stage.held_out(data, targets, some))

    values = jax.lax.fori_loop(0, -(-count // BATCH), fill, jnp.zeros_like(data.sample.y))
    return jnp.where(chosen, values, 0)


def _freedom(data: Standardised) -> np.ndarray:
    """A factor of each covariate's prior scales. Many covariates share the freedom of a few."""
    return np.full(len(data.varies), (len(data.screen.sloped) / len(data.varies)) ** 0.5)


def _spread(relevance: np.ndarray) -> Kernel:
    return Kernel(relevance, _BROAD, _BROAD)


def _solve(matrices: Array, vectors: Array) -> Array:
    """For positive definite matrices of shape (p, p, B) and vectors of shape (p, B)."""
    times = functools.partial(jnp.einsum, "ijb,jb->ib", precision="highest")
    inverse = inverses(jax.lax.stop_gradient(matrices))[0]
    rough = jax.lax.stop_gradient(times(inverse, vectors))
    # One refinement also carries the derivative, at no cubic cost.
    return rough + times(inverse, vectors - times(matrices, rough))
