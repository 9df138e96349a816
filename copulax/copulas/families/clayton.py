"""The Clayton copula, C = (u^(-θ) + v^(-θ) - 1)^(-1/θ)."""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import (
    Evaluation,
    Family,
    Parameter,
    Params,
    Start,
    lower_tail,
    odds,
    ordered,
    shortfalls,
)
from copulax.numerics.elementary import log, log1p
from copulax.numerics.special import box_cox_softplus, exprel, log1prel
from copulax.numerics.unit import LogProbability, Unit


def excess_rate(theta: Array, large: Array, small: Array) -> Array:
    """(-log C - large) / small, where large and small are -log u and -log v in order."""
    share = jnp.exp(theta * (small - large)) * exprel(-theta * small)
    return share * log1prel(theta * small * share)


class Clayton(Family):
    name = "clayton"
    parameters = (Parameter("theta", "[0, inf)", (0.0, 200.0), independent_at=0.0),)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        (theta,) = params
        x, y = -u.log_p, -v.log_p
        large, small = ordered(x, y)
        excess = small * excess_rate(theta, large, small)
        log_prob = log1p(theta) + small - theta * (large - small) - (2 * theta + 1) * excess
        h1, h2 = (LogProbability(-(1 + theta) * (gap + excess)) for gap in shortfalls(x, y))
        return Evaluation(log_prob, h1, h2)

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        large, small = ordered(-u.log_p, -v.log_p)
        return jnp.exp(-large - small * excess_rate(params[0], large, small))

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        (theta,) = params
        excess = -level.log_p / (1 + theta)
        exponent = theta * (excess - u.log_p) + log(excess * exprel(-theta * excess))
        return LogProbability(-box_cox_softplus(theta, exponent))

    def tau(self, params: Params) -> Array:
        return params[0] / (params[0] + 2)

    def from_tau(self, tau: Array) -> Array:
        return 2 * tau / (1 - tau)

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        return lower_tail(params[0]), 0.0, 0.0

    def starts(self, tau: Array) -> list[Start]:
        return [(2 * odds(tau),)]
