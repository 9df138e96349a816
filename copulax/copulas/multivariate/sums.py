"""The sums in Archimedean densities, taken in log space with positive terms only."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.multivariate.gaps import Gaps, by_count, keep, largest, total
from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import log, log1p, softplus
from copulax.numerics.precision import epsilon, floor
from copulax.numerics.special import log1mexp

DEEP = 40.0  # exp(-DEEP) vanishes beside 1.
_LOG_ZERO = -1e30  # Unlike -inf, it leaves derivatives finite.


def indices(size: int, like: Array) -> Array:
    """0 to size - 1, on a new axis before those of `like`."""
    return jnp.arange(size, dtype=like.dtype).reshape(size, *[1] * like.ndim)


@elementwise
def log1p_scaled(weight: Array, x: Array) -> Array:
    """log(1 + weight exp(x)), which is smooth at a weight of 0."""
    log_term = x + log(weight)
    direct = log1p(weight * jnp.exp(jnp.minimum(x, -math.log(floor(x)))))
    return jnp.where(log_term > -math.log(epsilon(x)), log_term, direct)


def log_any(depth: Array, gaps: Gaps | None) -> Array:
    """log(1 - Π (1 - exp(-depth_j))): that any of some independent events happens."""
    # Chances this small simply add, so they can be scaled up before they underflow.
    shift = jnp.maximum(-largest(-depth, gaps) - DEEP, 0)
    return log1mexp(total(log1mexp(keep(shift - depth, gaps, -1.0)), gaps)) - shift


def coefficients(
    dimension: int, like: Array, factors: Callable[[Array, Array], tuple[Any, Array]]
) -> Array:
    """log r[n, m] for n = 1 to d and m = 1 to d - 1, of shape (d, *like.shape, d - 1).

    Here r[n + 1, m] = a r[n, m] + b r[n, m - 1], where (a, b) = factors(n, m) are positive,
    r[n, 0] = 1, and the rest of row 1 is 0.
    """
    steps = indices(dimension - 1, like) + 1

    def extend(row: Array, n: Array) -> tuple[Array, Array]:
        stay, rise = factors(n, steps)
        below = jnp.concatenate([jnp.zeros_like(row[:1]), row[:-1]]) + log(rise)
        row = below + softplus(row + jnp.log(stay) - below)
        return row, row

    first = jnp.full((dimension - 1, *like.shape), _LOG_ZERO, like.dtype)
    rows = jax.lax.scan(extend, first, steps)[1]
    return jnp.moveaxis(jnp.concatenate([first[None], rows]), 1, -1)


def log_series(weight: Array, table: Array, log_y: Array, gaps: Gaps | None) -> Array:
    """log(1 + weight Σ r[n, m] y^m), where n counts each row's observed variables."""
    rows = jnp.broadcast_to(by_count(table, gaps), (*log_y.shape, len(table) - 1))
    terms = jnp.moveaxis(rows, -1, 0) + (indices(len(table) - 1, log_y) + 1) * log_y
    large = jnp.maximum(largest(terms), 0)
    scaled = total(jnp.exp(terms - large))
    return log1p_scaled(weight, large + log(jnp.maximum(scaled, floor(scaled))))
