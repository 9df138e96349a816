"""Longitudinal data as arrays."""

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp

from copulax.numerics.precision import as_float

HASTY_CELLS = 1 << 20  # A fit to a smaller design takes less time than its compilation.


class Panel(NamedTuple):
    """A row for each block of each subject. A row of NaN is padding, and counts for nothing.

    Attributes:
        y: Responses of shape (rows, times), with NaN for gaps.
        x: Designs of shape (rows, times, columns). A time with fewer columns ends in zeros.
        subject: Each row's subject, as an integer from 0 and below `rows`.
        block: Each row's block, likewise.
        previous: The row of the same subject's block before, or -1. Only the full likelihood
            needs it, and by default finds it from `block`.
    """

    y: Any
    x: Any
    subject: Any
    block: Any
    previous: Any = None

    @property
    def present(self) -> Any:
        """Which rows hold a response."""
        return ~jnp.isnan(self.y).all(axis=1)

    def linked(self) -> "Panel":
        """This panel with `previous`, where block k follows block k - 1."""
        if self.previous is not None:
            return self
        subject, block = jnp.where(self.present, self.subject, -1), jnp.asarray(self.block)
        order = jnp.lexsort((block, subject))
        before = jnp.zeros_like(order).at[order].set(jnp.roll(order, 1))
        follows = (subject[before] == subject) & (block[before] == block - 1) & self.present
        return self._replace(previous=jnp.where(follows, before, -1))

    @classmethod
    def balanced(cls, y: Any, x: Any) -> "Panel":
        """From responses (subjects, blocks, times), and designs with a last axis of columns."""
        y, x = as_float(y, "y"), as_float(x, "x")
        chex.assert_rank([y, x], [3, 4])
        chex.assert_equal_shape_prefix([y, x], 3)
        subject, block = jnp.indices(y.shape[:2]).reshape(2, -1)
        return cls(y.reshape(-1, y.shape[2]), x.reshape(-1, *x.shape[2:]), subject, block)
