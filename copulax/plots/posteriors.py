"""Samplers' draws: in the plane, and from the posterior of a normal mixture."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from copulax.plots import style

_MAX_DRAWS = 6400
_DOTS = {"s": 3, "linewidths": 0, "alpha": 0.5, "rasterized": True}


def plot_draws(draws: Mapping[str, np.ndarray], lower: Any, upper: Any) -> Figure:
    """A scatter plot of each sampler's points (n, 2) on the same box."""
    columns = min(len(draws), 4)
    rows = -(-len(draws) // columns)
    figure = plt.figure(
        figsize=(2.8 * columns, 2.9 * rows), layout="constrained", facecolor="white"
    )
    for place, (name, points) in enumerate(draws.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.scatter(*points[:: -(-len(points) // _MAX_DRAWS)].T, color=style.INK, **_DOTS)
        axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
        axes.set_title(name, **style.PLAIN)
    return figure


def plot_mixture(
    data: np.ndarray, name: str, weights: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> Figure:
    """The fit to the data, scatter plots of the draws (draws, components), and their traces."""
    number = np.arange(0, len(means), -(-len(means) // _MAX_DRAWS))
    weights, means, sds = weights[number], means[number], sds[number]
    figure = plt.figure(figsize=(11, 8), layout="constrained", facecolor="white")
    axes = figure.subplot_mosaic("abc;mmm;sss", height_ratios=(1.7, 1, 1))

    grid = np.linspace(data.min(), data.max(), 200)
    density = sum(
        np.mean(weight * _normal_density(grid[:, None], mean, sd), 1)
        for weight, mean, sd in zip(weights.T, means.T, sds.T, strict=True)
    )
    axes["a"].hist(data, _bins(data).tolist(), density=True, color=style.FAINT)
    axes["a"].plot(grid, density, color=style.INK)
    axes["a"].set_xlabel(name, **style.PLAIN)
    axes["a"].set_ylabel("posterior mean density")
    axes["b"].scatter(means[:, 0], means[:, 1], color=style.INK, **_DOTS)
    limits = data.min(), data.max()
    axes["b"].set(xlabel="mean 1", ylabel="mean 2", xlim=limits, ylim=limits)
    for label, (mean, sd) in enumerate(zip(means.T, sds.T, strict=True), 1):
        axes["c"].scatter(mean, sd, label=f"component {label}", **_DOTS)
        axes["m"].scatter(number, mean, **_DOTS)
        axes["s"].scatter(number, sd, **_DOTS)
    axes["c"].set(xlabel="mean", ylabel="sd")
    axes["c"].legend(markerscale=4, frameon=False)
    axes["m"].set(ylabel="mean", xmargin=0)
    axes["s"].set(xlabel="draw", ylabel="sd", xmargin=0)
    return figure


def _bins(data: np.ndarray) -> np.ndarray:
    """About 35 bins, each a whole number of rounding units wide so that none looks too full."""
    unit = np.median(np.diff(np.unique(data)))
    width = unit * max(round(np.ptp(data) / 35 / unit), 1)
    return np.arange(data.min() - unit / 2, data.max() + width, width)


def _normal_density(x: np.ndarray, mean: Any, sd: Any) -> np.ndarray:
    return np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
