"""Reading a response from a data frame."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.frames import formulas
from copulax.frames.columns import as_numbers, require_values
from copulax.frames.design import Design

MAX_LEVELS = 30


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """A formula's left side.

    Attributes:
        design: For numbers, what evaluates it.
        labels: For a column of labels, those in order, which count from 0.
    """

    name: str
    design: Design | None = None
    labels: tuple[Any, ...] = ()

    @classmethod
    def learn(cls, term: Any, frame: pd.DataFrame, ordinal: bool = False) -> "Outcome":
        name = str(term[0].factors[0].expr) if len(term[0].factors) == 1 else str(term)
        if name in formulas.variables(term):
            require_values(frame, [name])
            column: Any = frame[name]
            if ordinal and column.dtype.kind not in "iuf":
                return cls(name, labels=_labels(column))
            as_numbers(column.astype(object))
        design = Design.learn(term, frame)[0]
        if len(design.columns) != 1:
            raise InputError(f"The response {name!r} must be one column of numbers.")
        return cls(name, design)

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        if self.design:
            return self.design.matrix(frame)[:, 0]
        require_values(frame, [self.name])
        return self.numbers(frame[self.name])

    def numbers(self, values: Any) -> np.ndarray:
        """Values of the response, with any labels as their ranks."""
        if not self.labels:
            return np.asarray(values, float)
        values = np.asarray(values, object)
        ranks = pd.Index(self.labels, dtype=object).get_indexer(pd.Index(values.ravel(), object))
        for unseen in values.ravel()[ranks < 0][:1]:
            raise InputError(f"{self.name!r} takes the values {self.labels}, but not {unseen!r}.")
        return ranks.reshape(values.shape).astype(float)

    def shown(self, numbers: np.ndarray) -> Any:
        """The inverse of `numbers`."""
        if not self.labels:
            return numbers
        return pd.Categorical.from_codes(numbers.astype(int), pd.Index(self.labels), ordered=True)


def _labels(column: Any) -> tuple[Any, ...]:
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    labels = tuple(column.astype("category").cat.remove_unused_categories().cat.categories)
    if len(labels) > 2 and not ordered:
        raise InputError(
            f"The order of the labels of {column.name!r} is not known. Make it an ordered "
            "pandas Categorical, or number the labels."
        )
    return labels
