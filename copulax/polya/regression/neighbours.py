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
_MANY_ROWS = 4096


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
    """Arrays with a column for each query.

    Attributes:
        allowed: False for padding, and for rows of the query's own group.
        rows: The training row that each entry stands for; None if all are there, in order.
    """

    weights: Array
    allowed: Array
    rows: Array | None

    def total(self, values: Array) -> Array:
        """Σ w v with shape (B, k), for v with shape (n, k)."""
        if self.rows is None:
            return matmul(values.T, self.weights).T
        return matmul(self.weights.T[:, None], values[self.rows.T])[:, 0]

    def products(self, values: Array) -> Array:
        """Σ w v vᵀ."""
        if self.rows is not None:
            near = values[self.rows.T]
            return matmul(near.mT, near * self.weights.T[..., None])
        first, second = np.triu_indices(values.shape[1])
        place = np.empty(values.shape[1:] * 2, int)
        place[first, second] = place[second, first] = np.arange(len(first))
        return self.total(values[:, first] * values[:, second])[:, place]

    def tilted(self, intercepts: Array, slopes: Array, values: Array) -> "Neighbours":
        """With each query's weights multiplied by its own linear function of v."""
        if self.rows is None:
            factors = matmul(values, slopes.T)
        else:
            factors = matmul(values[self.rows.T], slopes[..., None])[..., 0].T
        return self._replace(weights=self.weights * (intercepts + factors))

    def histogram(self, leaf: Array, leaves: int, floor: Array) -> Array:
        """The sum of w + floor in each leaf, with shape (B, leaves)."""
        masses = self.weights + floor * self.allowed
        if self.rows is None:
            return jax.ops.segment_sum(masses, leaf, leaves).T
        add = functools.partial(jax.ops.segment_sum, num_segments=leaves)
        return jax.vmap(add, 1)(masses, leaf[self.rows])


def neighbours(
    kernel: Kernel, sample: Sample, varies: Array, queries: Array, groups: Array | None = None
) -> Neighbours:
    """Weight a shuffled sample's rows, for queries of shape (p, B) in groups of shape (g, B)."""
    scales, count = kernel.relevance(varies) ** 2, len(sample.y)
    # A product is stored in order. XLA would fuse a gather's strides into every loop below.
    queries = matmul(np.eye(len(queries), dtype=queries.dtype), queries)
    rows = sample._replace(
        x=sample.x[..., None], groups=sample.groups[..., None], valid=sample.valid[:, None]
    )
    index = None
    if count > DENSE_ROWS:
        rough = floats_as((jax.lax.stop_gradient(scales), rows, queries, groups), np.float32)
        index = _nearest_of_strata(_squared_distances(*rough), KEPT)
        rows = sample.take(index)
    squares = _squared_distances(scales, rows, queries, groups)

    # The nearest rows of about √n random strata stand in for the √n nearest, and need no sorting.
    strata = BLOCK if index is not None else 1 << (count.bit_length() - 1) // 2
    nearest = _nearest_of_strata(jax.lax.stop_gradient(squares), strata)
    nearest = nearest if index is None else jnp.take_along_axis(index, nearest, 0)
    closest = _squared_distances(scales, sample.take(nearest), queries, groups)
    found = closest < _FAR
    reach = jnp.where(found, jnp.sqrt(closest), 0).sum(0) / jnp.maximum(found.sum(0), 1)
    log_width = kernel.log_width + jnp.log(reach + 1e-3)
    power = 1 + jax.nn.sigmoid(kernel.logit_power)
    # Over many rows, six digits of a weight are plenty, and take a sixth of the time.
    dtype = np.float32 if count > _MANY_ROWS else squares.dtype
    weights = _decay(*floats_as((squares, closest.min(axis=0), log_width, power), dtype))
    return Neighbours(weights.astype(squares.dtype), squares < _FAR, index)


def _decay(squares: Array, least: Array, log_width: Array, power: Array) -> Array:
    def exponent(squares: Array) -> Array:
        return jnp.exp(power * (log(jnp.where(squares < _FAR, squares, _NEAR)) / 2 - log_width))

    excess = jnp.maximum(exponent(squares) - exponent(least), 0)
    # Stopping at e⁻⁴⁰ keeps products clear of subnormal numbers, which are slow.
    return jnp.where((squares < _FAR) & (excess < 40), jnp.exp(-excess), 0)


def _squared_distances(scales: Array, rows: Sample, queries: Array, groups: Array | None) -> Array:
    allowed = rows.valid
    for ours, theirs in zip(() if groups is None else groups, rows.groups, strict=False):
        allowed &= ours != theirs
    caps = jnp.where(rows.categorical, 1, jnp.inf).astype(scales.dtype)
    return jnp.where(allowed, _scaled_sum(scales, (queries, rows.x, caps)) + _NEAR, _FAR)


def _squared_gap(query: Array, column: Array, cap: Array) -> Array:
    square = (query - column) ** 2
    return jnp.where(square < cap, square, cap)  # `minimum` is slower, for the sake of NaN.


@jax.custom_vjp
def _scaled_sum(scales: Array, columns: tuple[Array, Array, Array]) -> Array:
    """Σⱼ scaleⱼ gapⱼ², with no array of all the gaps. Only the scales have a derivative."""
    terms = (scale * _squared_gap(*column) for scale, *column in zip(scales, *columns, strict=True))
    return functools.reduce(operator.add, terms)


def _scaled_sum_backward(columns: Any, cotangent: Array) -> tuple[Array, None]:
    return jax.lax.map(lambda column: jnp.sum(cotangent * _squared_gap(*column)), columns), None


_scaled_sum.defvjp(lambda *args: (_scaled_sum(*args), args[1]), _scaled_sum_backward)


def _nearest_of_strata(squares: Array, strata: int) -> Array:
    """The nearest row in each stratum. A row of rank r has a chance of exp(-r / strata)."""
    # Positive floats are ordered like their bits, whose last few can name the row in its stratum.
    bits = squares.view(f"int{8 * squares.itemsize}").reshape(-1, strata, squares.shape[1])
    mask = (1 << len(bits).bit_length()) - 1
    tagged = bits & ~mask | jnp.arange(len(bits), dtype=bits.dtype)[:, None, None]
    return (tagged.min(axis=0) & mask) * strata + np.arange(strata)[:, None]
