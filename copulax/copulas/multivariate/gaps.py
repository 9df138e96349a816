"""Sums over the variables of points (d, ...), which skip any missing values."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Gaps(NamedTuple):
    """The pattern of missing values. `None` stands for a complete sample.

    Attributes:
        observed: Whether each value is present, of shape (d, n).
        missing: The variables that each row lacks, padded with d, of shape (m, n).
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
    missing = jnp.sort(jnp.where(gap, jnp.arange(dimension)[:, None], dimension), axis=0)[:most]
    return Gaps(~gap, missing)


def keep(values: Any, gaps: Gaps | None, otherwise: float = 0.0) -> Array:
    """`values` where they are observed."""
    return values if gaps is None else jnp.where(gaps.observed, values, otherwise)


def total(values: Array, gaps: Gaps | None = None) -> Array:
    """The sum over each row's observed variables."""
    # On a CPU, XLA multiplies by ones 20 times faster than it reduces a leading axis.
    ones = jnp.ones(len(values), values.dtype)
    return jnp.tensordot(ones, keep(values, gaps), 1, precision="highest")


def largest(values: Array, gaps: Gaps | None = None) -> Array:
    """The maximum over each row's observed variables, as a constant to scale by."""
    values = keep(jax.lax.stop_gradient(values), gaps, -jnp.inf)
    return jax.lax.scan(lambda most, row: (jnp.maximum(most, row), None), values[0], values)[0]


def running(values: Array) -> Array:
    """The cumulative sums over the first axis."""
    zero = jnp.zeros_like(values[0])
    return jax.lax.scan(lambda before, row: (before + row, before + row), zero, values)[1]


def count(values: Array, gaps: Gaps | None) -> Any:
    """The number of observed variables in each row."""
    return len(values) if gaps is None else gaps.observed.sum(axis=0)


def by_count(table: Array, gaps: Gaps | None) -> Array:
    """For each row, its entry of a table whose first axis runs over 1 to d observed variables."""
    return table[-1] if gaps is None else table[gaps.observed.sum(axis=0) - 1]
