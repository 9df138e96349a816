"""Points of the unit interval that keep both of their tails.

A float near 1 has lost its distance from 1, and that distance is what a rotated copula or the
next tree of a vine needs. A `Unit` holds a point in the form in which it arose, and derives every
other form accurately and only on demand.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics import normal
from copulax.numerics.elementary import expm1, log, log1p, softplus
from copulax.numerics.precision import epsilon, floor, tiny
from copulax.numerics.special import log1mexp


class Unit:
    """A probability p, with q = 1 - p. Subclasses give the logit, and any cheaper shortcut."""

    @property
    def logit(self) -> Array:
        raise NotImplementedError

    @property
    def p(self) -> Array:
        return jax.nn.sigmoid(self.logit)

    @property
    def q(self) -> Array:
        return jax.nn.sigmoid(-self.logit)

    @property
    def log_p(self) -> Array:
        """log(p), kept strictly negative."""
        logit = self.logit
        return -jnp.maximum(softplus(-logit), floor(logit))

    @property
    def log_q(self) -> Array:
        return Logit(-self.logit).log_p

    @property
    def is_lower(self) -> Array:
        return self.logit < 0

    @property
    def log_tail(self) -> Array:
        """The log of the smaller of p and q."""
        return jnp.where(self.is_lower, self.log_p, self.log_q)

    @property
    def score(self) -> Array:
        """The normal score Φ⁻¹(p)."""
        return normal.logit_to_score(self.logit)

    def reflect(self, flag: bool | Array = True) -> "Unit":
        """The point 1 - p where `flag` holds."""
        if isinstance(flag, bool):
            return _Reflected(self) if flag else self
        logit = self.logit
        return Logit(jnp.where(flag, -logit, logit))

    def unless(self, flag: Array, other: "Unit") -> "Unit":
        """This point, or the other where `flag` holds."""
        return Logit(jnp.where(flag, other.logit, self.logit))


@dataclass(frozen=True)
class Logit(Unit):
    """A point given as log(p / q): one float that is accurate in both tails."""

    value: Array

    @property
    def logit(self) -> Array:
        return self.value


@dataclass(frozen=True)
class Probability(Unit):
    """A point given as p, strictly between 0 and 1."""

    value: Array

    @property
    def logit(self) -> Array:
        return log(self.p / self.q)

    @property
    def p(self) -> Array:
        return self.value

    @property
    def q(self) -> Array:
        return 1 - self.value

    @property
    def log_p(self) -> Array:
        return log(self.value)

    @property
    def log_q(self) -> Array:
        return log1p(-self.value)

    @property
    def is_lower(self) -> Array:
        return self.value < 0.5

    @property
    def log_tail(self) -> Array:
        return log(jnp.where(self.is_lower, self.p, self.q))

    @property
    def score(self) -> Array:
        return normal.quantile(self.value)


@dataclass(frozen=True)
class LogProbability(Unit):
    """A point given as log(p), with full relative accuracy near 0."""

    value: Array

    @property
    def logit(self) -> Array:
        return self.value - log1mexp(jnp.minimum(self.value, -floor(self.value)))

    @property
    def p(self) -> Array:
        return jnp.exp(self.value)

    @property
    def q(self) -> Array:
        return -expm1(self.value)


@dataclass(frozen=True)
class Score(Unit):
    """A point given as its normal score."""

    value: Array

    @property
    def logit(self) -> Array:
        return normal.score_to_logit(self.value)

    @property
    def p(self) -> Array:
        return normal.cdf(self.value)

    @property
    def q(self) -> Array:
        return normal.cdf(-self.value)

    @property
    def score(self) -> Array:
        return self.value

    def reflect(self, flag: bool | Array = True) -> Unit:
        return Score(jnp.where(flag, -self.value, self.value))


@dataclass(frozen=True)
class Tail(Unit):
    """A point given as its nearer end and the log of its distance from that end."""

    lower: Array
    log_distance: Array

    @property
    def logit(self) -> Array:
        odds = self.log_distance - log1p(-jnp.exp(self.log_distance))
        return jnp.where(self.lower, odds, -odds)

    @property
    def p(self) -> Array:
        distance = jnp.exp(self.log_distance)
        return jnp.where(self.lower, distance, 1 - distance)

    @property
    def q(self) -> Array:
        return Tail(~self.lower, self.log_distance).p


@dataclass(frozen=True)
class _Reflected(Unit):
    original: Unit

    @property
    def logit(self) -> Array:
        return -self.original.logit

    @property
    def p(self) -> Array:
        return self.original.q

    @property
    def q(self) -> Array:
        return self.original.p

    @property
    def log_p(self) -> Array:
        return self.original.log_q

    @property
    def log_q(self) -> Array:
        return self.original.log_p

    @property
    def is_lower(self) -> Array:
        return ~self.original.is_lower

    @property
    def log_tail(self) -> Array:
        return self.original.log_tail

    @property
    def score(self) -> Array:
        return -self.original.score


def interior(p: Array) -> Probability:
    """Data as a `Unit`. Exactly 0 or 1 moves inwards by the gap between 1 and the float below.

    NaN is read as 0, so that a row which the caller masks cannot spoil a gradient.
    """
    gap = epsilon(p) / 2
    return Probability(jnp.where(p >= 1, 1 - gap, jnp.where(p >= tiny(p), p, gap)))


@jax.jit
def gappy_logits(p: Array) -> Array:
    """Data as logits by the rule of `interior`, except that NaN stays."""
    return jnp.where(jnp.isnan(p), jnp.nan, interior(p).logit)


def inside(u: Unit) -> Array:
    """p, rounded towards the middle where it would round to 0 or 1."""
    p = u.p
    return jnp.clip(p, tiny(p), 1 - epsilon(p) / 2)


def swap(flag: bool | Array, first: Unit, second: Unit) -> tuple[Unit, Unit]:
    """The two points, exchanged where `flag` holds."""
    if isinstance(flag, bool):
        return (second, first) if flag else (first, second)
    return first.unless(flag, second), second.unless(flag, first)
