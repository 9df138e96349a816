"""Eager calls on many rows, in blocks that stay in cache, use every core and share one program."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from copulax.numerics.padding import pad
from copulax.numerics.threads import on_threads, without_threads

_BLOCK, MANY_NUMBERS = 1 << 15, 1 << 18  # A point has several numbers.


def by_blocks(function: Callable[[np.ndarray], Any], u: Any, length: int) -> Array:
    """`function` of points (length, d) in the unit cube, applied to points (..., d)."""
    points = np.asarray(u).reshape(-1, u.shape[-1])

    def block(start: int) -> np.ndarray:
        return np.asarray(function(pad(points[start : start + length], 0.5, length)))

    result = np.concatenate(on_threads(block, range(0, len(points), length)))[: len(points)]
    return jax.device_put(result.reshape((*u.shape[:-1], *result.shape[1:])))


def block_length(u: Any, params: Any) -> int:
    """The rows in a block, or 0 where one call for all of a copula's points is better."""
    if u.size < MANY_NUMBERS or without_threads(u, params):
        return 0
    return max(_BLOCK // u.shape[-1], 128)
