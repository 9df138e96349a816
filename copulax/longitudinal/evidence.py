"""How much the data really say about each edge, when subjects share their blocks.

Forty stations in one year see much the same weather, so they are not forty observations. The
design effect of an edge is the factor by which clustering inflates the variance of its normal-score
correlation. Selection divides the log-likelihood by it, and shrinkage uses the variance itself.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.likelihood import score_correlation
from copulax.copulas.search import Search
from copulax.longitudinal.clusters import design_effect, neglected_effect
from copulax.longitudinal.panel import HASTY_CELLS, Panel
from copulax.numerics import normal
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.precision import tiny
from copulax.vines import engine
from copulax.vines.selection import Criterion
from copulax.vines.vine import Vine


class Evidence(NamedTuple):
    """An edge's normal-score correlation, its design effect, and its rows divided by that."""

    correlation: Any
    design_effect: Any
    effective_size: Any


@functools.partial(jax.jit, static_argnums=3)
def _weigh(arguments: Array, counted: Array, panel: Panel, cluster: str) -> Evidence:
    scores = normal.logit_to_score(arguments) * counted
    size = jnp.sum(counted)
    x, y = scores * jax.lax.rsqrt(jnp.sum(scores**2, axis=1, keepdims=True) + tiny(scores))
    correlation = score_correlation(x, y, counted)
    influence = x * y - correlation * (x * x + y * y) / 2
    effect = jnp.maximum(
        design_effect(influence, panel, cluster), neglected_effect(influence, panel, cluster)
    )
    return Evidence(correlation, effect, size / effect)


@tuned_jit(3, hasty_below=HASTY_CELLS)
def edge_evidence(vine: Vine, logits: Array, panel: Panel, cluster: str) -> Evidence:
    """The evidence on every edge, from logits (times, rows) with NaN at the gaps."""
    observed = ~jnp.isnan(logits)
    workspace = engine.sweep(vine, jnp.where(observed, logits, 0)).workspace
    edges = (vine.structure.inputs, engine.observed_edges(vine.structure, observed))
    return jax.lax.map(lambda edge: _weigh(workspace[edge[0]], edge[1], panel, cluster), edges)


@functools.partial(jax.jit, static_argnums=2)
def neglected_sharing(logits: Array, panel: Panel, cluster: str) -> Array:
    """The errors' typical design effect from the grouping that `cluster` ignores."""
    scores = normal.logit_to_score(jnp.nan_to_num(logits))
    return jnp.median(jax.lax.map(lambda terms: neglected_effect(terms, panel, cluster), scores))


def clustered_criterion(panel: Panel, cluster: str) -> Criterion:
    """A criterion on the effective sample size, which takes the Gaussian copula as its base.

    The Gaussian is kept when its correlation exceeds one standard error. Any other candidate must
    also overcome prior odds of one to the number of such candidates, and pay BIC's price for each
    parameter after the first.
    """

    def criterion(search: Search, arguments: np.ndarray, weights: np.ndarray) -> np.ndarray:
        _, effect, size = jax.device_get(_weigh(arguments, weights > 0, panel, cluster))
        counts = search.parameter_counts
        other = (counts > 0) & (search.names != "gaussian")
        rivals = np.count_nonzero(other & (search.candidates[:, 2] == 0))
        extra = 2 * np.log(max(rivals, 1)) + (counts - 1) * np.log(max(size, 3))
        return search.deviance / effect + (counts > 0) + np.where(other, extra, 0)

    return criterion
