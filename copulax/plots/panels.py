"""Square panels on a sheet, and what can be drawn in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, Transform

from copulax.plots import style
from copulax.plots.densities import GRID, REACH, contour_levels

MAX_POINTS = 2000  # In one scatter.
CAPTION = "Contours on normal scores hold 25, 50, 75 and 95%."
_SIDE, _GAP, _MARGIN = 1.3, 0.07, 0.3  # Inches.


@dataclass(frozen=True)
class Panel:
    """A place to draw, with the transform from its coordinates to the display's."""

    axes: Axes
    transform: Transform

    def on_scores(self) -> "Panel":
        """This unit square, as the grid of normal scores."""
        return Panel(self.axes, Affine2D().scale(0.5 / REACH).translate(0.5, 0.5) + self.transform)

    def frame(self) -> None:
        square = Rectangle((0, 0), 1, 1, fill=False, color=style.FAINT, transform=self.transform)
        self.axes.add_artist(square)

    def write(self, x: float, y: float, text: str, size: float, **options: Any) -> None:
        """Write text, in a smaller font if it would not fit."""
        size /= max(1, style.width(text, size) / (0.9 * _SIDE))
        self.axes.text(x, y, text, size=size, transform=self.transform, **style.TEXT | options)

    def histogram(self, u: np.ndarray) -> None:
        """Uniform data reach the dashed line."""
        counts, edges = np.histogram(u, 10, (0, 1))
        density = 10 * counts / max(len(u), 1)
        uniform = 0.6 / max(density.max(), 1.5)
        where: Any = {"transform": self.transform}
        self.axes.stairs(uniform * density, edges, fill=True, color=style.FAINT, **where)
        self.axes.plot([0, 1], [uniform] * 2, "--", color=style.GREY, linewidth=0.8, **where)

    def scatter(self, points: np.ndarray, colour: str, area: float = 3) -> None:
        points = thinned(points[(np.abs(points) <= REACH).all(axis=1)])
        if len(points):
            faded = to_rgba(colour, min(0.7, 12 / len(points) ** 0.5))
            x, y = points.T
            self.axes.scatter(x, y, area, color=faded, linewidths=0, transform=self.transform)

    def contours(self, density: np.ndarray, colour: str) -> None:
        levels, where = np.unique(contour_levels(density)), self.transform
        shades = [to_rgba(colour, 0.07 * (1 + step)) for step in range(len(levels))]
        surface = GRID, GRID, density.T
        self.axes.contourf(*surface, [*levels, np.inf], colors=shades, transform=where)
        self.axes.contour(*surface, levels, colors=colour, linewidths=0.7, transform=where)


def sheet(rows: int, columns: int, headroom: float = 0) -> tuple[Figure, list[list[Panel]]]:
    """A figure and its unit squares, with `headroom` inches free above each."""
    across, down = _SIDE + _GAP, _SIDE + _GAP + headroom
    height = rows * down + 2 * _MARGIN
    figure, axes = style.canvas(max(columns * across + 2 * _MARGIN, 3.3), height)
    axes.text(_MARGIN, height - 0.14, CAPTION, size=7.5, color=style.GREY, **style.PLAIN)

    def panel(row: int, column: int) -> Panel:
        corner = _MARGIN + column * across, _MARGIN + (row + 1) * down - _GAP
        return Panel(axes, Affine2D().scale(_SIDE, -_SIDE).translate(*corner) + axes.transData)

    return figure, [[panel(row, column) for column in range(columns)] for row in range(rows)]


def thinned(rows: np.ndarray) -> np.ndarray:
    """As many rows as a scatter takes; always the same ones."""
    if len(rows) <= MAX_POINTS:
        return rows
    return np.random.default_rng(0).choice(rows, MAX_POINTS, replace=False)
