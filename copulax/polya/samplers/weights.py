"""Importance weights and their diagnostics."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def normalised(log_weights: Array) -> Array:
    """Weights that sum to 1. NaN counts as -∞, and if all are -∞ the weights are 0."""
    return jax.nn.softmax(log_weights, where=log_weights > -jnp.inf)


def effective_size(weights: Array) -> Array:
    """(Σw)² / Σw², for weights that sum to 1 or are all 0."""
    return jnp.where(weights.any(), 1 / jnp.sum(weights**2), 0)


def pareto_k(weights: Array) -> Array:
    """The shape of a generalised Pareto law fitted to the largest weights; -∞ if they are tied.

    This is Zhang and Stephens's estimate, shrunk a little towards ½ as in Pareto smoothed
    importance sampling. Above 0.7, averages under the weights converge too slowly to be of use.
    """
    n = math.ceil(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    # Positive floats sort as their bits do, and integers sort several times faster.
    bits = jnp.sort(weights.view(f"int{8 * weights.dtype.itemsize}"), stable=False)
    tail = bits[-n - 1 :].view(weights.dtype)
    excess = (tail[1:] - tail[0]) / (tail[-1] - tail[0])
    quartile = excess[int(n / 4 + 0.5) - 1]
    size = 30 + int(math.sqrt(n))
    steps = (1 - np.sqrt(size / (np.arange(size) + 0.5))).astype(weights.dtype)
    rates = 1 + steps / (3 * quartile)
    shapes = jnp.log1p(-rates[:, None] * excess).mean(-1)
    rate = jnp.sum(rates * normalised(n * (jnp.log(-rates / shapes) - shapes - 1)))
    shape = (jnp.log1p(-rate * excess).sum() + 5) / (n + 10)
    return jnp.where(quartile > 0, shape, -jnp.inf)


@jax.jit
def weighted_quantiles(points: Array, weights: Array, probabilities: Any) -> Array:
    """Each coordinate's quantiles, interpolated between the middles of the points' weights."""

    def of(values: Array) -> Array:
        values, masses = jax.lax.sort((jnp.where(weights > 0, values, jnp.inf), weights))
        middles = jnp.where(masses > 0, jnp.cumsum(masses) - masses / 2, 2)
        values = jnp.minimum(values, values.max(where=masses > 0, initial=-jnp.inf))
        return jnp.interp(jnp.asarray(probabilities, weights.dtype), middles, values)

    return of(points) if points.ndim == 1 else jax.vmap(of, 1, 1)(points)
