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
    ranked = xp.stack([_scaled_ranks(xp, column, counts, ties) for column in columns], axis=-1)
    ranked = ranked.reshape(values.shape).astype(values.dtype)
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


def _scaled_ranks(xp: Any, column: Any, counts: Any, ties: str) -> Any:
    gap, order = xp.isnan(column), xp.argsort(column)
    totals = xp.pad(xp.cumsum(xp.where(gap, 0, counts)[order]), (1, 0))
    ordered, places = column[order], xp.argsort(order)
    below, through = (
        totals[xp.searchsorted(ordered, ordered, side)][places] for side in ("left", "right")
    )
    ranks = {"min": below + 1, "max": through}.get(ties, (below + 1 + through) / 2)
    return xp.where(gap, xp.nan, ranks / (totals[-1] + 1))
