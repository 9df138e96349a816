"""The prior: clusters scatter about the population by a truncated Student law with ν = 4."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from copulax.numerics.precision import epsilon, tiny

SHAPE_LIMIT = 12.0  # A shape's logit lies within plus or minus this.


class HierarchicalPrior(NamedTuple):
    """The scales of the hyperpriors. The first three are in units of z = atanh(tau).

    Attributes:
        phi: The population's centre is Normal(0, phi).
        delta: The clusters' spread about it is HalfNormal(delta).
        level: The spread of each extra level's effects is HalfNormal(level).
        shape_phi: A family's centre of a shape's logit is Normal(0, shape_phi).
        shape_delta: Its clusters' spread is HalfNormal(shape_delta).
    """

    phi: float = 1.0
    delta: float = 0.5
    level: float = 0.5
    shape_phi: float = 1.5
    shape_delta: float = 0.5


def _tail(x: Array) -> Array:
    """P(T > |x|), without cancellation."""
    root, size = jnp.sqrt(x * x + 4), jnp.abs(x)
    return (2 + size / root) * (2 / (root * (root + size))) ** 2


def cell_masses(edges: Array) -> Array:
    """The standard law's mass between neighbours along the first axis, in both far tails too."""
    signed = jnp.where(edges > 0, -1, 1) * _tail(edges)
    return jnp.diff(signed, axis=0) + ((edges[1:] > 0) & (edges[:-1] <= 0))


class TruncatedStudent(NamedTuple):
    """The law of loc + scale T within [low, high]. All four broadcast."""

    loc: Array
    scale: Array
    low: Array | float
    high: Array | float

    @property
    def _ends(self) -> Array:
        ends = jnp.broadcast_arrays(self.low - self.loc, self.high - self.loc, self.scale)
        return jnp.stack(ends[:2]) / self.scale

    @property
    def mass(self) -> Array:
        """The probability of [low, high] before truncation."""
        return cell_masses(self._ends)[0]

    def log_prob(self, value: Array) -> Array:
        x = (value - self.loc) / self.scale
        return math.log(3 / 8) - 2.5 * jnp.log1p(x * x / 4) - jnp.log(self.scale * self.mass)

    def icdf(self, level: Array) -> Array:
        # Small probabilities keep their digits, so work from the side that lies further out.
        low, high = self._ends
        flip = low + high > 0
        p = _tail(jnp.where(flip, high, low)) + jnp.where(flip, 1 - level, level) * self.mass
        angle = 2 / 3 * jnp.arcsin(jnp.sqrt(jnp.clip(p, tiny(p), 1 - epsilon(p))))
        rest = 2 * jnp.sin(angle / 2) ** 2 + 3**0.5 * jnp.sin(angle)  # The CDF is cubic in this.
        x = 2 * (rest - 1) / jnp.sqrt(rest * (2 - rest))
        return jnp.clip(self.loc + self.scale * jnp.where(flip, -x, x), self.low, self.high)
