"""BB1, C = (1 + A)^(-1/θ) with A = (a^δ + b^δ)^(1/δ), a = u^(-θ) - 1 and b = v^(-θ) - 1."""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.families.gumbel import log_growth
from copulax.copulas.family import (
    Evaluation,
    Family,
    Parameter,
    Params,
    Start,
    lower_tail,
    odds,
    ordered,
    upper_tail,
)
from copulax.numerics.elementary import expm1, log, log1p
from copulax.numerics.special import exprel, log1prel
from copulax.numerics.unit import LogProbability, Unit


def _terms(params: Params, large: Array, small: Array) -> tuple[Array, Array, Array, Array]:
    """With a ≥ b: log(b / a), log(A / a), -log C - large, and θ (1 + A) / A."""
    theta, delta = params
    large_ramp, small_ramp = large * exprel(-theta * large), small * exprel(-theta * small)
    log_ratio = theta * (small - large) + log(small_ramp / large_ramp)
    growth = log_growth(delta, log_ratio)
    gain = large_ramp * expm1(growth)
    return (
        log_ratio,
        growth,
        gain * log1prel(theta * gain),
        (1 + theta * gain) / (large_ramp + gain),
    )


class BB1(Family):
    name = "bb1"
    parameters = (
        Parameter("theta", "[0, inf)", (0.0, 7.0), independent_at=0.0),
        Parameter("delta", "[1, inf)", (1.0, 7.0), independent_at=1.0),
    )

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        theta, delta = params
        x, y = -u.log_p, -v.log_p
        large, small = ordered(x, y)
        log_ratio, growth, excess, steepness = _terms(params, large, small)
        log_h_large = -(1 + theta) * excess - (delta - 1) * growth
        log_h_small = log_h_large - (1 + theta) * (large - small) + (delta - 1) * log_ratio
        log_curvature = large + excess + log1p(theta + (delta - 1) * steepness)
        return Evaluation(
            log_h_large + log_h_small + log_curvature,
            LogProbability(jnp.where(x >= y, log_h_large, log_h_small)),
            LogProbability(jnp.where(x >= y, log_h_small, log_h_large)),
        )

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        large, small = ordered(-u.log_p, -v.log_p)
        return jnp.exp(-large - _terms(params, large, small)[2])

    def tau(self, params: Params) -> Array:
        theta, delta = params
        return 1 - 2 / (delta * (theta + 2))

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        theta, delta = params
        return lower_tail(theta * delta), upper_tail(delta), 0.0

    def starts(self, tau: Array) -> list[Start]:
        delta = (1 + odds(tau)) ** 0.6
        return [(2 * (1 + odds(tau)) / delta - 2, delta)]
