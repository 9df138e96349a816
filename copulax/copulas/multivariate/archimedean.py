"""Archimedean copulas, C(u) = ψ(Σ ψ⁻¹(u_j)), in any dimension.

The density holds the d-th derivative of ψ, whose usual closed forms alternate in sign and cancel in
high dimensions. Differentiating once at a time gives recursions with positive terms instead.
Draws are ψ(E_j / V), for unit exponentials E_j and a frailty V whose Laplace transform is ψ.
"""

import abc
import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import Parameter
from copulax.copulas.multivariate import frailties, sums
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.gaps import Gaps, by_count, count, keep, largest, running, total
from copulax.numerics.elementary import log, log1p, softplus
from copulax.numerics.precision import floor
from copulax.numerics.special import box_cox_softplus, exprel, log1mexp, log1prel
from copulax.numerics.unit import LogProbability, Probability, Unit


class Archimedean(MultivariateCopula):
    """An exchangeable copula with one parameter θ."""

    @abc.abstractmethod
    def mass(self, u: Unit) -> Array:
        """The CDF at points (d, ...)."""

    def cdf(self, u: Any) -> Array:
        """P(U ≤ u)."""
        mass = self.at(type(self).mass, u)
        return jnp.where(jnp.any(jnp.asarray(u) == 0, axis=-1), 0 * mass, mass)


class Clayton(Archimedean):
    """ψ(t) = (1 + t)^(-1/θ)."""

    def _terms(self, x: Array, gaps: Gaps | None) -> tuple[Array, Array]:
        """The largest of x = -log u, and how far -log C exceeds it."""
        (theta,) = self.params
        large = largest(x, gaps)
        parts = jnp.exp(theta * keep(x - large, gaps)) * exprel(-theta * x) * x
        share = total(parts, gaps) - exprel(-theta * large) * large
        return large, share * log1prel(theta * share)

    def log_density(self, u: Unit, gaps: Gaps | None = None) -> Array:
        (theta,), x = self.params, -u.log_p
        (large, excess), size = self._terms(x, gaps), count(x, gaps)
        rising = running(log1p(sums.indices(self.dimension, theta) * theta))
        above = (1 + theta) * total(x - large, gaps) + (size - 1) * large
        return by_count(rising, gaps) + above - (size * theta + 1) * excess

    def mass(self, u: Unit) -> Array:
        large, excess = self._terms(-u.log_p, None)
        return jnp.exp(-large - excess)

    def draw(self, key: Array, shape: tuple[int, ...]) -> Unit:
        """Inverts each variable's law given those before, which is faster than a frailty."""
        (theta,) = self.params
        waits = -frailties.uniforms(key, shape, theta).log_p
        excess = waits / (1 + sums.indices(self.dimension, waits[0]) * theta)
        exponent = theta * running(excess) + log(excess * exprel(-theta * excess))
        return LogProbability(-box_cox_softplus(theta, exponent))


class Gumbel(Archimedean):
    """ψ(t) = exp(-t^α), with α = 1 / θ. The series is in powers of 1 / -log C."""

    def _terms(self, u: Unit, gaps: Gaps | None) -> tuple[Array, Array]:
        """log(x_j / A) and log A, where x = -log u and A = -log C."""
        (theta,) = self.params
        log_x = log(-u.log_p)
        large = largest(log_x, gaps)
        log_ratio = keep(log_x - large, gaps)
        growth = log(total(jnp.exp(theta * log_ratio), gaps)) / theta
        return log_ratio - growth, large + growth

    def log_density(self, u: Unit, gaps: Gaps | None = None) -> Array:
        (theta,) = self.params
        log_share, log_norm = self._terms(u, gaps)
        table = sums.coefficients(
            self.dimension, theta, lambda n, m: (1, jnp.where(m == 1, n, (theta - 1) * n + (m - 1)))
        )
        series = sums.log_series(theta - 1, table, -log_norm, gaps)
        return total((theta - 1) * log_share - u.log_p, gaps) - jnp.exp(log_norm) + series

    def mass(self, u: Unit) -> Array:
        return jnp.exp(-jnp.exp(self._terms(u, None)[1]))

    def draw(self, key: Array, shape: tuple[int, ...]) -> Unit:
        alpha = 1 / self.params[0]
        frailty_key, log_e = frailties.exponentials(key, shape, alpha)
        # Kanter's formula for the positive stable frailty, raised to the power α.
        first, second = frailties.uniforms(frailty_key, (2, *shape[1:]), alpha).p
        angle, rest = math.pi * first, jnp.maximum(1 - alpha, floor(alpha))
        log_power = (
            alpha * log(jnp.sin(alpha * angle))
            + rest * log(jnp.sin(rest * angle) / -log(second))
            - log(jnp.sin(angle))
        )
        return LogProbability(-jnp.exp(alpha * log_e - log_power))


