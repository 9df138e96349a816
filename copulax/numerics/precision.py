"""The precision rule: float64 data never silently become float32."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError


def enable_x64(enabled: bool = True) -> None:
    """Switch JAX to 64-bit mode. Call it once, before making any array."""
    jax.config.update("jax_enable_x64", enabled)


def is_traced(*values: Any) -> bool:
    """Whether any leaf is being traced, so that its value cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))  # pyright: ignore[reportAttributeAccessIssue]


def as_float(values: Any, name: str = "data") -> Any:
    """`values` as a float32 or float64 array, left on the host or device where it lies.

    Python scalars and integers take JAX's default precision.

    Raises:
        InputError: if the values are not numbers, or are float64 while 64-bit mode is off.
    """
    default = np.dtype(np.float64 if jax.enable_x64.value else np.float32)
    if type(values) in (int, float):
        return np.asarray(values, default)
    values = from_polars(values)
    if hasattr(values, "iloc") and values.ndim == 2:
        values = _from_frame(values, default)
    if not isinstance(values, Array):
        try:
            values = jnp.asarray(values) if is_traced(values) else np.asarray(values)
            if values.dtype.kind not in "fiub":
                values = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be an array of numbers: {error}") from None
    if values.dtype == np.float64 and default != np.float64:
        raise InputError(
            f"{name} is float64, but JAX's 64-bit mode is off. Call copulax.enable_x64() first, "
            "or pass float32 to work in single precision."
        )
    return values if values.dtype in (np.float32, np.float64) else values.astype(default)


def from_polars(values: Any) -> Any:
    """A frame or series of polars as one of pandas. Anything else stays as it is."""
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def _from_frame(frame: Any, default: Any) -> np.ndarray:
    """A pandas data frame's numbers, with NaN for its own missing values."""
    for name in frame.columns[frame.columns.duplicated()][:1]:
        raise InputError(f"More than one column is named {name!r}.")
    floats = [dtype.type for dtype in frame.dtypes if dtype.kind in "fO"]
    single = all(kind is np.float32 for kind in floats) if floats else default == np.float32
    columns = np.empty(frame.shape, np.float32 if single else np.float64)
    for place, (name, column) in enumerate(frame.items()):
        try:
            if column.dtype.kind in "mM":
                raise TypeError(f"its type is {column.dtype}")
            columns[:, place] = column.to_numpy(columns.dtype, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"Column {name!r} must hold numbers: {error}.") from None
    return columns


def epsilon(like: Array) -> float:
    """The spacing of floats at 1, in the precision of `like`."""
    return float(jnp.finfo(like.dtype).eps)


def tiny(like: Array) -> float:
    """The smallest normal float in the precision of `like`."""
    return float(jnp.finfo(like.dtype).tiny)


def floor(like: Array) -> float:
    """A value whose reciprocal can be squared, as second derivatives do: 2e-148 in float64."""
    return tiny(like) ** 0.48


def matmul(left: Array | np.ndarray, right: Array | np.ndarray) -> Array:
    """A product at full precision; accelerators round float32 factors by default."""
    return jnp.matmul(left, right, precision="highest")
