"""The occupied nodes of a repeated halving of the unit cube, in memory that follows the points.

A point's code interleaves the bits of its coordinates, so it spells the turns from the root to
the point's leaf. Among sorted codes, each pair of neighbours parts at one fork. Only forks and
leaves are stored: between two of them all of the points turn the same way.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def depth_limit(dimension: int, dtype: Any) -> int:
    """The most halvings that a code can hold, and that coordinates can resolve."""
    precision = jnp.finfo(dtype)
    return min(precision.bits - 2, dimension * precision.nmant)


class Nodes(NamedTuple):
    """Tables with a row for each of n forks, then each of n leaves, then the empty node.

    Attributes:
        code: That of some point in the node.
        height: The bit of the code at which a fork parts its points; -1 elsewhere.
        top: The height of the fork above. Unused rows have -1.
        children: The rows of a fork's two children, with shape (n, 2).
        root: The row that holds every point.
    """

    code: Array
    height: Array
    top: Array
    children: Array
    root: Array

    @property
    def empty(self) -> int:
        return self.code.shape[-1] - 1

    def child_sums(self, leaf: Array, values: Array, depth: int) -> Array:
        """The sums of the points' values in each node's two children, with shape (rows, 2).

        A leaf's sum is in its first column. Adding upward keeps a tiny node exact beside a large
        one, where a difference of running totals would cancel.
        """
        forks = len(self.children)
        leaves = jax.ops.segment_sum(values, leaf, forks)
        sums = jnp.pad(leaves, (forks, 1))
        left, right = self.children.T

        def add(_: int, sums: Array) -> Array:
            return sums.at[:forks].set(sums[left] + sums[right])

        sums = jax.lax.fori_loop(0, min(depth, forks), add, sums)
        return jnp.concatenate([sums[self.children], jnp.pad(leaves[:, None], ((0, 1), (0, 1)))])


def find_nodes(units: Array, kept: Array, depth: int) -> tuple[Nodes, Array]:
    """The nodes of the `kept` points of [0, 1]ᵏ, and each point's leaf (n if it is not kept)."""
    beyond = 1 << depth
    n = min(len(units), beyond)
    codes = jnp.where(kept, _encode(units, depth), beyond)
    distinct = jnp.sort(jnp.append(codes, beyond), stable=False)
    repeated = jnp.append(False, distinct[1:] == distinct[:-1])
    distinct = jnp.sort(jnp.where(repeated, beyond, distinct), stable=False)[: n + 1]
    code = distinct[:-1]
    height = 8 * code.dtype.itemsize - 1 - jax.lax.clz(code ^ distinct[1:])

    corner = code >> (height + 1) << (height + 1)
    past = corner + (1 << jnp.minimum(height + 1, depth))
    places = jnp.searchsorted(code, jnp.concatenate([corner, past, codes]))
    start, stop, leaf = jnp.split(places, [n, 2 * n])
    index = jnp.arange(n, dtype=start.dtype)
    start, stop = jnp.append(start, index), jnp.append(stop, index + 1)
    used = jnp.append((height >= 0) & (height < depth), code < beyond)

    # A node hangs from the lower of the two forks that bound its points.
    before, after = jnp.where(start > 0, height[start - 1], depth + 1), height[stop - 1]
    parent = jnp.where(used, jnp.where(before < after, start - 1, stop - 1), n)
    side = (before < after).astype(parent.dtype)
    children = jnp.full((n, 2), 2 * n, parent.dtype)
    children = children.at[parent, side].set(jnp.arange(2 * n, dtype=parent.dtype), mode="drop")
    nodes = Nodes(
        code=jnp.append(code, distinct),
        height=jnp.pad(height.astype(np.int32), (0, n + 1), constant_values=-1),
        top=jnp.append(jnp.where(used, jnp.minimum(before, after), -1), -1).astype(np.int32),
        children=children,
        root=children[jnp.argmax(height), 0],  # The last point parts from `beyond` above the root.
    )
    return nodes, jnp.where(kept, leaf, n)


def _encode(units: Array, depth: int) -> Array:
    dimension = units.shape[-1]
    levels = -(-depth // dimension)
    whole = np.int64 if units.dtype == np.float64 else np.int32
    cells = jnp.clip((units.T * 2.0**levels).astype(whole), 0, (1 << levels) - 1)

    def append_turn(code: Array, split: Array) -> tuple[Array, None]:
        turn = cells[split % dimension] >> (levels - 1 - split // dimension) & 1
        return 2 * code + turn, None

    return jax.lax.scan(append_turn, jnp.zeros_like(cells[0]), jnp.arange(depth, dtype=whole))[0]
