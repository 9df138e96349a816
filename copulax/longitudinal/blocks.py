"""The vine over successive blocks: a C-vine in each, and one copula a tree between them.

Tree by tree, a variable is paired with the earlier times of its block, then with the times of the
block before from its first, and so on back. The partner is the edge's first argument.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.menu import Coded, Menu
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.numerics.precision import is_traced
from copulax.vines import engine
from copulax.vines.structure import MAX_DIMENSION, Structure
from copulax.vines.vine import Slots, Vine

INDEPENDENCE = PairCopula("independence", (), 0)


def require_c_vine(structure: Structure) -> None:
    """Raise unless this is the C-vine in time order. Traced values pass."""
    if is_traced(structure):
        return
    expected = Structure.cvine(structure.dimension, structure.trees)
    if not np.array_equal(structure.variables, expected.variables):
        raise InputError("The vine within a block must be a C-vine in time order.")


@functools.cache
def block_structure(sizes: tuple[int, ...], trees: int) -> Structure:
    """The structure over blocks with these numbers of times, numbered block by block."""
    if sum(sizes) > MAX_DIMENSION:
        raise InputError(f"A subject may have {MAX_DIMENSION} responses, but has {sum(sizes)}.")
    block = np.repeat(np.arange(len(sizes)), sizes)
    partners = [np.argsort(-block[:v], kind="stable").tolist() for v in range(len(block))]
    edges = [
        [(partners[v][tree], v) for v in range(tree + 1, len(block))]
        for tree in range(min(trees, len(block) - 1))
    ]
    return Structure.from_trees(range(len(block)), edges)


def copula_sources(
    sizes: tuple[int, ...], within: Structure, between: int
) -> tuple[Structure, np.ndarray]:
    """The structure over blocks, and where each edge finds its copula.

    That is an index into the C-vine's edges, then the `between` trees, then independence.
    """
    structure = block_structure(sizes, max(within.trees, between))
    block = np.repeat(np.arange(len(sizes)), sizes)
    time = np.concatenate([np.arange(size) for size in sizes])
    (first, second), tree = structure.variables.T, structure.members.sum(axis=1) - 2
    in_c_vine = tree * (2 * within.dimension - tree - 1) // 2 + time[second] - tree - 1
    inside = block[first] == block[second]
    cases = [inside & (tree < within.trees), ~inside & (tree < between)]
    return structure, np.select(cases, [in_c_vine, within.size + tree], within.size + between)


class TiedVine(NamedTuple):
    """A vine over blocks whose edges share their parameters.

    Attributes:
        vine: Its `params` are the C-vine's and then those between blocks, each once.
        ties: For each edge, the edge that stands for its copula in `vine.slots`; None for a
            single block.
    """

    vine: Vine
    ties: np.ndarray | None

    @classmethod
    def of(cls, sizes: tuple[int, ...], within: Vine, between: Sequence[PairCopula]) -> "TiedVine":
        if not between:
            return cls(within, None)
        structure, source = copula_sources(sizes, within.structure, len(between))
        extra, count = [*between, INDEPENDENCE], within.structure.size
        menu = Menu.of([*within.menu.names, *(copula.family for copula in extra)])
        recode = jnp.array([menu.names.index(name) for name in within.menu.names])
        families = jnp.array([menu.names.index(copula.family) for copula in extra])
        rotations = jnp.array([copula.rotation for copula in extra])
        params = within.copulas.params
        padded = [[*c.params, *[0.0] * (menu.width - len(c.params))] for c in extra]
        widened = jnp.pad(params, ((0, 0), (0, menu.width - within.menu.width)))
        copulas = Coded(
            jnp.concatenate([recode[within.copulas.family], families])[source],
            jnp.concatenate([within.copulas.rotation, rotations])[source],
            jnp.concatenate([widened, jnp.array(padded, params.dtype)])[source],
        )

        # A copula with no edge here stands beyond the last one, where its scores are 0.
        standing = np.full(count + len(extra), structure.size)
        standing[source] = np.arange(structure.size)
        tree, place = np.nonzero(np.arange(menu.width) < np.c_[[len(c.params) for c in extra]])
        slots = Slots(
            jnp.asarray(standing)[jnp.concatenate([within.slots.edge, count + tree])],
            jnp.concatenate([within.slots.place, place]),
        )
        return cls(Vine(structure, copulas, menu, slots), standing[source])

    def scores(self, logits: Array, observed: Array) -> engine.Scores:
        """Each row's log density over its wholly observed edges, with `by_params` in `params`."""
        included = engine.observed_edges(self.vine.structure, observed)
        scores = engine.scores(self.vine, logits, included)
        by_edge = scores.by_params
        if self.ties is not None:
            by_edge = jax.ops.segment_sum(by_edge, self.ties, len(self.ties) + 1)
        return scores._replace(by_params=by_edge[self.vine.slots])
