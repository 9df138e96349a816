"""What the figures share: colours, labels and a canvas."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.vines.edges import Edge

INK, GREY, FAINT = "#222222", "#8a8a8a", "#d9d9d9"
POSITIVE, NEGATIVE = "#1f5fa8", "#c4501b"
# Users' names are neither Matplotlib's mathematics nor LaTeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
TEXT: dict[str, Any] = {"ha": "center", "va": "center", "color": INK, **PLAIN}
_LONGEST_NAME = 40


def canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """A figure filled by bare axes whose unit is the inch, with y running down the page.

    Panels are drawn straight on it, since hundreds of subplots take many seconds to lay out.
    """
    figure = plt.figure(figsize=(width, height), layout="none", facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), aspect="equal")
    axes.set_axis_off()
    return figure, axes


def width(text: str, size: float) -> float:
    """The inches that a text takes up at a font size, with room for a screen's hinting."""
    font, measure = FontProperties(size=size), text_to_path.get_text_width_height_descent
    return 1.06 * max(measure(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def colour(tau: float) -> str:
    return POSITIVE if tau >= 0.005 else NEGATIVE if tau <= -0.005 else GREY


def family_label(copula: PairCopula) -> str:
    return f"{copula.family} {copula.rotation}°" if copula.rotation else copula.family


def tau_label(tau: float) -> str:
    return f"τ = {tau:z.2f}".replace("-", "−").replace("nan", "?")


def edge_label(edge: Edge, names: list[str]) -> str:
    """An edge's pair, which alone identifies it, over the given variables or their number."""
    longest = max(map(len, names))
    pair = names[edge.first] + (", " if longest <= 12 else ",\n") + names[edge.second]
    given = ", ".join(names[variable] for variable in edge.given)
    if len(edge.given) > max(1, 18 // (2 + longest)):
        given = f"{len(edge.given)} others"
    return f"{pair}\n| {given}" if given else pair


def model_and_names(fitted: Any) -> tuple[Any, Any]:
    """The copula of a model or a fit, and the names of its variables if it knows them."""
    model = getattr(fitted, "model", fitted)
    if hasattr(fitted, "layout"):
        return model.vine, [f"{fitted.layout.time} {time}" for time in fitted.layout.times]
    # A joint distribution names its variables, and its fit the parameters.
    names = getattr(model, "names", getattr(fitted, "names", None))
    return getattr(model, "copula", model), names


def variable_names(count: int, *candidates: Iterable[Any] | None) -> list[str]:
    """The first names that are given, or else numbers from 0. A long name loses its middle."""
    given = next((names for names in candidates if names is not None), range(count))
    names = [" ".join(str(name).split()) for name in ([given] if isinstance(given, str) else given)]
    if len(names) != count:
        raise InputError(f"There are {count} variables, but {len(names)} names.")
    half = _LONGEST_NAME // 2
    return [n if len(n) <= _LONGEST_NAME else f"{n[:half]}…{n[1 - half :]}" for n in names]
