"""The exact line sampler, for densities of too many dimensions for importance sampling."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from copulax.polya.box import check_count
from copulax.polya.samplers import chords
from copulax.polya.samplers.metropolis import Chains
from copulax.polya.samplers.modes import COLD, Mixture, Survey, survey
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.target import Target

CHAINS = COLD
_WALKS = 256
_WALK_STEPS, _MAX_WALK_STEPS = 1000, 12_000  # For each dimension, and in all.


def line_sample(
    key: Array,
    log_density: Callable[[Array], Any],
    lower: Any,
    upper: Any,
    *,
    draws: int = 100,
    thin: int = 1,
    jumps: int = 16,
    start: Any = None,
) -> Run:
    """64 Markov chains that move along lines and jump between modes, and have the density's law.

    The first four arguments are those of `importance_sample`.

    Args:
        draws: The points kept from each chain, after a quarter as many are discarded.
        thin: The steps for each of them. A new value compiles nothing.
        jumps: The proposals in each step from a mixture of the modes that a survey has found.
        start: Up to 64 points from which the survey starts, beside its uniform ones.
    """
    check_count("draws", draws, 20, 100_000)
    check_count("thin", thin, 1, 10_000)
    check_count("jumps", jumps, 0, 1000)
    target = Target.of(log_density, lower, upper)
    start_key, survey_key, chain_key = jax.random.split(key, 3)
    walk_steps = min(_WALK_STEPS * target.box.dimension, _MAX_WALK_STEPS)
    found = survey(
        survey_key, target, target.box.starts(start_key, start, COLD, _WALKS), walk_steps
    )
    kept, acceptance = _advance(chain_key, target, found, draws, jnp.asarray(thin), jumps)
    steps = CHAINS * (draws + draws // 4) * thin
    evaluations = found.evaluations + steps * float(chords.EVALUATIONS + jumps)
    return Run.of(
        target.box,
        *kept,
        method="line",
        evaluations=evaluations,
        acceptance=acceptance,
        replicates=CHAINS,
    )


@eqx.filter_jit
def _advance(
    key: Array, target: Target, found: Survey, draws: int, thin: Array, jumps: int
) -> tuple[Chains, Array]:
    """The draws, chain by chain, and the share of moves along lines that were accepted."""

    def step(_: Array, state: tuple[Array, Chains, Array]) -> tuple[Array, Chains, Array]:
        key, chains, moves = state
        key, line_key, jump_key = jax.random.split(key, 3)
        chains, moved = _line_step(line_key, target, chains)
        chains = _jump(jump_key, target, chains, found.mixture, jumps)
        return key, chains, moves + moved.mean(dtype=moves.dtype)

    def draw(state: tuple[Array, Chains, Array], _: None) -> tuple[Any, Chains]:
        state = jax.lax.fori_loop(0, thin, step, state)
        return state, state[1]

    # The cold walks go on, except that one which met a NaN comes first.
    first = jnp.argsort(~jnp.isnan(found.ends.log_f))[:CHAINS]
    start = key, jax.tree.map(lambda x: x[first], found.ends), jnp.zeros((), target.box.dtype)
    length = draws + draws // 4
    (_, _, moves), states = jax.lax.scan(draw, start, length=length)
    kept = jax.tree.map(lambda x: x[-draws:].swapaxes(0, 1).reshape(-1, *x.shape[2:]), states)
    return kept, moves / (length * thin)


def _line_step(key: Array, target: Target, chains: Chains) -> tuple[Chains, Array]:
    """Move each half of the chains in turn, along directions that the other half may suggest."""
    half, (_, dimension), dtype = CHAINS // 2, chains.units.shape, chains.units.dtype

    def move_half(chains: Chains, key: Array) -> tuple[Chains, Array]:
        moving, resting = jax.tree.map(lambda x: x[:half], chains), chains.units[half:]
        uniform = jax.random.uniform(key, (half, 7 + dimension), dtype)
        kind, first, second = uniform[:, :3].T
        axis = jnp.arange(dimension) == (first * dimension).astype(int)[:, None]
        between = resting[(first * half).astype(int)] - resting[(second * half).astype(int)]
        anywhere = jax.scipy.special.ndtri(uniform[:, 7:].clip(1e-30))
        direction = jnp.where((kind < 0.75)[:, None], axis, anywhere)
        direction = jnp.where(((kind < 0.5) & between.any(1))[:, None], between, direction)
        moving, moved = jax.vmap(lambda u, *rest: chords.move_along(u, target, *rest))(
            uniform[:, 3:7], moving, direction
        )
        return jax.tree.map(lambda x, new: jnp.concatenate([x[half:], new]), chains, moving), moved

    return jax.lax.scan(move_half, chains, jax.random.split(key))


def _jump(key: Array, target: Target, chains: Chains, mixture: Mixture, count: int) -> Chains:
    """Independence Metropolis steps, which cross the gaps that a line would rarely aim through."""

    def jump(number: Array, state: tuple[Chains, Array]) -> tuple[Chains, Array]:
        (chains, log_q), keys = state, jax.random.split(jax.random.fold_in(key, number))
        for_mode, for_accepting = jax.random.uniform(keys[0], (2, CHAINS), log_q.dtype)
        totals = jnp.cumsum(mixture.shares)
        units = mixture.draw(keys[1], jnp.argmax(totals > for_mode[:, None] * totals[-1], 1))
        new_log_q = mixture.log_prob(units)
        chains, moved = chains.accept(
            for_accepting, Chains(units, target(units)), log_q - new_log_q
        )
        return chains, jnp.where(moved, new_log_q, log_q)

    return jax.lax.fori_loop(0, count, jump, (chains, mixture.log_prob(chains.units)))[0]
