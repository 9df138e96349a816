"""A study's results as plain arrays, and the labels that turn them into a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from copulax.errors import InputError


class Block(NamedTuple):
    """Some replicates' numbers, and by column their figures: (replicates, cells of the outline)."""

    indices: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        names = blocks[0].columns
        return cls(
            np.concatenate([block.indices for block in blocks]),
            {name: np.concatenate([block.columns[name] for block in blocks]) for name in names},
        )

    def take(self, rows: np.ndarray | slice) -> "Block":
        return Block(self.indices[rows], {name: own[rows] for name, own in self.columns.items()})


class Outline(NamedTuple):
    """All that a summary needs of a study. A folder stores it, so that a report runs no code."""

    axes: dict[str, list[str]]
    truth: dict[str, float]

    @classmethod
    def of(
        cls, axes: Mapping[str, Iterable[object]], truth: dict[str, float] | None = None
    ) -> "Outline":
        labels = {name: list(map(str, own)) for name, own in axes.items()}
        for name in labels.keys() & {"replicate", "value", "mean", "replicates", "failed"}:
            raise InputError(f"An axis cannot be named {name!r}, as a column of the results is.")
        return cls(labels, truth or {})

    @property
    def cells(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def labels(self) -> dict[str, np.ndarray]:
        """By axis, each cell's label."""
        own = (np.array(labels, object) for labels in self.axes.values())
        grids = np.meshgrid(*own, indexing="ij")
        return {name: grid.ravel() for name, grid in zip(self.axes, grids, strict=True)}

    def table(self, block: Block) -> pd.DataFrame:
        """A row for each replicate and cell."""
        # As objects, a million equal labels are one string.
        labels = {
            name: pd.Series(np.tile(own, len(block.indices)), dtype=object, copy=False)
            for name, own in self.labels().items()
        }
        figures = {name: own.ravel() for name, own in block.columns.items()}
        replicates = {"replicate": np.repeat(block.indices, self.cells)}
        return pd.DataFrame(replicates | labels | figures, copy=False)
