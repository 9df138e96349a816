"""Which values of a sample are missing. Points here have their variables on the first axis."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Gaps(NamedTuple):
    """The pattern of missing values. `None` stands for a complete sample.

    Attributes:
        observed: Whether each value is present, of shape (d, n).
        missing: For each row, the variables that it lacks, padded with d.
    """

    observed: Array
    missing: Array


def find_gaps(values: Array, most: int) -> Gaps | None:
    """The NaNs of `values` (d, n), where no row has more than `most` of them."""
    if most == 0:
        return None
    gap, dimension = jnp.isnan(values), len(values)
    # One uniform variable has density 1, just as an empty row should, and needs no special case.
    gap = gap.at[0].set(gap[0] & ~gap.all(axis=0))
    missing = jnp.sort(jnp.where(gap.T, jnp.arange(dimension), dimension))[:, :most]
    return Gaps(~gap, missing)


def keep(values: Any, gaps: Gaps | None, otherwise: float = 0.0) -> Array:
    """`values` where they are observed."""
    return values if gaps is None else jnp.where(gaps.observed, values, otherwise)


def total(values: Array, gaps: Gaps | None) -> Array:
    """The sum over each row's observed variables."""
    return keep(values, gaps).sum(axis=0)


def count(values: Array, gaps: Gaps | None) -> Any:
    """The number of observed variables in each row."""
    return len(values) if gaps is None else gaps.observed.sum(axis=0)


def by_count(table: Array, gaps: Gaps | None) -> Array:
    """For each row, its entry of a table whose first axis runs over 1 to d observed variables."""
    return table[-1] if gaps is None else table[gaps.observed.sum(axis=0) - 1]
