"""Padding to a few sizes, so that new data rarely need new compiled code."""

import numpy as np


def bucket(rows: int) -> int:
    """The padded length for this many rows: at least 128, and at most a quarter more."""
    step = max(128, 1 << max((rows - 1).bit_length() - 3, 0))
    return max(-(-rows // step), 1) * step


def pad(values: np.ndarray, fill: float, rows: int | None = None) -> np.ndarray:
    """`values`, extended along its first axis to `rows`, or by default to its bucket."""
    padded = np.full((rows or bucket(len(values)), *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values
    return padded
