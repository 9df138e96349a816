"""A learned kernel, and the weights that it gives the training rows around a batch of queries."""

import functools
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.elementary import log
from copulax.numerics.precision import matmul
from copulax.polya.regression.sample import BLOCK, DENSE_ROWS, KEPT, Sample, floats_as

_NEAR, _FAR = 1e-12, 1e30  # The squared distances of an equal row, and of one that is barred.


class Kernel(NamedTuple):
    """w = exp(-(d / hρ)^γ), scaled to 1 at the nearest row, where d = ‖a ⊙ (x - xᵢ)‖.

    ρ is the typical distance of the query's √n nearest rows, so no neighbourhood is empty.

    Attributes:
        log_relevance: log a, for each covariate. Its mean is taken out.
        log_width: log h.
        logit_power: logit(γ - 1).
    """

    log_relevance: Any
    log_width: Any
    logit_power: Any

    def relevance(self, varies: Array) -> Array:
        """a, whose geometric mean is 1 over the covariates that vary. The others have 0."""
        centre = jnp.where(varies, self.log_relevance, 0).sum() / jnp.maximum(varies.sum(), 1)
        return jnp.where(varies, jnp.exp(self.log_relevance - centre), 0)


class Neighbours(NamedTuple):
    """Arrays with a row for each query.

    Attributes:
        allowed: False for padding, and for rows of the query's own group.
        rows: The training row that each column stands for; None if all are there, in order.
    """

    weights: Array
    allowed: Array
    rows: Array | None

    def total(self, values: Array) -> Array:
        """Σ w v, for v with shape (n, k)."""
        if self.rows is None:
            return matmul(self.weights, values)
        return matmul(self.weights[:, None], values[self.rows])[:, 0]

    def products(self, values: Array) -> Array:
        """Σ w v vᵀ."""
        if self.rows is not None:
            near = values[self.rows]
            return matmul(near.mT, near * self.weights[..., None])
        first, second = np.triu_indices(values.shape[1])
        place = np.empty(values.shape[1:] * 2, int)
        place[first, second] = place[second, first] = np.arange(len(first))
        return self.total(values[:, first] * values[:, second])[:, place]

    def tilted(self, intercepts: Array, slopes: Array, values: Array) -> "Neighbours":
        """With each query's weights multiplied by its own linear function of v."""
        if self.rows is None:
            factors = matmul(slopes, values.T)
        else:
            factors = matmul(values[self.rows], slopes[..., None])[..., 0]
        return self._replace(weights=self.weights * (intercepts[:, None] + factors))

    def histogram(self, leaf: Array, leaves: int, floor: Array) -> Array:
        """The sum of w + floor in each leaf."""
        masses = self.weights + floor * self.allowed
        if self.rows is None:
            return jax.ops.segment_sum(masses.T, leaf, leaves).T
        add = functools.partial(jax.ops.segment_sum, num_segments=leaves)
        return jax.vmap(add)(masses, leaf[self.rows])


def neighbours(
    kernel: Kernel, sample: Sample, varies: Array, queries: Array, groups: Array | None = None
) -> Neighbours:
    """Weight a shuffled sample's rows, for queries of shape (p, B) in groups of shape (g, B)."""
    scales = kernel.relevance(varies) ** 2
    index = None
    if len(sample.y) > DENSE_ROWS:
        index = _nearest_of_strata(jax.lax.stop_gradient(scales), sample, queries, groups)
        sample = sample.take(index)
    squares = _squared_distances(scales, sample, queries, groups) + _NEAR
    allowed = squares < _FAR

    # The nearest rows of about √n random strata stand in for the √n nearest, and need no sorting.
    strata = BLOCK if index is not None else 1 << (squares.shape[1].bit_length() - 1) // 2
    closest = squares.reshape(len(squares), -1, strata).min(axis=1)
    found = closest < _FAR
    reach = jnp.where(found, jnp.sqrt(closest), 0).sum(1) / jnp.maximum(found.sum(1), 1)
    log_width = kernel.log_width + jnp.log(reach + 1e-3)[:, None]
    power = 1 + jax.nn.sigmoid(kernel.logit_power)

    def exponent(squares: Array) -> Array:
        return jnp.exp(power * (log(jnp.where(squares < _FAR, squares, _NEAR)) / 2 - log_width))

    excess = jnp.maximum(exponent(squares) - exponent(closest.min(axis=1, keepdims=True)), 0)
    # Stopping at e⁻⁴⁰ keeps products clear of subnormal numbers, which are slow.
    return Neighbours(jnp.where(allowed & (excess < 40), jnp.exp(-excess), 0), allowed, index)


def _squared_distances(scales: Array, rows: Sample, queries: Array, groups: Array | None) -> Array:
    allowed = rows.valid
    for ours, theirs in zip(() if groups is None else groups, rows.groups, strict=False):
        allowed &= ours[:, None] != theirs
    caps = jnp.where(rows.categorical, 1, jnp.inf).astype(scales.dtype)
    return jnp.where(allowed, _scaled_sum(scales, (queries, rows.x, caps)), _FAR)


def _squared_gap(query: Array, column: Array, cap: Array) -> Array:
    square = (query[:, None] - column) ** 2
    return jnp.where(square < cap, square, cap)  # `minimum` is slower, for the sake of NaN.


@jax.custom_vjp
def _scaled_sum(scales: Array, columns: tuple[Array, Array, Array]) -> Array:
    """Σⱼ scaleⱼ gapⱼ², with no array of all the gaps. Only the scales have a derivative."""
    terms = (scale * _squared_gap(*column) for scale, *column in zip(scales, *columns, strict=True))
    return functools.reduce(operator.add, terms)


def _scaled_sum_backward(columns: Any, cotangent: Array) -> tuple[Array, None]:
    return jax.lax.map(lambda column: jnp.sum(cotangent * _squared_gap(*column)), columns), None


_scaled_sum.defvjp(lambda *args: (_scaled_sum(*args), args[1]), _scaled_sum_backward)


def _nearest_of_strata(
    scales: Array, sample: Sample, queries: Array, groups: Array | None
) -> Array:
    """The nearest row in each of `KEPT` strata. A row of rank r has a chance of exp(-r / KEPT)."""
    scales, sample, queries = floats_as((scales, sample, queries), np.float32)
    squares = _squared_distances(scales, sample, queries, groups)
    # Positive floats are ordered like their bits, whose last few can name the row in its stratum.
    within = jnp.arange(len(sample.y), dtype=np.int32) // KEPT
    mask = (1 << (len(sample.y) // KEPT).bit_length()) - 1
    tagged = squares.view(np.int32) & ~mask | within
    return (tagged.reshape(len(squares), -1, KEPT).min(axis=1) & mask) * KEPT + np.arange(KEPT)
