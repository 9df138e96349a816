"""The strongest spanning tree of each shape.

Each function takes a symmetric matrix of strengths, with -inf where two nodes may not be joined,
and returns pairs of nodes. Ties go to the lowest numbers.
"""

import itertools

import numpy as np

Links = list[tuple[int, int]]
_PATH_STARTS = 30


def strongest_tree(strengths: np.ndarray) -> Links:
    """By Prim's algorithm."""
    outside, links = np.arange(len(strengths)) > 0, []
    nearest = np.zeros(len(strengths), int)
    while outside.any():
        pull = strengths[nearest, np.arange(len(strengths))]
        node = int(np.argmax(np.where(outside, pull, -np.inf)))
        links.append((int(nearest[node]), node))
        outside[node] = False
        nearest[strengths[node] > pull] = node
    return links


def strongest_star(strengths: np.ndarray) -> Links:
    """Every node joined to the one with the largest total."""
    root = int(np.argmax(np.sum(strengths, axis=1, where=np.isfinite(strengths))))
    return [(root, node) for node in range(len(strengths)) if node != root]


def strongest_path(strengths: np.ndarray) -> Links:
    """A travelling salesman's problem, so this is the best of several local optima."""
    if np.isinf(strengths).sum() > len(strengths):
        return strongest_tree(strengths)  # Above a D-vine's first tree, only a path is allowed.
    # A node of no strength closes the path into a tour.
    closed = np.pad(np.where(np.isinf(strengths), 0, strengths), (0, 1))
    starts = range(0, len(strengths), 1 + len(strengths) // _PATH_STARTS)
    tours = [_improved(closed, _greedy_tour(closed, start)) for start in starts]
    best = max(tours, key=lambda tour: round(closed[tour, np.roll(tour, -1)].sum(), 9))
    return list(itertools.pairwise(best[1:].tolist()))


def _greedy_tour(strengths: np.ndarray, start: int) -> np.ndarray:
    tour, pulls = [len(strengths) - 1, start], strengths.copy()
    while len(tour) < len(strengths):
        pulls[:, tour[-2:]] = -np.inf
        tour.append(int(np.argmax(pulls[tour[-1]])))
    return np.array(tour)


def _improved(strengths: np.ndarray, tour: np.ndarray) -> np.ndarray:
    """Reverse stretches of the tour for as long as that helps (2-opt)."""
    while True:
        following = np.roll(tour, -1)
        held = strengths[tour, following]
        crossed = strengths[np.ix_(tour, tour)] + strengths[np.ix_(following, following)]
        gains = np.triu(crossed - held - held[:, None], 2)
        before, last = np.unravel_index(np.argmax(gains), gains.shape)
        if gains[before, last] < 1e-9:
            return tour
        tour[before + 1 : last + 1] = tour[last:before:-1]


SHAPES = {"rvine": strongest_tree, "cvine": strongest_star, "dvine": strongest_path}
