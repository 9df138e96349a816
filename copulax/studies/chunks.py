"""One condition's finished replicates, as files in a run's `chunks/`."""

import dataclasses
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from copulax.io.writing import as_text
from copulax.studies.folder import RunFolder
from copulax.studies.outline import Block, Outline

_NAME = re.compile(r"(?:(.+)-)?(\d{7})-(\d{7})\.csv")


def stored(path: Path) -> dict[str, list[tuple[range, Path]]]:
    """By condition, the spans of replicates in a run's folder, in order."""
    found: dict[str, list[tuple[range, Path]]] = {}
    for file in sorted(path.glob("chunks/*.csv")):
        if match := _NAME.fullmatch(file.name):
            span = range(int(match[2]), int(match[3]) + 1)
            found.setdefault(match[1] or "", []).append((span, file))
    return found


@dataclasses.dataclass
class Store:
    """`labels` are the condition's own columns, which every row of its tables starts with.

    `files` are those that the folder held when the store was made.
    """

    folder: RunFolder
    name: str
    labels: dict[str, Any]
    outline: Outline
    files: list[tuple[range, Path]]

    def add(self, block: Block) -> None:
        first, last = block.indices[[0, -1]]
        name = f"chunks/{self.name and self.name + '-'}{first:07d}-{last:07d}.csv"
        with self.folder.writing(name) as file:
            self.write(file, block)

    def write(self, file: BinaryIO, block: Block) -> None:
        """Append rows. Arrow writes them ten times faster than pandas, and floats exactly."""
        count, cells = len(block.indices), self.outline.cells
        cell = np.tile(np.arange(cells), count)
        table = {name: pa.repeat(as_text(own), count * cells) for name, own in self.labels.items()}
        table["replicate"] = np.repeat(block.indices, cells)
        for name, own in self.outline.labels().items():
            table[name] = pa.array(map(as_text, own), pa.string()).take(cell)
        for name, own in block.columns.items():
            table[name] = pa.array(own.ravel(), from_pandas=True)
        options = csv.WriteOptions(include_header=file.tell() == 0)
        csv.write_csv(pa.table(list(table.values()), list(map(as_text, table))), file, options)

    def blocks(self) -> Iterator[Block]:
        """The replicates in order, each once. A damaged file is set aside."""
        end = 0
        for span, path in sorted(self.files, key=lambda each: each[0].start):
            try:
                block = self._read(span, path)
            except (ValueError, pa.ArrowException) as error:
                warnings.warn(f"{path} is damaged, and is set aside: {error}", stacklevel=1)
                path.replace(path.with_suffix(".damaged"))
                self.files.remove((span, path))
                continue
            if span.stop > end:
                yield block.take(block.indices >= end)
                end = span.stop

    def missing(self, replicates: int) -> list[range]:
        gaps, end = [], 0
        for block in self.blocks():
            gaps.append(range(end, block.indices[0]))
            end = block.indices[-1] + 1
        return [gap for gap in [*gaps, range(end, replicates)] if gap]

    def _read(self, span: range, path: Path) -> Block:
        content, cells = path.read_bytes(), self.outline.cells
        options = csv.ReadOptions(use_threads=False), csv.ParseOptions(newlines_in_values=True)
        table = csv.read_csv(pa.BufferReader(content), *options)
        names, indices = table.column_names[len(self.labels) :], np.arange(span.start, span.stop)
        whole = content.endswith(b"\n") and names[:1] == ["replicate"]
        if not (whole and np.array_equal(table["replicate"], np.repeat(indices, cells))):
            raise ValueError("it lacks some of its rows.")
        columns = {name: table[name] for name in names[1 + len(self.outline.axes) :]}
        return Block(indices, {k: _figures(v).reshape(-1, cells) for k, v in columns.items()})


def _figures(column: Any) -> np.ndarray:
    return np.array(column if column.type == pa.bool_() else column.cast(pa.float64(), safe=False))
