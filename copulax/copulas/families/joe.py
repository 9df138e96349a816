"""The Joe copula, C = 1 - (a + b - a b)^(1/θ) with a = (1 - u)^θ and b = (1 - v)^θ."""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.families.distortion import Base, JoeDistorted
from copulax.copulas.family import (
    Evaluation,
    Parameter,
    Params,
    Start,
    odds,
    ordered,
    shortfalls,
    upper_tail,
)
from copulax.numerics.elementary import expm1, log, log1p, softplus
from copulax.numerics.precision import tiny
from copulax.numerics.roots import increasing_root
from copulax.numerics.special import log1mexp
from copulax.numerics.unit import LogProbability, Unit


def _lift(deep: Array, shallow: Array) -> Array:
    """log((a + b - a b) / max(a, b)), where -log a and -log b are given in order."""
    return log1p(-jnp.exp(shallow - deep) * expm1(-shallow))


class Joe(JoeDistorted):
    """The distorted independence copula, with shorter routes to the density and the inverse."""

    name = "joe"
    parameters = (Parameter("theta", "[1, inf)", (1.0, 200.0), independent_at=1.0),)

    def base(self, params: Params, large: Array, small: Array, log_ratio: Array) -> Base:
        return Base(jnp.exp(log_ratio), -small, -large, large + small)

    def kendall_rate(self, params: Params, x: Array) -> Array:
        return jnp.ones_like(x)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        (theta,) = params
        x, y, power = -theta * u.log_q, -theta * v.log_q, 1 - 1 / theta
        deep, shallow = ordered(x, y)
        lift = _lift(deep, shallow)
        curvature = jnp.maximum((theta - 1) + jnp.exp(lift - shallow), tiny(x))
        log_prob = log(curvature) + (shallow - lift) - power * (deep + lift)
        h1, h2 = (
            LogProbability(log1mexp(-other) - power * (gap + lift))
            for other, gap in zip((y, x), shortfalls(x, y)[::-1], strict=True)
        )
        return Evaluation(log_prob, h1, h2)

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        (theta,) = params
        x, target, power = -theta * u.log_q, -level.log_p, 1 - 1 / theta

        # In s = log(1 + b / (a (1 - b))), -log h is convex and nearly linear.
        def excess(s: Array) -> Array:
            return power * s + (shortfalls(s, x)[1] + _lift(*ordered(s, x))) / theta - target

        start = jnp.minimum(target / (power + jnp.exp(-x) / theta + tiny(x)), target + x / theta)
        s = increasing_root(excess, start, scale=0)
        return LogProbability(-softplus(x - s - log1mexp(-s)) / theta).reflect()

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        return 0.0, upper_tail(params[0]), 0.0

    def starts(self, tau: Array) -> list[Start]:
        return [(1 + 1.85 * odds(tau),)]
