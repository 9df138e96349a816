"""Trace plots of Markov chains."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from copulax.errors import InputError
from copulax.plots import style

MAX_TRACES = 40


def plot_traces(draws: Any) -> Figure:
    """Each quantity's chains in order, beside their histograms.

    Args:
        draws: A posterior, or by name arrays of shape (chains, draws).
    """
    draws = draws if isinstance(draws, Mapping) else draws.traces()
    if not 0 < len(draws) <= MAX_TRACES:
        raise InputError(f"A figure takes 1 to {MAX_TRACES} traces, but there are {len(draws)}.")
    height = 1.15 * len(draws) + 0.5
    figure = plt.figure(figsize=(9, height), layout="none", facecolor="white")
    margins = {"left": 0.09, "right": 0.98, "top": 1 - 0.3 / height, "bottom": 0.45 / height}
    spacing = {"width_ratios": (5, 1), "wspace": 0.02, "hspace": 0.45}
    grid = figure.subplots(len(draws), 2, squeeze=False, gridspec_kw=margins | spacing)
    names = style.variable_names(len(draws), draws)
    for (trace, side), name, chains in zip(grid, names, draws.values(), strict=True):
        chains = np.atleast_2d(np.asarray(chains, float))
        bins = np.histogram_bin_edges(chains, 30)
        for chain in chains:
            trace.plot(chain, linewidth=0.4, alpha=max(0.7 / len(chains) ** 0.5, 0.15))
            side.stairs(np.histogram(chain, bins)[0], bins, orientation="horizontal", linewidth=0.7)
        trace.set_title(name, size=9, loc="left", pad=3, **style.PLAIN)
        trace.tick_params(labelsize=8, labelbottom=trace is grid[-1, 0])
        trace.margins(x=0)
        side.set_ylim(trace.get_ylim())
        side.set_axis_off()
    grid[-1, 0].set_xlabel("draw", size=9)
    return figure
