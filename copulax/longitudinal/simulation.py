"""Simulation from the full block structure: a C-vine in each block, and edges between blocks."""

from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.longitudinal.blocks import INDEPENDENCE, copula_sources, require_c_vine
from copulax.longitudinal.margins import Margins
from copulax.numerics.precision import as_float
from copulax.vines import engine
from copulax.vines.vine import Vine


def block_vine(
    within: Vine | Sequence[Vine], blocks: int, between: Sequence[PairCopula] = ()
) -> Vine:
    """The vine over a subject's errors, in which time r of block g is variable g * times + r.

    Args:
        within: A vine on `Structure.cvine(times)`, or one for each block.
        blocks: The number of blocks.
        between: For each tree from the first, the copula of its edges that join two blocks. Such
            edges in later trees are independence.
    """
    vines = [within] if isinstance(within, Vine) else list(within)
    if len(vines) not in (1, blocks) or len({(v.dimension, v.structure.size) for v in vines}) > 1:
        raise InputError(f"Give one vine for all blocks, or {blocks} of the same size.")
    for vine in vines:
        require_c_vine(vine.structure)
    times = vines[0].dimension
    structure, sources = copula_sources((times,) * blocks, vines[0].structure, len(between))
    tables = [[*vine.pairs, *between, INDEPENDENCE] for vine in vines]
    owners = structure.variables[:, 1] // times % len(vines)
    return Vine.from_pairs(structure, [tables[g][k] for g, k in zip(owners, sources, strict=True)])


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
