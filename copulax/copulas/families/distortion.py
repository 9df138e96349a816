"""Joe's distortion of an Archimedean base copula B, which gives Joe, BB6 and BB7 their form.

    C(u, v) = 1 - (1 - B(u', v'))^(1/θ),    u' = 1 - (1 - u)^θ.

Near (1, 1) the powers underflow, so only their logarithms and ratios are used.
"""

import abc
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import Evaluation, Family, Params, ordered
from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import log, log1p
from copulax.numerics.precision import tiny
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.special import exprel, log1mexp
from copulax.numerics.unit import LogProbability, Unit


class Base(NamedTuple):
    """The base copula where -log u' and -log v' are, in order, `large` and `small`.

    Attributes:
        excess: A / large - 1, where A = -log B.
        log_h_large: The log h-function that conditions on the `large` coordinate.
        log_h_small: The other one.
        curvature: A B b / (h1 h2), where b is the density.
    """

    excess: Array
    log_h_large: Array
    log_h_small: Array
    curvature: Array


@elementwise
def _stretch(depth: Array) -> Array:
    """-log(u') / (1 - u'), where 1 - u' = exp(-depth)."""
    depth = jnp.minimum(depth, 40)  # It has reached 1.
    return -log1mexp(-depth) * jnp.exp(depth)


class JoeDistorted(Family):
    """A family whose first parameter is the θ above."""

    @abc.abstractmethod
    def base(self, params: Params, large: Array, small: Array, log_ratio: Array) -> Base:
        """The base copula's terms; `log_ratio` is log(small / large), even if both underflow."""

    @abc.abstractmethod
    def kendall_rate(self, params: Params, x: Array) -> Array:
        """φ(t) / (φ'(t) t log t) at t = exp(-x), for the base copula's generator φ."""

    def _terms(self, params: Params, x: Array, y: Array) -> tuple[Base, Array, Array]:
        """The base, A and log((1 - B) / max(1 - u', 1 - v')), where 1 - u' = exp(-x)."""
        deep, shallow = ordered(x, y)
        stretched, less_stretched = _stretch(shallow), _stretch(deep)
        large, small = stretched * jnp.exp(-shallow), less_stretched * jnp.exp(-deep)
        base = self.base(params, large, small, shallow - deep + log(less_stretched / stretched))
        gain = base.excess * exprel(-large * base.excess) * jnp.exp(-large) * stretched
        return base, large * (1 + base.excess), log1p(gain)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        theta = params[0]
        x, y, power = -theta * u.log_q, -theta * v.log_q, 1 - 1 / theta
        deep, shallow = ordered(x, y)
        base, norm, lift = self._terms(params, x, y)
        log_h_shallow = base.log_h_large - power * lift
        log_h_deep = base.log_h_small - power * (lift + (deep - shallow))
        curvature = theta * (exprel(-norm) * base.curvature + power * jnp.exp(-norm))
        log_curvature = log(jnp.maximum(curvature, tiny(x))) + norm + (shallow - lift) / theta
        return Evaluation(
            log_h_shallow + log_h_deep + log_curvature,
            LogProbability(jnp.where(x >= y, log_h_deep, log_h_shallow)),
            LogProbability(jnp.where(x >= y, log_h_shallow, log_h_deep)),
        )

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        theta = params[0]
        x, y = -theta * u.log_q, -theta * v.log_q
        _, norm, lift = self._terms(params, x, y)
        near_origin = log1mexp(-jnp.maximum(norm, 0.5))
        return -jnp.expm1(jnp.where(norm > 1, near_origin, lift - ordered(x, y)[1]) / theta)

    def tau(self, params: Params) -> Array:
        theta = params[0]

        def integrand(t: Unit) -> Array:
            depth = -theta * t.log_q
            rate = self.kendall_rate(params, -log1mexp(-depth))
            return jnp.expm1(-depth) * _stretch(depth) * t.q * rate

        return 1 + 4 * integrate_unit(integrand, theta) / theta
