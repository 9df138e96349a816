"""Markov chains for the Dirichlet process model. Each works under `jit` and `vmap`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.bayes.dirichlet import moves
from copulax.bayes.dirichlet.prior import (
    THESIS_PRIOR,
    Grid,
    GroupingPrior,
    log_group_factors,
    native_base,
)
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.numerics.categorical import draw_index

_SPLIT_MERGES, _AUXILIARIES, _ETA_STEP = 2, 2, 0.4
_compiled = functools.partial(jax.jit, static_argnames=("draws", "warmup", "prior", "slots"))


class Chain(NamedTuple):
    """Draws along the first axis.

    Attributes:
        labels, family, tau: Each cluster's group, index in the tables' `names`, and tau.
        groups: The number of groups.
        score: The partition's log density, up to a constant.
        concentration: Of the process, where it is not integrated out.
        crowded: Whether the groups ever came near to filling the slots. If so, run with more.
    """

    labels: Array
    family: Array
    tau: Array
    groups: Array
    score: Array
    concentration: Array | None
    crowded: Array


@_compiled
def collapsed_chain(
    key: Array,
    tables: GroupingTables,
    draws: int = 2000,
    warmup: int = 500,
    prior: GroupingPrior = GroupingPrior(),  # noqa: B008
    slots: int = 48,
) -> Chain:
    """Gibbs sweeps and split-merge moves, with the concentration integrated out.

    Split-merge moves and new groups integrate the copulas out too. A move to a present group is
    instead given an exact draw of its copula, which has the same posterior and no integral.
    """
    values, grid, slots = tables.values, Grid.of(tables, prior.base), _room(tables, slots)
    log_factors = jnp.asarray(log_group_factors(len(values), *prior.concentration), values.dtype)
    offer_key, key = jax.random.split(key)

    def alone(cluster: tuple[Array, Array]) -> tuple[Array, Array]:
        log_joint = grid.log_joint(cluster[1]).ravel()
        levels = jax.random.uniform(cluster[0], (warmup + draws,), values.dtype)
        return draw_index(levels, log_joint), jax.nn.logsumexp(log_joint)

    offers, log_alone = jax.lax.map(alone, (jax.random.split(offer_key, len(values)), values))

    def sweep(key: Array, labels: Array, _: None, step: Array) -> tuple[Any, ...]:
        def offer(j: Array, _: Array, __: Array, groups: Array) -> tuple[Array, Array]:
            return offers[j, step][None], (
                log_alone[j] + log_factors[groups + 1] - log_factors[groups]
            )[None]

        def jump(labels: Array, key: Array) -> tuple[Array, None]:
            return moves.split_or_merge(key, values, grid, log_factors, labels, slots), None

        keys = jax.random.split(key, 2 + _SPLIT_MERGES)
        labels = jax.lax.scan(jump, labels, keys[2:])[0] if len(values) > 1 else labels
        atoms, score = moves.redraw_atoms(keys[0], values, grid, labels, slots)
        following = moves.reassign(keys[1], values, grid, labels, atoms, offer)
        return following, None, (labels, atoms, score, None)

    return _run(key, tables, sweep, None, draws, warmup, prior, slots)


@_compiled
def neal8_chain(
    key: Array,
    tables: GroupingTables,
    draws: int = 2000,
    warmup: int = 500,
    prior: GroupingPrior = THESIS_PRIOR,
    slots: int = 48,
) -> Chain:
    """Neal's algorithm 8 with Escobar and West's update: the thesis's Table 4.2, corrected."""
    values, fixed, slots = tables.values, Grid.of(tables, prior.base), _room(tables, slots)
    count, dtype = len(values), values.dtype

    def sweep(key: Array, labels: Array, hyper: tuple[Array, ...], _: Array) -> tuple[Any, ...]:
        (log_a, log_eta, log_base), keys = hyper, jax.random.split(key, 5)
        atoms, score = moves.redraw_atoms(
            keys[0], values, Grid(fixed.basis, log_base), labels, slots
        )
        used = jnp.bincount(labels, length=slots) > 0
        log_a = _escobar_west(keys[1], log_a, used.sum(), count, *prior.concentration)
        if prior.hyperprior:
            log_eta, log_base = _move_eta(keys[2], tables, prior, log_eta, log_base, atoms, used)
        levels = jax.random.uniform(keys[3], (count, _AUXILIARIES), dtype)
        auxiliaries = draw_index(levels, log_base.ravel())

        def offer(j: Array, alone: Array, own: Array, _: Array) -> tuple[Array, Array]:
            fresh = auxiliaries[j].at[0].set(jnp.where(alone, own, auxiliaries[j, 0]))
            return fresh, fixed.at(values[j], fresh) + log_a - jnp.log(_AUXILIARIES)

        following = moves.reassign(keys[4], values, fixed, labels, atoms, offer)
        return following, (log_a, log_eta, log_base), (labels, atoms, score, jnp.exp(log_a))

    hyper = jnp.zeros((), dtype), jnp.zeros((3, len(tables.names)), dtype), fixed.log_base
    return _run(key, tables, sweep, hyper, draws, warmup, prior, slots)


