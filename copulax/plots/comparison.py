"""The figures of a run's comparison. They are only saved, so pyplot does not hold them."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from copulax.plots import style

MAX_LINES = 200


def run_chart(rows: Any, period: int, across: str, response: str) -> Figure:
    """Each subject's responses over time, broken at its gaps, with the held-out ones marked.

    `rows` has the columns subject, held_out, observed and place; `period` places make a block.
    """
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    axes, subjects = figure.add_subplot(), rows.subject.unique()
    shown = rows[rows.subject.isin(subjects[:MAX_LINES])].sort_values(["subject", "place"])
    alpha = min(1, 2 / np.sqrt(min(len(subjects), MAX_LINES)))
    for held, label, colour in (
        (False, "training", style.POSITIVE),
        (True, "held out", style.NEGATIVE),
    ):
        part = shown[(shown.held_out != "") == held]
        starts = (part.place.diff() != 1) | (part.subject != part.subject.shift())
        points = np.column_stack([part.place / period, part.observed])
        lines = np.split(points, np.flatnonzero(starts)[1:])
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.5, alpha=alpha))
        axes.scatter(points[:, 0], points[:, 1], 1.5, color=colour, linewidths=0, label=label)
    figure.legend(loc="outside upper right", ncols=2, frameon=False, markerscale=5)
    if len(subjects) > MAX_LINES:
        axes.set_title(f"The first {MAX_LINES} of {len(subjects)} subjects", loc="left")
    axes.margins(x=0.01)
    axes.set_xlabel(across, **style.PLAIN)
    axes.set_ylabel(response, **style.PLAIN)
    return figure


def box_plots(scores: Any, label: str) -> Figure:
    """The subjects' MAEs by model: a row for each horizon, and a column for each held-out set."""
    sets, horizons = list(scores.held_out.unique()), list(scores.horizon.unique())
    models = scores.model.unique()
    column = max(3.5, len(models) * (0.2 + max(style.width(name, 10) for name in models)))
    figure = Figure(figsize=(column * len(sets) + 0.6, 3.6 * len(horizons)), layout="constrained")
    grid = figure.subplots(len(horizons), len(sets), sharey=True, squeeze=False)
    for (held_out, horizon), table in scores.groupby(["held_out", "horizon"]):
        axes = grid[horizons.index(horizon), sets.index(held_out)]
        names, errors = zip(*table.groupby("model", sort=False).mae, strict=True)
        places = [names.index(model) + 1 for model in table.model]
        axes.scatter(places, table.mae, 12, style.POSITIVE, alpha=0.4, linewidths=0)
        axes.boxplot(errors, widths=0.6, showfliers=False, medianprops={"color": style.NEGATIVE})
        axes.set_xticks(range(1, len(names) + 1), names, size=10, **style.PLAIN)
        axes.grid(axis="y", color=style.FAINT, linewidth=0.5)
        axes.set_title(f"{held_out}: {horizon}", size=10, loc="left", **style.PLAIN)
    figure.supylabel(label, size=10, **style.PLAIN)
    return figure
