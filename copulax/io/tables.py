"""Reading a table of data from a delimited text file."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from copulax.errors import InputError, suggest

MAX_BYTES = 1 << 30
_HEADER_ROWS = 100  # How far down the header may lie.
_MISSING = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-", ".", "?"]
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_table(
    path: str | Path,
    columns: Sequence[str],
    *,
    text: Sequence[str] = (),
    decimal: str | None = None,
    line_numbers: bool = False,
) -> pd.DataFrame:
    """Read some columns of a file separated by commas, semicolons, tabs or bars.

    The header is the first row that holds all the wanted columns, whatever their letter case and
    surrounding spaces. Empty rows are skipped. A column becomes numeric if all of it can.

    Args:
        path: The file.
        columns: The wanted columns; the result uses these spellings.
        text: Those of them that hold labels, in which "007" and "NA" stay as they are.
        decimal: "." or ",". Needed only where the numbers could be read both ways.
        line_numbers: Index the rows by their line in the file.
    """
    path, columns = Path(path), list(dict.fromkeys(columns))
    content = _decode(path)
    try:
        delimiter, start, header = _find_header(content, columns)
        records = dict(_records(content, delimiter))
        rows = {
            line: _aligned(row, len(header), line) for line, row in records.items() if line > start
        }
        places = [header.index(_folded(name)) for name in columns]
        cells = [[row[place] for place in places] for row in rows.values()]
        frame = pd.DataFrame(cells, pd.Index(rows, name="line"), pd.Index(columns), dtype="str")
        numeric = [name for name in columns if name not in text]
        frame[numeric] = frame[numeric].mask(frame[numeric].map(str.lower).isin(_MISSING))
        frame[list(text)] = frame[list(text)].mask(frame[list(text)] == "")
        decimal = decimal or _decimal_mark(frame.loc[:, numeric])
        for name in numeric:
            frame[name] = _numbers_if_possible(frame[name], decimal)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    return frame if line_numbers else frame.reset_index(drop=True)


def _decode(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    readings = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=1)
    # Bytes are valid UTF-8 only on purpose, however odd the text then looks.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError(f"{path} is not a text file. Save it as CSV.")
    return str(decoded)


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _records(content: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, with the line on which each ends."""
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"line {reader.line_num} has a misplaced quotation mark ({error})."
        ) from None


def _find_header(content: str, columns: list[str]) -> tuple[str, int, list[str]]:
    """The delimiter under which a row holds the wanted columns, that row's line and its names."""
    wanted = {_folded(name) for name in columns}
    candidates = [
        (delimiter, line, [_folded(cell) for cell in row])
        for delimiter in ",;\t|"
        for line, row in itertools.islice(
            _records(content[:1_000_000], delimiter, strict=False), _HEADER_ROWS
        )
    ]
    if not candidates:
        raise InputError("the file is empty.")
    delimiter, line, header = max(
        candidates, key=lambda c: (len(wanted & set(c[2])), -c[1], len(c[2]))
    )
    for name in columns:
        if _folded(name) not in header:
            raise InputError(f"there is no column {name!r}. {suggest(name, header)}")
        if header.count(_folded(name)) > 1:
            raise InputError(f"line {line} has more than one column {name!r}.")
    return delimiter, line, header


def _aligned(row: list[str], width: int, line: int) -> list[str]:
    if any(row[width:]):
        raise InputError(f"line {line} has {len(row)} fields, but the header has {width}.")
    return row + [""] * (width - len(row))


def _decimal_mark(frame: pd.DataFrame) -> str:
    """A comma if the numbers show that it marks decimals; an error if they leave doubt."""
    cells: Any = frame.stack().dropna().astype("str")
    with_comma = cells[cells.str.fullmatch(r"[+-]?[\d.]*,\d+([eE][+-]?\d+)?")]
    if with_comma.empty:
        return "."
    might_group = with_comma.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all()
    if not might_group and not cells.str.fullmatch(r"[+-]?\d*\.\d+").any():
        return ","
    (line, name), value = with_comma.index[0], with_comma.iloc[0]
    raise InputError(
        f"the comma in {value!r} (line {line}, column {name!r}) may or may not mark decimals. "
        'Set decimal to "," or to ".".'
    )


def _numbers_if_possible(column: Any, decimal: str) -> pd.Series:
    thousands = "," if decimal == "." else "."
    grouped = column.str.fullmatch(
        rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?", na=False
    )
    plain = column.mask(grouped, column.str.replace(thousands, "", regex=False))
    plain = plain.str.replace(decimal, ".", regex=False).str.replace(
        "\N{MINUS SIGN}", "-", regex=False
    )
    try:
        numbers = plain.astype(float)
    except ValueError:
        return column
    whole = (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
    return numbers.astype("int64") if whole else numbers
