"""Sums and maxima over all partitions of a few items, by recursion over subsets.

A subset is an integer's bits. With Z_k(S) the total over partitions of S into k groups,

    Z_k(S) = Σ w(T) Z_(k-1)(S - T),  over the T within S that hold S's highest item.

The lowest bits are taken together, so that each step of the recursion is one small matrix product.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.precision import matmul

_LOW_BITS = 5


class Algebra(NamedTuple):
    """How weights combine: across partitions by `add`, and within one in `product`."""

    zero: float
    one: float
    add: Callable[[Array, Array], Array]
    product: Callable[[Array, Array], Array]


SUM = Algebra(0.0, 1.0, jnp.add, matmul)
BEST = Algebra(-np.inf, 0.0, jnp.maximum, lambda z, w: jnp.max(z[:, None] + w.T, axis=-1))


def membership(count: int) -> np.ndarray:
    """Whether each subset holds each item, of shape (2^count, count)."""
    return (np.arange(1 << count)[:, None] >> np.arange(count)) & 1


@functools.cache
def _splits(bits: int) -> tuple[Any, Any]:
    """Each S > 0 in increasing order, beside each part of it that holds its highest item."""
    whole = part = np.zeros(1, np.int32)
    for bit in 1 << np.arange(bits):
        whole = np.concatenate([whole, whole + bit, whole + bit])
        part = np.concatenate([part, part, part + bit])
    order = np.argsort(whole, kind="stable")
    order = order[part[order] > whole[order] - part[order]]
    return whole[order], part[order]


def totals(weights: Array, algebra: Algebra, counted: bool = True) -> Array:
    """Z of shape (count + 1, 2^count), or unless `counted` its total over k in a single row."""
    count = len(weights).bit_length() - 1
    low = min(count, _LOW_BITS)
    rest, whole = np.ogrid[: 1 << low, : 1 << low]
    within, blocks = rest & whole == rest, weights.reshape(-1, 1 << low)

    def extended(z: Array, block: Array, allowed: np.ndarray) -> Array:
        """Add a group, with these high bits and any allowed low ones."""
        z = algebra.product(z, jnp.where(allowed, block[whole ^ rest], algebra.zero))
        return jnp.pad(z[:-1], ((1, 0), (0, 0)), constant_values=algebra.zero) if counted else z

    def step(z: Array, split: tuple[Array, Array]) -> tuple[Array, None]:
        high, part = split
        return z.at[high].set(
            algebra.add(z[high], extended(z[high - part], blocks[part], within))
        ), None

    z = jnp.full((len(blocks), count + 1 if counted else 1, 1 << low), algebra.zero, weights.dtype)
    empty, highest = z[0].at[0, 0].set(algebra.one), within & (whole - rest > rest)
    first = jax.lax.fori_loop(
        0, low, lambda _, z: algebra.add(empty, extended(z, blocks[0], highest)), empty
    )
    z = jax.lax.scan(step, z.at[0].set(first), _splits(count - low))[0]
    return z.swapaxes(0, 1).reshape(-1, len(weights))


def best_partition(scores: Array, bonus: Array | None = None) -> Array:
    """The labels that maximise the sum of their groups' scores, plus `bonus[groups]`."""
    best = totals(scores, BEST, counted=bonus is not None)
    count, subsets = len(scores).bit_length() - 1, jnp.arange(len(scores))

    def take(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        left, groups = state
        groups = jnp.maximum(groups - 1, 0)
        allowed = (subsets & left == subsets) & (subsets & (left & -left) > 0)
        group = jnp.argmax(jnp.where(allowed, scores + best[groups, left ^ subsets], -jnp.inf))
        return (left ^ group, groups), group

    groups = jnp.array(0) if bonus is None else jnp.argmax(best[:, -1] + bonus[: count + 1])
    taken = jax.lax.scan(take, (subsets[-1], groups), length=count)[1]
    return jnp.argmax((taken[:, None] >> np.arange(count)) & 1, axis=0)
