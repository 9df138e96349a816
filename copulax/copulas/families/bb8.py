"""BB8, C = (1 - S^(1/θ)) / δ with S = 1 - a(u) a(v) / a(1) and a(t) = 1 - (1 - δ t)^θ."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import (
    Evaluation,
    Family,
    Parameter,
    Params,
    Start,
    odds,
    upper_tail,
)
from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import expm1, log, log1p, softplus
from copulax.numerics.precision import floor, tiny
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.special import log_probability
from copulax.numerics.unit import LogProbability, Unit

_log = elementwise(log_probability)


class _Margin(NamedTuple):
    depth: Array  # -log(1 - a(t))
    share: Array  # a(t) / a(1)
    rest: Array  # (1 - share) / (1 - a(t)), which does not underflow

    @property
    def log_share(self) -> Array:
        return _log(self.share, self.rest * jnp.exp(-self.depth))


def _total(params: Params) -> Array:
    """a(1)."""
    theta, delta = params
    return -expm1(theta * _log(jnp.maximum(1 - delta, floor(delta)), delta))


def _margin(params: Params, t: Unit) -> _Margin:
    theta, delta = params
    p, q = jnp.maximum(t.p, floor(delta)), jnp.maximum(t.q, floor(delta))
    remaining = (1 - delta) + delta * q
    depth = -theta * _log(remaining, delta * p)
    log_ratio = _log(jnp.maximum((1 - delta) / remaining, floor(delta)), delta * q / remaining)
    total = _total(params)
    return _Margin(depth, -expm1(-depth) / total, -expm1(theta * log_ratio) / total)


def _lift(given: _Margin, other: _Margin) -> Array:
    """log(S / (1 - a(given)))."""
    gain = jnp.maximum(-expm1(-given.depth) * other.rest, floor(given.depth))
    return softplus(given.depth - other.depth + log(gain))


class BB8(Family):
    name = "bb8"
    parameters = (
        Parameter("theta", "[1, inf)", (1.0, 8.0), independent_at=1.0),
        Parameter("delta", "(0, 1]", (1e-4, 1.0)),
    )

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        theta, delta = params
        first, second, power = _margin(params, u), _margin(params, v), 1 - 1 / theta
        first_lift, second_lift = _lift(first, second), _lift(second, first)
        log_s = first_lift - first.depth
        curvature = jnp.maximum((theta - 1) + jnp.exp(log_s), tiny(log_s))
        log_prob = (
            log(curvature * delta / _total(params))
            - log_s / theta
            - power * (first_lift + second_lift)
        )
        return Evaluation(
            log_prob,
            LogProbability(second.log_share - power * first_lift),
            LogProbability(first.log_share - power * second_lift),
        )

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        theta, delta = params
        first, second = _margin(params, u), _margin(params, v)
        product = first.share * second.share * _total(params)
        log_s = jnp.where(
            product < 0.5, log1p(-jnp.minimum(product, 0.6)), _lift(first, second) - first.depth
        )
        return -jnp.expm1(log_s / theta) / delta

    def tau(self, params: Params) -> Array:
        theta, delta = params

        def integrand(t: Unit) -> Array:
            margin = _margin(params, t)
            # log(share) / (1 - a(t)) has reached -rest by the time the divisor could underflow.
            capped = margin._replace(depth=jnp.minimum(margin.depth, 40))
            ratio = capped.log_share * jnp.exp(capped.depth)
            return -ratio * expm1(-margin.depth) * (1 - delta * t.p)

        return 1 + 4 * integrate_unit(integrand, theta) / (theta * delta)

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        return 0.0, jnp.where(params[1] == 1, upper_tail(params[0]), 0), 0.0

    def starts(self, tau: Array) -> list[Start]:
        return [(1.05 + 4 * odds(tau), 0.7), (1 + 1.85 * odds(tau), 0.98)]
