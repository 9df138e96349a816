"""The prior: clusters scatter about the population by a truncated Student law with ν = 4."""

import math
from typing import Any, NamedTuple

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


def _tail(x: Array) -> tuple[Array, Array]:
    """P(T > |x|) and E[T; T > |x|], without cancellation."""
    root, size = jnp.sqrt(x * x + 4), jnp.abs(x)
    small = 1 / (root * (root + size))
    reciprocal = small * (root + size)
    return 4 * (2 + size * reciprocal) * small**2, 4 * reciprocal**3


class TruncatedStudent(NamedTuple):
    """The law of loc + scale T within [low, high]. All four broadcast."""

    loc: Any
    scale: Any
    low: Any
    high: Any

    @property
    def _ends(self) -> tuple[Array, Array]:
        return (self.low - self.loc) / self.scale, (self.high - self.loc) / self.scale

    @property
    def mass(self) -> Array:
        """The probability of [low, high] before truncation, accurate in both far tails too."""
        low, high = self._ends
        below, through = (jnp.where(x > 0, -1, 1) * _tail(x)[0] for x in (low, high))
        return through - below + ((high > 0) & (low <= 0))

    def of_line(self, at_low: Array, at_high: Array) -> Array:
        """The integral over [low, high] of the untruncated density times a straight line."""
        (low, high), mass = self._ends, self.mass
        moment = (_tail(low)[1] - _tail(high)[1] - low * mass) * self.scale
        return at_low * mass + (at_high - at_low) * jnp.clip(
            moment / (self.high - self.low), 0, mass
        )

    def log_prob(self, value: Array) -> Array:
        x = (value - self.loc) / self.scale
        return math.log(3 / 8) - 2.5 * jnp.log1p(x * x / 4) - jnp.log(self.scale * self.mass)

    def icdf(self, level: Any) -> Array:
        # Small probabilities keep their digits, so work from the side that lies further out.
        low, high = self._ends
        flip = low + high > 0
        p = _tail(jnp.where(flip, high, low))[0] + jnp.where(flip, 1 - level, level) * self.mass
        angle = 2 / 3 * jnp.arcsin(jnp.sqrt(jnp.clip(p, tiny(p), 1 - epsilon(p))))
        rest = 2 * jnp.sin(angle / 2) ** 2 + 3**0.5 * jnp.sin(angle)  # The CDF is cubic in this.
        x = 2 * (rest - 1) / jnp.sqrt(rest * (2 - rest))
        return jnp.clip(self.loc + self.scale * jnp.where(flip, -x, x), self.low, self.high)
