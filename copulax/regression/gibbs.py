"""The two-block Gibbs sampler: the rows' components, and then the coefficients given those.

Each feature of each component moves by Metropolis-Hastings, with a Student proposal about the
point that two Newton steps reach. The steps may aim at a model with one slope more or fewer.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import gammaln

from copulax.numerics.chains import thinned
from copulax.numerics.precision import matmul
from copulax.regression.nuts import Chain, log_inclusion_odds, restricted
from copulax.regression.problem import Problem

_NEWTON_STEPS, _DF = 2, 10.0


@functools.partial(jax.jit, static_argnames=("draws", "warmup", "slopes"))
def gibbs_chain(
    key: Array,
    problem: Problem,
    centre: Array,
    draws: int = 500,
    warmup: int = 150,
    slopes: int = 0,
    thinning: Any = 1,
) -> Chain:
    """Run one chain from the `centre`, with the arguments of `nuts_chain`."""
    blocks, first = _blocks(problem), problem.parts[0]
    flipping = jnp.tile(jnp.array([True, False] if slopes else [False]), len(blocks))
    blocks = blocks.repeat(2 if slopes else 1, axis=0)

    def sweep(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        keys, labels = jax.random.split(jax.random.fold_in(key, number), 1 + len(blocks)), None
        if len(problem.parts) == 1 and first.law.components > 1:
            terms = first.law.terms(first.predictors(state[0]), first.y)
            labels = jax.random.categorical(keys[0], terms, axis=0)
        move = functools.partial(_move, problem, labels)
        return jax.lax.scan(move, state, (keys[1:], blocks, flipping))[0]

    start = centre, jnp.ones(len(centre), bool)
    theta = thinned(sweep, start, warmup, draws, thinning)[0]
    return Chain(theta, jnp.zeros(draws, theta.dtype))


def _blocks(problem: Problem) -> Array:
    """The places in θ of each feature's copies, padded by a place beyond its end."""
    parts = zip(problem.parts, problem.places, strict=True)
    indices = [index + at.start for part, at in parts for index in part.index.values()]
    width, end = max(index.shape[1] for index in indices), problem.places[-1].stop
    pad = functools.partial(jnp.pad, constant_values=end)
    return jnp.concatenate([pad(i, ((0, 0), (0, width - i.shape[1]))) for i in indices])


def _move(
    problem: Problem, labels: Array | None, state: tuple[Array, Array], move: tuple[Array, ...]
) -> tuple[tuple[Array, Array], None]:
    (theta, included), (key, block, flipping) = state, move
    keys, optional, dtype = jax.random.split(key, 4), problem.coefficients.optional, theta.dtype

    def own(values: Array) -> Array:
        return values.at[block].get(mode="fill", fill_value=0)

    chosen = jnp.argmax(jax.random.uniform(keys[0], block.shape) + own(optional))
    flipped = flipping & optional & (jnp.arange(len(theta)) == block[chosen])
    noise = jax.random.normal(keys[1], block.shape, dtype)
    noise *= (_DF / jax.random.chisquare(keys[2], _DF, dtype=dtype)) ** 0.5

    def leg(start: Array, aim: tuple[Array, Array]) -> tuple[Array, tuple[Array, ...]]:
        """From a point, draw or look up another in the model aimed at."""
        wanted, returning = aim

        def newton(point: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
            values, scores = problem.scores(theta.at[block].set(point, mode="drop"), labels)
            weighted = own(scores) * problem.weights
            outer = matmul(weighted, own(scores).T)
            root = restricted(outer + jnp.eye(len(block), dtype=dtype), wanted)
            pull = wanted * (matmul(outer, point) + weighted.sum(axis=1))
            return cho_solve((root, True), pull), (jnp.sum(values * problem.weights), root)

        centre, (heights, roots) = jax.lax.scan(newton, start, length=_NEWTON_STEPS)
        drawn = centre + solve_triangular(roots[-1], wanted * noise, trans=1, lower=True)
        end, size = jnp.where(returning, own(theta), drawn), wanted.sum().astype(dtype)
        distance = jnp.sum(matmul(end - centre, roots[-1]) ** 2)
        # The proposal's log density, less the constant of the prior's.
        log_proposal = gammaln((_DF + size) / 2) - size / 2 * math.log(_DF / 2)
        log_proposal += jnp.log(jnp.diag(roots[-1])).sum()
        log_proposal -= (_DF + size) / 2 * jnp.log1p(distance / _DF)
        return end, (end, heights[0] - jnp.sum(start**2) / 2 + log_proposal)

    aims = jnp.stack([own(included ^ flipped), own(included)]), jnp.array([False, True])
    ends, flows = jax.lax.scan(leg, own(theta), aims)[1]
    odds = log_inclusion_odds(problem.inclusion, included & ~flipped, optional)
    gain = flows[1] - flows[0] + jnp.sum(jnp.where(included, -odds, odds), where=flipped)
    accepted = jnp.log(jax.random.uniform(keys[3], dtype=dtype)) < gain
    theta = jnp.where(accepted, theta.at[block].set(ends[0], mode="drop"), theta)
    return (theta, included ^ (flipped & accepted)), None
