"""From a long data frame to a panel of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from copulax.errors import InputError, suggest
from copulax.frames import formulas
from copulax.frames.columns import as_numbers, require_columns, require_values, row_name
from copulax.frames.design import Design
from copulax.longitudinal.panel import Panel
from copulax.longitudinal.times import learn_times, time_labels
from copulax.numerics.padding import bucket, pad

MAX_TIMES = 400


def by_time(
    what: str,
    setting: str | Sequence[str] | Mapping[Any, str],
    times: pd.Index,
    default: str | None = None,
) -> list[str]:
    """A setting that is shared, listed in time order, or keyed by time, as a list."""
    if isinstance(setting, str):
        return [setting] * len(times)
    if not isinstance(setting, Mapping):
        if len(setting) != len(times):
            raise InputError(
                f"There are {len(times)} times, but {len(setting)} entries for the {what}."
            )
        return list(setting)
    chosen = {time_index(what, key, times): value for key, value in setting.items()}
    for index, time in enumerate(times):
        if chosen.get(index, default) is None:
            raise InputError(f"There is no {what} for time {time}.")
    return [chosen.get(index, default or "") for index in range(len(times))]


def time_index(what: str, label: Any, times: pd.Index) -> int:
    """The position of a time, which may be spelt as text, as a config file's keys are."""
    for index, time in enumerate(times):
        if label == time or str(label) == str(time):
            return index
    raise InputError(
        f"The {what} names time {label!r}, which the data lack. {suggest(label, times)}"
    )


class Cells(NamedTuple):
    """A frame's rows as cells of a panel.

    Attributes:
        keys: The subject and block of each panel row.
        row: The panel row of each of the frame's rows.
        time: The time of each of the frame's rows, counted from 0.
        y: Responses of shape (panel rows, times), NaN at the gaps.
        x: Designs of shape (panel rows, times, columns).
    """

    keys: pd.MultiIndex
    row: np.ndarray
    time: np.ndarray
    y: np.ndarray
    x: np.ndarray

    @property
    def answered(self) -> np.ndarray:
        """Which rows hold a response."""
        return np.asarray(~np.isnan(self.y).all(axis=1))

    def panel(self, dtype: Any) -> Panel:
        """The rows that hold a response, padded."""
        kept = self.answered
        labels = [
            np.unique(codes[kept], return_inverse=True)[1].astype(np.int32)
            for codes in self.keys.codes
        ]
        arrays = [self.y[kept].astype(dtype), self.x[kept].astype(dtype), *labels]
        size = bucket(int(kept.sum()))
        return Panel(
            *(pad(a, fill, size) for a, fill in zip(arrays, (np.nan, 0, 0, 0), strict=True))
        )


