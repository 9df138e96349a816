"""Reading clustered data as users give it, with errors that name the cluster."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from copulax.bayes.scales import RANKS, margin_families, to_logits
from copulax.errors import InputError, check_choice
from copulax.frames.columns import as_frame
from copulax.margins.ranks import pseudo_observations
from copulax.numerics.precision import as_float

MAX_CLUSTERS = 5000


@dataclasses.dataclass(frozen=True, eq=False)
class Clusters:
    """Copula data in clusters.

    Attributes:
        labels: The clusters' names.
        logits: Each cluster's rows (n, d) on the logit scale, with NaN for gaps.
        subjects: For each cluster, the number of each row's subject.
        nesting: For each extra level, by name, each cluster's label at that level.
        margins: For each column, how it was put on the copula scale; None if it came so.
    """

    labels: pd.Index
    logits: tuple[np.ndarray, ...]
    subjects: tuple[np.ndarray, ...]
    nesting: dict[str, list[Any]]
    margins: tuple[str | None, ...]

    @classmethod
    def read(
        cls,
        data: Any,
        cluster: Any = None,
        columns: Sequence[Any] | None = None,
        subject: Any = None,
        margins: Any = None,
        nesting: Any = None,
    ) -> "Clusters":
        """Check and arrange data. The arguments are those of `fit_hierarchical`."""
        if isinstance(data, Clusters):
            return data
        if hasattr(data, "columns"):
            labels, arrays, subject, nesting = _split(data, cluster, columns, subject, nesting)
        elif cluster is not None or columns is not None or isinstance(subject, str):
            raise InputError("`cluster`, `columns` and a `subject` name need a data frame.")
        else:
            arrays = list(data.values() if isinstance(data, Mapping) else data)
            names = list(data) if isinstance(data, Mapping) else range(len(arrays))
            labels = pd.Index(names, name="cluster", tupleize_cols=False)
        check_count(len(arrays))
        values = _as_tables(labels, arrays)
        variables = list(getattr(arrays[0], "columns", range(values[0].shape[1])))
        families = margin_families(margins, variables)
        logits = [
            np.column_stack(
                [to_logits(label, *own)[0] for own in zip(variables, families, x.T, strict=True)]
            )
            for label, x in zip(labels, values, strict=True)
        ]
        subjects = _numbered(subject, labels, [len(x) for x in values])
        return cls(labels, tuple(logits), subjects, _levels(nesting, len(labels)), families)

    @property
    def dimension(self) -> int:
        return len(self.margins)

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows with two or more values in each cluster."""
        return np.array([np.sum(np.sum(~np.isnan(x), axis=1) > 1) for x in self.logits])

    @property
    def caveat(self) -> str | None:
        """Why a posterior from these data is approximate, if it is."""
        subjects = np.concatenate(self.subjects)
        if len(np.unique(subjects)) < len(subjects):
            return "rows share subjects, so the likelihood is a composite one"
        return "the margins were estimated" if any(self.margins) else None

    def resampled(self, generator: np.random.Generator) -> Self:
        """A bootstrap sample of subjects, each with all its rows. Ranks are taken afresh."""
        count = np.concatenate(self.subjects).max(initial=0) + 1
        copies = np.bincount(generator.integers(count, size=count), minlength=count)
        logits = [x.repeat(copies[s], 0) for x, s in zip(self.logits, self.subjects, strict=True)]
        ranked = np.array([family in RANKS for family in self.margins])
        for x in (x for x in logits if len(x) and ranked.any()):
            x[:, ranked] = special.logit(pseudo_observations(x[:, ranked]))
        subjects = tuple(s.repeat(copies[s]) for s in self.subjects)
        return dataclasses.replace(self, logits=tuple(logits), subjects=subjects)


def check_count(count: int) -> None:
    if not 0 < count <= MAX_CLUSTERS:
        raise InputError(f"There must be 1 to {MAX_CLUSTERS} clusters, but there are {count}.")


def _as_list(names: Any) -> list[Any]:
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]


def _split(frame: Any, cluster: Any, columns: Any, subject: Any, nesting: Any) -> tuple:
    """A data frame's labels, tables, subjects and extra levels, by cluster."""
    frame = as_frame(frame)
    keys, outer = _as_list("cluster" if cluster is None else cluster), _as_list(nesting)
    roles = [*keys, *outer, *_as_list(subject)]
    columns = [name for name in frame if name not in roles] if columns is None else list(columns)
    for name in (*roles, *columns):
        check_choice("column", name, frame.columns)
    for name in roles:
        for row in frame.index[frame[name].isna()][:1]:
            raise InputError(f"Column {name!r} has a gap in row {row!r}.")
    groups = frame.groupby(keys, observed=True)
    check_count(groups.ngroups)
    labels, tables = groups.size().index, [table for _, table in groups]
    levels = {}
    for name in outer:
        for label in labels[groups[name].nunique() > 1][:1]:
            raise InputError(f"Cluster {label!r} lies in more than one {name!r}.")
        levels[name] = groups[name].first().tolist()
    subjects = None if subject is None else [table[subject] for table in tables]
    return labels, [table[columns] for table in tables], subjects, levels


def _as_tables(labels: pd.Index, arrays: list[Any]) -> list[np.ndarray]:
    values = [
        np.asarray(as_float(x, f"Cluster {k!r}")) for k, x in zip(labels, arrays, strict=True)
    ]
    width = next((x.shape[1] for x in values if x.ndim == 2), 2)
    for label, x in zip(labels, values, strict=True):
        if x.size and (x.ndim != 2 or x.shape[1] != width or width < 2):
            raise InputError(
                f"Cluster {label!r} has shape {x.shape}, but each cluster must be a table with a "
                f"row for each observation and {max(width, 2)} columns."
            )
    dtype = np.result_type(*(x.dtype for x in [x for x in values if x.size] or values))
    return [x.reshape(-1, width).astype(dtype) for x in values]


def _numbered(subjects: Any, labels: pd.Index, sizes: list[int]) -> tuple[np.ndarray, ...]:
    codes = np.arange(sum(sizes))
    if subjects is not None:
        if len(subjects) != len(sizes):
            raise InputError(f"There are {len(sizes)} clusters, but subjects for {len(subjects)}.")
        for label, size, own in zip(labels, sizes, subjects, strict=True):
            if np.shape(own) != (size,) or pd.isna(np.asarray(own)).any():
                raise InputError(f"Cluster {label!r} needs a subject for each of its {size} rows.")
        codes = pd.factorize(np.concatenate([np.asarray(own, object) for own in subjects]))[0]
    return tuple(np.split(codes, np.cumsum(sizes)[:-1]))


def _levels(nesting: Any, count: int) -> dict[str, list[Any]]:
    if nesting is not None and not isinstance(nesting, Mapping):
        raise InputError("Without a data frame, `nesting` maps a level's name to its labels.")
    levels = {str(name): pd.Series(labels).tolist() for name, labels in (nesting or {}).items()}
    for name, labels in levels.items():
        if len(labels) != count or pd.isna(pd.Series(labels)).any():
            raise InputError(f"The level {name!r} needs a label for each of the {count} clusters.")
    return levels
