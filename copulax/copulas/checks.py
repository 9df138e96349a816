"""Checks on copula data. Traced values pass unchecked, apart from their shape."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from copulax.errors import InputError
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
    if isinstance(u, np.ndarray) and u.size > 10_000:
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


def column_names(u: Any, dimension: int) -> tuple[Any, ...]:
    """A data frame's column names, or else the numbers from 0."""
    return tuple(getattr(u, "columns", range(dimension)))


def check_columns(u: np.ndarray, names: Sequence[Any] | None = None) -> None:
    """Raise unless each column has enough values, and more than one, to fit a copula to."""
    names, means = names or range(u.shape[1]), []
    for name, column in zip(names, u.T, strict=True):
        values = column[~np.isnan(column)]
        if len(values) < MIN_ROWS:
            raise InputError(
                f"A fit needs at least {MIN_ROWS} rows, but column {name!r} has {len(values)}."
            )
        if values.min() == values.max():
            raise InputError(f"Column {name!r} of u is constant, so it has no dependence to fit.")
        means.append(values.mean())
    centred = np.array(
        [np.where(np.isnan(c), 0, c - mean) for c, mean in zip(u.T, means, strict=True)]
    )
    products = centred @ centred.T
    correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    for first, second in np.argwhere(np.triu(np.abs(correlation), 1) > _TWINS)[:1]:
        warnings.warn(
            f"Columns {names[first]!r} and {names[second]!r} of u nearly determine each other, "
            "so their copula is close to the limit of any family.",
            stacklevel=3,
        )
