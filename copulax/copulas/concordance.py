"""Measures of dependence in a weighted sample with no gaps, and a test of independence."""

import math

import numpy as np
from scipy import special

from copulax.margins.ranks import pseudo_observations

_FEW_ROWS = 256  # Up to here, comparing all pairs takes less than SciPy's checks.


def kendall_tau(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Tau-b, which allows for ties."""
    if len(x) <= _FEW_ROWS:
        across, up = (np.greater.outer(v, v).astype(weights.dtype) for v in (x, y))
        agreed, *untied = (weights @ p @ weights for p in (across * (up - up.T), across, up))
        return float(agreed / math.sqrt(math.prod(untied)))
    from scipy import stats

    if np.all(weights == weights[0]):
        return float(stats.kendalltau(x, y, method="asymptotic")[0])  # pyright: ignore
    weigher = weights.tolist().__getitem__
    return float(stats.weightedtau(x, y, False, weigher, additive=False)[0])  # pyright: ignore


def spearman_rho(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    return _correlation(_ranks(x, y, weights), weights)


def normal_rho(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The correlation of the ranks' normal scores."""
    return _correlation(special.ndtri(_ranks(x, y, weights)), weights)


MEASURES = {"tau": kendall_tau, "rho": spearman_rho, "normal": normal_rho}


def independence_p_value(tau: float, size: float) -> float:
    """Of the two-sided asymptotic test on Kendall's tau."""
    z = tau * math.sqrt(9 * size * max(size - 1, 0) / (4 * size + 10))
    return math.erfc(abs(z) / math.sqrt(2))


def _ranks(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return pseudo_observations(np.column_stack([x, y]), weights=weights)


def _correlation(columns: np.ndarray, weights: np.ndarray) -> float:
    covariance = np.cov(columns.T, aweights=weights, ddof=0)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
