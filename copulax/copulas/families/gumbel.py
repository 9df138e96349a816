"""The Gumbel copula, C = exp(-A) with A = (x^θ + y^θ)^(1/θ), x = -log u and y = -log v."""

import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import (
    Evaluation,
    Family,
    Parameter,
    Params,
    Start,
    odds,
    ordered,
    shortfalls,
    upper_tail,
)
from copulax.numerics.elementary import expm1, log, log1p
from copulax.numerics.roots import increasing_root
from copulax.numerics.special import log1mexp
from copulax.numerics.unit import LogProbability, Unit


def log_growth(theta: Array, log_ratio: Array) -> Array:
    """log(A / max(x, y)), from the log of min(x, y) / max(x, y)."""
    return log1p(jnp.exp(theta * log_ratio)) / theta


def norm_terms(theta: Array, x: Array, y: Array) -> list[tuple[Array, Array]]:
    """A - z and log(A / z), for z = x and for z = y, without cancellation."""
    large, small = ordered(x, y)
    log_ratio = log(small / large)
    growth = log_growth(theta, log_ratio)
    excess = large * expm1(growth)
    x_gap, y_gap = shortfalls(x, y)
    return [
        (x_gap + excess, growth - jnp.where(x >= y, 0, log_ratio)),
        (y_gap + excess, growth - jnp.where(x >= y, log_ratio, 0)),
    ]


class Gumbel(Family):
    name = "gumbel"
    parameters = (Parameter("theta", "[1, inf)", (1.0, 100.0), independent_at=1.0),)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        (theta,) = params
        x = -u.log_p
        terms = norm_terms(theta, x, -v.log_p)
        log_h1, log_h2 = (-excess - (theta - 1) * growth for excess, growth in terms)
        norm = x + terms[0][0]
        log_prob = log_h1 + log_h2 + norm + log1p((theta - 1) / norm)
        return Evaluation(log_prob, LogProbability(log_h1), LogProbability(log_h2))

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        return u.p * jnp.exp(-norm_terms(params[0], -u.log_p, -v.log_p)[0][0])

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        (theta,) = params
        x, target = -u.log_p, -level.log_p
        # Solve for t = log(A / x). The equation is convex, and both starts lie above its root.
        start = jnp.minimum(target / (x + (theta - 1)), log1p(target / x))
        t = increasing_root(lambda t: x * expm1(t) + (theta - 1) * t - target, start, scale=0)
        return LogProbability(-x * jnp.exp(t + log1mexp(-theta * t) / theta))

    def tau(self, params: Params) -> Array:
        return 1 - 1 / params[0]

    def from_tau(self, tau: Array) -> Array:
        return 1 / (1 - tau)

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        return 0.0, upper_tail(params[0]), 0.0

    def starts(self, tau: Array) -> list[Start]:
        return [(1 + odds(tau),)]
