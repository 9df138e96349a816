"""Models as JSON and raw arrays. Decoding builds plain containers, and calls no model's code.

A class is stored under its path and its fields' names, so both are part of the format: to rename
either, raise `saving.FORMAT` and add a migration.
"""

import dataclasses
import datetime
import functools
import hashlib
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.numerics.precision import as_float

_PACKAGES = ("bayes", "copulas", "frames", "joint", "longitudinal", "margins", "numerics", "polya")
_PACKAGES += ("regression", "vines")
# What a fit may put off until it is asked.
_DEFERRED = (
    "copulas.multivariate.fitting.covariance",
    "joint.covariance.sandwich",
    "margins.fitting.covariance",
    "polya.regression.centred.fit_centred",
    "polya.regression.windows.fit_windows",
    "vines.fitting.covariance",
)
_CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MOMENTS = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}
_GAPS = {"NA": pd.NA, "NaT": pd.NaT}


def encode(value: Any, store: dict[str, bytes]) -> Any:
    """Plain values stay, and anything else becomes `[tag, ...]`. Arrays' bytes go into `store`."""
    if value is None or type(value) in (bool, int, str):
        return value
    tag, *parts = _split(value)
    if tag == "array":
        content = parts[-1]
        parts[-1] = hashlib.sha256(content).hexdigest()[:32]
        store[parts[-1]] = content
    return [tag, *(encode(part, store) for part in parts)]


def decode(node: Any, read: Callable[[str], bytes]) -> Any:
    if not isinstance(node, list):
        return node
    tag, *parts = node
    parts = [decode(part, read) for part in parts]
    if tag == "array":
        parts[-1] = read(parts[-1])
    return _CONTAINERS[tag](parts) if tag in _CONTAINERS else _JOIN[tag](*parts)


def _split(value: Any) -> tuple[Any, ...]:
    kind = type(value)
    if kind.__module__.startswith("copulax.") and (names := _fields(kind)) is not None:
        value = value.for_saving() if hasattr(kind, "for_saving") else value
        return "object", _path(kind, _class), {name: getattr(value, name) for name in names}
    if _CONTAINERS.get(kind.__name__) is kind:
        return kind.__name__, *value
    match value:
        case np.generic() if value.dtype.kind in "biufmM":
            return "scalar", np.asarray(value)
        case np.str_():
            return "text", str(value)
        case float():
            return "float", value.hex()
        case Mapping():
            return "dict", *(part for item in value.items() for part in item)
        case range():
            return "range", value.start, value.stop, value.step
        case jax.Array() if jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key):
            return "key", jax.random.key_data(value), str(jax.random.key_impl(value))
        case jax.Array():
            return "device", np.asarray(value), bool(value.weak_type) and not value.ndim  # pyright: ignore[reportAttributeAccessIssue]
        case np.ndarray() if value.dtype.kind == "O":
            return "objects", value.shape, value.ravel().tolist()
        case np.ndarray():
            return "array", value.dtype.str, value.shape, value.tobytes()
        case np.dtype():
            return "dtype", value.str
        case type() if np.dtype(value).kind == "f":
            return "dtype", np.dtype(value).str
        case functools.partial():
            return "deferred", _path(value.func, _function), value.args, value.keywords
    return _split_pandas(value)


def _split_pandas(value: Any) -> tuple[Any, ...]:
    for name, gap in _GAPS.items():
        if value is gap:
            return "gap", name
    match value:
        case pd.DataFrame():
            return "frame", value.index, value.columns, [_values(c) for _, c in value.items()]
        case pd.Series():
            return "series", _values(value), value.index, value.name
        case pd.MultiIndex():
            return "levels", list(value.levels), list(value.codes), list(value.names)
        case pd.RangeIndex():
            return "counter", range(value.start, value.stop, value.step), value.name
        case pd.Index():
            return "index", _values(value), value.name
        case pd.Categorical():
            return "categorical", value.codes, value.categories, bool(value.ordered)
        case pd.api.extensions.ExtensionArray():
            return "extension", list(value), str(value.dtype)
        case pd.Timestamp():
            return "timestamp", value.isoformat(), value.tz and str(value.tz)
        case pd.Period():
            return "period", value.ordinal, value.freqstr
        case datetime.timedelta():
            return "timedelta", pd.Timedelta(value).isoformat()
        case datetime.date() | datetime.time():
            return "moment", type(value).__name__, value.isoformat()
    raise InputError(f"Cannot save a {type(value).__name__}, which is not data.")


