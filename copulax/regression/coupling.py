"""The joint likelihood of two responses, each continuous or discrete."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.rotation import Rotated
from copulax.numerics.elementary import log
from copulax.numerics.precision import epsilon
from copulax.numerics.unit import Logit, Unit
from copulax.regression.responses import CERTAIN, Predictors, log_between


class Observed(NamedTuple):
    """A response under its margin: its log density, and its point or else its ends as logits."""

    log_prob: Array
    point: Any
    ends: Any

    @classmethod
    def of(cls, law: Any, eta: Predictors, y: Array) -> "Observed":
        if law.discrete:
            return cls(law.log_prob(eta, y), None, jnp.stack(law.ends(eta, y)))
        return cls(law.log_prob(eta, y), law.cdf(eta, y), None)


def joint_log_prob(copula: Rotated, first: Observed, second: Observed) -> Array:
    if first.ends is None and second.ends is None:
        dependence = copula.evaluate(first.point, second.point).log_prob
        return dependence + first.log_prob + second.log_prob
    if first.ends is None:
        return first.log_prob + _log_strip(copula, first.point, second.ends, False)
    if second.ends is None:
        return second.log_prob + _log_strip(copula, second.point, first.ends, True)
    return _log_rectangle(copula, first, second)


def _inner(logits: Array) -> tuple[Array, Unit]:
    """Which are at an end of the unit interval, and the points with those moved to its middle."""
    at_end = jnp.abs(logits) >= CERTAIN
    return at_end, Logit(jnp.where(at_end, 0, logits))


def _log_strip(copula: Rotated, given: Unit, ends: Array, given_second: Any) -> Array:
    """The log probability between `ends` (2, n), given the other variable."""
    at_end, points = _inner(ends)
    return log_between(
        *jnp.where(at_end, ends, copula.conditional(given, points, given_second).logit)
    )


def copula_cdf(copula: Rotated, first: Array, second: Array) -> Array:
    """At logits that may be `CERTAIN`."""
    first, second = jnp.broadcast_arrays(first, second)
    (u_ends, u), (v_ends, v) = _inner(first), _inner(second)
    edge = jax.nn.sigmoid(first) * jax.nn.sigmoid(second)
    return jnp.where(u_ends | v_ends, edge, copula.cdf(u, v))


def _log_rectangle(copula: Rotated, first: Observed, second: Observed) -> Array:
    corners = copula_cdf(copula, first.ends[:, None], second.ends[None])
    mass = corners[1, 1] - corners[0, 1] - corners[1, 0] + corners[0, 0]
    # Rounding swamps a tiny cell. Take the narrower side's middle as given instead.
    turned = second.log_prob < first.log_prob
    narrow, wide = (
        jnp.where(turned, a.ends, b.ends) for a, b in ((second, first), (first, second))
    )
    middle = Logit(jnp.logaddexp(*Logit(narrow).log_p) - jnp.logaddexp(*Logit(narrow).log_q))
    rough = jnp.minimum(first.log_prob, second.log_prob) + _log_strip(copula, middle, wide, turned)
    sound = mass > epsilon(mass) ** 0.6
    return jnp.where(sound, log(jnp.where(sound, mass, 1)), rough)
