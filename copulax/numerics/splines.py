"""Spline bases, and first places for their knots."""

import warnings
from typing import Any

import jax.numpy as jnp
import numpy as np

from copulax.numerics.elementary import log

BASES = ("thin-plate", "linear")


def spline_basis(x: Any, surface: Any, additive: Any, basis: str = "thin-plate") -> Any:
    """The basis functions (s + q a, n) at points x (q, n).

    Args:
        x: The covariates.
        surface: Knots (s, q) of thin plates in all of them.
        additive: Knots (q, a) in each alone.
        basis: For the additive knots, "thin-plate" or the truncated "linear".
    """
    xp, logarithm = (np, np.log) if isinstance(x, np.ndarray) else (jnp, log)

    def thin_plate(square: Any) -> Any:
        square = xp.where(square > 0, square, 1)  # At a knot, the value and the gradient are 0.
        return square * logarithm(square) / 2

    squares = sum((row - knots[:, None]) ** 2 for row, knots in zip(x, surface.T, strict=True))
    gaps = (x[:, None] - additive[..., None]).reshape(-1, x.shape[1])
    alone = thin_plate(gaps**2) if basis == "thin-plate" else xp.maximum(gaps, 0)
    return xp.concatenate([thin_plate(squares), alone]) if len(x) else alone


def quantile_knots(x: np.ndarray, count: int) -> np.ndarray:
    """Knots (q, count) that split each covariate's distinct values evenly."""
    levels = np.arange(1, count + 1) / (count + 1)
    return np.reshape([np.quantile(np.unique(row), levels) for row in x], (len(x), count))


def cluster_knots(x: np.ndarray, count: int) -> np.ndarray:
    """The centres (count, q) of k-means, whatever the order of the points."""
    from scipy.cluster.vq import kmeans2

    if not count:
        return np.zeros((0, len(x)))
    points = np.unique(x.T, axis=0)
    first = np.random.default_rng(0).choice(points, count, replace=len(points) < count)
    with warnings.catch_warnings(action="ignore"):  # A centre that loses its points stays put.
        return kmeans2(points, first, 20, minit="matrix")[0]
