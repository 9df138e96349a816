"""The adaptive sampler's proposal: a centred tree that is fitted to importance weights."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import tiny
from copulax.polya.centred import CentredTree, Frame
from copulax.polya.nodes import depth_limit, find_nodes
from copulax.polya.samplers.weights import effective_size, normalised
from copulax.polya.tree import PolyaTree

_ALPHA = 2.0
_LEAST_COUNT = 2  # A node with fewer effective points splits evenly.
_CROWD = 128  # The descent ends below the last level with a fork for this many points.
_BISECTIONS = 14


def tempered(log_f: Array, log_q: Array, wanted: float) -> tuple[Array, Array]:
    """Weights f^β / q and β, which is as near to 1 as leaves the `wanted` effective size."""
    log_f -= jnp.nanmax(log_f)

    def weights(log_beta: Array) -> Array:
        return normalised(jnp.exp(log_beta) * log_f - log_q)

    def bisect(_: int, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        log_beta, step = bracket
        enough = effective_size(weights(log_beta + step)) >= wanted
        return log_beta + enough * step, step / 2

    zero = jnp.zeros((), log_f.dtype)
    least = zero + math.log(tiny(log_f)) / 4
    tempering = effective_size(weights(zero)) < wanted
    start = (tempering * least, -least / 2)
    log_beta, _ = jax.lax.fori_loop(0, tempering * _BISECTIONS, bisect, start)
    return weights(log_beta), jnp.exp(log_beta)


def fit_proposal(shift: Array, points: Array, weights: Array) -> CentredTree:
    """A tree in which each node counts its own effective size, whatever its share of the weight."""
    n, dimension = points.shape
    # Where too few points are effective to span the space, look as far as their neighbours.
    blur = (effective_size(weights) < dimension + 1) * n ** (-2 / dimension)
    frame = Frame.of(points, weights, blur)

    depth = min(20 * dimension, 60, depth_limit(dimension, points.dtype))
    nodes, leaf = find_nodes((frame.to_cube(points)[0] + shift) % 1, weights**2 > 0, depth)
    masses = nodes.child_sums(leaf, weights, depth)
    squares = nodes.child_sums(leaf, weights**2, depth)
    counts = masses * (masses.sum(-1) / squares.sum(-1))[:, None]
    counts = jnp.where(counts.sum(-1, keepdims=True) >= _LEAST_COUNT, counts, 0)
    alpha = jnp.full(depth, _ALPHA, points.dtype)
    tree = PolyaTree(jnp.zeros_like(shift), jnp.ones_like(shift), nodes, counts, alpha)
    forks = jnp.bincount(nodes.height + 1, length=depth + 1)[1:]
    return CentredTree(frame, shift, tree, depth - jnp.argmax(forks * _CROWD >= n))
