"""From the slopes of estimating equations to standard errors."""

import contextlib
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.precision import epsilon


def nudges(params: Any, units: Any, upper: Any) -> Array:
    """Steps for one-sided differences: a sliver of the rough standard errors `units`, in bounds."""
    units = jnp.nan_to_num(units, posinf=1)
    steps = jnp.maximum(epsilon(params) ** (1 / 3) * units, 16 * epsilon(params) * jnp.abs(params))
    return jnp.where(params + steps > upper, -steps, steps)


def invert(information: Any, at_bound: np.ndarray) -> np.ndarray:
    """The inverse over the parameters that are inside their bounds and have an effect; else NaN."""
    information = np.asarray(information, np.float64)
    free = ~at_bound & (np.diag(information) > 0)
    block, scale = np.ix_(free, free), np.diag(information)[free] ** -0.5
    inverse, units = np.full_like(information, np.nan), np.outer(scale, scale)
    with contextlib.suppress(np.linalg.LinAlgError):
        inverse[block] = np.linalg.inv(information[block] * units) * units
    return inverse
