"""Tables as text. Whatever a label holds, it stays text in each format."""

import math
import re
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's closing \\, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
} | {mark: f"\\{mark}" for mark in "&%$#_{}"}


class Cells(NamedTuple):
    """A table as it is shown, and which of its columns hold numbers."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]

    @classmethod
    def of(cls, table: "pd.DataFrame") -> "Cells":
        import pandas as pd

        def cell(value: Any) -> str:
            if value is None or value is pd.NA:
                return ""
            if isinstance(value, tuple | list):
                return ", ".join(map(cell, value))
            return number(value) if isinstance(value, float) else " ".join(str(value).split())

        rows = [list(map(cell, row)) for row in table.itertuples(index=False)]
        return cls(list(map(cell, table.columns)), rows, [t.kind in "iuf" for t in table.dtypes])


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.4f}" if abs(value) < 1e5 and not 0 < abs(value) < 5e-5 else f"{value:.1e}"


def as_markdown(title: str, cells: Cells) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#!{}])", r"\\\1", cell)

    rule = ["--:" if numeric else "---" for numeric in cells.numeric]
    rows = [map(text, cells.header), rule, *(map(text, row) for row in cells.rows)]
    heading = text(" ".join(title.split()))
    return f"### {heading}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(title: str, cells: Cells) -> str:
    """For `\\input` in a document that uses the packages booktabs and longtable."""

    def text(cell: str, numeric: bool = False) -> str:
        if numeric and cell.startswith("-"):
            return f"$-${cell[1:]}"
        return cell.translate(str.maketrans(_LATEX))

    lines = [
        rf"\begin{{longtable}}{{{''.join('r' if n else 'l' for n in cells.numeric)}}}",
        rf"\caption{{{text(' '.join(title.split()))}}} \\",
        r"\toprule",
        " & ".join(map(text, cells.header)) + r" \\",
        r"\midrule \endhead",
        *(" & ".join(map(text, row, cells.numeric)) + r" \\" for row in cells.rows),
        r"\bottomrule",
        r"\end{longtable}",
    ]
    return "\n".join(lines) + "\n"
