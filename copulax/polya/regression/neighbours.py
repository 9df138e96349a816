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
from copulax.polya.regression.sample import BLOCK, Sample

DENSE_ROWS = 12_288  # Beyond this many rows, a query weights only `KEPT` near ones.
KEPT = 2048
_FAR = 1e30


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
        index: The training row that each column stands for; None if all are there, in order.
    """

    weights: Array
    allowed: Array
    index: Array | None

    def total(self, values: Array) -> Array:
        """Σ w v, for v with shape (n, k)."""
        if self.index is None:
            return matmul(self.weights, values)
        return matmul(self.weights[:, None], values[self.index])[:, 0]

    def products(self, values: Array) -> Array:
        """Σ w v vᵀ."""
        if self.index is not None:
            near = values[self.index]
            return matmul(near.mT, near * self.weights[..., None])
        first, second = np.triu_indices(values.shape[1])
        place = np.empty(values.shape[1:] * 2, int)
        place[first, second] = place[second, first] = np.arange(len(first))
        return self.total(values[:, first] * values[:, second])[:, place]

    def histogram(self, leaf: Array, leaves: int, floor: Array) -> Array:
        """The sum of w + floor in each leaf."""
        masses = self.weights + floor * self.allowed
        if self.index is None:
            return jax.ops.segment_sum(masses.T, leaf, leaves).T
        return jax.vmap(lambda *row: jax.ops.segment_sum(*row, leaves))(masses, leaf[self.index])


def neighbours(
    kernel: Kernel, sample: Sample, varies: Array, queries: Array, groups: Array | None = None
) -> Neighbours:
    """Weight the rows of a shuffled sample for queries of shape (p, B), in groups of shape (g, B)."""
    scales = kernel.relevance(varies) ** 2
    index = None
    if len(sample.y) > DENSE_ROWS:
        index = _nearest_of_strata(jax.lax.stop_gradient(scales), sample, queries, groups)
        sample = sample.take(index)
    squares = _squared_distances(scales, sample, queries, groups)
    allowed = squares < _FAR

    # The nearest rows of about √n random strata stand in for the √n nearest, and need no sorting.
    strata = min(1 << (squares.shape[1].bit_length() - 1) // 2, BLOCK) if index is None else BLOCK
    closest = jax.lax.stop_gradient(squares).reshape(len(squares), -1, strata).min(axis=1)
    found = closest < _FAR
    reach = jnp.where(found, jnp.sqrt(closest), 0).sum(1) / jnp.maximum(found.sum(1), 1)
    width = kernel.log_width + jnp.log(reach + 1e-3)[:, None]
    power = 1 + jax.nn.sigmoid(kernel.logit_power)

    def exponent(squares: Array) -> Array:
        return jnp.exp(power * (log(jnp.where(squares < _FAR, squares + 1e-20, 1e-20)) / 2 - width))

    excess = exponent(squares) - exponent(closest.min(axis=1, keepdims=True))
    # Stopping at e⁻⁴⁰ keeps products clear of subnormal numbers, which are slow.
    return Neighbours(
        jnp.where(allowed & (excess < 40), jnp.exp(-jnp.where(allowed, excess, 0)), 0),
        allowed,
        index,
    )


def _squared_distances(scales: Array, rows: Sample, queries: Array, groups: Array | None) -> Array:
    allowed = rows.valid
    for ours, theirs in zip(() if groups is None else groups, rows.groups, strict=False):
        allowed &= ours[:, None] != theirs
    caps = jnp.where(rows.categorical, 1, jnp.inf).astype(scales.dtype)
    return jnp.where(allowed, _scaled_sum(scales, (queries, rows.x, caps)), _FAR)


def _squared_gap(query: Array, column: Array, cap: Array) -> Array:
    return jnp.minimum((query[:, None] - column) ** 2, cap)


@jax.custom_vjp
def _scaled_sum(scales: Array, columns: tuple[Array, Array, Array]) -> Array:
    """Σⱼ scaleⱼ gapⱼ², in one pass and with no array of all the gaps. Only the scales differentiate."""
    terms = (scale * _squared_gap(*column) for scale, *column in zip(scales, *columns, strict=True))
    return functools.reduce(operator.add, terms)


def _scaled_sum_backward(columns: Any, cotangent: Array) -> tuple[Array, None]:
    return jax.lax.map(lambda column: jnp.sum(cotangent * _squared_gap(*column)), columns), None


_scaled_sum.defvjp(lambda *args: (_scaled_sum(*args), args[1]), _scaled_sum_backward)


def _nearest_of_strata(
    scales: Array, sample: Sample, queries: Array, groups: Array | None
) -> Array:
    """The nearest row in each of `KEPT` strata. A row of rank r has a chance of exp(-r / KEPT)."""
    places = jnp.arange(KEPT, dtype=np.int32)

    def visit(best: tuple[Array, Array], start: Array) -> tuple[tuple[Array, Array], None]:
        rows = sample.take(start + places)
        rows = rows._replace(valid=rows.valid & (start + places < len(sample.y)))
        squares = _squared_distances(scales, rows, queries, groups)
        nearer = squares < best[0]
        return (jnp.minimum(squares, best[0]), jnp.where(nearer, start + places, best[1])), None

    shape = (queries.shape[1], KEPT)
    nothing = jnp.full(shape, _FAR, queries.dtype), jnp.broadcast_to(places, shape)
    return jax.lax.scan(visit, nothing, np.arange(0, len(sample.y), KEPT, dtype=np.int32))[0][1]
