"""The thesis's estimator (section 6.2): a tree of the responses in a box around the query."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import check_choice
from copulax.numerics.pytree import Model
from copulax.polya.builders import prior_alpha
from copulax.polya.regression.laws import Histogram, leaf_of
from copulax.polya.regression.sample import Sample, in_batches
from copulax.polya.regression.splits import fixed_partition

KERNELS = ("gaussian", "uniform")
# The half-width as a share of a covariate's range, and how far the tree's domain passes each end of
# the response's. The thesis describes the first, but its simulations follow the second.
PRESETS = {"written": (0.5, 0.0), "simulation": (1.0, 0.5)}
LEVELS = 9
FOLDS = 5
_SCORED_ROWS = 8192


class WindowRegression(Model):
    """A fitted conditional law.

    Attributes:
        half_widths: h, for each covariate.
        lower: Where the tree's domain starts.
        length: How long that domain is.
    """

    sample: Sample
    half_widths: Array
    lower: Array
    length: Array
    alpha: Array
    gaussian: bool = eqx.field(static=True)

    def predict(self, x: Any) -> Histogram:
        """The laws at covariates of shape (m, p)."""
        return _predict(self, self.sample.queries(x))

    def laws(self, queries: Array, allowed: Array) -> Histogram:
        """For queries of shape (p, B), from the rows that each is allowed."""
        squares = jnp.zeros((), queries.dtype)
        for query, column, width in zip(queries, self.sample.x, self.half_widths, strict=True):
            gap = jnp.abs(query[:, None] - column)
            allowed, squares = allowed & (gap <= width), squares + (gap / width) ** 2
        weights = jnp.where(allowed, jnp.exp(-squares / 2 * self.gaussian), 0)
        leaf = leaf_of((self.sample.y - self.lower) / self.length, 2**LEVELS)
        masses = jax.ops.segment_sum(weights.T, leaf, 2**LEVELS).T
        probabilities = fixed_partition(masses, self.alpha)
        return Histogram.of(self.lower, self.length, probabilities, ~masses.any(axis=1))


def fit_windows(
    sample: Sample, eta: Any, kernel: str = "gaussian", preset: str = "written"
) -> WindowRegression:
    """The estimator whose boxes shrink as n^(-η/p). Works under `jit` and `vmap`."""
    check_choice("kernel", kernel, KERNELS)
    check_choice("preset", preset, PRESETS)
    return _fit(sample, eta, sample.size, kernel == "gaussian", preset)


@functools.partial(jax.jit, static_argnums=(3, 4))
def cross_validate(
    key: Array, sample: Sample, etas: Array, kernel: str = "gaussian", preset: str = "written"
) -> Array:
    """The five-fold mean absolute error of each η. A group stays in one fold."""
    keys = jax.random.split(key)
    fold = sample.folds(keys[0], FOLDS)
    scored = jnp.argsort(jax.random.uniform(keys[1], fold.shape) + ~sample.valid)[:_SCORED_ROWS]
    test = sample.take(scored)

    def error(eta: Array) -> Array:
        model = _fit(sample, eta, sample.size * (1 - 1 / FOLDS), kernel == "gaussian", preset)

        def means(rows: Array) -> Array:
            return model.laws(sample.x[:, rows], sample.valid & (fold[rows, None] != fold)).mean

        return test.average(jnp.abs(in_batches(means, scored) - test.y))

    return jax.lax.map(error, jnp.asarray(etas))


@functools.partial(jax.jit, static_argnums=(3, 4))
def _fit(sample: Sample, eta: Array, rows: Array, gaussian: bool, preset: str) -> WindowRegression:
    (share, margin), dtype = PRESETS[preset], sample.y.dtype
    ranges = jnp.ptp(sample.x, axis=1)
    dimension = jnp.sum((ranges > 0) & ~sample.categorical, dtype=dtype)
    widths = share * ranges * (rows ** (-eta / dimension)).astype(dtype)
    widths = jnp.where(ranges > 0, jnp.where(sample.categorical, 0.5, widths), np.inf)
    alpha = prior_alpha(1, LEVELS, jnp.exp(-dimension / 2 * gaussian), dtype)
    return WindowRegression(sample, widths, *domain(sample.y, margin), alpha, gaussian)


def domain(values: Array, margin: float) -> tuple[Array, Array]:
    """The start and length of the values' range, extended by this share of it at each end."""
    span = jnp.ptp(values, axis=-1)
    return values.min(axis=-1) - margin * span, (1 + 2 * margin) * span


@jax.jit
def _predict(model: WindowRegression, x: Array) -> Histogram:
    return in_batches(lambda queries: model.laws(queries, model.sample.valid), x.T)
