"""The structure of a regular vine, held as integer tables.

Evaluation keeps a workspace with a row for each conditional value. Rows 0 to d - 1 are the
variables. Edge e reads two rows, and writes its hfunc1 to row d + 2e and its hfunc2 to the next.
"""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import equinox as eqx
import numpy as np

from copulax.errors import InputError
from copulax.numerics.precision import is_traced
from copulax.vines.edges import Edge, any_next_tree, simulation_order

MAX_DIMENSION = 1000
MAX_EDGES = 50_000


class Structure(eqx.Module):
    """A regular vine, possibly truncated. Edges are numbered tree by tree.

    The tables are pytree leaves, so structures of one size share their compiled code.

    Attributes:
        order: The variables in the order in which they are simulated.
        variables: Each edge's first and second variable.
        inputs: The workspace rows of its two arguments.
        members: Whether each edge involves each variable, the given ones included.
        later: Which argument, 0 or 1, is the edge's later variable in `order`.
        schedule: The edges in the order in which simulation inverts them.
        residuals: For each variable, the row of its value given all earlier variables.
        trees: The number of trees.
    """

    order: Any
    variables: Any
    inputs: Any
    members: Any
    later: Any
    schedule: Any
    residuals: Any
    trees: int = eqx.field(static=True)

    @property
    def dimension(self) -> int:
        return len(self.order)

    @property
    def size(self) -> int:
        """The number of edges."""
        return len(self.variables)

    @property
    def values(self) -> int:
        """The number of rows in the workspace."""
        return self.dimension + 2 * self.size

    @property
    def edges(self) -> list[Edge]:
        pairs, members = np.asarray(self.variables).tolist(), np.asarray(self.members)
        return [
            Edge(first, second, tuple(sorted({*np.flatnonzero(row).tolist()} - {first, second})))
            for (first, second), row in zip(pairs, members, strict=True)
        ]

    @property
    def edges_by_tree(self) -> list[list[Edge]]:
        return [list(tree) for _, tree in itertools.groupby(self.edges, lambda e: len(e.given))]

    def starting_with(self, first: Collection[int]) -> "Structure":
        """The same edges, with the variables `first` at the start of the order."""
        return Structure.from_edges(self.dimension, self.edges_by_tree, first)

    def truncated(self, trees: int) -> "Structure":
        """This structure without its trees after the first `trees`."""
        order, depths = _resolve(self.order, min(trees, self.trees))
        kept = self.edges_by_tree[: len(depths)]
        return Structure.from_trees(order, [[edge[:2] for edge in tree] for tree in kept])

    def completed(self) -> "Structure":
        """A vine with all its trees, whose first trees are these."""
        if self.trees == self.dimension - 1:
            return self
        trees = self.edges_by_tree
        while len(trees) < self.dimension - 1:
            trees.append(any_next_tree(self.dimension, trees[-1] if trees else []))
        return Structure.from_edges(self.dimension, trees)

    def __repr__(self) -> str:
        if is_traced(self):
            return f"Structure({self.dimension} variables, {self.trees} trees)"
        trees = [[edge[:2] for edge in tree] for tree in self.edges_by_tree]
        lines = "".join(f"    {tree},\n" for tree in trees)
        return f"Structure.from_trees({np.asarray(self.order).tolist()}, [\n{lines}])"

    @classmethod
    def from_edges(
        cls, dimension: int, trees: Sequence[Sequence[Edge]], first: Collection[int] = ()
    ) -> "Structure":
        """The vine with these edges in each tree, simulated from the variables `first` on."""
        order = simulation_order(dimension, trees, first)
        return cls.from_trees(order, [[edge[:2] for edge in tree] for tree in trees])

    @classmethod
    def from_trees(
        cls, order: Sequence[int], trees: Sequence[Sequence[tuple[int, int]]]
    ) -> "Structure":
        """The general constructor.

        Args:
            order: The order of simulation.
            trees: For each tree, the (first, second) variables of its edges. An edge is given the
                partners that its later variable has in the trees before.
        """
        dimension = len(order)
        check_size(dimension, len(trees))
        if sorted(order) != list(range(dimension)):
            raise InputError(
                f"The order must hold each of 0 to {dimension - 1} once, but is {list(order)}."
            )
        position = {variable: index for index, variable in enumerate(order)}
        rows = {(variable, frozenset[int]()): variable for variable in order}
        partners = dict.fromkeys(order, frozenset[int]())
        variables, inputs, members, later = [], [], [], []

        for depth, tree in enumerate(trees):
            owners = [max(pair, key=lambda v: position.get(v, dimension)) for pair in tree]
            if sorted(owners) != sorted(order[depth + 1 :]):
                raise InputError(
                    f"Tree {depth + 1} must join each of {list(order[depth + 1 :])} "
                    "to one earlier variable."
                )
            for (first, second), owner in zip(tree, owners, strict=True):
                given = partners[owner]
                if first == second or not {(first, given), (second, given)} <= rows.keys():
                    raise InputError(
                        f"Not a regular vine: the trees before tree {depth + 1} do not give "
                        f"{first} and {second} conditional on {sorted(given)}."
                    )
                rows[second, given | {first}] = dimension + 2 * len(variables)
                rows[first, given | {second}] = dimension + 2 * len(variables) + 1
                partners[owner] = given | {first, second} - {owner}
                variables.append((first, second))
                inputs.append((rows[first, given], rows[second, given]))
                members.append(np.bincount([first, second, *given], minlength=dimension))
                later.append(int(owner == second))

        def integers(values: Any, *shape: int) -> np.ndarray:
            return np.array(values, np.int32).reshape(len(values), *shape)

        return cls(
            order=integers(order),
            variables=integers(variables, 2),
            inputs=integers(inputs, 2),
            members=integers(members, dimension).astype(bool),
            later=integers(later),
            schedule=integers(
                sorted(range(len(later)), key=lambda e: (position[variables[e][later[e]]], -e))
            ),
            residuals=integers(
                [rows[variable, partners[variable]] for variable in range(dimension)]
            ),
            trees=len(trees),
        )

    @classmethod
    def cvine(cls, order: int | Sequence[int], trees: int | None = None) -> "Structure":
        """The C-vine whose roots are `order`, first root first. A number d means 0 to d - 1."""
        order, depths = _resolve(order, trees)
        return cls.from_trees(order, [[(order[t], v) for v in order[t + 1 :]] for t in depths])

    @classmethod
    def dvine(cls, order: int | Sequence[int], trees: int | None = None) -> "Structure":
        """The D-vine whose first tree is the path `order`. A number d means 0 to d - 1."""
        order, depths = _resolve(order, trees)
        return cls.from_trees(
            order, [list(zip(order, order[t + 1 :], strict=False)) for t in depths]
        )

    @classmethod
    def from_matrix(cls, matrix: Any) -> "Structure":
        """The vine of a vinecopulib R-vine matrix, whose labels count from 1."""
        matrix = np.asarray(matrix, np.int64) - 1
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"An R-vine matrix is square, but this has shape {matrix.shape}.")
        owners = np.diag(matrix[::-1]).tolist()
        trees = [
            list(zip(owners, row[: len(owners) - 1 - t], strict=False))
            for t, row in enumerate(matrix[:-1].tolist())
            if row[0] >= 0
        ]
        return cls.from_trees(owners[::-1], trees)


def check_size(dimension: int, trees: int) -> None:
    if dimension < 2:
        raise InputError(f"A vine needs at least 2 variables, but has {dimension}.")
    if not 0 <= trees < dimension:
        raise InputError(f"A vine on {dimension} variables cannot have {trees} trees.")
    edges = trees * (2 * dimension - trees - 1) // 2
    if dimension > MAX_DIMENSION or edges > MAX_EDGES:
        raise InputError(
            f"A vine may have {MAX_DIMENSION} variables and {MAX_EDGES} edges, "
            f"but this has {dimension} and {edges}. Truncate it to fewer trees."
        )


def _resolve(order: int | Sequence[int], trees: int | None) -> tuple[list[int], range]:
    variables = range(order) if isinstance(order, int | np.integer) else order
    trees = len(variables) - 1 if trees is None else min(trees, len(variables) - 1)
    check_size(len(variables), trees)
    return [int(variable) for variable in variables], range(trees)
