"""Checks of the box on which a tree or a sampler works, and of their sizes."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from copulax.errors import InputError
from copulax.numerics.arguments import check_broadcast
from copulax.numerics.precision import as_float, is_traced


def as_box(lower: Any, upper: Any, like: Any = None, finite: bool = True) -> tuple[Any, Any]:
    """Checked corners of one shape, () or (k,), and one precision: those of the points `like`."""
    if like is None:
        typed = [as_float(v, "The box") for v in (lower, upper) if hasattr(v, "dtype")]
        dtype, shapes = jnp.result_type(float, *typed), ()
    else:
        dtype, shapes = like.dtype, (like.shape[1:],)
    xp = jnp if is_traced(lower, upper) else np
    try:
        lower, upper = xp.asarray(lower, dtype), xp.asarray(upper, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"lower and upper must be numbers: {error}") from None
    what = "lower, upper and a point" if shapes else "lower and upper"
    shape = check_broadcast(what, lower.shape, upper.shape, *shapes)
    if len(shape) > 1 or 0 in shape or shape != (*shapes, shape)[0]:
        raise InputError(
            f"lower and upper need a number for each coordinate, but have shape {shape}."
        )
    lower, upper = xp.broadcast_to(lower, shape), xp.broadcast_to(upper, shape)
    if xp is np and not (lower < upper).all():
        raise InputError(f"The box needs lower < upper, but runs from {lower} to {upper}.")
    if xp is np and finite and not np.isfinite(upper - lower).all():
        raise InputError(f"The box must be finite, but runs from {lower} to {upper}.")
    return lower, upper


def check_count(name: str, value: Any, least: int, most: int) -> None:
    """Raise unless a concrete `value` is a whole number in this range."""
    if not is_traced(value) and not (
        isinstance(value, int | np.integer) and least <= value <= most
    ):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
