"""Draws from a finite set, by inverting its CDF."""

import jax.numpy as jnp
from jax import Array


def draw_index(level: Array, log_weights: Array) -> Array:
    """An index along the last axis for each uniform `level`.

    This takes one random number a draw, where `jax.random.categorical` takes one a weight.
    """
    totals = jnp.cumsum(jnp.exp(log_weights - log_weights.max(axis=-1, keepdims=True)), axis=-1)
    target = level * totals[..., -1]
    if totals.ndim == 1 and target.ndim:
        return jnp.searchsorted(totals[:-1], target, side="right").astype(int)
    return jnp.sum(totals[..., :-1] <= target[..., None], axis=-1)
