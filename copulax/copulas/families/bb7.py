"""BB7, or Joe-Clayton: Joe's distortion, by θ, of a Clayton copula with parameter δ."""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.families.clayton import excess_rate
from copulax.copulas.families.distortion import Base, JoeDistorted
from copulax.copulas.family import Parameter, Params, Start, lower_tail, odds, upper_tail
from copulax.numerics.special import exprel


class BB7(JoeDistorted):
    name = "bb7"
    parameters = (
        Parameter("theta", "[1, inf)", (1.0, 6.0), independent_at=1.0),
        Parameter("delta", "[0, inf)", (0.0, 25.0), independent_at=0.0),
    )

    def base(self, params: Params, large: Array, small: Array, log_ratio: Array) -> Base:
        delta = params[1]
        excess = jnp.exp(log_ratio) * excess_rate(delta, large, small)
        log_h_large = -(1 + delta) * large * excess
        log_h_small = log_h_large - (1 + delta) * (large - small)
        return Base(excess, log_h_large, log_h_small, (1 + delta) * large * (1 + excess))

    def kendall_rate(self, params: Params, x: Array) -> Array:
        return exprel(-params[1] * x)

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        return lower_tail(params[1]), upper_tail(params[0]), 0.0

    def starts(self, tau: Array) -> list[Start]:
        return [(1 + odds(tau), 1.1 * odds(tau))]
