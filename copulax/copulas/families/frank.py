"""The Frank copula, C = -log(1 - θ f(u) f(v) / f(1)) / θ with f(t) = (1 - exp(-θ t)) / θ.

A negative θ is the reflection of -θ in v, so no exponential here can overflow.
"""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import Evaluation, Family, Parameter, Params, Start
from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import log, polynomial, softplus
from copulax.numerics.precision import floor
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.special import box_cox_softplus, exprel, log1prel
from copulax.numerics.unit import Logit, Tail, Unit

# Kendall's tau over θ, in powers of θ².
_TAU_SERIES = [1 / 9, -1 / 900, 1 / 52920, -1 / 2721600, 1 / 131725440]


def _size(theta: Array) -> Array:
    """|θ| with slope 1 at 0, where the formulas for positive θ are analytic."""
    return jnp.where(theta < 0, -theta, theta)


def _ramp(size: Array, t: Array) -> Array:
    """f(t) for a positive θ."""
    return jnp.maximum(t, floor(t)) * exprel(-size * t)


def _sides(theta: Array, v: Unit) -> tuple[Array, Array]:
    """v and 1 - v, exchanged for a negative θ."""
    return jnp.where(theta < 0, v.q, v.p), jnp.where(theta < 0, v.p, v.q)


def _log_denominator(size: Array, u: Array, v: Array, v_rest: Array) -> Array:
    """log(exp(-θ u) f(v) + exp(-θ v) f(1 - v)) + θ min(u, v), for a positive θ."""
    below, above = _ramp(size, v), _ramp(size, v_rest)
    decay = jnp.exp(-size * jnp.where(u > v, u - v, v - u))
    return log(jnp.where(u > v, decay * below + above, below + decay * above))


@elementwise
def _tau(theta: Array) -> Array:
    debye = integrate_unit(lambda t: 1 / exprel(jnp.minimum(jnp.abs(theta) * t.p, 80)), theta)
    closed = jnp.sign(theta) - 4 * (1 - debye) / theta
    return jnp.where(jnp.abs(theta) < 0.4, theta * polynomial(_TAU_SERIES, theta**2), closed)


class Frank(Family):
    name = "frank"
    parameters = (Parameter("theta", "(-inf, inf)", (-400.0, 400.0), independent_at=0.0),)
    rotations = (0,)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        (theta,) = params
        size = _size(theta)

        def conditional(given: Unit, other: Unit) -> Unit:
            shift = size * (other.p - _sides(theta, given)[0])
            return Logit(shift + log(_ramp(size, other.p) / _ramp(size, other.q)))

        w, w_rest = _sides(theta, v)
        distance = jnp.where(u.p > w, u.p - w, w - u.p)
        log_denominator = _log_denominator(size, u.p, w, w_rest)
        log_prob = log(exprel(-size)) - size * distance - 2 * log_denominator
        return Evaluation(log_prob, conditional(u, v), conditional(v, u))

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        (theta,) = params
        size = _size(theta)
        product = _ramp(size, u.p) * _ramp(size, v.p) / exprel(-size)
        negative = box_cox_softplus(size, log(product) + size * (u.p - v.q))
        # For a positive θ the logarithm's argument cancels once θ product nears 1.
        cancels = size * product > 0.5
        direct = product * log1prel(-jnp.where(cancels, 0, size * product))
        log_ratio = _log_denominator(size, u.p, v.p, v.q) - log(exprel(-size))
        scaled = jnp.where(u.p > v.p, v.p, u.p) - log_ratio / jnp.where(cancels, size, 1)
        return jnp.where(theta < 0, negative, jnp.where(cancels, scaled, direct))

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        (theta,) = params
        size = _size(theta)
        w, w_rest = _sides(theta, u)
        # By radial symmetry, solve for whichever of v and 1 - v is smaller.
        lower = level.logit < size * (0.5 - w)
        shift = jnp.where(lower, size * w_rest - level.logit, size * w + level.logit)
        distance = box_cox_softplus(size, log(exprel(-size)) + size - softplus(shift))
        return Tail(lower, log(jnp.maximum(distance, floor(distance))))

    def tau(self, params: Params) -> Array:
        return _tau(params[0])

    def starts(self, tau: Array) -> list[Start]:
        strength = jnp.abs(tau)
        return [(tau * polynomial([9.0, -7.5, 2.5], strength) / (1 - strength),)]
