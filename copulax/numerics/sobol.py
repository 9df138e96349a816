"""Quasi-random points."""

import functools
import math
from typing import Any

import jax
import numpy as np
from jax import Array

_BITS = 23  # With the half step, a point is exact in float32.


@functools.lru_cache(maxsize=4)
def _cells(count: int, dimension: int) -> np.ndarray:
    from scipy.stats import qmc

    points = qmc.Sobol(dimension, rng=0).random_base2(max(count - 1, 0).bit_length())
    return (points[:count] * 2**_BITS).astype(np.uint32)


def sobol_points(key: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    """Uniform points of shape (..., d): a scrambled Sobol sequence under a random digital shift."""
    cells = _cells(math.prod(shape[:-1]), shape[-1]).reshape(shape)
    shift = jax.random.bits(key, shape[-1:], np.uint32) >> (32 - _BITS)
    return ((shift ^ cells).astype(dtype) + 0.5) / 2**_BITS
