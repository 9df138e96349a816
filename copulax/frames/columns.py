"""Checks on a frame's columns, with errors that name the row."""

from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError, suggest
from copulax.numerics.precision import from_polars


def as_frame(frame: Any, may_be_empty: bool = False) -> pd.DataFrame:
    """A pandas frame, from one of pandas or polars, or from a dict of columns."""
    frame = from_polars(frame)
    if isinstance(frame, dict):
        try:
            frame = pd.DataFrame(frame)
        except ValueError as error:
            raise InputError(f"The data need a list of values for each column: {error}.") from None
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The data must be a data frame, not {type(frame).__name__}.")
    if not (len(frame) or may_be_empty):
        raise InputError("The data have no rows.")
    return frame


def row_name(frame: pd.DataFrame | pd.Series, position: Any) -> str:
    """A row as messages name it."""
    return f"{frame.index.name or 'row'} {frame.index[position]}"


def require_columns(frame: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        count = list(frame.columns).count(name)
        if count == 0:
            raise InputError(
                f"The data have no column {name!r}. {suggest(name, list(frame.columns))}"
            )
        if count > 1:
            raise InputError(f"The data have {count} columns named {name!r}.")


def require_values(frame: pd.DataFrame, names: list[str]) -> None:
    """Raise unless these columns exist and have no gap."""
    require_columns(frame, names)
    for name in names:
        for position in np.flatnonzero(frame[name].isna().to_numpy())[:1]:
            raise InputError(
                f"Column {name!r} is empty in {row_name(frame, position)}. "
                "Fill it in or remove the row."
            )


def as_numbers(column: Any) -> pd.Series:
    """The column as floats, or an error that names the first entry that is not a number."""
    numbers: Any = pd.to_numeric(column, errors="coerce")
    for position in np.flatnonzero(numbers.isna() & column.notna())[:1]:
        raise InputError(
            f"Column {column.name!r} should hold numbers, but {row_name(column, position)} "
            f"has {column.iloc[position]!r}."
        )
    return numbers.astype(float)


def as_finite(column: Any) -> pd.Series:
    """`as_numbers`, of which none is infinite."""
    numbers = as_numbers(column)
    for position in np.flatnonzero(np.isinf(numbers))[:1]:
        raise InputError(f"Column {column.name!r} is infinite in {row_name(column, position)}.")
    return numbers
