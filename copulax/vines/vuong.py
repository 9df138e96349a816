"""Vuong's test, which compares two models that are not nested."""

import math
from typing import Any, NamedTuple

import numpy as np

from copulax.errors import InputError
from copulax.numerics.fits import penalty


class VuongTest(NamedTuple):
    """A standard normal `statistic`, positive where the first model is better, and its p-value."""

    statistic: float
    p_value: float


def vuong_test(first: Any, second: Any, u: Any, correction: str | None = None) -> VuongTest:
    """Test, on two sides, that two models are equally close to the truth.

    Args:
        first: A copula of any kind, or a fit.
        second: Another.
        u: Data of shape (n, d), with no gaps.
        correction: "aic" or "bic" charges each model for its parameters.
    """
    first, second = (getattr(model, "model", model) for model in (first, second))
    gains = np.asarray(first.log_prob(u) - second.log_prob(u), np.float64)
    if gains.ndim != 1 or len(gains) < 2:
        raise InputError(f"u must have shape (n, d) with n > 1, but has shape {np.shape(u)}.")
    for row in np.flatnonzero(~np.isfinite(gains))[:1]:
        raise InputError(f"Row {row} has a gap, or no finite density. Pass complete rows.")
    lead = gains.sum()
    if correction is not None:
        extra = first.parameter_count - second.parameter_count
        lead -= extra * penalty(correction, len(gains)) / 2
    if not gains.any():
        return VuongTest(0.0, 1.0)
    statistic = float(lead / (math.sqrt(len(gains)) * gains.std(ddof=1)))
    return VuongTest(statistic, math.erfc(abs(statistic) / math.sqrt(2)))
