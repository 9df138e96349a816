"""A vine as lists of edges, tree by tree: which may follow, and in what order to simulate."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from copulax.errors import InputError


class Edge(NamedTuple):
    """The pair copula of (first, second) given some variables. Variables count from 0."""

    first: int
    second: int
    given: tuple[int, ...]

    @property
    def members(self) -> frozenset[int]:
        return frozenset((self.first, self.second, *self.given))


def by_given(
    values: Iterable[tuple[int, frozenset[int]]],
) -> list[tuple[tuple[int, ...], list[int]]]:
    """The variables of conditional values, grouped by what they are given.

    An edge may join two values only within a group: that is the proximity condition.
    """
    groups = defaultdict(list)
    for variable, given in values:
        groups[tuple(sorted(given))].append(variable)
    return sorted((given, sorted(variables)) for given, variables in groups.items())


def any_next_tree(dimension: int, tree: Sequence[Edge]) -> list[Edge]:
    """A tree that may follow this one. After no edges, it is a first tree."""
    values = [(v, edge.members - {v}) for edge in tree for v in edge[:2]]
    groups = by_given(values or [(v, frozenset()) for v in range(dimension)])
    return [Edge(first, other, given) for given, (first, *rest) in groups for other in rest]


def simulation_order(
    dimension: int, trees: Sequence[Sequence[Edge]], first: Collection[int]
) -> list[int]:
    """An order that starts with `first`, found backwards: the last is in one edge of each tree."""
    members = np.zeros((dimension, sum(map(len, trees))), bool)
    for index, edge in enumerate(itertools.chain(*trees)):
        members[list(edge.members), index] = True
    counts, peeled = members.sum(axis=1), []
    for left in range(dimension, 0, -1):
        ends = np.flatnonzero(counts == min(len(trees), left - 1)).tolist()
        ends = [v for v in ends if v not in peeled and (v not in first or left <= len(first))]
        if not ends:
            raise InputError(
                f"This vine cannot be conditioned on variables {sorted(first)}, because they do "
                "not form a vine of their own within it. Select one that can, with "
                "select_vine(u, given=...)."
            )
        peeled.append(ends[-1])
        removed = np.flatnonzero(members[ends[-1]])
        counts -= members[:, removed].sum(axis=1)
        members[:, removed] = False
    return peeled[::-1]