@dataclass(frozen=True)
class Layout:
    """The roles of a frame's columns, and the design of each time.

    Where dates name their block too, `calendar` says which part of them the `times` are.
    """

    subject: str | None
    block: str | None
    time: str
    times: pd.Index
    calendar: str | None
    response: Design
    designs: tuple[Design, ...]

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        formula: str | Sequence[str] | Mapping[Any, str],
        subject: str | None,
        block: str | None,
        time: str,
    ) -> tuple["Layout", Cells]:
        """The layout of training data, and their cells."""
        keys, row = _series(frame, subject, block, time)
        times, calendar = learn_times(frame[time], pd.Series(keys.codes[1][row]), row)
        if not 2 <= len(times) <= MAX_TIMES:
            raise InputError(
                f"Column {time!r} has {len(times)} different times, but a block needs "
                f"2 to {MAX_TIMES}. It should give the place within a block, such as the month."
            )
        index = _places(frame, [subject, block, time], row, times, calendar)
        texts = by_time("formula", formula, times)
        parsed = {text: formulas.parse(text) for text in texts}
        lhs = parsed[texts[0]][0]
        if any(sides[0] != lhs for sides in parsed.values()):
            raise InputError("The formulas of all times must have the same response.")

        data, observed = _response_data(frame, formulas.variables(lhs))
        if not observed.any():
            raise InputError(f"The response {lhs} has no values.")
        response, values = Design.learn(lhs, data.loc[observed])
        y = np.full((len(keys), len(times)), np.nan)
        y[row[observed], index[observed]] = values[:, 0]

        designs, matrices = [], []
        for position, (label, text) in enumerate(zip(times, texts, strict=True)):
            chosen = observed & (index == position)
            if not chosen.any():
                raise InputError(f"{time} {label} has no observed response.")
            design, matrix = Design.learn(parsed[text][1], frame.loc[chosen])
            _check_estimable(f"{time} {label}", design.columns, matrix, y[row[chosen], position])
            designs.append(design)
            matrices.append((chosen, matrix))
        layout = cls(subject, block, time, times, calendar, response, tuple(designs))
        return layout, layout._cells(keys, row, index, y, matrices)

    def responses(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's response: NaN at the gaps, or throughout if the column is absent."""
        values = np.full(len(frame), np.nan)
        if set(self.response.variables) <= set(frame.columns):
            data, observed = _response_data(frame, self.response.variables)
            if observed.any():
                values[observed] = self.response.matrix(data.loc[observed])[:, 0]
        return values

    def cells(self, frame: pd.DataFrame) -> Cells:
        """The cells of new data."""
        roles = [self.subject, self.block, self.time]
        keys, row = _series(frame, *roles)
        index = _places(frame, roles, row, self.times, self.calendar)
        y = np.full((len(keys), len(self.times)), np.nan)
        y[row, index] = self.responses(frame)
        matrices = [
            (index == t, self.designs[t].matrix(frame.loc[index == t])) for t in np.unique(index)
        ]
        return self._cells(keys, row, index, y, matrices)

    def _cells(
        self,
        keys: pd.MultiIndex,
        row: np.ndarray,
        index: np.ndarray,
        y: np.ndarray,
        matrices: list[tuple[np.ndarray, np.ndarray]],
    ) -> Cells:
        x = np.zeros((*y.shape, max(1, *(len(design.columns) for design in self.designs))))
        for chosen, matrix in matrices:
            x[row[chosen], index[chosen], : matrix.shape[1]] = matrix
        return Cells(keys, row, index, y, x)


def _response_data(frame: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    require_columns(frame, names)
    data = pd.DataFrame({name: as_numbers(frame[name]).array for name in names}, frame.index)
    return data, np.asarray(~np.isnan(data.to_numpy()).any(axis=1))


def _series(frame: pd.DataFrame, *roles: str | None) -> tuple[pd.MultiIndex, np.ndarray]:
    """The pairs of subject and block, and the number of each row's."""
    named = [name for name in roles if name is not None]
    if len(set(named)) < len(named):
        raise InputError(f"subject, block and time must be different columns, but are {roles}.")
    require_values(frame, named)
    # Sorted labels make the fit independent of the order of the rows.
    (subjects, subject_labels), (blocks, block_labels) = (
        pd.factorize(np.zeros(len(frame), int) if name is None else frame[name], sort=True)
        for name in roles[:2]
    )
    count = max(len(block_labels), 1)
    pairs, row = np.unique(subjects * count + blocks, return_inverse=True)
    return pd.MultiIndex([subject_labels, block_labels], divmod(pairs, count)), row


def _places(
    frame: pd.DataFrame, roles: list[Any], row: np.ndarray, times: pd.Index, calendar: str | None
) -> np.ndarray:
    """Each row's time, counted from 0."""
    time = roles[-1]
    index = times.get_indexer(pd.Index(time_labels(frame[time], calendar, times)))
    for position in np.flatnonzero(index < 0)[:1]:
        raise InputError(
            f"{time} {frame[time].iloc[position]} in {row_name(frame, position)} is not one of "
            f"the fitted times: {', '.join(map(str, times[:20]))}."
        )
    cell = row * len(times) + index
    for position in np.flatnonzero(pd.Index(cell).duplicated())[:1]:
        first = np.argmax(cell == cell[position])
        named = ", ".join(f"{k} {frame[k].iloc[position]}" for k in roles if k is not None)
        raise InputError(
            f"{named} appears twice: in {row_name(frame, first)} and {row_name(frame, position)}."
        )
    return index


def _check_estimable(where: str, columns: tuple[str, ...], x: np.ndarray, y: np.ndarray) -> None:
    if len(y) < len(columns) + 3:
        raise InputError(
            f"{where} has {len(y)} observed responses, too few for {len(columns)} coefficients."
        )
    stacked = np.column_stack([x, y])
    novelty = np.abs(np.diag(np.linalg.qr(stacked, mode="r")))
    for column in np.flatnonzero(novelty <= 1e-11 * np.linalg.norm(stacked, axis=0))[:1]:
        if column == len(columns):
            raise InputError(
                f"At {where}, the formula fits the response exactly, leaving no error to model."
            )
        raise InputError(
            f"At {where}, {columns[column]} is constant or a combination of the terms before it. "
            "Remove it from the formula."
        )
