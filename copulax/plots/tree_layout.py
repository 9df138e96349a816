"""Places for the nodes of a tree, such that no edges cross."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

Node = TypeVar("Node", bound=Hashable)


class Place(NamedTuple):
    depth: int
    row: float


def tidy_layout(edges: Iterable[tuple[Node, Node]]) -> dict[Node, Place]:
    """Root the tree at its centre, give each leaf a row, and set a parent amid its children."""
    neighbours: dict[Node, list[Node]] = defaultdict(list)
    for first, second in edges:
        neighbours[first].append(second)
        neighbours[second].append(first)

    def rooted_at(root: Node) -> dict[Node, Place]:
        places, rows = {}, itertools.count()

        def place(node: Node, parent: Node | None, depth: int) -> float:
            below = [place(child, node, depth + 1) for child in neighbours[node] if child != parent]
            places[node] = Place(depth, (below[0] + below[-1]) / 2 if below else next(rows))
            return places[node].row

        place(root, None, 0)
        return places

    return min(map(rooted_at, neighbours), key=lambda places: max(places.values()).depth)
