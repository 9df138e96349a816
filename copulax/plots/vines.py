"""The trees of a vine."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from copulax.copulas.pair import PairCopula
from copulax.errors import InputError, check_choice
from copulax.plots import style
from copulax.plots.tree_layout import tidy_layout
from copulax.vines.vine import Vine

MAX_VARIABLES = 100
MAX_EDGES = 500
LABELS: dict[str, Callable[[PairCopula, float], str]] = {
    "family": lambda copula, tau: style.family_label(copula),
    "params": lambda copula, tau: ", ".join(f"{float(value):.3g}" for value in copula.params),
    "tau": lambda copula, tau: style.tau_label(tau),
}
_NODE_FONT, _EDGE_FONT = 9, 7.5
_ROW, _BEND, _PAD, _TITLE, _MARGIN = 0.58, 0.22, 0.14, 0.3, 0.3  # Inches.

Node = frozenset[int]
"""The variables that a node involves."""


class _Link(NamedTuple):
    label: str
    tau: float


class _Panel(NamedTuple):
    """A tree, laid out in inches from the panel's corner."""

    places: dict[Node, tuple[float, float]]
    links: list[tuple[np.ndarray, _Link]]
    width: float
    height: float


def plot_trees(
    vine: Any,
    trees: int | Sequence[int] | None = None,
    *,
    names: Iterable[Any] | None = None,
    labels: str | Sequence[str] | None = ("family", "tau"),
) -> Figure:
    """Draw a vine's trees. An edge's width shows the size of its tau, and its colour the sign.

    Args:
        vine: A vine of up to 100 variables, or a fit of one.
        trees: How many trees to draw, or a list of their numbers from 1. By default all, which may
            have up to 500 edges.
        names: The variables' names; by default those of the fit.
        labels: What to write on each edge: any of "family", "params" and "tau".
    """
    model, known = style.model_and_names(vine)
    if not isinstance(model, Vine):
        raise InputError(f"plot_trees takes a vine or its fit, but got {type(model).__name__}.")
    labels = [labels] if isinstance(labels, str) else labels or []
    for label in labels:
        check_choice("label", label, LABELS)
    names = style.variable_names(model.dimension, names, known)
    links: dict[int, dict[tuple[Node, Node], _Link]] = {t: {} for t in _chosen(model, trees)}

    texts = {frozenset([variable]): name for variable, name in enumerate(names)}
    edges = zip(model.structure.edges, model.pairs, model.taus.tolist(), strict=True)
    for edge, copula, tau in edges:
        first, second = (frozenset([variable, *edge.given]) for variable in edge[:2])
        texts[first | second] = style.edge_label(edge, names)
        if len(first) in links:
            parts = [LABELS[label](copula, tau) for label in labels]
            links[len(first)][first, second] = _Link("\n".join(filter(None, parts)), tau)

    panels = {tree: _lay_out(joined, texts) for tree, joined in links.items()}
    corners, width, height = _pack(list(panels.values()))
    figure, axes = style.canvas(width, height)
    for (tree, panel), corner in zip(panels.items(), corners, strict=True):
        _write(axes, corner, f"Tree {tree}", size=11, weight="bold", ha="left", va="top")
        _draw(axes, panel, corner, texts)
    return figure


def _chosen(vine: Vine, trees: Any) -> list[int]:
    present = range(1, vine.structure.trees + 1)
    if trees is None or isinstance(trees, int | np.integer):
        trees = [tree for tree in present if trees is None or tree <= trees]
    chosen = np.ravel(trees).tolist()
    if not chosen:
        raise InputError(f"There is no tree to draw. The vine has {len(present)}.")
    for tree in chosen:
        check_choice("tree", tree, present)
    edges = sum(vine.dimension - tree for tree in set(chosen))
    if vine.dimension > MAX_VARIABLES or edges > MAX_EDGES:
        raise InputError(
            f"A figure has room for {MAX_VARIABLES} variables and {MAX_EDGES} edges, but this "
            f"would have {vine.dimension} and {edges}. Lower `trees` to draw fewer edges."
        )
    return chosen


def _lay_out(links: dict[tuple[Node, Node], _Link], texts: dict[Node, str]) -> _Panel:
    """Grow the tree from left to right, with columns as wide as their labels need."""
    nodes = tidy_layout(links)
    node_widths, link_widths, children = defaultdict(float), defaultdict(float), {}
    for node, (depth, _) in nodes.items():
        node_widths[depth] = max(node_widths[depth], style.width(texts[node], _NODE_FONT) + _PAD)
    for ends, link in links.items():
        parent, child = sorted(ends, key=nodes.__getitem__)
        depth, children[child] = nodes[child].depth, (parent, link)
        link_widths[depth] = max(link_widths[depth], style.width(link.label, _EDGE_FONT) + _PAD)

    depths = range(len(node_widths))
    rights = np.cumsum([bool(d) * _BEND + link_widths[d] + node_widths[d] for d in depths])
    places = {
        node: (rights[depth] - node_widths[depth] / 2, _TITLE + (row + 0.5) * _ROW)
        for node, (depth, row) in nodes.items()
    }
    drawn = []
    for child, (parent, link) in children.items():
        depth, level = nodes[child].depth, places[child][1]
        start = rights[depth - 1]
        path = [  # The label goes at the last point but one.
            places[parent],
            (start, places[parent][1]),
            (start + _BEND, level),
            (start + _BEND + link_widths[depth] / 2, level),
            places[child],
        ]
        drawn.append((np.array(path), link))
    return _Panel(places, drawn, rights[-1], max(y for _, y in places.values()) + _ROW / 2)


def _pack(panels: list[_Panel]) -> tuple[list[np.ndarray], float, float]:
    """Set the panels like words on a roughly square page. Returns their corners and its size."""
    area = sum(panel.width * panel.height for panel in panels)
    page = max(*(panel.width for panel in panels), 1.3 * area**0.5, 8)
    corners, x, y, right, bottom = [], 0.0, 0.0, 0.0, 0.0
    for panel in panels:
        if x + panel.width > page:
            x, y = 0.0, bottom + _MARGIN
        corners.append(np.array([x, y]) + _MARGIN)
        right, bottom = max(right, x + panel.width), max(bottom, y + panel.height)
        x += panel.width + 2 * _MARGIN
    return corners, right + 2 * _MARGIN, bottom + 2 * _MARGIN


def _draw(axes: Axes, panel: _Panel, corner: np.ndarray, texts: dict[Node, str]) -> None:
    for path, (label, tau) in panel.links:
        line = "-" if tau else ":"
        axes.plot(*(path + corner).T, line, color=style.colour(tau), linewidth=0.8 + 3 * abs(tau))
        above, _, below = label.partition("\n")
        _write(axes, path[-2] + corner - (0, 0.03), above, size=_EDGE_FONT, va="bottom")
        _write(axes, path[-2] + corner + (0, 0.045), below, size=_EDGE_FONT, va="top")
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f4f4f4", "edgecolor": style.GREY}
    for node, place in panel.places.items():
        _write(axes, place + corner, texts[node], size=_NODE_FONT, bbox=box)


def _write(axes: Axes, place: np.ndarray, text: str, **options: Any) -> None:
    axes.text(place[0], place[1], text, **style.TEXT | options)
