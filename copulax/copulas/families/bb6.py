"""BB6: Joe's distortion, by θ, of a Gumbel copula with parameter δ."""

from jax import Array

from copulax.copulas.families.distortion import Base, JoeDistorted
from copulax.copulas.families.gumbel import log_growth
from copulax.copulas.family import Parameter, Params, Start, odds, upper_tail
from copulax.numerics.elementary import expm1


class BB6(JoeDistorted):
    name = "bb6"
    parameters = (
        Parameter("theta", "[1, inf)", (1.0, 6.0), independent_at=1.0),
        Parameter("delta", "[1, inf)", (1.0, 8.0), independent_at=1.0),
    )

    def base(self, params: Params, large: Array, small: Array, log_ratio: Array) -> Base:
        delta = params[1]
        growth = log_growth(delta, log_ratio)
        excess = expm1(growth)
        log_h_large = -large * excess - (delta - 1) * growth
        log_h_small = log_h_large - (large - small) + (delta - 1) * log_ratio
        return Base(excess, log_h_large, log_h_small, large * (1 + excess) + (delta - 1))

    def kendall_rate(self, params: Params, x: Array) -> Array:
        return 1 / params[1]

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        return 0.0, upper_tail(params[0] * params[1]), 0.0

    def starts(self, tau: Array) -> list[Start]:
        return [(1 + 0.3 * tau, 1 + 0.75 * odds(tau))]
