"""Predicted densities."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from copulax.errors import InputError
from copulax.margins.predictive import PredictiveLaw
from copulax.plots import style

MAX_PANELS = 24
_COLUMNS = 3


def plot_densities(
    laws: PredictiveLaw | Mapping[str, PredictiveLaw],
    titles: Sequence[str] | None = None,
    *,
    observed: Any = None,
    response: str = "y",
) -> Figure:
    """A panel for each query, with a curve for each model.

    Args:
        laws: A batch of laws, or by name those of several models at the same queries.
        titles: One for each query.
        observed: A response to mark in each panel.
        response: The horizontal axis's label.
    """
    named = laws if isinstance(laws, Mapping) else {"": laws}
    shapes = {law.batch_shape for law in named.values()}
    if len(shapes) != 1 or (count := math.prod(*shapes)) not in range(1, MAX_PANELS + 1):
        raise InputError(
            f"A figure takes 1 to {MAX_PANELS} queries, the same for each model, but the laws "
            f"have shapes {sorted(shapes)}. Choose some, as in law[:6]."
        )
    marks = np.ravel(np.full(count, np.nan) if observed is None else observed)
    if len(marks) != count or (titles is not None and len(titles) != count):
        raise InputError(f"titles and observed need one entry for each of the {count} queries.")

    # The central masses frame a panel, since a tree's prior can spread the rest far and wide.
    ends = np.reshape([law.interval(0.9) for law in named.values()], (-1, count))
    low, high = np.fmin(ends.min(axis=0), marks), np.fmax(ends.max(axis=0), marks)
    grid = low + (high - low) * np.linspace(-0.3, 1.3, 600)[:, None]
    points = grid.reshape(-1, *shapes.pop())
    densities = {
        name: np.exp(law.log_prob(points.astype(law.dtype))).reshape(grid.shape)
        for name, law in named.items()
    }

    rows, columns = -(-count // _COLUMNS), min(count, _COLUMNS)
    figure = plt.figure(figsize=(4 * columns, 2.8 * rows + 0.6), layout="constrained")
    for query in range(count):
        axes = figure.add_subplot(rows, columns, query + 1)
        for density in densities.values():
            (line,) = axes.plot(grid[:, query], density[:, query], linewidth=1.2)
            axes.fill_between(grid[:, query], density[:, query], color=line.get_color(), alpha=0.12)
        axes.axvline(marks[query], color=style.INK, linestyle=":", linewidth=1)
        axes.set(xlim=grid[[0, -1], query], ylim=(0, None))
        axes.set_xlabel(response, **style.PLAIN)
        axes.set_title("" if titles is None else titles[query], size=9, loc="left", **style.PLAIN)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel("density", size=10)
    if isinstance(laws, Mapping):
        curves = figure.axes[0].lines[: len(named)]
        legend = figure.legend(curves, named, loc="outside upper right", ncols=4, frameon=False)
        plt.setp(legend.get_texts(), **style.PLAIN)
    return figure
