"""The finite Pólya tree on a box (section 1.7.2 of the thesis)."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics.arguments import sample_shape
from copulax.numerics.incomplete import log_gamma
from copulax.numerics.precision import epsilon
from copulax.polya.nodes import Nodes
from copulax.polya.random_density import RandomDensity

_CHUNK = 256


class _Walk(NamedTuple):
    """Points on their way down. Coordinates lie along the first axis."""

    node: Array
    within: Array  # The place in the present cell, from 0 to 1.
    corner: Array  # The image of that cell.
    width: Array
    density: Array
    keys: Array | None


class PolyaTree(RandomDensity):
    """A random density on a box, which is halved repeatedly along each coordinate in turn.

    Attributes:
        counts: The weight that goes left and right where each of the `nodes` splits.
        alpha: The prior's Beta parameter at each halving.
        key: What fixes the splits of a drawn density.
    """

    nodes: Nodes
    counts: Array
    alpha: Array
    key: Array | None = None

    def log_prob(self, x: Any) -> Array:
        """The log density, which is -∞ outside the box. Cells are half-open, the last closed."""
        return _log_prob(self, self._points(x))

    def cdf(self, x: Any) -> Array:
        """The distribution function, in one dimension."""
        return _cdf(self, self._numbers(x, "cdf"))

    def icdf(self, q: Any) -> Array:
        """The quantile function, in one dimension."""
        return _from_uniform(self, self._numbers(q, "icdf"))

    def warp(self, uniform: Any) -> Array:
        """Points of the unit cube, moved so that they follow the density and stay evenly spread."""
        return _from_uniform(self, self._points(uniform))

    def sample(self, key: Array, shape: int | tuple[int, ...] = ()) -> Array:
        """Independent points."""
        shape = sample_shape(shape) + self.lower.shape
        return self.warp(jax.random.uniform(key, shape, self.alpha.dtype))

    def draw(self, key: Array) -> "PolyaTree":
        """One random density. Its splits are drawn as they are visited, so it takes no memory."""
        return dataclasses.replace(self, key=key)

    @property
    def log_marginal_likelihood(self) -> Array:
        """The log density of the points under the prior, with weights counted as frequencies."""
        return log_marginal_likelihoods(self, self.alpha[None])[0]

    def counts_at(self, split: Any, node: Array) -> tuple[Array, Array, Array, Array]:
        """The weights that go left and right at this halving, and the nodes that they reach."""
        nodes, bit = self.nodes, len(self.alpha) - 1 - split
        forks = nodes.height[node] == bit
        all_right = nodes.code[node] >> bit & 1 == 1
        left, right = self.counts[node, 0], self.counts[node, 1]
        return (
            jnp.where(forks, left, jnp.where(all_right, 0, left + right)),
            jnp.where(forks, right, jnp.where(all_right, left + right, 0)),
            jnp.where(forks, nodes.children[node, 0], jnp.where(all_right, nodes.empty, node)),
            jnp.where(forks, nodes.children[node, 1], jnp.where(all_right, node, nodes.empty)),
        )

    def transport(self, units: Array, warping: bool, depth: Any = None) -> tuple[Array, Array]:
        """Map (n, k) points of the unit cube from the uniform law to the tree's, or else back.

        Also returns the log density on the cube. `depth`, which may be traced, ends the descent.
        """

        def descend(split: Any, walk: _Walk) -> _Walk:
            axis = split % units.shape[1]
            left, right, left_node, right_node = self.counts_at(split, walk.node)
            left, right = left + self.alpha[split], right + self.alpha[split]
            keys = None
            if walk.keys is not None:
                keys, left, right = jax.vmap(_draw_split)(walk.keys, left, right)
            left, right = left / (left + right), right / (left + right)
            within = walk.within[axis]
            cut = left if warping else 0.5
            turn = within >= cut
            share = jnp.where(turn, right, left)
            within = (within - turn * cut) / (share if warping else 0.5)
            step, shrink = (0.5, 0.5) if warping else (left, share)
            return _Walk(
                jnp.where(turn, right_node, left_node),
                walk.within.at[axis].set(jnp.minimum(within, below_one)),
                walk.corner.at[axis].add(turn * step * walk.width[axis]),
                walk.width.at[axis].multiply(shrink),
                walk.density * 2 * share,
                None if keys is None else jnp.where(turn, keys[:, 1], keys[:, 0]),
            )

        below_one = 1 - epsilon(units) / 2
        within, each = jnp.clip(units.T, 0, below_one), (len(units),)
        start = _Walk(
            jnp.broadcast_to(self.nodes.root, each),
            within,
            jnp.zeros_like(within),
            jnp.ones_like(within),
            jnp.ones(each, units.dtype),
            None if self.key is None else jnp.broadcast_to(_typed(self.key), each),
        )
        end = jax.lax.fori_loop(0, len(self.alpha) if depth is None else depth, descend, start)
        return (end.corner + end.width * end.within).T, jnp.log(end.density)


def _typed(key: Array) -> Array:
    return jax.random.wrap_key_data(key) if key.dtype == np.uint32 else key


def _draw_split(key: Array, left: Array, right: Array) -> tuple[Array, Array, Array]:
    keys = jax.random.split(key, 3)
    shares = jax.nn.softmax(
        jax.random.loggamma(keys[2], jnp.stack([left, right]), None, left.dtype)
    )
    return keys[:2], shares[0], shares[1]


def _from_box(tree: PolyaTree, x: Array) -> tuple[Array, Array, Array]:
    rows = x.astype(tree.alpha.dtype).reshape(-1, tree.lower.size)
    return rows, *tree.transport((rows - tree.lower) / (tree.upper - tree.lower), warping=False)


@jax.jit
def _log_prob(tree: PolyaTree, x: Array) -> Array:
    rows, _, log_density = _from_box(tree, x)
    log_density -= jnp.log(tree.upper - tree.lower).sum()
    outside = ((rows < tree.lower) | (rows > tree.upper)).any(-1)
    log_density = jnp.select([jnp.isnan(rows).any(-1), outside], [jnp.nan, -jnp.inf], log_density)
    return log_density.reshape(x.shape[: x.ndim - tree.lower.ndim])


@jax.jit
def _cdf(tree: PolyaTree, x: Array) -> Array:
    rows, uniform, _ = _from_box(tree, x)
    return jnp.where(rows >= tree.upper, 1, uniform).reshape(x.shape)


@jax.jit
def _from_uniform(tree: PolyaTree, uniform: Array) -> Array:
    rows = uniform.astype(tree.alpha.dtype).reshape(-1, tree.lower.size)
    x = tree.lower + (tree.upper - tree.lower) * tree.transport(rows, warping=True)[0]
    x = jnp.where(rows == 1, tree.upper, jnp.minimum(x, tree.upper))
    return jnp.where((rows >= 0) & (rows <= 1), x, jnp.nan).reshape(uniform.shape)


@jax.jit
def log_marginal_likelihoods(tree: PolyaTree, alphas: Array) -> Array:
    """The tree's, for each row of `alphas` in place of its own."""
    nodes, depth = tree.nodes, len(tree.alpha)
    count = len(nodes.code) + -len(nodes.code) % _CHUNK

    def add_split(split: Any, total: Array) -> Array:
        alpha, bit = alphas[:, split, None], depth - 1 - split
        # Most rows of the tables lie at other levels, so only these few are visited.
        present = (nodes.height <= bit) & (bit < nodes.top)
        places = jnp.flatnonzero(present, size=count, fill_value=nodes.empty).reshape(-1, _CHUNK)

        def add_chunk(chunk: Any, total: Array) -> Array:
            left, right, *_ = tree.counts_at(split, places[chunk])
            terms = _rising(alpha, left) + _rising(alpha, right) - _rising(2 * alpha, left + right)
            terms += (left + right) * math.log(2)
            return total + jnp.where(places[chunk] < nodes.empty, terms, 0).sum(axis=1)

        def if_filled(chunk: Any, total: Array) -> Array:
            filled = places[chunk, 0] < nodes.empty
            return jax.lax.cond(filled, add_chunk, lambda _, total: total, chunk, total)

        return jax.lax.fori_loop(0, len(places), if_filled, total)

    uniform = -tree.counts[nodes.root].sum() * jnp.log(tree.upper - tree.lower).sum()
    return jax.lax.fori_loop(0, depth, add_split, jnp.full(len(alphas), uniform))


def _rising(start: Array, count: Array) -> Array:
    return log_gamma(start + count) - log_gamma(start)
