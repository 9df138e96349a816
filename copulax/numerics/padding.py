"""Laying out host arrays for compiled code. A few padded sizes mean few compilations."""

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


def aligned(values: np.ndarray) -> np.ndarray:
    """A copy on a 64-byte boundary, which the CPU backend reads in place.

    Its own copy of a large array often lands on fresh pages, and can cost more than the kernel.
    """
    memory = np.empty(values.nbytes + 64, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, memory, -memory.ctypes.data % 64)
    copy[...] = values
    return copy
