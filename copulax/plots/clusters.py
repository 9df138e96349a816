"""Figures of posteriors over clusters."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from copulax.bayes.posterior import text
from copulax.plots import style

MAX_NAMED = 60  # Beyond this many clusters, their names would not be legible.


def _names(posterior: Any) -> np.ndarray:
    return np.array(style.variable_names(len(posterior.labels), map(text, posterior.labels)))


def plot_forest(posterior: Any, level: float = 0.95) -> Figure:
    """Each cluster's median tau within its 50% interval and its interval at `level`.

    Args:
        posterior: From `fit_hierarchical` or `group_copulas`.
        level: The probability of the wider interval.
    """
    wide, narrow, names = posterior.intervals(level), posterior.intervals(0.5), _names(posterior)
    named = len(names) <= MAX_NAMED
    order = np.arange(len(names)) if named else np.argsort(wide["median"].to_numpy())
    wide, narrow, rows = wide.iloc[order], narrow.iloc[order], np.arange(len(names))
    figure, axes = plt.subplots(
        figsize=(7, 1 + 0.22 * min(len(rows), MAX_NAMED)), layout="constrained"
    )
    colours, thickness = list(map(style.colour, wide["median"])), min(1, MAX_NAMED / len(rows))
    axes.hlines(rows, wide.lower, wide.upper, colours, linewidth=max(thickness, 0.3))
    axes.hlines(rows, narrow.lower, narrow.upper, colours, linewidth=3.5 * thickness)
    axes.scatter(
        wide["median"],
        rows,
        14 * thickness,
        "white",
        edgecolors=style.INK,
        linewidths=0.7 * thickness,
        zorder=3,
    )
    axes.set_yticks(rows if named else [], names if named else [], size=9, **style.PLAIN)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.set_ylabel("" if named else f"{len(rows)} clusters, in order of their medians")
    axes.set_xlabel(f"Kendall's τ: median, 50% and {level:.0%} intervals")
    axes.grid(axis="x", color=style.FAINT, linewidth=0.5)
    axes.set_axisbelow(True)
    return figure


def plot_co_clustering(posterior: Any) -> Figure:
    """The probability that two clusters share a group, with the partition's groups outlined."""
    partition, names = posterior.partition, _names(posterior)
    strength = np.bincount(partition, posterior.tau_mean) / np.bincount(partition)
    order = np.lexsort((posterior.tau_mean, partition, strength[partition]))
    named = len(names) <= MAX_NAMED
    labelling = max(style.width(name, 8) for name in names) if named else 0
    side = np.clip(1.5 + 0.16 * len(names), 4, 9) + labelling
    figure, axes = plt.subplots(figsize=(side + 1, side), layout="constrained")
    shades = LinearSegmentedColormap.from_list("together", ["white", style.POSITIVE])
    image = axes.imshow(posterior.co_clustering[np.ix_(order, order)], shades, vmin=0, vmax=1)
    figure.colorbar(image, label="probability of sharing a copula", shrink=0.7)
    _, starts, sizes = np.unique(partition[order], return_index=True, return_counts=True)
    for start, size in zip(starts - 0.5, sizes, strict=True):
        axes.add_patch(Rectangle((start, start), size, size, fill=False, color=style.INK))
    ticks, shown = (range(len(names)), names[order]) if named else ([], [])
    axes.set_xticks(ticks, shown, size=8, rotation=90 * (labelling > 0.2), **style.PLAIN)
    axes.set_yticks(ticks, shown, size=8, **style.PLAIN)
    return figure
