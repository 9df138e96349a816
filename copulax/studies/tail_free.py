"""The linear dependent tail-free process of Jara and Hanson (2011), by Metropolis within Gibbs.

y = x·β + σ z. The law of z is a tree over the standard normal's quantiles, with its median at 0,
in which a node of level m sends z left with probability sigmoid(x·b). In an orthonormal basis,
b ~ N(0, 2 / (c m²)) and c ~ Gamma(1, 1). The prior of β and log σ is flat.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.numerics import normal
from copulax.numerics.elementary import softplus
from copulax.numerics.precision import matmul
from copulax.polya.regression.laws import Histogram, leaf_of
from copulax.polya.regression.windows import domain
from copulax.studies.density_baselines import edges_of, histogram, least_squares, orthonormal

LEVELS = 5
_LEAVES, _DRAWS = 2**LEVELS, 40
# Node k has the children 2k and 2k + 1. The root, node 1, always splits evenly.
_NODE_LEVELS = np.array([max(node, 1).bit_length() for node in range(_LEAVES)])
_SHIFTS = np.arange(LEVELS - 1, dtype=np.int32)[:, None]


class _State(NamedTuple):
    centre: Array  # β, then log σ.
    splits: Array  # b, with a row for each node.
    precision: Array  # c.
    log_step: Array  # Of the proposals for `centre`.
    factors: Array  # The log-likelihood's terms, one for each node.


@functools.partial(jax.jit, static_argnames=("degree", "sweeps"))
def tail_free(
    key: Array, x: Array, y: Array, queries: Array, degree: int = 1, sweeps: int = 3000
) -> Histogram:
    """The posterior mean laws, with x's powers up to `degree`. A third of `sweeps` is burn-in."""
    powers = lambda rows: jnp.hstack([(rows - x.mean(0)) ** (k + 1) for k in range(degree)])  # noqa: E731
    design, new = orthonormal(powers(x), powers(queries))
    slopes, sd = least_squares(design, y)
    draws = _posterior(key, design, (y - matmul(design, slopes)) / sd, sweeps)
    lower, length = domain(y, 0.5)
    errors = (edges_of(lower, length) - matmul(new, slopes)[:, None]) / sd

    def add(total: Array, draw: _State) -> tuple[Array, None]:
        nodes, signs = _path(jnp.arange(_LEAVES))
        logits = matmul(new, draw.splits.T)[:, nodes]
        leaves = jax.nn.sigmoid(signs * logits).prod(axis=1) / 2
        z = (errors - matmul(new, draw.centre[:-1])[:, None]) * jnp.exp(-draw.centre[-1])
        below = Histogram.of(0.0, 1.0, leaves, False).cdf(normal.cdf(z.T)).T
        return total + jnp.diff(below), None

    return histogram(lower, length, jax.lax.scan(add, jnp.zeros_like(errors[:, 1:]), draws)[0])


def _path(leaf: Array) -> tuple[Array, Array]:
    """The nodes between the root and each leaf, with 1 for a left turn and -1 for a right."""
    child = (leaf + _LEAVES) >> _SHIFTS
    return child >> 1, 1 - 2 * (child & 1)


def _posterior(key: Array, design: Array, y: Array, sweeps: int) -> _State:
    (rows, terms), dtype = design.shape, y.dtype
    weights = jnp.asarray(_NODE_LEVELS**2 / 2, dtype)
    information = jnp.asarray(rows / 2.0 ** (_NODE_LEVELS + 1), dtype)

    def likelihood(centre: Array, splits: Array) -> Array:
        """The normal density's term takes the place of node 0, which does not exist."""
        z = (y - matmul(design, centre[:-1])) * jnp.exp(-centre[-1])
        nodes, signs = _path(leaf_of(normal.cdf(z), _LEAVES))
        logits = jnp.take_along_axis(matmul(splits, design.T), nodes, axis=0)
        factors = jax.ops.segment_sum(-softplus(-signs * logits).ravel(), nodes.ravel(), _LEAVES)
        return factors.at[0].set(-jnp.sum(z * z) / 2 - rows * centre[-1])

    def sweep(state: _State, key: Array, adapting: Array) -> _State:
        centre, splits, precision, log_step, factors = state
        keys = jax.random.split(key, 3)
        noise = jax.random.normal(keys[0], (_LEAVES + 1, terms + 1), dtype)
        hurdles = -jax.random.exponential(keys[1], (_LEAVES + 1,), dtype)

        moved = centre + jnp.exp(log_step) * noise[-1]
        new = likelihood(moved, splits)
        accepted = jnp.sum(new - factors) > hurdles[-1]
        centre, factors = jnp.where(accepted, moved, centre), jnp.where(accepted, new, factors)
        log_step += adapting * (accepted.astype(dtype) - 0.25) / 10

        # Given the centre, the nodes are independent logistic regressions.
        steps = 2.4 / jnp.sqrt(terms * (precision * weights + information))
        moved = splits + steps[:, None] * noise[:-1, :-1]
        new = likelihood(centre, moved)
        prior = precision * weights * jnp.sum(splits**2 - moved**2, axis=1) / 2
        accepted = new - factors + prior > hurdles[:-1]
        splits = jnp.where(accepted[:, None], moved, splits)
        factors = jnp.where(accepted, new, factors)

        rate = 1 + jnp.sum((weights[:, None] * splits**2)[2:]) / 2
        precision = jax.random.gamma(keys[2], 1 + (_LEAVES - 2) * terms / 2, dtype=dtype) / rate
        return _State(centre, splits, precision, log_step, factors)

    def stretch(state: _State, turn: tuple[Array, Array]) -> tuple[_State, _State]:
        keys = jax.random.split(turn[0], -(-sweeps // len(burning)))
        state = jax.lax.scan(lambda state, key: (sweep(state, key, turn[1]), None), state, keys)[0]
        return state, state

    burning = jnp.arange(3 * _DRAWS // 2) < _DRAWS // 2
    centre, splits = jnp.zeros(terms + 1, dtype), jnp.zeros((_LEAVES, terms), dtype)
    precision, log_step = jnp.array([1, -np.log(rows) / 2], dtype)
    first = _State(centre, splits, precision, log_step, likelihood(centre, splits))
    states = jax.lax.scan(stretch, first, (jax.random.split(key, len(burning)), burning))[1]
    return jax.tree.map(lambda values: values[-_DRAWS:], states)
