"""A map of a density's modes: short random walks climb them and learn their shapes."""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp, ndtri

from copulax.numerics.precision import matmul
from copulax.polya.samplers.metropolis import Chains, uniform_like
from copulax.polya.samplers.target import Target
from copulax.polya.samplers.weights import normalised

COLD = 64  # Later walks are annealed, from temperatures that rise to the hottest.
_HOTTEST = 50.0
_DRAWS = 128  # From each component, to weigh it.
_DEGREES = 8
_ACCEPTANCE = 0.25
_EVEN_SHARE = 0.1  # Of the mixture, so that a chain can always leave a mode that has no mass.


class Mixture(NamedTuple):
    """Student's t laws on the cube's coordinates, with lower triangular scale matrices."""

    shares: Array
    centres: Array
    roots: Array
    inverses: Array

    @property
    def noise(self) -> int:
        """The uniform numbers that a draw takes."""
        return self.centres.shape[1] + _DEGREES // 2

    def draw(self, uniform: Array, components: Array) -> Array:
        """A point from each of these components."""
        for_spread, for_normal = jnp.split(uniform, [_DEGREES // 2], 1)
        z = ndtri(for_normal) / jnp.sqrt(-jnp.log(for_spread).mean(1, keepdims=True))
        return self.centres[components] + _times(self.roots[components], z)

    def log_prob(self, units: Array) -> Array:
        half = (_DEGREES + units.shape[1]) / 2
        z = matmul(self.inverses, units.T - self.centres[..., None])
        log_heights = jnp.log(self.shares) + jnp.log(jnp.diagonal(self.inverses, 0, 1, 2)).sum(1)
        log_probs = log_heights[:, None] - half * jnp.log(1 + jnp.sum(z**2, 1) / _DEGREES)
        constant = math.lgamma(half) - math.lgamma(_DEGREES / 2)
        return (
            logsumexp(log_probs, 0) + constant - units.shape[1] / 2 * math.log(_DEGREES * math.pi)
        )


class Survey(NamedTuple):
    """What the walks found.

    Attributes:
        ends: Where they stopped.
        mixture: A component for each walk, with shares that follow the density's mass.
        log_weights: Importance weights, whose mean is unbiased for the integral over the cube.
    """

    ends: Chains
    mixture: Mixture
    log_weights: Array
    evaluations: int


@eqx.filter_jit
def survey(key: Array, target: Target, starts: Array, steps: int) -> Survey:
    """Walk from each of these points of the cube, and fit a component to each walk."""
    keys, walks = jax.random.split(key, steps + _DRAWS), len(starts)
    ends, centres, covariances = _walk(keys[:steps], target, starts)
    even = jnp.full(walks, 1 / walks, starts.dtype)
    # One at a time, since batched LAPACK calls can deadlock the CPU runtime.
    mixture = Mixture(even, centres, *jax.lax.map(_factorise, covariances))

    def weigh(key: Array) -> Array:
        units = mixture.draw(uniform_like(key, starts, walks, mixture.noise), jnp.arange(walks))
        return target(units) - mixture.log_prob(units)

    log_weights = jax.lax.map(weigh, keys[steps:]).ravel()
    masses = normalised(log_weights).reshape(_DRAWS, walks).sum(0)
    shares = (1 - _EVEN_SHARE) * masses + _EVEN_SHARE * even
    return Survey(ends, mixture._replace(shares=shares), log_weights, walks * (1 + steps + _DRAWS))


def _walk(keys: Array, target: Target, starts: Array) -> tuple[Chains, Array, Array]:
    """The ends of the walks, and the means and covariances of their last thirds.

    This is robust adaptive Metropolis: each step's chance of acceptance stretches or shrinks the
    later steps along its direction. Hot walks escape shallow modes, and cold ones keep small ones.
    """
    (walks, dimension), dtype, steps = starts.shape, starts.dtype, len(keys)
    heat = jnp.pad(jnp.linspace(0, math.log(_HOTTEST), walks - COLD, dtype=dtype), (COLD, 0))

    def step(state: tuple[Chains, Array, Array, Array], at: tuple[Array, Array]) -> tuple:
        (chains, root, centre, covariance), (key, number) = state, at
        uniform = uniform_like(key, starts, walks, dimension + 1)
        z = ndtri(uniform[:, 1:])
        move, lost = _times(root, z), chains.log_f == -jnp.inf
        units = jnp.where(lost[:, None], uniform[:, 1:], chains.units + move)
        proposed = Chains(units, target(units))

        temperature = jnp.exp(heat * jnp.maximum(1 - number / (0.6 * steps), 0))
        chance = jnp.exp(jnp.minimum(proposed.log_f - chains.log_f, 0) / temperature)
        surplus = jnp.where(jnp.isnan(chance), 0, chance - _ACCEPTANCE)
        stretch = jnp.sqrt(1 + (1 - number / steps) ** 2 * surplus) - 1
        root += _outer(move, z) * (stretch / jnp.sum(z**2, 1))[:, None, None]
        chains, _ = chains.accept(uniform[:, 0] ** temperature, proposed)

        share, offset = 1 / jnp.maximum(number - 2 * steps // 3, 1), chains.units - centre
        covariance = (1 - share) * (covariance + share * _outer(offset, offset))
        return (chains, root, centre + share * offset, covariance), None

    root = jnp.broadcast_to(jnp.eye(dimension, dtype=dtype) / 20, (walks, dimension, dimension))
    start = (Chains(starts, target(starts)), root, starts, root)
    at = keys, jnp.arange(steps, dtype=dtype)
    (ends, _, centres, covariances), _ = jax.lax.scan(step, start, at)
    return ends, centres, covariances


def _factorise(covariance: Array) -> tuple[Array, Array]:
    """A Cholesky factor and its inverse. A walk that never moved gets the size of the cube."""
    identity = jnp.eye(len(covariance), dtype=covariance.dtype)
    root = jnp.linalg.cholesky(covariance)
    root = jnp.where((jnp.diagonal(root) > 0).all(), root, identity)
    return root, solve_triangular(root, identity, lower=True)


def _times(matrices: Array, vectors: Array) -> Array:
    return jnp.sum(matrices * vectors[:, None, :], -1)


def _outer(left: Array, right: Array) -> Array:
    return left[:, :, None] * right[:, None, :]
