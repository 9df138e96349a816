"""The folder that a run writes to."""

import hashlib
import io
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copulax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    """A folder that belongs to one resolved config and its input files."""

    path: Path
    config: dict[str, Any]
    record: dict[str, Any]

    @classmethod
    def claim(
        cls, path: Path | None, name: str, config: dict[str, Any], inputs: dict[str, str]
    ) -> "RunFolder":
        """A folder that is new, empty or already this run's; by default one named after the run.

        Nothing is written until there is a result, so a run that fails at once claims nothing.
        """
        digest = hashlib.sha256(json.dumps([config, inputs], sort_keys=True).encode()).hexdigest()
        record = {"format": FORMAT, "digest": digest, "inputs": inputs}
        folder = cls(path or Path("results") / f"{name}-{digest[:8]}", config, record)
        folder._check_ownership()
        return folder

    def write_table(self, name: str, table: "pd.DataFrame") -> None:
        self._mark()
        text = table.select_dtypes(exclude=["number", "bool"]).columns
        safe = table.assign(**{column: table[column].map(_as_text) for column in text})
        csv = safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
        self._write(name, csv.encode())

    def write_figure(self, name: str, figure: "Figure") -> None:
        self._mark()
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=150)
        self._write(name, image.getvalue())

    def _mark(self) -> None:
        """Record whose folder this is, before its first result."""
        if not (self.path / "run.json").exists():
            self._write("run.json", _as_json(self.record))
        self._check_ownership()
        if not (self.path / "config.json").exists():
            self._write("config.json", _as_json(self.config))

    def _check_ownership(self) -> None:
        marker = self.path / "run.json"
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, not a folder. Choose another --out.")
        if marker.exists():
            if marker.read_bytes() != _as_json(self.record):
                raise InputError(
                    f"{self.path} holds results of another config or other data. "
                    "Choose another --out."
                )
        elif self.path.exists() and any(self.path.iterdir()):
            raise InputError(
                f"{self.path} is not empty and is not a run's folder. Choose another --out."
            )

    def _write(self, name: str, content: bytes) -> None:
        """Write beside the target and then rename, so that no file is ever left half written."""
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _as_json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _as_text(cell: Any) -> Any:
    """Stop a spreadsheet from running a label as a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
