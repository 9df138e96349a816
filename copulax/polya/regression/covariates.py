"""From a user's table, with its labels and gaps, to a matrix of finite numbers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError, check_choice, suggest
from copulax.numerics.precision import as_float, from_polars, is_traced

MAX_COVARIATES = 100
_ENOUGH_GAPS, _ENOUGH_GAP_SHARE = 10, 0.02
_NUMBER_LIKE = re.compile(r"\W*\d[\W\deE]*")


@dataclass(frozen=True)
class Covariates:
    """How to read the covariates.

    A level becomes its number, and an unseen one -1. A gap in a numeric column becomes the median,
    and is marked in an extra column of the matrix.

    Attributes:
        names: The columns, which for an array are numbers.
        levels: By place, those of each categorical column. A gap is a level too.
        medians: Of each column.
        gaps: How many each numeric column has.
    """

    names: list[Any]
    named: bool
    levels: dict[int, pd.Index]
    medians: np.ndarray
    gaps: np.ndarray
    dtype: Any

    @classmethod
    def learn(cls, frame: pd.DataFrame, named: bool, categorical: Any, dtype: Any) -> "Covariates":
        names = list(frame.columns)
        if not 1 <= len(names) <= MAX_COVARIATES:
            raise InputError(f"x needs 1 to {MAX_COVARIATES} columns, but has {len(names)}.")
        for name in frame.columns[frame.columns.duplicated()][:1]:
            raise InputError(f"x has more than one column {name!r}.")
        declared = list(categorical) if np.ndim(categorical) else [categorical]
        for name in declared:
            check_choice("categorical column", name, names)
        levels = {
            place: pd.Index(_labels(column), object).unique()
            for place, (name, column) in enumerate(frame.items())
            if name in declared or holds_labels(column)
        }
        values = pd.DataFrame(_numbers(frame, levels, dtype))
        medians, gaps = values.median().fillna(0), values.isna().sum()
        return cls(names, named, levels, np.asarray(medians), np.asarray(gaps), dtype)

    def read(self, x: Any) -> np.ndarray:
        """A column of numbers for each covariate, with NaN at a gap."""
        frame = as_table(x := from_polars(x), len(self.names))
        a_row = isinstance(x, pd.Series) and len(self.names) > 1
        by_name = isinstance(x, pd.DataFrame | dict) or a_row
        if self.named and by_name:
            for name in [name for name in self.names if name not in frame.columns][:1]:
                raise InputError(f"x has no column {name!r}. {suggest(name, frame.columns)}")
            frame = frame.loc[:, self.names]
        if frame.shape[1] != len(self.names):
            raise InputError(f"x needs {len(self.names)} column(s), but has shape {frame.shape}.")
        return _numbers(frame, self.levels, self.dtype)

    def matrix(self, values: np.ndarray, ignored: tuple[int, ...], width: int) -> np.ndarray:
        """`read`'s values, filled and marked, with zeros in `ignored` and on to `width` columns."""
        values = np.where(np.isin(np.arange(len(self.names)), ignored), 0, values)
        filled = np.where(np.isnan(values), self.medians, values)
        matrix = np.hstack([filled, np.isnan(values)[:, self.gaps > 0]]).astype(values.dtype)
        return np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))

    def rare_gaps(self, values: np.ndarray, rows: int) -> np.ndarray:
        """Where the values have a gap, in a column with too few of them to learn their effect."""
        return np.isnan(values) & (self.gaps < max(_ENOUGH_GAPS, _ENOUGH_GAP_SHARE * rows))


def as_table(x: Any, columns: int = 1, name: str = "x") -> pd.DataFrame:
    """x as a frame. A vector is one covariate, or one row if several `columns` are expected."""
    if is_traced(x):
        raise InputError(
            "regress and predict check their data, so they cannot be traced. "
            "Under jit or vmap, use polya.fit_centred or polya.fit_windows."
        )
    x = from_polars(x)
    try:
        if not isinstance(x, pd.DataFrame | pd.Series | dict):
            # As objects, a list's numbers stay numbers beside its labels.
            x = np.atleast_1d(np.asarray(x, None if hasattr(x, "dtype") else object))
        one_row = isinstance(x, dict) and not any(map(np.ndim, x.values()))
        frame = pd.DataFrame([x] if one_row else x)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must have a row for each case: {error}") from None
    if columns > 1 and getattr(x, "ndim", 2) == 1:
        frame = frame.T
    if len(frame) == 0:
        raise InputError(f"{name} has no rows.")
    return frame.infer_objects()


def numbers_of(frame: pd.DataFrame, dtype: Any) -> np.ndarray:
    """Numbers under the precision rule, or as `dtype`, with NaN at a gap and none infinite."""
    if dtype is not None:
        check_choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
        frame = frame.apply(lambda c: c if c.dtype.kind in "mM" else _cast(c, dtype))  # pyright: ignore[reportAssignmentType]
    values = as_float(frame)
    for row, place in np.argwhere(np.isinf(values))[:1]:
        where = f"{frame.index.name or 'row'} {frame.index[row]}"
        raise InputError(f"Column {frame.columns[place]!r} is infinite in {where}.")
    return values


def _cast(column: pd.Series, dtype: Any) -> pd.Series:
    try:
        return pd.Series(column.to_numpy(dtype, na_value=np.nan), column.index)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {column.name!r} must hold numbers: {error}.") from None


def _numbers(frame: pd.DataFrame, levels: dict[int, pd.Index], dtype: Any) -> np.ndarray:
    coded = frame.copy()
    for place, known in levels.items():
        coded.isetitem(place, known.get_indexer(_labels(frame.iloc[:, place])))
    return numbers_of(coded, dtype)


def _labels(column: Any) -> pd.Index:
    """With one spelling for every kind of gap."""
    return pd.Index(column.astype(object).where(column.notna(), np.nan), object)


def holds_labels(column: Any) -> bool:
    """Text such as "1 200" or "5%" is taken for numbers, so that it gets reported."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    present = column.dropna()
    if column.dtype.kind not in "OSU" or present.empty:
        return False
    return 2 * sum(bool(_NUMBER_LIKE.fullmatch(str(text))) for text in present) <= len(present)
