"""The one reader of users' tables."""

import decimal as decimals
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError, check_choice
from copulax.frames.dates import ORDERS, as_dates
from copulax.io import sources

MAX_BYTES = 1 << 30
_WORKBOOKS, _PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
_MISSING = [
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "missing", "<na>", "nat", "\\n"),
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"),
]


def read_table(
    path: str | Path,
    columns: Sequence[str],
    *,
    text: Sequence[str] = (),
    decimal: str | None = None,
    dates: str | None = None,
    missing: Sequence[str | float] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    line_numbers: bool = False,
) -> pd.DataFrame:
    """Read some columns of a CSV, TSV, Excel or Parquet file.

    The header is the first row that holds all the wanted columns, whatever their letter case and
    surrounding spaces. Empty rows are skipped. A column becomes numeric if all of it can.

    Args:
        path: The file. Workbooks and Parquet files are known by their suffix.
        columns: The wanted columns; the result uses these spellings.
        text: Those of them that hold labels, in which "007" and "NA" stay as they are.
        decimal: "." or ",". Needed only where the numbers could be read both ways.
        dates: "day-first" or "month-first", to rewrite each column of dates as 2015-02-06.
        missing: Further marks of a gap, such as -9999.9.
        sheet: A sheet's name, or its number from 1. Needed only where several hold the columns.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        line_numbers: Index the rows by their line in the file.
    """
    path, columns, text = Path(path), _listed(columns), _listed(text)
    if not columns or not all(isinstance(name, str) for name in columns):
        raise InputError(f"columns must be a list of names, but is {columns}.")
    check_choice("decimal mark", decimal or ".", ".,")
    check_choice("order of dates", dates or ORDERS[0], ORDERS)
    for name in text:
        check_choice("column", name, columns)
    try:
        cells, marks = _cells(path, columns, sheet, encoding), _listed(missing)
        parts = {name: _parts(cells[name], name in text, marks) for name in columns}
        words = {name: own for name, (own, _) in parts.items() if name not in text}
        decimal = decimal or _decimal_mark(words)
        frame: Any = pd.DataFrame(
            {
                name: own if name in text else _numbers_if_possible(own, numbers, decimal, marks)
                for name, (own, numbers) in parts.items()
            }
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    for name in columns if dates else ():
        if (found := as_dates(frame[name], dates)) is not None:
            frame[name] = found.map(sources.as_label, "ignore").astype(frame[name].dtype)
    return frame if line_numbers else frame.reset_index(drop=True)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | int | float) else list(dict.fromkeys(values))


def _cells(path: Path, columns: list[str], sheet: Any, encoding: str | None) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB.")
    if path.suffix.lower() in _WORKBOOKS:
        return sources.from_workbook(path, columns, sheet)
    if path.suffix.lower() in _PARQUET:
        return sources.from_parquet(path, columns)
    return sources.from_text(path, columns, encoding)


def _parts(cells: Any, is_label: bool, marks: list[Any]) -> tuple[Any, Any]:
    """A column's cells of text, and those that the file holds as numbers; each NaN elsewhere."""
    numbers = pd.Series(np.nan, cells.index)
    if not is_label and cells.dtype.kind in "iuf":
        return numbers.astype("string").astype("str").mask(numbers.isna()), cells.astype(float)
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object)
        typed = cells.map(
            lambda cell: type(cell) in (int, float, decimals.Decimal) and not is_label
        )
        numbers = cells.where(typed.astype(bool)).astype(float)
        cells = cells.mask(typed.astype(bool)).map(sources.as_label, "ignore")
    words = cells.fillna("").astype("str").str.strip()
    gaps = [*([""] if is_label else _MISSING), *(str(mark).lower() for mark in marks)]
    return words.mask(words.str.lower().isin(gaps)), numbers


def _decimal_mark(columns: dict[str, Any]) -> str:
    """A comma if the numbers show that it marks decimals; an error if they leave doubt."""
    cells: Any = (
        pd.concat([own.dropna() for own in columns.values()], keys=list(columns)) if columns else ()
    )
    if not len(cells):
        return "."
    with_comma = cells[cells.str.fullmatch(r"[+\-−]?[\d.' \xa0 ]*,\d+([eE][+-]?\d+)?")]
    if with_comma.empty:
        return "."
    might_group = with_comma.str.fullmatch(r"[+\-−]?[1-9]\d{0,2},\d{3}").all()
    if not might_group and not cells.str.fullmatch(r"[+\-−]?\d*\.\d+").any():
        return ","
    (name, line), value = with_comma.index[0], with_comma.iloc[0]
    raise InputError(
        f"the comma in {value!r} (line {line}, column {name!r}) may or may not mark decimals. "
        'Set decimal to "," or to ".".'
    )


def _numbers_if_possible(words: Any, typed: Any, decimal: str, marks: list[Any]) -> Any:
    present = words.dropna()
    try:
        if len(present):
            _parsed(present.iloc[:1], decimal)  # Most columns of labels end here, quickly.
            typed = typed.fillna(_parsed(present, decimal))
    except ValueError:
        return words.fillna(typed.dropna().map(sources.as_label))
    numbers = typed.mask(typed.isin([mark for mark in marks if not isinstance(mark, str)]))
    whole = (numbers.abs() < 2**53).all() and (numbers % 1 == 0).all()
    return numbers.astype("int64") if whole else numbers


def _parsed(words: Any, decimal: str) -> Any:
    # Between groups of three digits: the other mark, an apostrophe or any kind of space.
    between = (
        "[" + ("," if decimal == "." else ".") + "' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    )
    words = words.str.replace("\N{MINUS SIGN}", "-", regex=False)
    grouped = words.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({between}\d{{3}})+([{decimal}]\d*)?")
    if grouped.any():
        words = words.mask(grouped, words.str.replace(between, "", regex=True))
    if words.str.contains("_", regex=False).any():
        raise ValueError("Python would read 1_2 as 12.")
    return words.str.replace(decimal, ".", regex=False).astype(float)
