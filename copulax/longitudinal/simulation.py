"""Simulation from the full block structure: a C-vine in each block, and edges between blocks."""

from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from copulax.copulas.pair import PairCopula, pair
from copulax.errors import InputError
from copulax.longitudinal.margins import Margins
from copulax.numerics.precision import as_float
from copulax.vines import engine
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine


def block_structure(blocks: int, times: int, trees: int) -> Structure:
    """The vine over a subject's errors, in which time r of block g is variable g * times + r.

    Tree by tree, a variable is paired with the earlier times of its block, then with all times of
    the block before, and so on back. The partner is the edge's first argument.
    """

    def partner(variable: int, tree: int) -> int:
        time = variable % times
        if tree < time:
            return variable - time + tree
        back, partner_time = divmod(tree - time, times)
        return variable - time - (back + 1) * times + partner_time

    size = blocks * times
    edges = [[(partner(v, t), v) for v in range(t + 1, size)] for t in range(min(trees, size - 1))]
    return Structure.from_trees(range(size), edges)


def block_vine(within: Vine, blocks: int, between: Sequence[PairCopula] = ()) -> Vine:
    """Repeat a block's C-vine, and join the blocks.

    Args:
        within: A vine on `Structure.cvine(times)`.
        blocks: The number of blocks.
        between: For each tree from the first, the copula of its edges that join two blocks. Such
            edges in later trees are independence.
    """
    times, edges = within.dimension, within.structure.edges
    if edges != Structure.cvine(times, within.structure.trees).edges:
        raise InputError("The vine within a block must be a C-vine in time order.")
    inside = {edge[:2]: copula for edge, copula in zip(edges, within.pairs, strict=True)}
    across, absent = dict(enumerate(between)), pair("independence")
    structure = block_structure(blocks, times, max(within.structure.trees, len(between)))
    pairs = [
        inside.get((first % times, second % times), absent)
        if first // times == second // times
        else across.get(len(given), absent)
        for first, second, given in structure.edges
    ]
    return Vine.from_pairs(structure, pairs)


def simulate_longitudinal(key: Array, margins: Margins, vine: Vine, x: Any) -> Array:
    """Draw responses (subjects, blocks, times) at designs (subjects, blocks, times, columns).

    `vine` comes from `block_vine`.
    """
    x = as_float(x, "x")
    if (
        x.ndim != 4
        or x.shape[2:] != margins.coefficients.shape
        or x.shape[1] * x.shape[2] != vine.dimension
    ):
        raise InputError(
            f"Designs of shape {x.shape} do not suit coefficients of shape "
            f"{margins.coefficients.shape} and a vine on {vine.dimension} variables."
        )
    return _simulate(key, margins, vine, x)


@jax.jit
def _simulate(key: Array, margins: Margins, vine: Vine, x: Array) -> Array:
    subjects, blocks, times, columns = x.shape
    levels = jax.random.logistic(key, (blocks * times, subjects), x.dtype)
    logits = engine.inverse_rosenblatt(vine, levels).T.reshape(-1, times).T
    y = margins.mean(margins.predictor(x.reshape(-1, times, columns))) + margins.residuals_at(
        logits
    )
    return y.T.reshape(subjects, blocks, times).astype(x.dtype)
