"""The exact line sampler, for densities of too many dimensions for importance sampling."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

from copulax.polya.box import check_count
from copulax.polya.samplers import chords
from copulax.polya.samplers.metropolis import Chains, uniform_like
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
    evaluations = found.evaluations + steps * (chords.EVALUATIONS + jumps)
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

    for_line, for_jump = 7 + target.box.dimension, 2 + found.mixture.noise

    def draw(state: tuple[Chains, Array], key: Array) -> tuple[Any, Chains]:
        def step(number: Array, state: tuple[Chains, Array]) -> tuple[Chains, Array]:
            (chains, moves), width = state, for_line + jumps * for_jump
            uniform = uniform_like(jax.random.fold_in(key, number), moves, CHAINS, width)
            chains, moved = _line_step(uniform[:, :for_line], target, chains)
            uniform = uniform[:, for_line:].reshape(CHAINS, jumps, for_jump).swapaxes(0, 1)
            return _jump(uniform, target, chains, found.mixture), moves + moved.mean(
                dtype=moves.dtype
            )

        state = jax.lax.fori_loop(0, thin, step, state)
        return state, state[0]

    # The cold walks go on, except that one which met a NaN comes first.
    first = jnp.argsort(~jnp.isnan(found.ends.log_f))[:CHAINS]
    start = jax.tree.map(lambda x: x[first], found.ends), jnp.zeros((), target.box.dtype)
    keys = jax.random.split(key, draws + draws // 4)
    (_, moves), states = jax.lax.scan(draw, start, keys)
    kept = jax.tree.map(lambda x: x[-draws:].swapaxes(0, 1).reshape(-1, *x.shape[2:]), states)
    return kept, moves / (len(keys) * thin)


def _line_step(uniform: Array, target: Target, chains: Chains) -> tuple[Chains, Array]:
    """Move each half of the chains in turn, along directions that the other half may suggest."""
    half, dimension = CHAINS // 2, target.box.dimension

    def move(uniform: Array, chain: Chains, others: Array) -> tuple[Chains, Array]:
        kind, picks = uniform[4], uniform[5:7]
        axis = jnp.arange(dimension) == (picks[0] * dimension).astype(int)
        between = jnp.subtract(*others[(picks * half).astype(int)])
        direction = jnp.where(kind < 0.75, axis, ndtri(uniform[7:]))
        direction = jnp.where((kind < 0.5) & between.any(), between, direction)
        return chords.move_along(uniform[:4], target, chain, direction)

    def move_half(chains: Chains, uniform: Array) -> tuple[Chains, Array]:
        moving = jax.tree.map(lambda x: x[:half], chains)
        moving, moved = jax.vmap(move, (0, 0, None))(uniform, moving, chains.units[half:])
        return jax.tree.map(lambda x, new: jnp.concatenate([x[half:], new]), chains, moving), moved

    return jax.lax.scan(move_half, chains, uniform.reshape(2, half, -1))


def _jump(uniform: Array, target: Target, chains: Chains, mixture: Mixture) -> Chains:
    """Independence Metropolis steps, which cross the gaps that a line would rarely aim through."""
    totals = jnp.cumsum(mixture.shares)

    def jump(state: tuple[Chains, Array], uniform: Array) -> tuple[tuple[Chains, Array], None]:
        chains, log_q = state
        units = mixture.draw(uniform[:, 2:], jnp.argmax(totals > uniform[:, :1] * totals[-1], 1))
        new_log_q = mixture.log_prob(units)
        chains, moved = chains.accept(
            uniform[:, 1], Chains(units, target(units)), log_q - new_log_q
        )
        return (chains, jnp.where(moved, new_log_q, log_q)), None

    return jax.lax.scan(jump, (chains, mixture.log_prob(chains.units)), uniform)[0][0]
