"""What a kind of config provides: validated settings, and a way to run them."""

import abc
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from copulax.errors import InputError, check_choice
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

Report = Callable[[str, float | None], None]
"""Takes what is being done, and the share finished if that is known."""


class Section(BaseModel):
    """A table of a config."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                check_choice("key", key, cls.model_fields)
        return values


class Design(Section, abc.ABC):
    """A whole config. Subclasses import JAX only to run, so that mistakes are reported at once."""

    kind: str
    precision: Literal["float64", "float32"] = "float64"

    @abc.abstractmethod
    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        """Write the results, `summary.csv` among them, and return the tables to show by title."""

    def files(self) -> dict[str, Path]:
        """By key, the files that the results depend on."""
        return {key: path for key, path in self if isinstance(path, Path)}

    def inputs(self) -> dict[str, str]:
        """Their checksums."""
        return {key: _checksum(path) for key, path in self.files().items()}

    def identity(self) -> dict[str, Any]:
        """The settings that a folder's results depend on, besides the inputs."""
        return self.model_dump(mode="json", exclude=set(self.files()))


def _existing(path: Path) -> Path:
    if not path.expanduser().is_file():
        raise ValueError(f"there is no file {path}.")
    return path.expanduser().resolve()


DataFile = Annotated[Path, AfterValidator(_existing)]


class DataDesign(Design):
    """A config that analyses a user's table."""

    data: DataFile
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: list[str | float] = Field([])
    sheet: str | int | None = None
    encoding: str | None = None

    def read(self, columns: list[str], text: Sequence[str] = (), path: Path | None = None) -> Any:
        """Columns of the table, indexed by their line."""
        from copulax.io.tables import read_table

        options = self.model_dump(include={"decimal", "dates", "missing", "sheet", "encoding"})
        frame = read_table(path or self.data, columns, text=text, line_numbers=True, **options)
        if frame.empty:
            raise InputError(f"{path or self.data} has a header, but no rows.")
        return frame

    def numbers(self, columns: list[str]) -> Any:
        """Columns that must hold finite numbers, or gaps."""
        from copulax.frames.columns import as_finite

        return self.read(columns).apply(as_finite).astype(self.precision)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def assign(values: dict[str, Any], key: str, value: Any) -> None:
    """Set a key of a config, in which dots reach into tables."""
    *tables, last = key.split(".")
    for table in tables:
        if values.get(table) is None:
            values[table] = {}
        values = values[table]
        if not isinstance(values, dict):
            raise InputError(f"Cannot set {key}: {table} is not a table.")
    values[last] = value


def explain(error: ValidationError) -> str:
    """The first few problems with a config, a line for each."""
    return "\n".join(dict.fromkeys(_describe(problem) for problem in error.errors()[:5]))


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    match problem["type"]:
        case "missing":
            return f"{key} is missing. Add it to the file, or pass --set {key}=VALUE."
        case "value_error":
            message = str(problem["ctx"]["error"])
        case _:
            message = f"{problem['msg']}, but is {str(problem['input'])[:60]!r}."
    return f"{key}: {message}" if key else message
