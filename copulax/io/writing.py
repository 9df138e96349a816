"""Writing files so that none is ever half written, and no label is ever run as a formula."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".partial"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "copulax"


@contextlib.contextmanager
def atomically(target: Path) -> Iterator[BinaryIO]:
    """A file that takes the target's place once it is whole and on the disk."""
    partial = target.with_name(f".{target.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None
    finally:
        partial.unlink(missing_ok=True)


def as_text(cell: Any) -> Any:
    """Stop a spreadsheet from running a label as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell


def as_csv(table: "pd.DataFrame") -> str:
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{column: table[column].map(as_text) for column in text})
    return safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
