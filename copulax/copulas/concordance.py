"""Measures of dependence in a weighted sample with no gaps, and a test of independence."""

import math

import numpy as np
from scipy import special

from copulax.margins.ranks import pseudo_observations

_FEW_ROWS = 256  # Up to here, comparing all pairs takes less than SciPy's checks.


def kendall_tau(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Tau-b, which allows for ties."""
    equal = np.all(weights == weights[0])
    if equal and (ranks := _permutation(x, y)) is not None:
        return 1 - 4 * _inversions(ranks) / (len(x) * (len(x) - 1))
    if len(x) <= _FEW_ROWS:
        across, up = (np.greater.outer(v, v).astype(weights.dtype) for v in (x, y))
        agreed, *untied = (weights @ p @ weights for p in (across * (up - up.T), across, up))
        return float(agreed / math.sqrt(math.prod(untied)))
    from scipy import stats

    if equal:
        return float(stats.kendalltau(x, y, method="asymptotic")[0])  # pyright: ignore
    weigher = weights.tolist().__getitem__
    return float(stats.weightedtau(x, y, False, weigher, additive=False)[0])  # pyright: ignore


def _permutation(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """The ranks of x in the order of y, unless either has a tie."""
    by_x = np.argsort(x)
    by_y = np.argsort(y := y[by_x])
    if not (np.diff(x[by_x]).all() and np.diff(y[by_y]).all()):
        return None
    return by_y


def _inversions(order: np.ndarray) -> int:
    """Pairs that are out of order: counted on a coarse grid, and then within each of its strips."""
    width = max(round(1.3 * len(order) ** (1 / 3)), 2)
    strips = -(-len(order) // width)
    places = np.arange(strips * width, dtype=np.int32)
    values, inverse = np.concatenate([order, places[len(order) :]], dtype=np.int32), places.copy()
    inverse[values] = places
    cells = np.bincount(places // width * strips + values // width, minlength=strips**2)
    cells = cells.reshape(strips, strips).astype(np.int32)
    above = cells.cumsum(axis=0, dtype=np.int32)[:-1, :0:-1].cumsum(axis=1, dtype=np.int32)
    across = np.einsum("ij,ij->", cells[1:, -2::-1], above, dtype=np.int64)
    # Two that share both of their strips are counted by the first kind alone.
    rows = np.vstack(
        [values.reshape(strips, width), inverse.reshape(strips, width) // width]
    ).T.copy()
    return int(across + sum(np.count_nonzero(rows[k] > rows[k + 1 :]) for k in range(width - 1)))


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
