"""Summaries and comparisons of partitions, each given as a label for every cluster."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd

from copulax.errors import InputError
from copulax.numerics.precision import is_traced

_CANDIDATES = 100


class Agreement(NamedTuple):
    """How a partition agrees with the true one.

    Attributes:
        rfp: The share of all pairs of clusters that are wrongly together.
        rand: The share of pairs that are rightly together or rightly apart.
        correct: Whether all are. Its mean over replicates is the thesis's CGP.
    """

    rfp: Any
    rand: Any
    correct: Any


def compare_partitions(found: Any, truth: Any) -> Agreement:
    """Compare two arrays of labels. It works under `jit` and `vmap`."""
    xp = jnp if is_traced(found, truth) else np
    found, truth = xp.asarray(found), xp.asarray(truth)
    if found.ndim != 1 or found.shape != truth.shape or len(found) < 2:
        raise InputError(
            f"Both must label the same two or more clusters, not {found.shape}, {truth.shape}."
        )
    first, second = np.triu_indices(len(found), 1)
    joined, alike = found[first] == found[second], truth[first] == truth[second]
    return Agreement(xp.mean(joined & ~alike), xp.mean(joined == alike), xp.all(joined == alike))


def in_order(labels: Any) -> np.ndarray:
    """The same partition, with labels from 0 in order of first appearance."""
    return pd.factorize(np.asarray(labels))[0]


def co_clustering(labels: np.ndarray) -> np.ndarray:
    """The share of the partitions (draws, clusters) in which each two clusters are together."""
    columns = np.ascontiguousarray(labels.T, np.int16)
    return np.array([np.count_nonzero(columns == own, axis=1) for own in columns]) / len(labels)


def binder_partition(together: np.ndarray, visited: np.ndarray) -> np.ndarray:
    """The best of some visited partitions by Binder's loss, bettered by single moves and merges."""
    gains = together - 0.5
    np.fill_diagonal(gains, 0)
    some = visited[:: -(-len(visited) // _CANDIDATES)]
    labels, improving = max(some, key=lambda own: gains[own[:, None] == own].sum()), True
    while improving:
        labels, improving = in_order(labels), False
        for j, row in enumerate(gains):
            pulls = np.bincount(labels, row, labels.max() + 2)
            if pulls.max() > pulls[labels[j]] + 1e-9:
                labels[j], improving = pulls.argmax(), True
        holds = np.eye(labels.max() + 1)[labels]
        merges = np.triu(holds.T @ gains @ holds, 1)
        if merges.max() > 1e-9:
            kept, absorbed = np.unravel_index(merges.argmax(), merges.shape)
            labels[labels == absorbed], improving = kept, True
    return in_order(labels)
