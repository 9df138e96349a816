"""Roots of increasing functions, element by element."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import epsilon

_MAX_STEPS = 100


class _Search(NamedTuple):
    x: Array
    low: Array
    high: Array
    last_step: Array
    done: Array
    steps: Array


def increasing_root(function: Callable[[Array], Array], start: Array, scale: float = 1.0) -> Array:
    """Solve function(x) = 0 by Newton's method, bisecting when a step is not to be trusted.

    The root differentiates, to any order, in whatever `function` closes over.

    Args:
        function: Increasing, and acting on each element alone.
        start: A first guess, with the shape of the result.
        scale: The size below which accuracy is absolute. Use 0 for a positive root.
    """
    tolerance = epsilon(start) ** 0.6

    def solve(function: Callable[[Array], Array], start: Array) -> Array:
        def step(search: _Search) -> _Search:
            x = search.x
            value, slope = jax.jvp(function, (x,), (jnp.ones_like(x),))
            low = jnp.where(value < 0, x, search.low)
            high = jnp.where(value > 0, x, search.high)
            size = jnp.abs(x) + scale
            reach = 2 * size + 4
            usable = (slope > 0) & jnp.isfinite(slope)
            newton = jnp.where(usable, -value / slope, -jnp.sign(value) * reach)
            newton = jnp.clip(newton, -reach, reach)
            close = ~(jnp.abs(newton) > tolerance * size)  # True for NaN too.
            inside = (x + newton > low) & (x + newton < high)
            shrinking = jnp.abs(newton) < 0.7 * jnp.abs(search.last_step)
            trusted = close | jnp.isinf(high - low) | (inside & shrinking)
            move = jnp.where(trusted, newton, (low + high) / 2 - x)
            done = search.done | close | (high - low < epsilon(x) * size)
            return _Search(
                jnp.where(search.done, x, x + move), low, high, move, done, search.steps + 1
            )

        def unfinished(search: _Search) -> Array:
            return ~search.done.all() & (search.steps < _MAX_STEPS)

        wide = jnp.full_like(start, jnp.inf)
        first = _Search(start, -wide, wide, wide, jnp.zeros_like(start, bool), jnp.array(0))
        return jax.lax.while_loop(unfinished, step, first).x

    return jax.lax.custom_root(
        function, start, solve, lambda linear, y: y / linear(jnp.ones_like(y))
    )
