"""The wanted columns of a text file, a workbook or a Parquet file, as their cells stand."""

import collections
import csv
import io
import itertools
import operator
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pandas as pd

from copulax.errors import InputError, check_choice, require, suggest

_HEADER_ROWS = 100  # How far down the header may lie.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
Rows = Iterable[tuple[int, list[Any]]]
"""Each row's line and cells."""


class _Header(NamedTuple):
    """A row that may be the header. `source` is the delimiter or the sheet that it is under."""

    source: Any
    line: int
    names: list[str]

    def holds(self, columns: list[str]) -> int:
        return len(set(map(_folded, columns)) & set(map(_folded, self.names)))

    def places(self, columns: list[str]) -> list[int]:
        found = []
        for name in columns:
            alike = [k for k, own in enumerate(self.names) if _folded(own) == _folded(name)]
            exact = [k for k in alike if self.names[k] == name]
            # Letter case decides only between columns that the caller tells apart by it too.
            distinguished = sum(_folded(other) == _folded(name) for other in columns) > 1
            if not alike or (distinguished and not exact):
                raise InputError(f"there is no column {name!r}. {suggest(name, self.names)}")
            if len(exact if distinguished else alike) > 1:
                raise InputError(f"line {self.line} has more than one column {name!r}.")
            found.append((exact or alike)[0])
        return found


def from_text(path: Path, columns: list[str], encoding: str | None) -> pd.DataFrame:
    content = _decode(path.read_bytes(), encoding)
    start = content[:1_000_000]
    header = _best({mark: _records(start, mark, strict=False) for mark in ",;\t|"}, columns)
    return _below(header, _records(content, header.source), columns, "str")


def from_workbook(path: Path, columns: list[str], sheet: str | int | None) -> pd.DataFrame:
    calamine = require("python_calamine", "data")
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())) as book:
            names = book.sheet_names
            if isinstance(sheet, int):
                sheet = names[sheet - 1] if 1 <= sheet <= len(names) else str(sheet)
            if sheet is not None:
                check_choice("sheet", sheet, names)
            sheets = {
                name: list(enumerate(book.get_sheet_by_name(name).to_python(False), 1))
                for name in (names if sheet is None else [sheet])
            }
    except calamine.CalamineError as error:
        raise InputError(f"this is not a workbook that can be read ({error}).") from None
    header = _best(sheets, columns)
    wanted = len(set(map(_folded, columns)))
    fitting = [k for k in sheets if any(h.holds(columns) == wanted for h in _headers(k, sheets[k]))]
    if len(fitting) > 1:
        raise InputError(f"the sheets {fitting} all hold these columns. Set sheet to one of them.")
    return _below(header, sheets[header.source], columns, object)


def from_parquet(path: Path, columns: list[str]) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        names = file.schema_arrow.names
        header = _Header(None, 0, [name.strip() for name in names])
        wanted = [names[place] for place in header.places(columns)]
        frame = file.read(wanted).to_pandas(ignore_metadata=True)[wanted]
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"this is not a Parquet file that can be read ({error}).") from None
    return frame.set_axis(columns, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _decode(raw: bytes, encoding: str | None) -> str:
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it cannot be read as {encoding}: {error}.") from None
    readings = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1)
    # Bytes are valid UTF-8 only on purpose, however odd the text then looks.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252. Set encoding.")
    return str(decoded)


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _records(content: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows, with the line on which each ends."""
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        if strict:
            raise InputError(
                f"line {reader.line_num} has a misplaced quotation mark ({error})."
            ) from None


def _is_filled(row: list[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _headers(source: Any, rows: Rows) -> Iterator[_Header]:
    filled = ((line, row) for line, row in rows if _is_filled(row))
    for line, row in itertools.islice(filled, _HEADER_ROWS):
        yield _Header(source, line, [as_label(cell).strip() for cell in row])


def _best(sources: dict[Any, Any], columns: list[str]) -> _Header:
    """The first row that holds the most of the wanted columns."""
    headers = [header for source, rows in sources.items() for header in _headers(source, rows)]
    if not headers:
        raise InputError("the file is empty.")
    return max(headers, key=lambda each: (each.holds(columns), -each.line, len(each.names)))


def _below(header: _Header, rows: Rows, columns: list[str], dtype: Any) -> pd.DataFrame:
    pick, width = operator.itemgetter(*header.places(columns)), len(header.names)
    lines, cells, ending = [], [], collections.deque(maxlen=2)
    for line, row in rows:
        if line > header.line and _is_filled(row):
            if len(row) > width and _is_filled(row[width:]):
                raise InputError(f"line {line} has {len(row)} fields, but the header has {width}.")
            lines.append(line)
            ending.append(row)
            cells.append(pick(row + [""] * (width - len(row))))
    labels = [next(filter(None, (str(cell).strip() for cell in row))) for row in ending]
    # Its label may lie in a column that is not read, where nothing else would notice it.
    if len(set(labels)) == 2 and _TOTAL.fullmatch(labels[1]):
        raise InputError(f"line {lines[-1]} is a row of {labels[1]!r}, not of data. Remove it.")
    return pd.DataFrame(cells, pd.Index(lines, int, name="line"), pd.Index(columns), dtype=dtype)


def as_label(cell: Any) -> str:
    """A typed cell as a text file would hold it."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00") if hasattr(cell, "hour") else str(cell)
