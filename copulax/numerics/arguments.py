"""Reading and showing the shapes and parameters that users give."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jax import Array

from copulax.errors import InputError
from copulax.numerics.precision import as_float, is_traced


def sample_shape(shape: int | tuple[int, ...]) -> tuple[int, ...]:
    """A count or a shape, as a shape."""
    return tuple(np.atleast_1d(np.asarray(shape, int)).tolist())


def interval_ends(level: float) -> tuple[float, float]:
    """The probabilities at the ends of a central interval."""
    if not is_traced(level) and not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, but is {level}.")
    return (1 - level) / 2, (1 + level) / 2


def check_broadcast(what: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which `shapes` broadcast."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"{what} have shapes {shapes}, which do not broadcast.") from None


def split_params(family: str, names: Sequence[str], params: Any) -> tuple[Any, ...]:
    """One float array for each of a family's parameters. A lone parameter needs no tuple."""
    if params is None:
        params = ()
    if not isinstance(params, tuple | list):
        params = as_float(params, "params")
        lone = params.ndim == 0 or (len(names) == 1 and params.shape != (1,))
        params = (params,) if lone else tuple(params)
    if len(params) != len(names):
        raise InputError(
            f"{family} takes {len(names)} parameter(s) ({', '.join(names)}), but got "
            f"{len(params)}. Give a tuple with one number or array for each."
        )
    return tuple(as_float(value, "params") for value in params)


def shown(params: Sequence[Any]) -> str:
    """A tuple of parameters as text. Scalars have six digits, and large arrays are abridged."""

    def text(value: Any) -> str:
        if is_traced(value) or not isinstance(value, np.ndarray | Array):
            return repr(value)
        if value.ndim == 0:
            return str(float(f"{value:.6g}"))
        table = np.array2string(np.asarray(value), 100, 4, True, separator=", ", threshold=100)
        return f"\n{table}" if "\n" in table else table

    return f"({', '.join(map(text, params))}{',' * (len(params) == 1)})"


def members(keys: Iterable[Any]) -> dict[Any, list[int]]:
    """For each distinct key, the places where it stands."""
    found: dict[Any, list[int]] = {}
    for place, key in enumerate(keys):
        found.setdefault(key, []).append(place)
    return found