def _room(tables: GroupingTables, slots: int) -> int:
    return min(slots, len(tables.values))


def _escobar_west(
    key: Array, log_a: Array, groups: Array, count: int, shape: float, rate: float
) -> Array:
    keys, dtype = jax.random.split(key, 3), log_a.dtype
    rate_given = rate - jnp.log(jax.random.beta(keys[0], jnp.exp(log_a) + 1, count, dtype=dtype))
    odds = (shape + groups - 1) / (count * rate_given)
    larger = jax.random.uniform(keys[1], dtype=dtype) < odds / (1 + odds)
    shape_given = (shape + groups - 1 + larger).astype(dtype)
    return jax.random.loggamma(keys[2], shape_given, dtype=dtype) - jnp.log(rate_given)


def _move_eta(
    key: Array,
    tables: GroupingTables,
    prior: GroupingPrior,
    log_eta: Array,
    log_base: Array,
    atoms: Array,
    used: Array,
) -> tuple[Array, Array]:
    """A Metropolis step whose proposal keeps the normal prior, so that only the atoms judge it."""
    shock_key, level_key = jax.random.split(key)
    shock = prior.hyperprior * jax.random.normal(shock_key, log_eta.shape, log_eta.dtype)
    proposed = (1 - _ETA_STEP**2) ** 0.5 * log_eta + _ETA_STEP * shock
    base = native_base(tables, proposed)
    gain = jnp.sum((base - log_base).ravel()[atoms], where=used)
    accepted = jnp.log(jax.random.uniform(level_key)) < gain
    return jnp.where(accepted, proposed, log_eta), jnp.where(accepted, base, log_base)


def _run(
    key: Array,
    tables: GroupingTables,
    sweep: Callable[..., tuple[Any, ...]],
    hyper: Any,
    draws: int,
    warmup: int,
    prior: GroupingPrior,
    slots: int,
) -> Chain:
    count, dtype = len(tables.values), tables.values.dtype
    start_key, sweep_key, jitter_key = jax.random.split(key, 3)

    def step(state: tuple[Array, Any], number: Array) -> tuple[Any, Any]:
        labels, hyper, record = sweep(jax.random.fold_in(sweep_key, number), *state, number)
        return (labels, hyper), record

    start = jax.random.permutation(start_key, count) % (count if slots == count else slots // 2)
    path = jax.lax.scan(step, (start, hyper), jnp.arange(warmup + draws))[1]
    labels, atoms, score, concentration = jax.tree.map(lambda leaf: leaf[warmup:], path)

    groups = jax.vmap(lambda own: jnp.sum(jnp.bincount(own, length=slots) > 0))(labels)
    score += jnp.asarray(log_group_factors(count, *prior.concentration), dtype)[groups]
    edges = jnp.asarray(tables.rule[1], dtype)
    half, node = jnp.divmod(atoms, len(edges) - 1)
    z = edges[node] + jax.random.uniform(jitter_key, node.shape, dtype) * jnp.diff(edges)[node]
    by_slot = jnp.asarray(tables.owners)[half], jnp.asarray(tables.signs, dtype)[half] * jnp.tanh(z)
    family, tau = (jnp.take_along_axis(each, labels, axis=1) for each in by_slot)
    crowded = (slots < count) & (groups.max() > 0.75 * slots)
    return Chain(labels, family, tau, groups, score, concentration, crowded)
