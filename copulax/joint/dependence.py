"""Pair copulas, vines and multivariate copulas behind one interface, on the logit scale.

Logits have shape (d, ...) and keep both tails. For fitting, a pair copula is a vine of one edge.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.base import Copula
from copulax.copulas.families import FAMILIES
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.gaps import find_gaps
from copulax.copulas.pair import PairCopula, within
from copulax.copulas.rotation import Rotated
from copulax.numerics.unit import Logit
from copulax.vines import engine
from copulax.vines.estimation import edge_scores
from copulax.vines.rows import in_blocks
from copulax.vines.vine import Vine

Fittable = Vine | MultivariateCopula


def vector(copula: Fittable) -> Array:
    return copula.params if isinstance(copula, Vine) else copula.vector


def with_vector(copula: Fittable, values: Array) -> Fittable:
    return copula.with_params(values) if isinstance(copula, Vine) else copula.with_vector(values)


def labels(copula: Fittable, names: Sequence[Any]) -> list[str]:
    """The name of each entry of `vector`, given those of the variables."""
    if not isinstance(copula, Vine):
        return copula.labels(names)
    found = []
    for (first, second, given), pair in zip(copula.structure.edges, copula.pairs, strict=True):
        edge = f"{names[first]},{names[second]}|{','.join(str(names[k]) for k in given)}"
        edge = edge if given else edge[:-1]
        found += [f"{parameter.name}[{edge}]" for parameter in FAMILIES[pair.family].parameters]
    return found


def log_density(copula: Copula, logits: Array) -> Array:
    """The log density at logits whose shape includes the copula's batch axes."""
    if isinstance(copula, Vine):
        table, flat = copula.table, logits.reshape(len(logits), -1)
        values = in_blocks(lambda block: engine.log_prob(table, block), table, flat)
        return values.reshape(logits.shape[1:])
    if isinstance(copula, MultivariateCopula):
        return jnp.where(copula.valid, copula.log_density(Logit(logits)), jnp.nan)
    assert isinstance(copula, PairCopula)
    rotated = Rotated(FAMILIES[copula.family], copula.params, copula.rotation)
    valid = within(rotated.family.parameters, copula.params)
    return jnp.where(valid, rotated.evaluate(*map(Logit, logits)).log_prob, jnp.nan)


def full_scores(copula: Fittable, logits: Array, max_gaps: int) -> engine.Scores:
    """Each row's log density, and its derivatives in the logits and in `vector`; NaN is a gap."""
    filled = jnp.nan_to_num(logits)
    if isinstance(copula, Vine):
        counted = engine.observed_edges(copula.structure, ~jnp.isnan(logits))
        scores = engine.scores(copula, filled, counted)
        return scores._replace(by_params=scores.by_params[copula.slots])
    gaps = find_gaps(logits, max_gaps)
    values, by_params = copula.row_scores(Logit(filled), gaps)
    by_logit = jax.grad(lambda moved: copula.log_density(Logit(moved), gaps).sum())(filled)
    return engine.Scores(values, by_logit, by_params)


def stage_scores(copula: Fittable, logits: Array, max_gaps: int) -> Array:
    """The terms (p, n) that a second stage sets to sum to 0. It fits a vine edge by edge."""
    if isinstance(copula, Vine):
        return in_blocks(lambda block: edge_scores(copula, block), copula, logits)
    return full_scores(copula, logits, max_gaps).by_params
