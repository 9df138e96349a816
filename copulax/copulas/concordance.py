"""Measures of dependence in a weighted sample with no gaps, and a test of independence."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from copulax.margins.ranks import pseudo_observations

_FEW_ROWS = 256  # Up to here, comparing all pairs takes less than SciPy's checks.
_GRID_ROWS = 100_000  # The grid grows faster than the rows, and beyond so many SciPy wins.
_BATCH_ROWS = 1 << 15  # Of all the pairs that are counted together, which should stay in cache.


def kendall_tau(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """Tau-b, which allows for ties."""
    equal = np.all(weights == weights[0])
    if equal and not np.isnan(tau := untied_taus(np.stack([x, y]), np.array([[0, 1]]))[0]):
        return float(tau)
    if len(x) <= _FEW_ROWS:
        across, up = (np.greater.outer(v, v).astype(weights.dtype) for v in (x, y))
        agreed, *untied = (weights @ p @ weights for p in (across * (up - up.T), across, up))
        return float(agreed / math.sqrt(math.prod(untied)))
    from scipy import stats

    if equal:
        return float(stats.kendalltau(x, y, method="asymptotic")[0])  # pyright: ignore
    weigher = weights.tolist().__getitem__
    return float(stats.weightedtau(x, y, False, weigher, additive=False)[0])  # pyright: ignore


def untied_taus(columns: np.ndarray, pairs: np.ndarray, mapper: Callable[..., Any] = map) -> Any:
    """Tau for pairs (m, 2) of unweighted columns (k, n); NaN given ties, gaps or too many rows."""
    if columns.shape[1] > _GRID_ROWS:
        return np.full(len(pairs), np.nan)
    rows, orders = columns.shape[1], np.stack(list(mapper(np.argsort, list(columns))))
    untied = (np.diff(np.take_along_axis(columns, orders, 1)).min(axis=1) > 0)[pairs].all(axis=1)
    ranks, taus = np.empty(orders.shape, np.int32), np.full(len(pairs), np.nan)
    np.put_along_axis(ranks, orders, np.arange(rows), 1)

    def fill(some: np.ndarray) -> None:
        first, second = pairs[some].T
        count = _inversions(ranks.take(orders[second] + rows * first[:, None]))
        taus[some] = 1 - 4 * count / (rows * (rows - 1))

    wanted, step = np.flatnonzero(untied), max(_BATCH_ROWS // rows, 1)
    list(mapper(fill, [wanted[start : start + step] for start in range(0, len(wanted), step)]))
    return taus


def _inversions(orders: np.ndarray) -> np.ndarray:
    """Each permutation's pairs out of order: on a coarse grid, and then within its strips."""
    count, rows = orders.shape
    width = max(round(1.3 * rows ** (1 / 3)), 2)
    strips = -(-rows // width)
    places, each = np.arange(strips * width, dtype=np.int32), np.arange(count)[:, None]
    values, inverse = np.tile(places, (2, count, 1))
    values[:, :rows] = orders
    inverse.put(values + each * len(places), places // width)
    cell = (each * strips + places // width) * strips + values // width
    cells = np.bincount(cell.ravel(), minlength=count * strips**2).astype(np.int32)
    cells = cells.reshape(count, strips, strips)
    above = cells.cumsum(axis=1, dtype=np.int32)[:, :-1, :0:-1].cumsum(axis=2, dtype=np.int32)
    across = np.einsum("mij,mij->m", cells[:, 1:, -2::-1], above, dtype=np.int64)
    # Two that share both of their strips are counted by the first kind alone.
    lines = np.hstack([values, inverse]).reshape(-1, width).T.copy()
    later = np.zeros(lines.shape, np.uint8)
    for k in range(1, width):
        later[:k] += (lines[:k] > lines[k]).view(np.uint8)
    return across + later.sum(axis=0, dtype=np.int32).reshape(count, -1).sum(axis=1)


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
