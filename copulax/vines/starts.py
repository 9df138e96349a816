"""Starting values for a vine's parameters."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.likelihood import gaussian_tau, score_correlation
from copulax.numerics import normal
from copulax.vines.engine import observed_edges, scan_edges
from copulax.vines.estimation import fit_sequentially
from copulax.vines.vine import Vine


@jax.jit
def start_from_data(vine: Vine, logits: Array) -> Vine:
    """The vine with rough parameters, from logits (d, n) with NaN for gaps.

    They come from the partial correlations of the normal scores, unless a family's likelihood can
    have several peaks. Then only a fit from each of its starts tells which is the highest.
    """
    if vine.menu.attempts.max() > 1:
        edges = fit_sequentially(vine, logits, jnp.ones_like(logits[0]))[1]
        return eqx.tree_at(lambda vine: vine.copulas.params, vine, edges.params)
    observed = ~jnp.isnan(logits)

    def regress(x: Array, y: Array, counted: Array) -> tuple[list[Array], Array]:
        rho = score_correlation(x, y, counted)
        spread = jnp.sqrt(1 - rho**2)
        return [(y - rho * x) / spread, (x - rho * y) / spread], gaussian_tau(rho)

    scores = normal.logit_to_score(jnp.where(observed, logits, 0))
    _, taus = scan_edges(vine.structure, scores, regress, observed_edges(vine.structure, observed))
    params = jax.lax.map(lambda edge: vine.menu.start(*edge), (vine.copulas, taus))
    return eqx.tree_at(lambda vine: vine.copulas.params, vine, params)