class Joe(Archimedean):
    """C = 1 - (1 - h)^α, with h = Π (1 - (1 - u_j)^θ). The series is in powers of h / (1 - h)."""

    @property
    def has_rsample(self) -> bool:
        return False  # The frailty is discrete.

    def log_density(self, u: Unit, gaps: Gaps | None = None) -> Array:
        (theta,) = self.params
        depth, power = -theta * u.log_q, (theta - 1) / theta
        log_any = sums.log_any(depth, gaps)
        table = sums.coefficients(
            self.dimension, theta, lambda n, m: (m + 1, jnp.where(m == 1, 1, m - 1 + power))
        )
        series = sums.log_series(power, table, total(log1mexp(-depth), gaps) - log_any, gaps)
        scale = (count(depth, gaps) - 1) * log(theta)
        return scale - power * (log_any + total(depth, gaps)) + series

    def mass(self, u: Unit) -> Array:
        (theta,) = self.params
        return -jnp.expm1(sums.log_any(-theta * u.log_q, None) / theta)

    def draw(self, key: Array, shape: tuple[int, ...]) -> Unit:
        alpha = 1 / self.params[0]
        beta_key, key = jax.random.split(key)
        # Sibuya's frailty is geometric, with a chance of success from Beta(α, 1 - α).
        orders = [jnp.broadcast_to(a, shape[1:]) for a in (alpha, 1 - alpha + floor(alpha))]
        success, failure = frailties.log_gammas(beta_key, jnp.stack(orders))
        _, log_any = frailties.geometric(key, softplus(failure - success), shape)
        return LogProbability(alpha * log_any).reflect()


class Frank(Archimedean):
    """With f(t) = (1 - exp(-θ t)) / θ, 1 - exp(-θ C) = θ f(1) Π r_j, for r_j = f(u_j) / f(1).

    The series is in powers of (exp(θ C) - 1) / θ.
    """

    @property
    def has_rsample(self) -> bool:
        return False  # The frailty is discrete.

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        (theta,) = super().parameters
        return (dataclasses.replace(theta, domain="[0, inf)", bounds=(0.0, theta.bounds[1])),)

    def _terms(self, u: Unit, gaps: Gaps | None) -> tuple[Array, Array]:
        """log Π r_j and log(1 - Π r_j)."""
        (theta,) = self.params

        def log_ratio(t: Array) -> Array:
            return log(jnp.maximum(t, floor(t)) * exprel(-theta * t) / exprel(-theta))

        depth = jnp.maximum(theta * u.p - log_ratio(u.q), floor(theta))
        return total(log_ratio(u.p), gaps), sums.log_any(depth, gaps)

    def _mass(self, log_all: Array, log_any: Array) -> Array:
        (theta,) = self.params
        whole = exprel(-theta)
        product = whole * jnp.exp(log_all)
        cancels = theta * product > 0.5
        direct = product * log1prel(-jnp.where(cancels, 0, theta * product))
        return jnp.where(cancels, 1 - box_cox_softplus(theta, log(whole) + log_any + theta), direct)

    def log_density(self, u: Unit, gaps: Gaps | None = None) -> Array:
        (theta,) = self.params
        log_all, log_any = self._terms(u, gaps)
        log_whole, positive = log(exprel(-theta)), jnp.maximum(theta, floor(theta))
        exponent = theta - sums.log1p_scaled(theta, log_whole + log_any + theta)  # θ C
        table = sums.coefficients(
            self.dimension, theta, lambda n, m: (m + 1, jnp.where(m == 1, 1, m * positive))
        )
        series = sums.log_series(theta, table, log_whole + log_all + exponent, gaps)
        return exponent + log_whole - total(theta * u.p + log_whole, gaps) + series

    def mass(self, u: Unit) -> Array:
        return self._mass(*self._terms(u, None))

    def draw(self, key: Array, shape: tuple[int, ...]) -> Unit:
        (theta,) = self.params
        depth_key, key = jax.random.split(key)
        # The logarithmic frailty is geometric, with a chance of success exp(-θ U).
        depth = theta * frailties.uniforms(depth_key, shape[1:], theta).p
        return Probability(self._mass(*frailties.geometric(key, depth, shape)))