def _values(labelled: Any) -> Any:
    return labelled.to_numpy() if isinstance(labelled.dtype, np.dtype) else labelled.array


def _fields(kind: Any) -> tuple[str, ...] | None:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", None)


def _path(named: Any, find: Callable[[str], Any]) -> str:
    """Under which `find` gets it back."""
    path = f"{named.__module__}.{named.__qualname__}".removeprefix("copulax.")
    try:
        find(path)
    except (ValueError, ImportError, AttributeError):
        raise InputError(f"Cannot save a {named.__qualname__}.") from None
    return path


def _named(path: str) -> Any:
    module, _, name = path.rpartition(".")
    if module.partition(".")[0] not in _PACKAGES:
        raise ValueError(f"{path} is not part of a model")
    return getattr(importlib.import_module(f"copulax.{module}"), name)


def _class(path: str) -> Any:
    kind = _named(path)
    own = isinstance(kind, type) and f"{kind.__module__}.{kind.__name__}" == f"copulax.{path}"
    if not own or _fields(kind) is None:
        raise ValueError(f"{path} is not part of a model")
    return kind


def _function(path: str) -> Any:
    if path not in _DEFERRED:
        raise ValueError(f"{path} is not part of a model")
    return _named(path)


def _object(path: str, fields: dict[str, Any]) -> Any:
    kind = _class(path)
    if set(fields) != set(_fields(kind) or ()):
        raise ValueError(f"{path} has other fields")
    if issubclass(kind, tuple):
        return kind(**fields)  # pyright: ignore[reportCallIssue]
    whole = object.__new__(kind)
    vars(whole).update(fields)
    return whole


def _array(dtype: str, shape: tuple[int, ...], content: bytes) -> np.ndarray:
    if np.dtype(dtype).kind not in "biufmMU":
        raise ValueError(f"an array has the type {dtype}")
    return np.frombuffer(content, dtype).reshape(shape).copy()


def _device(array: np.ndarray, weak: bool) -> jax.Array:
    if array.dtype.kind == "f":
        as_float(array, "The saved model")
    return jax.numpy.asarray(array.item()) if weak else jax.device_put(array)


def _objects(shape: tuple[int, ...], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _frame(index: pd.Index, columns: pd.Index, values: list[Any]) -> pd.DataFrame:
    numbered = {place: pd.Series(own, dtype=own.dtype) for place, own in enumerate(values)}
    return (
        pd.DataFrame(numbered, pd.RangeIndex(len(index))).set_axis(index).set_axis(columns, axis=1)
    )


_JOIN: dict[str, Callable[..., Any]] = {
    "object": _object,
    "scalar": lambda array: array[()],
    "text": str,
    "float": float.fromhex,
    "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "range": range,
    "key": lambda data, impl: jax.random.wrap_key_data(data, impl=impl),
    "device": _device,
    "objects": _objects,
    "array": _array,
    "dtype": np.dtype,
    "deferred": lambda path, args, keywords: functools.partial(_function(path), *args, **keywords),
    "gap": _GAPS.__getitem__,
    "frame": _frame,
    "series": lambda values, index, name: pd.Series(values, index, values.dtype, name),
    "levels": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "counter": lambda span, name: pd.RangeIndex.from_range(span, name),
    "index": lambda values, name: pd.Index(values, values.dtype, name=name, tupleize_cols=False),
    "categorical": lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    "extension": lambda items, dtype: pd.array(items, dtype),
    "timestamp": lambda text, zone: pd.Timestamp(text, tz=zone),
    "period": lambda ordinal, unit: pd.Period(ordinal=ordinal, freq=unit),
    "timedelta": pd.Timedelta,
    "moment": lambda name, text: _MOMENTS[name].fromisoformat(text),
}
