"""Trees from weighted points. Traced values pass unchecked, apart from shape."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError
from copulax.numerics.padding import pad
from copulax.numerics.precision import as_float, is_traced
from copulax.numerics.weights import row_weights
from copulax.polya.box import as_box
from copulax.polya.nodes import depth_limit, find_nodes
from copulax.polya.tree import PolyaTree

_LEVELS = 9


def posterior_tree(
    points: Any,
    lower: Any,
    upper: Any,
    weights: Any = None,
    *,
    levels: int | None = None,
    concentration: Any = 1.0,
) -> PolyaTree:
    """The posterior of a Pólya tree that is centred on the uniform law of a box.

    Args:
        points: With shape (n,) or (n, k). Traced points outside the box are left out.
        lower: The box's lower corner, as one number or one for each coordinate.
        upper: Its upper corner.
        weights: How many observations each point counts as.
        levels: How often each coordinate is halved; by default 9, or as many as the precision
            allows. k × levels is at most 62 in float64, and 30 in float32.
        concentration: φ. The 2ᵏ cells of level m share their parent by a Dirichlet law with
            parameter φm², so larger values stay closer to the uniform law.
    """
    points = as_float(points, "points")
    if points.ndim not in (1, 2):
        raise InputError(f"points must have shape (n,) or (n, k), but have {points.shape}.")
    lower, upper = as_box(lower, upper, points)
    weights = row_weights(weights, points, "points")
    alpha = prior_alpha(lower.size, levels, concentration, points.dtype)
    if not is_traced(points, lower, upper):
        inside = np.asarray((points >= lower) & (points <= upper)).reshape(-1, lower.size).all(1)
        for row in np.flatnonzero(~inside)[:1]:
            raise InputError(
                f"Row {row} of the points is {points[row]}, not in the box from {lower} to {upper}."
            )
    if not is_traced(points, weights):
        points, weights = pad(np.asarray(points), 0), pad(weights, 0)
    return _grow(points, lower, upper, weights, alpha)


def prior_tree(
    lower: Any, upper: Any, *, levels: int | None = None, concentration: Any = 1.0
) -> PolyaTree:
    """The tree before any data. The arguments are those of `posterior_tree`."""
    lower, upper = as_box(lower, upper)
    nothing = np.empty((0, *lower.shape), lower.dtype)
    return posterior_tree(nothing, lower, upper, levels=levels, concentration=concentration)


def prior_alpha(dimension: int, levels: int | None, concentration: Any, dtype: Any) -> Any:
    """The Beta parameter of each halving. k of them in a row make one Dirichlet split."""
    most = depth_limit(dimension, dtype) // dimension
    levels = max(min(_LEVELS, most), 1) if levels is None else levels
    if not isinstance(levels, int | np.integer) or not 1 <= levels <= most:
        raise InputError(
            f"A {np.dtype(dtype).name} tree in {dimension} dimension(s) has at most {most} "
            f"levels, but levels is {levels!r}."
        )
    xp = jnp if is_traced(concentration) else np
    concentration = xp.asarray(concentration, dtype)
    if concentration.ndim or (xp is np and not 0 < concentration < np.inf):
        raise InputError(f"concentration must be one positive number, but is {concentration}.")
    level, axis = np.divmod(np.arange(levels * dimension), dimension)
    return concentration * ((level + 1) ** 2 * 2.0 ** (dimension - 1 - axis)).astype(dtype)


@jax.jit
def _grow(points: Array, lower: Array, upper: Array, weights: Array, alpha: Array) -> PolyaTree:
    rows = points.reshape(len(points), -1)
    inside = ((rows >= lower) & (rows <= upper)).all(-1)
    nodes, leaf = find_nodes((rows - lower) / (upper - lower), inside, len(alpha))
    return PolyaTree(lower, upper, nodes, nodes.child_sums(leaf, weights, len(alpha)), alpha)
