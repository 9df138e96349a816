"""Draws from a vine, with or without given variables, and the CDF that they estimate."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.checks import copula_data
from copulax.errors import InputError, check_choice
from copulax.numerics.arguments import check_broadcast
from copulax.numerics.precision import as_float, is_traced
from copulax.numerics.sobol import sobol_points
from copulax.numerics.unit import Logit, inside
from copulax.vines import engine
from copulax.vines.rows import at_points

_MAX_DRAWS = 1 << 22
_COMPARISONS = 1 << 22  # Between points and draws, in one batch.


def transform(table: engine.EdgeTable, levels: Array) -> Array:
    """The draws (d, n) that these independent logits stand for."""
    return inside(Logit(engine.inverse_rosenblatt(table, levels)))


def _complete(table: engine.EdgeTable, logits: Array, known: Array) -> Array:
    """`transform`, where the `known` variables come first in the order and hold their values."""
    return transform(table, jnp.where(known[:, None], engine.rosenblatt(table, logits), logits))


def sample(
    table: engine.EdgeTable,
    key: Array,
    shape: tuple[int, ...],
    given: Mapping[int, Any],
    quasi: bool,
) -> Array:
    dimension, dtype = table.structure.dimension, table.copulas.params.dtype
    uniform = sobol_points if quasi else jax.random.uniform
    if not given:
        return at_points(transform, table, uniform(key, (*shape, dimension), dtype))

    for variable in given:
        check_choice("variable", variable, range(dimension))
    if is_traced(table.structure):
        raise InputError("To condition under jit, close over the vine instead of passing it in.")
    table = dataclasses.replace(table, structure=table.structure.starting_with(given))
    columns = [as_float(given.get(variable, 0.5), "given") for variable in range(dimension)]
    batch = check_broadcast("The given values", *(column.shape for column in columns))
    values = copula_data(jnp.stack(jnp.broadcast_arrays(*columns), -1, dtype=dtype), dimension)
    known = np.isin(range(dimension), list(given))
    mixed = jnp.where(known, values, uniform(key, (*shape, *batch, dimension), dtype))
    return jnp.where(known, values, at_points(_complete, table, mixed, known))


def cdf(table: engine.EdgeTable, u: Array, draws: int) -> Array:
    if not 1 <= draws <= _MAX_DRAWS:
        raise InputError(f"draws must lie between 1 and {_MAX_DRAWS}, but is {draws}.")
    return _share_below(sample(table, jax.random.key(0), (draws,), {}, quasi=True).T, u)


@jax.jit
def _share_below(draws: Array, u: Array) -> Array:
    def share(point: Array) -> Array:
        return jnp.all(draws <= point[:, None], axis=0).mean(dtype=u.dtype)

    points = u.reshape(-1, len(draws))
    shares = jax.lax.map(share, points, batch_size=1 + _COMPARISONS // draws.size)
    # The Fréchet bounds make the margins exact.
    least, most = 1 - jnp.sum(1 - u, axis=-1), u.min(axis=-1)
    return jnp.clip(shares.reshape(u.shape[:-1]), least, most)
