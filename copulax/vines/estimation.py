"""Maximum likelihood for a vine's parameters, as pure functions that `jit` and `vmap` over data.

Logits have shape (d, n), with NaN for gaps. An edge counts in the rows that hold all its variables.
"""

import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.likelihood import Fitter, pair_scores
from copulax.copulas.menu import Coded
from copulax.errors import check_choice
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.optimise import Solution, maximise
from copulax.numerics.precision import as_float, matmul
from copulax.numerics.sandwich import Estimates, influence
from copulax.numerics.unit import Logit, gappy_logits
from copulax.vines import engine
from copulax.vines.rows import in_blocks
from copulax.vines.vine import Vine

METHODS = ("sequential", "joint")


def estimate_vine(
    u: Any,
    vine: Vine,
    method: str = "sequential",
    *,
    weights: Any = None,
    standard_errors: bool = True,
) -> Estimates:
    """Fit a vine's parameters with no check on the data, and report a failure in `status`.

    Args:
        u: Copula data of shape (n, d), with NaN for gaps.
        vine: Gives the structure, families and rotations. Its parameter values are ignored.
        method: "sequential" fits edge by edge; "joint" goes on to maximise the whole likelihood.
        weights: One for each row; a weight of 2 counts the row twice.
        standard_errors: False skips them.
    """
    check_choice("method", method, METHODS)
    u = as_float(u, "u")
    chex.assert_shape(u, (None, vine.dimension))
    weights = jnp.ones(len(u), u.dtype) if weights is None else jnp.asarray(weights, u.dtype)
    logits = gappy_logits(u.T)
    vine = vine.with_params(vine.params.astype(u.dtype))
    solution = fit_sequentially(vine, logits, weights)[0]
    if method == "joint" and vine.parameter_count:
        solution = fit_jointly(vine.with_params(solution.params), logits, weights)
    params, log_likelihood, information, status, steps = solution
    vine = vine.with_params(params)
    covariance, fixed = None, _at_bound(vine)
    if standard_errors:
        covariance, fixed = sandwich(vine, logits, weights, information, method)
    return Estimates(params, covariance, fixed, log_likelihood, status, steps)


def _at_bound(vine: Vine) -> Array:
    """Which parameters a search has left on a bound, or on the end of their usual range."""
    ends = jnp.asarray(np.concatenate([vine.menu.bounds, vine.menu.usual]), vine.params.dtype)
    return jnp.any(ends[:, vine.copulas.family] == vine.copulas.params, axis=0)[vine.slots]


@tuned_jit()
def fit_sequentially(vine: Vine, logits: Array, weights: Array) -> tuple[Solution, Solution]:
    """Fit each edge to the conditional values of those before: the whole, and each edge's part."""
    menu, (logits, counted) = vine.menu, engine.fill_gaps(vine.structure, logits)

    def step(first: Array, second: Array, edge: tuple[Coded, Array]) -> tuple[Any, Solution]:
        copula, counts = edge
        fitter = Fitter.of(menu, jnp.stack([first, second]), weights * counts)

        def retry(attempt: Array, best: Solution) -> Solution:
            candidate = copula.family, copula.rotation, attempt
            new = fitter.climb(candidate, fitter.start(candidate), menu.bounds)
            return best.unless(new.log_likelihood > best.log_likelihood, new)

        attempts = jnp.asarray(menu.attempts)[copula.family]
        best = jax.lax.fori_loop(
            0, attempts, retry, Solution.untried(copula.params.astype(first.dtype))
        )
        return engine.conditionals(menu, copula._replace(params=best.params), first, second), best

    _, edges = engine.scan_edges(vine.structure, logits, step, (vine.copulas, counted))
    whole = Solution(
        edges.params[vine.slots],
        edges.log_likelihood.sum(),
        edges.information[vine.slots],
        edges.status.max(initial=0),
        edges.steps.sum(),
    )
    return whole, edges


def _joint_scores(vine: Vine, logits: Array) -> tuple[Array, Array]:
    scores = engine.scores(vine, *engine.fill_gaps(vine.structure, logits))
    return scores.log_prob, scores.by_params[vine.slots]


def edge_scores(vine: Vine, logits: Array) -> Array:
    """The derivatives of each edge's log density in its own parameters."""
    logits, counted = engine.fill_gaps(vine.structure, logits)

    def step(first: Array, second: Array, copula: Coded) -> tuple[Any, Array]:
        scores = pair_scores(vine.menu, copula, Logit(first), Logit(second))[1]
        return engine.conditionals(vine.menu, copula, first, second), scores

    scores = engine.scan_edges(vine.structure, logits, step, vine.copulas)[1]
    return jnp.where(counted[:, None], scores, 0)[vine.slots]


@jax.jit
def fit_jointly(vine: Vine, logits: Array, weights: Array) -> Solution:
    """Maximise the whole likelihood, from the vine's parameters."""

    def evaluate(params: Array) -> tuple[Array, Array]:
        return in_blocks(functools.partial(_joint_scores, vine.with_params(params)), vine, logits)

    lower, upper = vine.bounds
    return maximise(evaluate, vine.params, lower, upper, weights, max_steps=5000)


@functools.partial(jax.jit, static_argnums=4)
def sandwich(
    vine: Vine, logits: Array, weights: Array, information: Array, method: str
) -> tuple[Array, Array]:
    """The covariance of the method's estimates, and which parameters are left out of it."""

    def scores(params: Array) -> Array:
        moved = vine.with_params(params)

        def of_block(block: Array) -> Array:
            return (
                _joint_scores(moved, block)[1] if method == "joint" else edge_scores(moved, block)
            )

        return in_blocks(of_block, vine, logits) * weights

    shares, fixed = influence(scores, vine.params, information, vine.bounds[1], _at_bound(vine))
    # A row of weight w is w rows, each with 1 / w of its share.
    return matmul(shares / jnp.where(weights > 0, weights, 1), shares.T), fixed


@jax.jit
def edge_log_likelihoods(table: engine.EdgeTable, logits: Array, weights: Array) -> Array:
    def of_block(block: Array) -> Array:
        filled, counted = engine.fill_gaps(table.structure, block)
        return jnp.where(counted, engine.sweep(table, filled).log_probs, 0)

    return matmul(in_blocks(of_block, table, logits), weights)
