"""Training data as the compiled estimators take them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.errors import InputError
from copulax.numerics.precision import as_float, is_traced

DENSE_ROWS, KEPT = 24_576, 2048  # Beyond so many rows, a query weights only so many near ones.
BLOCK = 128  # Rows are padded to a multiple of this, or beyond `DENSE_ROWS` of `KEPT`.
BATCH = 32  # The queries whose weights are held at once. They should fit in a core's cache.


class Sample(NamedTuple):
    """Rows, of which the last may be padding.

    Attributes:
        x: Covariates, with shape (p, n).
        categorical: Which covariates hold the integer codes of levels.
        groups: Labels below n, with shape (g, n). Rows that share any never predict each other.
        valid: False for padding.
    """

    x: Array
    y: Array
    categorical: Array
    groups: Array
    valid: Array

    @classmethod
    def of(
        cls, x: Any, y: Any, categorical: Any = False, groups: Any = None, rows: int = 0
    ) -> "Sample":
        """From finite x of shape (n, p) and y of shape (n,), padded to at least `rows`."""
        x, y = as_float(x, "x"), as_float(y, "y")
        if x.ndim != 2 or y.shape != x.shape[:1]:
            raise InputError(f"x and y need shapes (n, p) and (n,), not {x.shape} and {y.shape}.")
        xp = jnp if is_traced(x, y, categorical, groups) else np
        groups = xp.atleast_2d(xp.arange(len(y)) if groups is None else groups).astype(np.int32)
        rows = max(rows, len(y))
        rows += -rows % (BLOCK if rows <= DENSE_ROWS else KEPT)
        # Repeating a row leaves ranges as they are.
        taken, valid = np.minimum(np.arange(rows), len(y) - 1), np.arange(rows) < len(y)
        flags = xp.broadcast_to(xp.asarray(categorical, bool), x.shape[1:])
        x, y = xp.asarray(x).T[:, taken], xp.asarray(y, x.dtype)[taken]
        arrays: Any = (x, y, flags, groups[:, taken], valid)
        return cls(*arrays)

    @property
    def size(self) -> Array:
        return self.valid.sum(dtype=np.int32)

    def average(self, values: Array) -> Array:
        """The mean over the rows, which lie along the last axis."""
        return jnp.where(self.valid, values, 0).sum(axis=-1) / self.size

    def queries(self, x: Any) -> Array:
        """New covariates of shape (m, p), in this sample's precision."""
        x = as_float(x, "x")
        if x.shape[1:] != self.x.shape[:1] or not len(x):
            raise InputError(f"x needs shape (m, {len(self.x)}), but has shape {x.shape}.")
        return x.astype(self.x.dtype)

    def folds(self, key: Array, count: int) -> Array:
        """A random fold for each row, which keeps together the first grouping's groups."""
        labels = self.groups[0]
        absent = jnp.ones(len(labels), bool).at[labels].set(False)
        return (
            jnp.argsort(jnp.argsort(jax.random.uniform(key, labels.shape, np.float32) + absent))[
                labels
            ]
            % count
        )

    def take(self, rows: Array) -> "Sample":
        return self._replace(
            x=self.x[:, rows], y=self.y[rows], groups=self.groups[:, rows], valid=self.valid[rows]
        )


def in_batches(function: Callable[[Array], Any], queries: Array) -> Any:
    """`function` of the queries along the last axis, computed `BATCH` at a time and joined."""
    count = queries.shape[-1]
    batches = np.minimum(np.arange(-(-count // BATCH) * BATCH), count - 1).reshape(-1, BATCH)
    results = jax.lax.map(lambda batch: function(queries[..., batch]), batches)
    return jax.tree.map(lambda value: value.reshape(-1, *value.shape[2:])[:count], results)


def places(chosen: Array) -> tuple[Array, Array]:
    """The numbers of the chosen rows, followed by repeats of 0, and how many they are."""
    return jnp.flatnonzero(chosen, size=len(chosen)), chosen.sum(dtype=np.int32)


def floats_as(tree: Any, dtype: Any) -> Any:
    cast = lambda v: jnp.asarray(v, dtype) if jnp.result_type(v).kind == "f" else v  # noqa: E731
    return jax.tree.map(cast, tree)
