"""The Markov chains that Chapter 5 of the thesis compares its samplers with."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from copulax.polya.box import check_count
from copulax.polya.samplers.metropolis import Chains
from copulax.polya.samplers.run import Run
from copulax.polya.samplers.target import Target

Move = Callable[[Chains, Array, Array], tuple[Chains, Array]]
"""Maps a chain, a key and the step's number to the chain after it, and whether that moved."""


@eqx.filter_jit
def random_walk(
    key: Array,
    log_density: Callable[[Array], Any],
    lower: Any,
    upper: Any,
    *,
    step: float = 0.02,
    inner: int | None = None,
    draws: int = 5000,
    burn_in: int = 1000,
    start: Any = None,
) -> Run:
    """Metropolis with normal steps, whose deviation is the share `step` of each side of the box.

    With `inner`, a draw is a Gibbs sweep that takes so many steps along each coordinate in turn.
    """
    target = Target.of(log_density, lower, upper)
    dimension, dtype = target.box.dimension, target.box.dtype
    axes = jnp.ones((1, dimension), dtype)
    if inner is not None:
        axes = jnp.repeat(jnp.eye(dimension, dtype=dtype), inner, 0)

    def metropolis(chain: Chains, at: tuple[Array, Array]) -> tuple[Chains, Array]:
        units = chain.units + at[1]
        return chain.accept(at[0], Chains(units, target(units)))

    def sweep(chain: Chains, key: Array, _: Array) -> tuple[Chains, Array]:
        keys = jax.random.split(key)
        moves = step * axes * jax.random.normal(keys[0], axes.shape, dtype)
        uniform = jax.random.uniform(keys[1], (len(axes),), dtype)
        chain, moved = jax.lax.scan(metropolis, chain, (uniform, moves))
        return chain, moved.mean()

    return _chain(key, target, sweep, start, burn_in, draws, "random-walk", len(axes))


@eqx.filter_jit
def langevin(
    key: Array,
    log_density: Callable[[Array], Any],
    lower: Any,
    upper: Any,
    *,
    step: float = 0.05,
    cycles: int | None = None,
    draws: int = 5000,
    burn_in: int = 1000,
    start: Any = None,
) -> Run:
    """Unadjusted Langevin steps y + ε∇log f / 2 + √ε z, refused only where they leave the support.

    At step t, ε is `step` times t^-0.55, or else falls from `step` to 0 along `cycles` cosines.
    """
    target = Target.of(log_density, lower, upper)
    box = target.box

    def move(chain: Chains, key: Array, number: Array) -> tuple[Chains, Array]:
        size = step * (number + 1) ** -0.55
        if cycles is not None:
            size = step * (1 + jnp.cos(math.pi * (number * cycles / (burn_in + draws) % 1))) / 2
        variances = size / (box.upper - box.lower) ** 2  # On the cube.
        noise = jax.random.normal(key, chain.units.shape, box.dtype)
        units = chain.units + variances * jax.grad(target)(chain.units) / 2 + variances**0.5 * noise
        return chain.accept(jnp.zeros((), box.dtype), Chains(units, target(units)))

    return _chain(key, target, move, start, burn_in, draws, "langevin", 2)


def _chain(
    key: Array,
    target: Target,
    move: Move,
    start: Any,
    burn_in: int,
    draws: int,
    name: str,
    cost: int,
) -> Run:
    check_count("draws", draws, 4, 10**7)
    check_count("burn_in", burn_in, 0, 10**7)
    (start_key, key), steps = jax.random.split(key), burn_in + draws

    def step(chain: Chains, at: tuple[Array, Array]) -> tuple[Chains, tuple[Chains, Array]]:
        chain, moved = move(chain, *at)
        return chain, (chain, moved)

    units = target.box.starts(start_key, start, 1, 1)[0]
    at = jax.random.split(key, steps), jnp.arange(steps, dtype=units.dtype)
    path = jax.lax.scan(step, Chains(units, target(units)), at)[1]
    kept, moved = jax.tree.map(lambda x: x[burn_in:], path)
    facts = {"method": name, "evaluations": steps * cost, "acceptance": moved.mean()}
    return Run.of(target.box, *kept, **facts)


BY_NAME = {"random-walk": random_walk, "langevin": langevin}
