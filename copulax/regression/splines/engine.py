"""A whole fit of a spline, as a pure function."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve

from copulax.numerics.chains import thinned
from copulax.numerics.compiling import jit_if_traced
from copulax.numerics.optimise import Solution, climb
from copulax.numerics.precision import is_traced, matmul
from copulax.numerics.threads import side_by_side
from copulax.regression.engine import WATCHED_ROWS, Run
from copulax.regression.modes import best
from copulax.regression.nuts import nuts_chain
from copulax.regression.splines.problem import SplineProblem

_MAX_STEPS, _JITTER, _SHRINKAGE_STEP = 400, 0.4, 0.2


class SplinePosterior(NamedTuple):
    """What a fit finds. The fields are those of `Posterior`, but a mode alone is its one draw.

    Attributes:
        included: Which basis functions each draw has.
        watched: A sampler's fitted curve at a few rows.
    """

    mode: Array
    log_density: Array
    draws: Array
    included: Any
    diverging: Any = None
    watched: Any = None


def estimate(
    key: Array, problem: SplineProblem, run: Run, earlier: Any = None, thinning: int = 1
) -> SplinePosterior:
    """Fit by the method "map", "nuts" or "select". It works under `jit` and `vmap`."""
    problem, (mode_key, *keys) = jax.device_put(problem), jax.random.split(key, 1 + run.chains)
    if earlier is None:
        starts = _starts(mode_key, problem, run.starts if problem.free else 1)
        mode, height = best(side_by_side(functools.partial(_search, problem), starts))[:2]
    else:
        mode, height = earlier[:2]
    everything = np.ones((1, 1, len(problem.blocks)), bool)
    if run.method == "map":
        return SplinePosterior(mode, height, mode[None, None], everything)

    starts, sizes = (jnp.stack(keys), jnp.tile(mode, (run.chains, 1))), (run.draws, run.warmup)
    if run.method == "select":
        draws, included = side_by_side(lambda s: _select(*s, problem, *sizes, thinning), starts)
        diverging = np.zeros(draws.shape[:2])
    else:
        metric = _metric(problem, mode, None if earlier is None else earlier.draws)
        chain = lambda s: nuts_chain(s[0], problem, s[1], metric, *sizes, 0, thinning)  # noqa: E731
        draws, diverging = side_by_side(chain, starts)
        included = np.broadcast_to(everything, (*draws.shape[:2], everything.size))
    watched = side_by_side(lambda own: _watched(problem, *own), (draws, included))
    return SplinePosterior(mode, height, draws, included, diverging, watched)


@jax.jit(static_argnums=2)
def _starts(key: Array, problem: SplineProblem, count: int) -> Array:
    moves = _JITTER * jax.random.normal(key, (count, problem.size), problem.x.dtype)
    # A batch of responses must give a batch of starts, or `side_by_side` would run them eagerly.
    return moves.at[0].set(0).at[:, :2].set(0) + 0 * problem.y[0]


@jax.jit
def _local(problem: SplineProblem, theta: Array) -> tuple[Array, Array, Array]:
    """The log posterior, its gradient, and a guess at its curvature for the search to improve."""
    rough = jnp.full_like(theta, 10 + problem.weights.sum() / 10).at[:2].set(100)
    return *jax.value_and_grad(problem.log_density)(theta), jnp.diag(rough)


@jit_if_traced
def _search(problem: SplineProblem, start: Array) -> Solution:
    limit: Any = np.repeat([3, 10], [2, len(start) - 2]).astype(start.dtype)
    evaluate, eager = functools.partial(_local, problem), not is_traced(problem, start)
    return climb(evaluate, start, -limit, limit, problem.weights.sum(), _MAX_STEPS, stepwise=eager)


@jax.jit
def _metric(problem: SplineProblem, mode: Array, draws: Array | None) -> Array:
    """The curvature at the mode, or averaged over some draws, and never below the prior's."""
    step, points = (
        0.02,
        mode[None] if draws is None else jnp.concatenate(draws[:, :: -(-draws.shape[1] // 4)]),
    )
    moves = step * jnp.eye(len(mode), dtype=mode.dtype)

    def curvature(theta: Array) -> Array:
        slopes = jax.lax.map(
            jax.grad(problem.log_density), theta + jnp.concatenate([-moves, moves])
        )
        sizes, axes = jnp.linalg.eigh(jnp.subtract(*jnp.split(slopes, 2)) / (2 * step))
        return matmul(axes * jnp.maximum(jnp.abs(sizes), 1), axes.T)

    return jax.lax.map(curvature, points).mean(axis=0)


@jax.jit(static_argnums=(3, 4))
def _select(
    key: Array, theta: Array, problem: SplineProblem, draws: int, warmup: int, thinning: Any
) -> tuple[Array, Array]:
    """Metropolis moves that add, drop or exchange fixed knots, and that change the shrinkages."""
    design, knots = problem.design(theta), np.flatnonzero(problem.blocks)
    weighted, total = design * problem.weights, jnp.sum(problem.weights * problem.y**2)
    gram, cross = matmul(weighted, design.T), matmul(weighted, problem.y)

    def height(theta: Array, included: Array) -> Array:
        log_variances = problem.log_variances(theta)
        matrix = gram * (included & included[:, None]) + jnp.diag(jnp.exp(-log_variances))
        root = jnp.linalg.cholesky(matrix)
        mean = cho_solve((root, True), cross * included)
        found = problem.completed(mean, root, total - matmul(mean, cross), log_variances)
        return found.log_marginal - jnp.sum(theta**2) / 2

    def move(state: tuple[Array, ...], noise: tuple[Array, ...]) -> tuple[Any, None]:
        (theta, included, old), (shift, flips, level) = state, noise
        proposed = theta + shift, included ^ flips
        new = height(*proposed)
        keep = functools.partial(jnp.where, jnp.log(level) < new - old)
        return jax.tree.map(keep, (*proposed, new), state), None

    def sweep(number: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        keys, count = jax.random.split(jax.random.fold_in(key, number), 4), len(knots)
        places = jnp.arange(len(cross))
        partner = jax.random.choice(keys[0], knots, (count, 1)) == places
        partner &= jax.random.bernoulli(keys[1], 0.3, (count, 1))
        flips = jnp.pad((knots[:, None] == places) ^ partner, ((0, 3), (0, 0)))
        shifts = _SHRINKAGE_STEP * jax.random.normal(keys[2], (3, 2), theta.dtype)
        levels = jax.random.uniform(keys[3], (count + 3,), theta.dtype)
        return jax.lax.scan(move, state, (jnp.pad(shifts, ((count, 0), (0, 0))), flips, levels))[0]

    start = theta, jnp.ones(len(cross), bool), jnp.array(-jnp.inf, theta.dtype)
    return thinned(sweep, start, warmup, draws, thinning)[:2]


@jax.jit
def _watched(problem: SplineProblem, thetas: Array, included: Array) -> Array:
    rows = ((np.arange(WATCHED_ROWS) + 0.5) / WATCHED_ROWS * problem.weights.sum()).astype(int)

    def curve(draw: tuple[Array, Array]) -> Array:
        return matmul(problem.conjugate(*draw).mean, problem.design(*draw)[:, rows])

    return jax.lax.map(curve, (thetas, included))
