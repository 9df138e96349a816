"""Which of a frame's blocks follows which, for the full likelihood."""

from typing import Any

import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.frames.dates import as_dates
from copulax.longitudinal.layout import Cells
from copulax.longitudinal.times import ordered_labels
from copulax.numerics.padding import pad


def previous_rows(frame: pd.DataFrame, block: str | None, cells: Cells, rows: int) -> np.ndarray:
    """`Panel.previous` for `cells.panel()`, which has this many rows."""
    if block is None:
        raise InputError("The full likelihood joins successive blocks, so it needs `block`.")
    keys: Any = cells.keys[cells.answered]
    labels = ordered_labels(frame[block], "blocks")
    subject, place = keys.codes[0], _places(labels)[labels.get_indexer(keys.get_level_values(1))]
    own, before = (pd.MultiIndex.from_arrays([subject, place - lag]) for lag in (0, 1))
    previous = own.get_indexer(before)
    if (previous < 0).all():
        raise InputError(
            f"The full likelihood joins successive blocks, but no subject has two in {block!r}."
        )
    return pad(previous.astype(np.int32), -1, rows)


def _places(labels: pd.Index) -> np.ndarray:
    """Consecutive numbers for ordered labels, which skip where a number or date is left out."""
    dates = as_dates(pd.Series(labels))
    values = np.asarray(pd.to_numeric(labels if dates is None else dates, errors="coerce"), float)
    steps = np.abs(np.diff(values))
    # Months and years vary in length, and labels that are no numbers compare as False.
    skipped = steps > 1.5 * steps.min(initial=np.inf)
    return np.cumsum([0, *(1 + skipped)])
