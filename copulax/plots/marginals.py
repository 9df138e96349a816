"""Each column's histogram, under the density of a model's draws."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from copulax.plots.style import FAINT, PLAIN, POSITIVE


def plot_marginals(data: Any, draws: Any) -> Figure:
    across = min(data.shape[1], 3)
    down = -(-data.shape[1] // across)
    figure = plt.figure(figsize=(4 * across, 3 * down), layout="constrained")
    for place, (name, column) in enumerate(data.items(), 1):
        axes = figure.add_subplot(down, across, place)
        counts, edges = np.histogram(draws[name], 100, (column.min(), column.max()))
        axes.hist(column, 30, density=True, color=FAINT)
        heights = counts / (len(draws) * np.diff(edges))
        axes.plot((edges[1:] + edges[:-1]) / 2, heights, color=POSITIVE)
        axes.set_xlabel(str(name), **PLAIN)
    return figure
