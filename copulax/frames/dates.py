"""Dates as people write them. Where day and month could be exchanged, nothing is guessed."""

import datetime
import itertools
from typing import Any

import pandas as pd

from copulax.errors import InputError

ORDERS = ("day-first", "month-first")
_YEARS, _MONTHS = ("%Y", "%y"), ("%b", "%B")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# Separators become spaces first.
_SPELT = [
    "%Y %m %d",
    "%Y %m",
    "%m %Y",
    *(
        form.format(m=month, y=year)
        for month, year in itertools.product(_MONTHS, _YEARS)
        for form in ("%d {m} {y}", "{m} %d {y}", "{m} {y}")
    ),
    *(f"%Y {month}{day}" for month in _MONTHS for day in ("", " %d")),
]
_FORMATS = {
    "day-first": [*_SPELT, *(f"%d %m {year}" for year in _YEARS)],
    "month-first": [*_SPELT, *(f"%m %d {year}" for year in _YEARS)],
}


def as_dates(column: Any, order: str | None = None) -> Any:
    """A series as timestamps, or None unless all its values are dates. Gaps stay gaps."""
    if column.dtype.kind == "M":
        return column
    labels = pd.Index(column.dropna().unique(), object)
    if column.dtype.kind != "O" or not len(labels):
        return None
    if all(isinstance(label, datetime.date) for label in labels):
        return pd.to_datetime(column.astype(object))
    if not all(isinstance(label, str) and not label.isdecimal() for label in labels):
        return None
    readings = [
        r for each in ([order] if order else ORDERS) if (r := _read(labels, each)) is not None
    ]
    if not readings:
        return None
    for label in labels[readings[0] != readings[-1]][:1]:
        raise InputError(
            f"The date {label!r} in column {column.name!r} could have its day or its month first. "
            'Set dates to "day-first" or "month-first" in the config or in read_table.'
        )
    return column.astype(object).map(pd.Series(readings[0], labels))


def _read(labels: Any, order: str) -> Any:
    if labels.str.match(r"\d{4}-\d\d-\d\d").all():
        zoned = labels.str.contains(r":.*[Z+-]").any()
        found = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=bool(zoned))
        return None if found.hasnans else found
    plain = labels.str.replace(r"[-/.,\s]+", " ", regex=True).str.strip()
    for form, clock in itertools.product(_FORMATS[order], _CLOCKS):
        if not any(
            pd.to_datetime(some, format=form + clock, errors="coerce").hasnans
            for some in (plain[:1], plain)
        ):
            return pd.to_datetime(plain, format=form + clock)
    return None
