"""Figures of mixtures, splines and copula regressions."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from copulax.errors import InputError, check_choice
from copulax.plots import style

MAX_PANELS, _POINTS, _SCATTERED = 12, 100, 5000
_MEASURES = {"tau": "Kendall's τ", "lower_tail": "lower tail", "upper_tail": "upper tail"}


def _numeric(fit: Any) -> list[str]:
    return [name for name in fit.layout.variables if fit.frame[name].dtype.kind in "iuf"]


def _profile(fit: Any, along: str) -> pd.DataFrame:
    """Rows that run along one covariate, with the others at their median or commonest value."""
    check_choice("numeric covariate", along, _numeric(fit))
    frame, own = fit.frame, fit.frame[along]
    # A value that occurs, since a formula may treat numbers as categories.
    typical = {
        name: frame[name].quantile(0.5, interpolation="lower")
        if name in _numeric(fit)
        else frame[name].mode().iloc[0]
        for name in fit.layout.variables
    }
    few = own.nunique() <= _POINTS // 4
    grid = np.unique(own) if few else np.linspace(own.min(), own.max(), _POINTS)
    return pd.DataFrame(typical | {along: grid})


def _tidy(axes: Any, x: Any, y: Any) -> None:
    axes.set_xlabel(x, **style.PLAIN)
    axes.set_ylabel(y, **style.PLAIN)
    axes.spines[["top", "right"]].set_visible(False)


def plot_regression(fit: Any, along: Any = None, response: str | None = None) -> Figure:
    """The data, under the predicted median and its 50% and 90% intervals along each covariate.

    Args:
        fit: From `fit_mixture`, `fit_spline` or `fit_copula_regression`.
        along: A covariate or several; by default the first twelve that are numeric.
        response: For a copula regression, which one; by default the first.
    """
    names = [along] if isinstance(along, str) else along or _numeric(fit)[:MAX_PANELS]
    if not 0 < len(names) <= MAX_PANELS:
        raise InputError(f"A figure takes 1 to {MAX_PANELS} numeric covariates, not {len(names)}.")
    response = response or fit.responses[0]
    check_choice("response", response, fit.responses)
    profiles = [_profile(fit, name) for name in names]
    law = fit.predict(pd.concat(profiles), draws=100)
    law = law[response] if isinstance(law, dict) else law
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95], law.dtype)[:, None]
    bands = np.split(np.asarray(law.icdf(levels)), np.cumsum(list(map(len, profiles))), axis=1)
    shown = fit.frame.iloc[:: -(-len(fit.frame) // _SCATTERED)]
    y = fit.layout.outcomes[fit.responses.index(response)].values(shown)

    rows, columns = -(-len(names) // 3), 2 if len(names) == 4 else min(len(names), 3)
    figure = plt.figure(figsize=(3 + 3 * columns, 1 + 2.8 * rows), layout="constrained")
    for panel, (name, profile, band) in enumerate(zip(names, profiles, bands, strict=False)):
        axes, x = figure.add_subplot(rows, columns, panel + 1), profile[name]
        size = np.clip(2000 / len(y), 1, 12)
        axes.scatter(shown[name], y, size, style.GREY, linewidths=0, alpha=0.7)
        for low, high in (band[::4], band[1::2]):
            axes.fill_between(x, low, high, color=style.POSITIVE, alpha=0.2, linewidth=0)
        axes.plot(x, band[2], color=style.POSITIVE)
        if name in (knots := getattr(fit, "knots", {})):
            own = knots[name][knots[name].between(x.min(), x.max())]
            floor = axes.get_xaxis_transform()
            axes.plot(own, np.full(len(own), 0.02), "|", color=style.NEGATIVE, transform=floor)
        _tidy(axes, name, response)
    return figure


def plot_dependence(fit: Any, along: Any = None, level: float = 0.9) -> Figure:
    """A copula regression's tau and tail dependence, with their bands.

    Args:
        fit: From `fit_copula_regression`.
        along: A covariate, with the others held at typical values. Or a frame of covariates, such
            as a time series, to draw row by row against its index; by default the training rows.
        level: The bands' probability.
    """
    if isinstance(along, str):
        along = _profile(fit, along).set_index(along, drop=False)
    table = fit.dependence(along, level)
    x = table.index if table.index.dtype.kind in "iufM" else np.arange(len(table))
    figure, panels = plt.subplots(3, 1, figsize=(9, 6.5), sharex=True, layout="constrained")
    for axes, (name, label) in zip(panels, _MEASURES.items(), strict=True):
        ends = table[f"{name}_lower"], table[f"{name}_upper"]
        axes.fill_between(x, *ends, color=style.POSITIVE, alpha=0.25, linewidth=0)
        axes.plot(x, table[name], color=style.POSITIVE, linewidth=1.4 if len(x) < 500 else 0.4)
        axes.margins(x=0)
        _tidy(axes, table.index.name or "row" if axes is panels[-1] else "", label)
    return figure
