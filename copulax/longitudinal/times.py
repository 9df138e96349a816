"""The times within a block, in the order in which a person would put them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.frames.dates import as_dates

_NAMES = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
)
_NUMBERED = [
    {name[:length]: place for place, name in enumerate(names.split()) for length in range(3, 10)}
    for names in _NAMES
]
# What can be left of a date once its block is taken out.
CALENDARS: dict[str, Callable[[Any], Any]] = {
    "month": lambda dates: dates.dt.month,
    "day": lambda dates: dates.dt.day,
    "weekday": lambda dates: dates.dt.day_name(),
    "clock": lambda dates: dates.dt.strftime("%H:%M:%S"),
    "week": lambda dates: (dates.dt.dayofyear + 6) // 7,
    "anniversary": lambda dates: dates.dt.strftime("%m-%d"),
}


def ordered_labels(column: Any, what: str) -> pd.Index:
    """A column's different values, earliest first."""
    present = pd.Index(column.unique())
    if isinstance(column.dtype, pd.CategoricalDtype):
        present = column.cat.remove_unused_categories().cat.categories
        if column.cat.ordered:
            return present
    if not any(isinstance(label, str) for label in present):
        return present.sort_values()
    texts = pd.Series(present.astype(str), name=column.name)
    words = texts.str.strip(" .").str.lower()
    readings = (
        *(lambda names=names: words.map(names) for names in _NUMBERED),
        lambda: pd.to_numeric(texts, errors="coerce"),
        lambda: as_dates(texts),
        lambda: _counters(words),
    )
    for reading in readings:
        order: Any = reading()
        if order is not None and order.notna().all() and order.is_unique:
            return present[order.sort_values().index]
    raise InputError(
        f"Cannot put the {what} in column {column.name!r} in order: {', '.join(texts[:15])}. "
        "Use numbers, month names, dates or an ordered Categorical, with one spelling for each."
    )


def _counters(words: Any) -> Any:
    """The numbers in labels that are otherwise alike, as in "week 2" and "week 10", or "9:30"."""
    shapes = words.str.replace(r"\d+", "0", regex=True)
    if shapes.nunique() == 1 and re.fullmatch(r"\D*(?<![-.])0\D*|0(:0)+|0\W?[a-z]0", shapes[0]):
        return words.map(lambda word: tuple(map(int, re.findall(r"\d+", word))))
    return None


def learn_times(column: Any, blocks: Any, series: np.ndarray) -> tuple[pd.Index, str | None]:
    """The times in order, and the part of the calendar that they are, if dates name their block.

    `series` numbers each row's pair of subject and block.
    """
    dates = as_dates(column) if blocks.nunique() > 1 else None
    if dates is None or dates.nunique() < blocks.groupby(dates.array).nunique().sum():
        return ordered_labels(column, "times"), None
    rows = pd.DataFrame({"date": dates.array, "block": blocks.array, "series": series})
    rows = rows.drop_duplicates().sort_values(["series", "date"], ignore_index=True)
    since: Any = rows["date"] - rows.groupby("block", observed=True)["date"].transform("min")
    found = []
    for name, part in CALENDARS.items():
        labels = part(rows["date"])
        # A block need not start in January, or on a Monday.
        times = since.groupby(labels).median().sort_values(kind="stable").index
        if (np.diff(times.get_indexer(labels))[np.diff(rows["series"]) == 0] > 0).all():
            found.append((times, name))
    if not found:
        raise InputError(
            f"The dates in column {column.name!r} follow no calendar that the blocks share. "
            "Add a column with each row's place in its block."
        )
    return min(found, key=lambda each: len(each[0]))


def time_labels(column: Any, calendar: str | None, times: pd.Index) -> Any:
    """A column of times as `learn_times` would label them."""
    dates = as_dates(column) if calendar or times.dtype.kind == "M" else None
    if dates is None:
        return column
    return CALENDARS[calendar](dates) if calendar else dates
