"""Fitting a `TreeDensity` to a user's sample."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.padding import pad
from copulax.numerics.precision import as_float, epsilon
from copulax.numerics.weights import check_counts, row_weights
from copulax.polya.box import as_box
from copulax.polya.builders import posterior_tree
from copulax.polya.centred import CentredTree, Frame
from copulax.polya.density import TreeDensity, unbounded
from copulax.polya.tree import PolyaTree, log_marginal_likelihoods

MAX_ROWS, MAX_COLUMNS = 1_000_000, 12
_MAX_COUNT = 100_000  # Larger totals of the weights are scaled down to this, or to the rows.
_SHIFTS = 15  # Odd, so that evenly spaced shifts stay evenly spaced within the cells of any level.
_GROWTH = 3.0  # Of α with each level. The thesis's m² grows too slowly for smooth densities.
_CONCENTRATIONS = 2.0 ** np.arange(-16, 9, 2)


def fit_density(
    key: Array, x: Any, lower: Any = -np.inf, upper: Any = np.inf, *, weights: Any = None
) -> TreeDensity:
    """Estimate the density of a sample, with nothing to tune.

    Args:
        key: A random key, for the partitions and for spreading rounded values.
        x: An array or data frame, with shape (n,) or (n, k).
        lower: The least that each coordinate can be, if that is known.
        upper: The most.
        weights: How many observations each row counts as.
    """
    x = np.asarray(as_float(x, "x"))
    if x.ndim not in (1, 2) or not (len(x) <= MAX_ROWS and 0 < x[:1].size <= MAX_COLUMNS):
        raise InputError(
            f"x must have 1 to {MAX_ROWS:,} rows and 1 to {MAX_COLUMNS} columns, "
            f"but has shape {x.shape}."
        )
    lower, upper = as_box(lower, upper, x, finite=False)
    rows, weights = x.reshape(len(x), -1), row_weights(weights, x, "x")
    for row in np.flatnonzero(~(np.isfinite(rows) & (rows >= lower) & (rows <= upper)).all(1))[:1]:
        raise InputError(f"Row {row} of x is {x[row]}, not a number from {lower} to {upper}.")
    rows, weights = rows[weights > 0], weights[weights > 0]
    _check_spread(rows)
    check_counts(weights)
    rows, weights = _one_by_one(rows, weights)

    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    free = unbounded(_spread_ties(rng, rows, lower, upper), lower, upper, np)
    low, middle, high = np.quantile(
        free, [0.1, 0.5, 0.9], 0, method="inverted_cdf", weights=weights
    )
    spread = np.where(high > low, high - low, np.ptp(free, 0))
    steps = rng.permuted(np.tile(np.arange(_SHIFTS), (rows.shape[1], 1)), axis=1).T
    shifts = ((rng.random(rows.shape[1]) + steps / _SHIFTS) % 1).astype(x.dtype)
    tamed = np.arcsinh((free - middle) / spread)
    return TreeDensity(lower, upper, middle, spread, *_fit(pad(tamed, 0), pad(weights, 0), shifts))


def _check_spread(rows: Any) -> None:
    if len(rows) <= rows.shape[1]:
        raise InputError(f"x needs more rows than columns, but has {len(rows)} with some weight.")
    for column in np.flatnonzero(np.ptp(rows, 0) == 0)[:1]:
        raise InputError(f"Column {column} of x is constant, so it has no density.")
    correlations = np.atleast_2d(np.corrcoef(rows.T))
    if np.linalg.eigvalsh(correlations)[0] < 100 * epsilon(rows):
        raise InputError("The columns of x are linearly dependent, so they have no density.")


def _one_by_one(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeat the rows that count as several observations, so that each can be spread."""
    weights = weights * min(max(len(rows), _MAX_COUNT) / weights.sum(), 1)
    copies = np.maximum(np.round(weights), 1)
    return rows.repeat(copies.astype(int), 0), (weights / copies).repeat(copies.astype(int))


def _spread_ties(rng: np.random.Generator, rows: Any, lower: Any, upper: Any) -> np.ndarray:
    """Move each value within the usual gap between distinct ones, since ties would be spikes."""
    gaps: list[Any] = [np.diff(np.unique(values)) for values in rows.T]
    reach = np.array([np.median(each) / 2 for each in gaps])
    moved = rng.uniform(np.maximum(rows - reach, lower), np.minimum(rows + reach, upper))
    return moved.astype(rows.dtype).clip(np.nextafter(lower, upper), np.nextafter(upper, lower))


@tuned_jit()
def _fit(tamed: Array, weights: Array, shifts: Array) -> tuple[CentredTree, Array]:
    """The trees, and the concentration with the highest marginal likelihood."""
    frame, dimension = Frame.of(tamed, weights / weights.sum()), tamed.shape[1]
    units, levels = frame.to_cube(tamed)[0], min(14, 24 // dimension)
    growth = _GROWTH ** (jnp.arange(levels * dimension, dtype=tamed.dtype) / dimension)
    alphas = jnp.outer(_CONCENTRATIONS.astype(tamed.dtype), growth)

    def grow(shift: Array) -> PolyaTree:
        return posterior_tree((units + shift) % 1, 0, 1, weights, levels=levels)

    trees = jax.lax.map(grow, shifts)
    first = jax.tree.map(lambda leaf: leaf[0], trees)
    alpha = alphas[jnp.argmax(log_marginal_likelihoods(first, alphas))]

    def centre(shift: Array, tree: PolyaTree) -> CentredTree:
        return CentredTree(frame, shift, dataclasses.replace(tree, alpha=alpha))

    return jax.vmap(centre)(shifts, trees), alpha[0]
