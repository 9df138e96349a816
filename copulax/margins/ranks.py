"""Pseudo-observations: data put on the copula scale by their ranks."""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.numerics.precision import as_float, is_traced
from copulax.numerics.weights import check_counts, row_weights

TIES = ("average", "min", "max", "first", "random")
_BATCH = 1 << 14  # The values that NumPy ranks together, which should stay in cache.


def pseudo_observations(
    x: Any, ties: str = "average", weights: Any = None, *, key: Array | None = None
) -> Any:
    """Each value's rank in its column, over one more than the number of values there.

    Args:
        x: Data of shape (n,) or (n, d). NaN stays NaN, and a data frame stays a data frame.
        ties: Equal values share their "average", "min" or "max" rank, or take distinct ranks:
            "first" in row order, "random" in an order drawn from `key`.
        weights: One for each row; a weight of 2 counts the row twice.
        key: A random key, for `ties="random"`.
    """
    check_choice("ties", ties, TIES)
    values = as_float(x, "x")
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"x must have shape (n,) or (n, d), but has shape {values.shape}.")
    counts = row_weights(weights, values, "x")
    if weights is not None:
        check_counts(counts)
    xp = jnp if is_traced(values, counts, key) else np
    columns = xp.asarray(values).reshape(len(values), -1).T
    if ties == "random":
        if key is None:
            raise InputError('ties="random" needs a key, such as key=jax.random.key(0).')
        columns = _untied(xp, columns, xp.asarray(jax.random.bits(key, columns.shape)))
    elif ties == "first":
        columns = _untied(xp, columns, xp.zeros_like(columns))
    step = max(_BATCH // len(values), 1) if xp is np else len(columns)
    parts = (columns[start : start + step] for start in range(0, len(columns), step))
    ranked = xp.concatenate([_scaled_ranks(xp, part, counts, ties) for part in parts])
    ranked = ranked.T.reshape(values.shape).astype(values.dtype)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.DataFrame):
        return pandas.DataFrame(ranked, x.index, x.columns)
    polars = sys.modules.get("polars")
    if polars and isinstance(x, polars.DataFrame):
        return polars.DataFrame(np.asarray(ranked), x.columns, orient="row", nan_to_null=True)
    return ranked


def _untied(xp: Any, columns: Any, tie_breaks: Any) -> Any:
    places = xp.argsort(xp.lexsort((tie_breaks, columns)))
    return xp.where(xp.isnan(columns), xp.nan, places)


def _scaled_ranks(xp: Any, columns: Any, counts: Any, ties: str) -> Any:
    order, each = xp.argsort(columns), np.arange(len(columns))[:, None]
    places = order + each * columns.shape[1]
    ordered = columns.ravel()[places]
    gap = xp.isnan(ordered)
    through = totals = xp.cumsum(xp.where(gap, 0, xp.asarray(counts)[order]), axis=1)
    below = xp.concatenate([xp.zeros_like(totals[:, :1]), totals[:, :-1]], axis=1)
    tied = ordered[:, 1:] == ordered[:, :-1]
    if xp is jnp or tied.any():
        # A run of ties shares the total before its first, and that through its last.
        never = np.zeros_like(each, bool)
        highest = jax.lax.cummax if xp is jnp else np.maximum.accumulate
        below = highest(xp.where(xp.hstack([never, tied]), 0, below), 1)
        ends = xp.where(xp.hstack([tied, never]), np.inf, totals)
        through = -highest(-ends[:, ::-1], 1)[:, ::-1]
    ranks = {"min": below + 1, "max": through}.get(ties, (below + 1 + through) / 2)
    scaled = xp.where(gap, xp.nan, ranks / (totals[:, -1:] + 1))
    if xp is jnp:
        return jnp.empty_like(scaled).at[each, order].set(scaled)
    unsorted = np.empty(scaled.size, scaled.dtype)
    unsorted[places] = scaled
    return unsorted.reshape(scaled.shape)
