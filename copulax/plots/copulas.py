"""Contours of copulas, and the pairs plot of copula data."""

import itertools
import textwrap
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit, logit, ndtri

from copulax.copulas.checks import MIN_ROWS, copula_data
from copulax.copulas.concordance import kendall_tau
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.numerics.precision import as_float
from copulax.plots import style
from copulax.plots.densities import REACH, copula_density, kernel_density
from copulax.plots.panels import CAPTION, Panel, sheet, thinned
from copulax.vines import engine
from copulax.vines.vine import Vine

MAX_VARIABLES = 30
MAX_VALUES = 5_000_000
_BACKING = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "boxstyle": "round,pad=0.2"}


def plot_contours(
    copula: Any, u: Any = None, *, names: Iterable[Any] | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the density of a pair copula, or of each edge of a vine, with standard normal margins.

    Args:
        copula: A pair copula or a vine of up to 30 variables, or a fit of either.
        u: Copula data to draw underneath. An edge of a vine shows its conditional values.
        names: The variables' names; by default those of the fit or of the data frame.
        ax: For a pair copula, axes to draw on in place of a new figure.
    """
    model, known = style.model_and_names(copula)
    if not isinstance(model, PairCopula | Vine):
        raise InputError(
            f"plot_contours takes a pair copula, a vine or a fit, but got {type(model).__name__}. "
            "For data alone, use plot_pairs."
        )
    size = model.dimension if isinstance(model, Vine) else 2
    _check_size(size)
    values = np.empty((0, size)) if u is None else _table(as_float(u, "u"), size)
    candidates = names, known, getattr(u, "columns", None)
    if isinstance(model, PairCopula):
        return _pair_contours(model, values, style.variable_names(2, *candidates, ["u1", "u2"]), ax)
    if ax is not None:
        raise InputError("A vine's contours fill a figure of their own, so leave out ax.")
    return _vine_contours(model, values, style.variable_names(size, *candidates))


def plot_pairs(u: Any, *, names: Iterable[Any] | None = None) -> Figure:
    """Draw copula data: scatters with Kendall's tau, histograms, and estimated contours.

    Args:
        u: Shape (n, d), with d up to 30. A panel uses the rows in which its variables are not NaN.
        names: The variables' names; by default those of the data frame.
    """
    values = as_float(u, "u")
    if values.ndim != 2 or values.shape[1] < 2:
        raise InputError("plot_pairs takes copula data of shape (n, d), with d at least 2.")
    size = values.shape[1]
    _check_size(size)
    values = _table(values, size)
    names = style.variable_names(size, names, getattr(u, "columns", None))
    figure, panels = sheet(size, size)

    for index, (name, column) in enumerate(zip(names, values.T, strict=True)):
        panels[index][index].histogram(column[~np.isnan(column)])
        panels[index][index].write(0.5, 0.8, textwrap.fill(name, 16), 9, weight="bold")
    for first, second in itertools.combinations(range(size), 2):
        pair = _complete(values[:, [first, second]])
        tau, above, below = _tau(pair), panels[first][second], panels[second][first]
        above.scatter(pair[:, ::-1], style.colour(tau))
        above.write(0.5, 0.5, style.tau_label(tau), 9, bbox=_BACKING)
        if not np.isnan(tau):
            below.on_scores().contours(kernel_density(_scores(pair)), style.colour(tau))
    for panel in itertools.chain(*panels):
        panel.frame()
    return figure


def _pair_contours(copula: PairCopula, u: np.ndarray, names: list[str], axes: Any) -> Figure:
    if copula.batch_shape:
        raise InputError(f"Contours need scalar parameters, not shape {copula.batch_shape}.")
    density, tau = copula_density(copula), float(copula.tau)
    if axes is None:
        figure = plt.figure(figsize=(4.5, 4.8), layout="constrained")
        figure.supxlabel(CAPTION, size=7.5, color=style.GREY, **style.PLAIN)
        axes = figure.add_subplot()
    panel = Panel(axes, axes.transData)
    panel.scatter(_scores(_complete(u)), style.INK, area=8)
    panel.contours(density, style.colour(tau))
    axes.set(xlim=(-REACH, REACH), ylim=(-REACH, REACH), aspect="equal")
    axes.set_xlabel(f"Normal score of {names[0]}", **style.PLAIN)
    axes.set_ylabel(f"Normal score of {names[1]}", **style.PLAIN)
    axes.set_title(f"{style.family_label(copula)}, {style.tau_label(tau)}", **style.PLAIN)
    return axes.figure


def _vine_contours(vine: Vine, u: np.ndarray, names: list[str]) -> Figure:
    """A row for each tree, and a column for each variable that the tree joins to an earlier one."""
    structure = vine.structure
    if not structure.trees:
        raise InputError("The vine has no trees, so there are no contours to draw.")
    edges = zip(structure.edges, vine.pairs, vine.taus.tolist(), _edge_data(vine, u), strict=True)
    column = np.argsort(structure.order[::-1])
    figure, panels = sheet(structure.trees, vine.dimension - 1, headroom=0.42)
    for edge, copula, tau, points in edges:
        panel = panels[len(edge.given)][min(column[edge.first], column[edge.second])]
        panel.on_scores().scatter(_scores(points), style.GREY)
        panel.on_scores().contours(copula_density(copula), style.colour(tau))
        panel.write(0.5, 1.02, style.edge_label(edge, names), 8, weight="bold", va="bottom")
        panel.write(0.03, 0.97, style.family_label(copula), 7.5, ha="left", va="top")
        panel.write(0.97, 0.02, style.tau_label(tau), 7.5, ha="right", va="bottom")
        panel.frame()
    for tree, row in enumerate(panels, 1):
        row[0].write(-0.1, 0.5, f"Tree {tree}", 9, rotation=90)
    return figure


def _edge_data(vine: Vine, u: np.ndarray) -> list[np.ndarray]:
    """Each edge's two arguments, in the rows where all of its variables are observed."""
    structure, u = vine.structure, thinned(u)
    if not len(u):
        return [np.empty((0, 2))] * structure.size
    logits = logit(_inside(np.nan_to_num(u, nan=0.5)).T)
    workspace = expit(np.asarray(_sweep(vine, logits).workspace))
    observed = np.asarray(engine.observed_edges(structure, ~jnp.isnan(u.T)))
    return [workspace[rows].T[kept] for rows, kept in zip(structure.inputs, observed, strict=True)]


_sweep = jax.jit(engine.sweep)


def _check_size(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(f"A figure has room for {MAX_VARIABLES} variables, not {variables}.")


def _table(u: Any, variables: int) -> np.ndarray:
    if u.size > MAX_VALUES:
        raise InputError(f"A figure takes up to {MAX_VALUES:,} values. Pass a sample of the rows.")
    return np.asarray(copula_data(u, variables)).reshape(-1, variables)


def _complete(u: np.ndarray) -> np.ndarray:
    return u[~np.isnan(u).any(axis=1)]


def _inside(u: np.ndarray) -> np.ndarray:
    return u.clip(1e-6, 1 - 1e-6)


def _scores(u: np.ndarray) -> np.ndarray:
    return ndtri(_inside(u))


def _tau(pair: np.ndarray) -> float:
    defined = len(pair) >= MIN_ROWS and np.ptp(pair, axis=0).all()
    return kendall_tau(pair[:, 0], pair[:, 1], np.ones(len(pair))) if defined else np.nan
