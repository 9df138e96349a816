"""What repeated values say about a column."""

import numpy as np
import pandas as pd


def rounding_unit(y: np.ndarray) -> float:
    """The least distance between distinct responses if any are tied, and else 0."""
    steps = np.diff(np.sort(y))
    distinct = steps > 8 * np.finfo(y.dtype).eps * np.abs(y).max()
    return 0.0 if distinct.all() or not distinct.any() else float(steps[distinct].min())


def often_tied(column: np.ndarray) -> bool:
    """Whether a tenth of the rows share their value, leaving aside a common one such as zero."""
    counts = np.sort(np.unique(column[~np.isnan(column)], return_counts=True)[1])[:-1]
    return bool(10 * counts[counts > 1].sum() > counts.sum())


def tie_columns(values: np.ndarray) -> list[np.ndarray]:
    """Each column, and last a number that stands for the whole row."""
    return [*values.T, np.asarray(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))]  # pyright: ignore[reportAttributeAccessIssue]


def tie_labels(column: np.ndarray) -> np.ndarray:
    """A number below n for each distinct value, and one of its own for each gap."""
    codes = pd.factorize(column)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
