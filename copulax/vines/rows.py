"""Applying the engine to many points, in blocks of rows that bound its memory."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.blocks import by_blocks
from copulax.numerics.compiling import host_jit
from copulax.numerics.threads import without_threads
from copulax.numerics.unit import interior
from copulax.vines.engine import EdgeTable

_WORKSPACE = 1 << 25  # Numbers in a block's workspace. XLA shares only long loops among cores.
_SHORT, _LONG = 128, 2048  # Rows in a block of an eager call.


def in_blocks(function: Callable[[Array], Any], table: EdgeTable, logits: Array) -> Any:
    """`function` of logits (d, n), whose results have the rows on their last axis."""
    dimension, count = logits.shape
    blocks = 1 + count * table.structure.values // _WORKSPACE
    if blocks == 1:
        return function(logits)
    padded = jnp.pad(logits, ((0, 0), (0, -count % blocks))).reshape(dimension, blocks, -1)
    return jax.tree.map(
        lambda part: jnp.moveaxis(part, 0, -2).reshape(*part.shape[1:-1], -1)[..., :count],
        jax.lax.map(function, padded.swapaxes(0, 1)),
    )


def at_points(function: Callable[..., Array], table: EdgeTable, u: Any, *extra: Any) -> Array:
    """`function(table, logits, *extra)` at points (..., d), with NaN where a point is invalid."""
    # In parts, since a vine's other fields would make its program depend on its parameter count.
    static, arrays = (function, table.menu), (table.structure, table.copulas)
    if without_threads(arrays, u) or not u.size:
        return _at_once(static, arrays, u, *extra)
    short = u.size // u.shape[-1] <= _LONG // 2 or table.structure.values * _LONG > _WORKSPACE // 2
    return by_blocks(
        lambda rows: _on_host(static, arrays, rows, *extra), u, _SHORT if short else _LONG
    )


@functools.partial(jax.jit, static_argnums=0)
def _at_once(static: Any, arrays: Any, u: Array, *extra: Any) -> Array:
    function, table = static[0], EdgeTable(arrays[0], arrays[1], static[1])
    points = u.reshape(-1, u.shape[-1]).T
    valid = jnp.all((points >= 0) & (points <= 1), axis=0)
    logits = interior(jnp.where(valid, points, 0.5)).logit
    result = in_blocks(lambda block: function(table, block, *extra), table, logits)
    return jnp.where(valid, result, jnp.nan).T.reshape((*u.shape[:-1], *result.shape[:-1]))


_on_host = host_jit(_at_once)
