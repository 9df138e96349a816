"""Densities of pairs of normal scores, on one grid. Rows go with the first variable."""

import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr

from copulax.copulas.pair import PairCopula

REACH = 3.5
SHARES = (0.95, 0.75, 0.5, 0.25)
_EDGES = np.linspace(-REACH, REACH, 202)
GRID = (_EDGES[1:] + _EDGES[:-1]) / 2
_POINTS = np.stack(np.meshgrid(GRID, GRID, indexing="ij"), axis=-1)


def copula_density(copula: PairCopula) -> np.ndarray:
    """The density of the copula with standard normal margins."""
    # Turning the grid spares compiling each rotation.
    unrotated = PairCopula(copula.family, copula.params, 0)
    log_prob = np.asarray(unrotated.log_prob(ndtr(_POINTS).astype(jnp.result_type(float))))
    density = np.exp(log_prob - np.sum(_POINTS**2, axis=-1) / 2) / (2 * np.pi)
    return np.rot90(density, copula.rotation // 90)


def kernel_density(scores: np.ndarray) -> np.ndarray:
    """A binned Gaussian kernel estimate from scores of shape (n, 2), with their covariance."""
    smoothing, centre = 2 * len(scores) ** (-1 / 3), scores.mean(axis=0)
    # The kernel adds variance, so the points are first drawn in by as much.
    shrunk = np.clip(centre + (scores - centre) / np.sqrt(1 + smoothing), -REACH, REACH)
    counts = np.histogram2d(shrunk[:, 0], shrunk[:, 1], (_EDGES, _EDGES))[0]
    step = GRID[1] - GRID[0]
    precision = np.linalg.inv(smoothing * np.cov(shrunk.T) + step**2 * np.eye(2))
    kernel = np.exp(-np.sum(_POINTS @ precision * _POINTS, axis=-1) / 2)
    # By hand, since scipy.signal takes a second to import.
    shape, middle = (2 * len(GRID),) * 2, slice(len(GRID) // 2, len(GRID) // 2 + len(GRID))
    spectrum = np.fft.rfft2(counts, shape) * np.fft.rfft2(kernel / kernel.sum(), shape)
    return np.fft.irfft2(spectrum, shape)[middle, middle] / (len(scores) * step**2)


def contour_levels(density: np.ndarray) -> np.ndarray:
    """The heights above which lie `SHARES` of the mass."""
    heights = np.sort(density, axis=None)[::-1]
    return heights[np.searchsorted(np.cumsum(heights), np.multiply(SHARES, heights.sum()))]
