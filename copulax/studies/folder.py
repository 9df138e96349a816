"""The folder that a run writes to."""

import contextlib
import dataclasses
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from copulax.errors import InputError
from copulax.io.writing import PARTIAL, as_csv, atomically

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = 2
INTERIM = "interim"  # For reports on a run that is still going.
_LOCK = ".lock"


class BusyError(InputError):
    """A folder that a live run holds."""


@dataclasses.dataclass
class RunFolder:
    """A folder of results, with the config that made them and the record in `run.json`.

    Nothing is written until there is a result, so a run that fails at once claims nothing.
    `tables` holds those that this process has written.
    """

    path: Path
    config: dict[str, Any] = dataclasses.field(default_factory=dict)
    record: dict[str, Any] = dataclasses.field(default_factory=dict)
    claimed: bool = False
    tables: dict[str, "pd.DataFrame"] = dataclasses.field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "RunFolder":
        """A run's folder, of any format so far."""
        if not (path / "run.json").is_file():
            raise InputError(f"{path} is not a run's folder: it has no run.json.")
        record = read_json(path / "run.json")
        if record.get("format") not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has format {record.get('format')!r}, but this release reads up to "
                f"{FORMAT}. Upgrade copulax."
            )
        # Format 1 has no history, and its outlines must be rebuilt from the config.
        defaults = {"name": path.resolve().name, "inputs": {}, "conditions": {}, "runs": []}
        return cls(path, read_json(path / "config.json"), defaults | record, claimed=True)

    def save_record(self) -> None:
        """The config goes first: a folder with a `run.json` is whole."""
        self.claimed = True
        self.write("config.json", as_json(self.config))
        self.write("run.json", as_json(self.record | {"format": FORMAT}))

    def reserve(self, name: str) -> Path:
        """The path for a result."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if not self.claimed:
            self.save_record()
        return self.path / name

    def writing(self, name: str) -> contextlib.AbstractContextManager[BinaryIO]:
        return atomically(self.reserve(name))

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    def write_table(self, name: str, table: "pd.DataFrame") -> None:
        self.write(name, as_csv(table).encode())
        self.tables[name] = table

    def write_figure(self, name: str, figure: "Figure") -> None:
        """Save a figure and close it."""
        import matplotlib.pyplot as plt

        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=150)
        plt.close(figure)
        self.write(name, image.getvalue())


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system frees the lock if this process is killed."""
    import filelock

    if path.is_file():
        raise InputError(f"{path} is a file, not a folder. Choose another --out.")
    new = [each for each in (path, *path.parents) if not each.exists()]
    if not new and not (path / "run.json").exists() and not _unused(path):
        raise InputError(f"{path} is not empty and is not a run's folder. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BusyError(f"Another run is writing to {path}. Wait for it, or stop it.") from None
    try:
        for left in [*path.glob(f".*{PARTIAL}"), *path.glob(f"*/.*{PARTIAL}")]:
            left.unlink()
        yield
    finally:
        if not (path / "run.json").exists():
            with contextlib.suppress(OSError):
                (path / _LOCK).unlink()
                for each in new:
                    each.rmdir()
        lock.release()


def _unused(path: Path) -> bool:
    """Whether it is empty, but for what a run that was killed at its start may leave."""
    names = {each.name for each in path.iterdir() if not each.name.endswith(PARTIAL)}
    return not names or (_LOCK in names and names <= {_LOCK, "config.json", "chunks"})


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def as_json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n").encode()
