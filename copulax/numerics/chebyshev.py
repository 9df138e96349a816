"""Interpolation on (0, 1) from values at Chebyshev nodes, by the barycentric formula."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.precision import epsilon


def _angles(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) * np.pi / count


def nodes(count: int) -> np.ndarray:
    """The nodes, in increasing order."""
    return np.sin(_angles(count) / 2) ** 2


def basis(x: Array, count: int) -> Array:
    """Weights (..., count), whose product with the values at the nodes is the value at `x`."""
    gaps = x[..., None] - nodes(count).astype(x.dtype)
    signed = np.sin(_angles(count)) * (-1) ** np.arange(count)
    terms = signed.astype(x.dtype) / jnp.where(gaps == 0, epsilon(x) ** 2, gaps)
    return terms / terms.sum(axis=-1, keepdims=True)
