"""Checks on copula data. Traced values pass unchecked, apart from their shape."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from copulax.errors import InputError
from copulax.numerics.blocks import MANY_NUMBERS
from copulax.numerics.padding import aligned
from copulax.numerics.precision import as_float, is_traced
from copulax.numerics.weights import row_weights

MIN_ROWS = 4
_TWINS = 0.9998  # About where Kendall's tau reaches 0.99, and the fitting bounds.


def copula_data(u: Any, dimension: int) -> Any:
    """`u` as a float array of shape (..., dimension) within [0, 1]. NaN marks a gap."""
    u = as_float(u, "u")
    if u.ndim == 0 or u.shape[-1] != dimension:
        raise InputError(f"u must have shape (..., {dimension}), but has shape {u.shape}.")
    if isinstance(u, np.ndarray) and 10_000 < u.size < MANY_NUMBERS:
        u = aligned(u)
    if not is_traced(u) and u.size:
        values = np.asarray(u)
        # min and max are the fastest scan, but a gap makes them NaN.
        if not (values.min() >= 0 and values.max() <= 1):
            for index in np.argwhere((values < 0) | (values > 1))[:1].tolist():
                raise InputError(
                    f"Copula data must lie in [0, 1], but u{index} is {values[tuple(index)]}. "
                    "Transform each column by its ranks or its fitted CDF first."
                )
    return u


def weighted_sample(u: Any, weights: Any, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Copula data of shape (n, dimension) to fit to, and a weight for each row."""
    u = np.asarray(copula_data(u, dimension))
    if u.ndim != 2:
        raise InputError(f"u must have shape (n, {dimension}), but has shape {u.shape}.")
    return u, row_weights(weights, u, "u")


def gap_counts(u: Any) -> np.ndarray:
    """The NaNs in each row. NumPy is slow to reduce short rows, so it does so only if need be."""
    gaps = np.isnan(u)
    return gaps.sum(axis=1) if gaps.any() else np.zeros(len(u), int)


def column_names(u: Any, dimension: int) -> tuple[Any, ...]:
    """A data frame's column names, or else the numbers from 0."""
    return tuple(getattr(u, "columns", range(dimension)))


def check_columns(u: np.ndarray, names: Sequence[Any] | None = None) -> None:
    """Raise unless each column has enough values, and more than one, to fit a copula to."""
    names, columns = names or range(u.shape[1]), u.T.copy()
    seen = ~np.isnan(columns)
    counts = np.count_nonzero(seen, axis=1)
    for index in np.flatnonzero(counts < MIN_ROWS)[:1]:
        raise InputError(
            f"A fit needs at least {MIN_ROWS} rows, "
            f"but column {names[index]!r} has {counts[index]}."
        )
    for index in np.flatnonzero(np.fmin.reduce(columns, 1) == np.fmax.reduce(columns, 1))[:1]:
        raise InputError(
            f"Column {names[index]!r} of u is constant, so it has no dependence to fit."
        )
    columns[~seen] = 0
    centred = (columns - (columns.sum(axis=1) / counts)[:, None]) * seen
    products = centred @ centred.T
    correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    for first, second in np.argwhere(np.triu(np.abs(correlation), 1) > _TWINS)[:1]:
        warnings.warn(
            f"Columns {names[first]!r} and {names[second]!r} of u nearly determine each other, "
            "so their copula is close to the limit of any family.",
            stacklevel=3,
        )
