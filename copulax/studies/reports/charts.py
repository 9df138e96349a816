"""A study's summary as dot charts. The page draws them as SVG, which costs no plotting time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

MAX_CHARTS, _MAX_ROWS, _MAX_PANELS = 40, 60, 4
_SERIES = ("method", "model", "sampler")


class Dot(NamedTuple):
    """Places run from 0 to 1 across a panel. The bar is two Monte Carlo errors each way."""

    row: int
    series: int
    place: float
    low: float
    high: float
    value: float


class Panel(NamedTuple):
    title: str
    dots: list[Dot]
    ticks: list[tuple[float, str]]
    reference: float | None


class Chart(NamedTuple):
    title: str
    rows: list[str]
    series: list[str]
    panels: list[Panel]


def charts(summary: Any, conditions: list[str], level: float) -> Iterator[Chart]:
    """All conditions in one chart if they fit, and else a chart for each."""
    figures = _estimates(summary, level) if "ebias" in summary else _scores(summary, conditions)
    labels = summary.iloc[:, : summary.columns.get_loc("truth" if "ebias" in summary else "mean")]
    labels = labels.select_dtypes(exclude="number").columns.difference(conditions, sort=False)
    labels = [name for name in labels if not name.endswith("_mcse")]
    if "ebias" not in summary and len(labels) > 1:
        labels.pop()  # That axis makes the panels.
    series = next((name for name in labels if name in _SERIES), None)
    figures = figures.join(
        pd.DataFrame(
            {
                "condition": _joined(summary, conditions, named=True),
                "row": _joined(summary, [name for name in labels if name != series]),
                "series": _joined(summary, [series] if series else []),
            }
        )
    )
    figures = figures[np.isfinite(figures["value"])]
    if len(figures[["condition", "row"]].drop_duplicates()) <= _MAX_ROWS:
        rows = (figures["condition"] + " · " + figures["row"]).str.strip(" ·")
        figures = figures.assign(condition="", row=rows)
    for title, own in figures.groupby("condition", sort=False):
        if own["row"].nunique() == 1:
            own = own.assign(row=own["series"].where(own["series"] != "", own["row"]), series="")
        rows, names = list(own["row"].unique()), list(own["series"].unique())
        panels = list(own.groupby("panel", sort=False))[:_MAX_PANELS]
        for start in range(0, len(rows), _MAX_ROWS):
            some = rows[start : start + _MAX_ROWS]
            yield Chart(title, some, names, [_panel(k, v, some, names) for k, v in panels])


def _estimates(summary: Any, level: float) -> Any:
    spread, ratio = summary["ese"].where(summary["ese"] > 0), summary["ase"] / summary["ese"]
    ratio_error = np.hypot(summary["ase_mcse"], ratio * summary["ese_mcse"]) / spread
    panels = {
        "Bias / ESE": (summary["ebias"] / spread, summary["ebias_mcse"] / spread, 0),
        "ASE / ESE": (ratio, ratio_error, 1),
        "Coverage": (summary["ecp"], summary["ecp_mcse"], level),
    }
    return pd.concat(
        pd.DataFrame({"value": value, "error": error, "reference": reference, "panel": title})
        for title, (value, error, reference) in panels.items()
    )


def _scores(summary: Any, conditions: list[str]) -> Any:
    axes = summary.columns[len(conditions) : summary.columns.get_loc("mean")]
    panel = summary[axes[-1]] if len(axes) > 1 else "Mean"
    columns = {"value": summary["mean"], "error": summary["mean_mcse"], "reference": np.nan}
    return pd.DataFrame(columns | {"panel": panel})


def _joined(summary: Any, columns: list[str], named: bool = False) -> list[str]:
    names = [f"{name} = " if named and name != "scenario" else "" for name in columns]
    rows = summary[columns].astype(object).to_numpy()
    return [", ".join(f"{a}{b}" for a, b in zip(names, row, strict=True)) for row in rows]


def _panel(title: str, figures: Any, rows: list[str], series: list[str]) -> Panel:
    reach, reference = 2 * figures["error"].fillna(0), figures["reference"].iloc[0]
    ends = [*(figures["value"] - reach), *(figures["value"] + reach), reference]
    low, high = np.nanmin(ends), np.nanmax(ends)
    margin = 0.05 * (high - low) or 0.1 * abs(low) or 1
    low, high = low - margin, high + margin

    def place(value: float) -> float:
        return (value - low) / (high - low)

    dots = [
        Dot(rows.index(row), series.index(name), place(at), place(at - far), place(at + far), at)
        for row, name, at, far in zip(
            figures["row"], figures["series"], figures["value"], reach, strict=True
        )
        if row in rows
    ]
    power = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(k * power for k in (1, 2, 5, 10) if (high - low) / (k * power) <= 5)
    ticks = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    marked = None if np.isnan(reference) else place(reference)
    return Panel(str(title), dots, [(place(tick), f"{tick:zg}") for tick in ticks], marked)
