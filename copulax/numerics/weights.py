"""Weights on rows, which count as frequencies. Traced values pass unchecked, apart from shape."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from copulax.errors import InputError
from copulax.numerics.precision import is_traced


def row_weights(weights: Any, data: Any, name: str) -> Any:
    """A weight for each row of `data`, in its precision; by default 1."""
    if weights is None:
        return np.ones(len(data), data.dtype)
    weights = (jnp if is_traced(weights) else np).asarray(weights, data.dtype)
    if weights.shape != (len(data),):
        raise InputError(f"{name} has {len(data)} rows, but weights has shape {weights.shape}.")
    if not is_traced(weights):
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
            raise InputError(
                f"Weights must be finite and at least 0, but row {row} has {weights[row]}."
            )
    return weights


def check_counts(weights: Any) -> None:
    """Refuse weights that are evidently shares, where their total acts as the sample size."""
    if not is_traced(weights) and weights.sum() < 1.5:
        raise InputError(
            f"A weight is a number of rows, but these sum to {weights.sum():.3g}. "
            "Scale them to sum to the sample size."
        )
