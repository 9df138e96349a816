"""The moves of the Markov chains over partitions.

A cluster's label is a slot. A slot is free while it has no member, and else holds an atom.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from copulax.bayes.dirichlet.prior import Grid
from copulax.numerics.categorical import draw_index
from copulax.numerics.precision import matmul

Offer = Callable[[Any, Array, Array, Array], tuple[Array, Array]]
"""From a cluster's index, whether it was alone, its atom and the other groups' number, gives atoms
for a new group and their log weights."""


def redraw_atoms(
    key: Array, values: Array, grid: Grid, labels: Array, slots: int
) -> tuple[Array, Array]:
    """Each group's family and strength, jointly; and the sum of log (|S| - 1)! M(S)."""
    sizes, sums = jnp.bincount(labels, length=slots), jax.ops.segment_sum(values, labels, slots)
    used, levels = jnp.argsort(sizes == 0), jax.random.uniform(key, (slots, 2), values.dtype)

    def draw(place: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        (atoms, score), slot = state, used[place]
        atom, log_marginal = grid.draw(levels[place], sums[slot])
        return atoms.at[slot].set(atom), score + log_marginal + gammaln(
            sizes[slot].astype(score.dtype)
        )

    start = jnp.zeros(slots, int), jnp.zeros((), values.dtype)
    return jax.lax.fori_loop(0, jnp.sum(sizes > 0), draw, start)


def reassign(
    key: Array, values: Array, grid: Grid, labels: Array, atoms: Array, offer: Offer
) -> Array:
    """Move each cluster in turn to a group, given its atom, or to a new one."""
    slots, dtype = len(atoms), values.dtype

    def move(state: tuple[Array, Array], cluster: tuple[Array, ...]) -> tuple[Any, Array]:
        (sizes, atoms), (j, label, level) = state, cluster
        sizes = sizes.at[label].add(-1)
        fresh, log_fresh = offer(j, sizes[label] == 0, atoms[label], jnp.sum(sizes > 0))
        log_joined = jnp.log(sizes.astype(dtype)) + grid.at(values[j], atoms)
        choice = draw_index(level, jnp.concatenate([log_joined, log_fresh]))
        slot = jnp.where(choice < slots, choice, jnp.argmin(sizes))
        atom = jnp.concatenate([atoms, fresh])[choice]
        return (sizes.at[slot].add(1), atoms.at[slot].set(atom)), slot

    clusters = jnp.arange(len(labels)), labels, jax.random.uniform(key, labels.shape, dtype)
    return jax.lax.scan(move, (jnp.bincount(labels, length=slots), atoms), clusters)[1]


def split_or_merge(
    key: Array, values: Array, grid: Grid, log_factors: Array, labels: Array, slots: int
) -> Array:
    """Propose to split two clusters' group between them, or to merge their groups.

    The groups' copulas are integrated out. The other members are allocated one by one, each by its
    predictive density on the tables' own nodes, which is a rough guide but cheap.
    """
    count, dtype = len(labels), values.dtype
    order_key, level_key = jax.random.split(key)
    order = jnp.argsort(jax.random.uniform(order_key, (count,)))
    levels = jax.random.uniform(level_key, (count,), dtype)
    first, second = labels[order[:2]]
    splitting, involved = first == second, (labels == first) | (labels == second)
    queue, flat = order[jnp.argsort(~involved[order])], values.reshape(count, -1)

    def allocate(place: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        (moved, posteriors, sizes, log_chance), j = state, queue[place]
        predictive = jax.nn.logsumexp(posteriors + flat[j], axis=1)
        odds = jnp.diff(jnp.log(sizes) + predictive)[0]
        goes = jnp.where(splitting, levels[place] < jax.nn.sigmoid(odds), labels[j] == second)
        side = jnp.stack([~goes, goes])
        posteriors += side[:, None] * (flat[j] - predictive[:, None])
        log_chance += jax.nn.log_sigmoid(jnp.where(goes, odds, -odds))
        return moved.at[j].set(goes), posteriors, sizes + side, log_chance

    anchors = jax.nn.log_softmax(flat[order[:2]])
    start = jnp.arange(count) == order[1], anchors, jnp.ones(2, dtype), jnp.zeros((), dtype)
    moved, _, sizes, log_chance = jax.lax.fori_loop(2, involved.sum(), allocate, start)

    parts = jnp.stack([involved & ~moved, moved, involved]).astype(dtype)
    sums = matmul(parts, flat).reshape(3, *values.shape[1:])
    log_weights = jax.lax.map(grid.log_marginal, sums) + gammaln(jnp.append(sizes, sizes.sum()))
    members = jnp.bincount(labels, length=slots)
    merged = jnp.sum(members > 0) - ~splitting
    gain = log_factors[merged + 1] - log_factors[merged] - log_chance
    gain += log_weights[0] + log_weights[1] - log_weights[2]
    accepted = jnp.log(levels[0]) < jnp.where(splitting, gain, -gain)
    return jnp.where(accepted & moved, jnp.where(splitting, jnp.argmin(members), first), labels)
