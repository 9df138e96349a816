"""The margins of a joint distribution, stacked by family so that each family compiles once."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.margins.families import FAMILIES, Family
from copulax.margins.univariate import Margin
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.precision import is_traced


class Slopes(NamedTuple):
    """Each margin parameter's effect (p, n) on its own column's log density and logit."""

    of_log_prob: Array
    of_logit: Array


class Columns(eqx.Module):
    """Margins in groups, each a `Margin` whose leaves have a last axis over its `members`.

    Points here have shape (d, ...).
    """

    groups: tuple[Margin, ...]
    members: tuple[tuple[int, ...], ...] = eqx.field(static=True)

    @classmethod
    def of(cls, margins: Sequence[Margin]) -> "Columns":
        alike: dict[Any, list[int]] = {}
        for column, margin in enumerate(margins):
            shapes = tuple(leaf.shape for leaf in jax.tree.leaves(margin))
            alike.setdefault((margin.family, shapes), []).append(column)
        stack = jnp.stack if is_traced(margins) else np.stack
        groups = (
            jax.tree.map(
                lambda *leaves: jnp.asarray(stack(leaves, -1)),
                *(margins[column] for column in columns),
            )
            for columns in alike.values()
        )
        return cls(tuple(groups), tuple(map(tuple, alike.values())))

    @property
    def margins(self) -> list[Margin]:
        found = {
            column: jax.tree.map(lambda leaf, place=place: leaf[..., place], group)
            for group, columns in zip(self.groups, self.members, strict=True)
            for place, column in enumerate(columns)
        }
        return [found[column] for column in sorted(found)]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(p.shape[:-1] for group in self.groups for p in group.params))

    def map(self, function: Callable[[Margin, Array], Any], points: Array) -> Any:
        """Apply a function of a margin and its row of `points` to every variable."""
        parts = [
            jax.vmap(function, (-1, 0))(group, points[np.array(columns)])
            for group, columns in zip(self.groups, self.members, strict=True)
        ]
        order = np.argsort(np.concatenate(self.members))
        return jax.tree.map(lambda *rows: jnp.concatenate(rows)[order], *parts)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """Each value's log density and logit. Both are finite at a NaN, where the first is 0."""
        return self.map(_evaluate, x)

    @property
    def owners(self) -> np.ndarray:
        """The column of each entry of `vector`."""
        return np.sort(self._grouped_owners)

    @property
    def vector(self) -> Array:
        """The parameters as one vector, column by column."""
        return self._by_column([value for group in self.groups for value in group.params], ())

    @property
    def bounds(self) -> np.ndarray:
        """The lower and upper fitting bounds of `vector`."""
        return np.hstack([np.zeros((2, 0)), *(family.bounds for _, family in self._parametric)])

    def labels(self, names: Sequence[Any]) -> list[str]:
        """The name of each entry of `vector`, given those of the variables."""
        return [f"{each}[{names[k]}]" for k, family in self._parametric for each in family.names]

    def with_vector(self, vector: Array) -> "Columns":
        firsts = [np.searchsorted(self.owners, columns) for columns in self.members]
        groups = (
            eqx.tree_at(lambda g: g.params, group, tuple(vector[first + k] for k in range(count)))
            if (count := len(group.params))
            else group
            for group, first in zip(self.groups, firsts, strict=True)
        )
        return Columns(tuple(groups), self.members)

    def slopes(self, x: Array) -> Slopes:
        """The derivatives of `evaluate` in `vector`, for points (d, n)."""

        def of_column(margin: Margin, row: Array) -> list[Any]:
            moved = functools.partial(type(margin), margin.family)
            return value_and_slopes(lambda *p: _evaluate(moved(p), row), margin.params)[1]

        slopes = [
            pair
            for group, columns in zip(self.groups, self.members, strict=True)
            if group.params
            for pair in jax.vmap(of_column, (-1, 0))(group, x[np.array(columns)])
        ]
        return Slopes(*(self._by_column([pair[k] for pair in slopes], x.shape[1:]) for k in (0, 1)))

    @property
    def _parametric(self) -> list[tuple[int, Family]]:
        """The columns that have parameters, in order, with their families."""
        pairs = zip(self.groups, self.members, strict=True)
        return sorted((k, FAMILIES[g.family]) for g, columns in pairs if g.params for k in columns)

    @property
    def _grouped_owners(self) -> np.ndarray:
        pairs = zip(self.groups, self.members, strict=True)
        return np.array([c for group, columns in pairs for c in columns * len(group.params)], int)

    def _by_column(self, blocks: list[Array], shape: tuple[int, ...]) -> Array:
        """Join blocks that run by group, parameter and member, in the order of `vector`."""
        none = jnp.zeros((0, *shape), jnp.result_type(*jax.tree.leaves(self)))
        return jnp.concatenate([none, *blocks])[np.argsort(self._grouped_owners, stable=True)]


def _evaluate(margin: Margin, x: Array) -> tuple[Array, Array]:
    log_prob, u = margin.masked(x)
    return jnp.where(jnp.isnan(x), 0, log_prob), u.logit
