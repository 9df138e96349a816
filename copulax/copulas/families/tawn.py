"""Tawn's asymmetric logistic copula and its two-parameter types.

With x = -log u and y = -log v,

    -log C = (1 - ψ₁) x + (1 - ψ₂) y + A,    A = ((ψ₁ x)^θ + (ψ₂ y)^θ)^(1/θ).
"""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from copulax.copulas.families.gumbel import norm_terms
from copulax.copulas.family import Evaluation, Family, Parameter, Params, Start, odds
from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import expm1, log1p
from copulax.numerics.precision import floor, tiny
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.special import log_probability
from copulax.numerics.unit import LogProbability, Unit

_THETA = Parameter("theta", "[1, inf)", (1.0, 60.0), independent_at=1.0, usual=(1.0, 7.0))
# A weight below 0.01 allows no dependence to speak of, only a spike on a single observation.
_PSI1, _PSI2, _PSI = (
    Parameter(name, "[0, 1]", (0.01, 1.0), usual=(0.3, 1.0)) for name in ("psi1", "psi2", "psi")
)


@elementwise
def _log_mixture(weight: Array, x: Array) -> Array:
    """log(1 - weight + weight exp(x)) for x ≤ 0."""
    mixture = (1 - weight) + weight * jnp.exp(x)
    return jnp.where(mixture < floor(x), x, log_probability(mixture, -weight * expm1(x)))


def _weighted(weight: Array, x: Array) -> Array:
    """weight x, kept off zero so that ratios exist when a weight vanishes."""
    return jnp.maximum((weight + floor(x) ** 0.5) * x, tiny(x) ** 0.9)


def _start(tau: Array, weight: Array | float) -> Array:
    """A θ that gives about this tau, when the weights allow at most tau = `weight`."""
    return 1.05 + odds(jnp.minimum(tau / weight, 0.9))


class Tawn(Family):
    name = "tawn"
    parameters = (_PSI1, _PSI2, _THETA)
    exchangeable = False

    def __init__(self, cases: Sequence[tuple[Array, "Tawn"]] = ()) -> None:
        self.cases = cases

    def or_special_cases(self, cases: Sequence[tuple[Array, "Tawn"]]) -> Family:
        return Tawn(cases) if cases else self

    def expand(self, params: Params) -> Params:
        """(ψ₁, ψ₂, θ)."""
        full = params
        for flag, case in self.cases:
            full = tuple(map(functools.partial(jnp.where, flag), case.expand(params[:2]), full))
        return full

    def transposed(self, params: Params) -> tuple[str, Params]:
        psi1, psi2, theta = params
        return self.name, (psi2, psi1, theta)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        psi1, psi2, theta = self.expand(params)
        x, y = -u.log_p, -v.log_p
        a, b = _weighted(psi1, x), _weighted(psi2, y)
        (excess1, growth1), (excess2, growth2) = norm_terms(theta, a, b)
        decay1, decay2 = (1 - theta) * growth1, (1 - theta) * growth2
        log_slope1, log_slope2 = _log_mixture(psi1, decay1), _log_mixture(psi2, decay2)
        shares = psi1 * psi2 * jnp.exp((decay1 - log_slope1) + (decay2 - log_slope2))
        log_curvature = log1p((theta - 1) * shares / (a + excess1))
        return Evaluation(
            b - excess1 + log_slope1 + log_slope2 + log_curvature,
            LogProbability(log_slope1 - (1 - psi2) * y - excess1),
            LogProbability(log_slope2 - (1 - psi1) * x - excess2),
        )

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        psi1, psi2, theta = self.expand(params)
        x, y = -u.log_p, -v.log_p
        excess = norm_terms(theta, _weighted(psi1, x), _weighted(psi2, y))[0][0]
        return jnp.exp(-x - (1 - psi2) * y - excess)

    def tau(self, params: Params) -> Array:
        psi1, psi2, theta = self.expand(params)

        # Integrating over s = (ψ₁ x / A)^θ removes the spike that a large θ puts in the usual form.
        def integrand(s: Unit) -> Array:
            first = (1 - psi1) * psi2 * jnp.exp(s.log_p / theta)
            second = (1 - psi2) * psi1 * jnp.exp(s.log_q / theta)
            return psi1 * psi2 / (psi1 * psi2 + first + second + floor(theta))

        return (1 - 1 / theta) * integrate_unit(integrand, theta)

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        psi1, psi2, theta = self.expand(params)
        one = jnp.ones_like(theta)
        return 0.0, psi2 - norm_terms(theta, _weighted(psi1, one), _weighted(psi2, one))[0][0], 0.0

    def starts(self, tau: Array) -> list[Start]:
        weight = jnp.clip(0.15 + 1.2 * tau, 0.15, 0.9)
        theta = _start(tau, weight)
        uneven = [(weight, 0.9, theta), (0.9, weight, theta), (weight, weight, 2 * theta)]
        return [(0.9, 0.9, _start(tau, 0.85)), *uneven]


class Tawn1(Tawn):
    """Type 1 fixes ψ₂ = 1."""

    name = "tawn1"
    parameters = (_PSI, _THETA)
    special_case_of = Tawn.name

    def expand(self, params: Params) -> Params:
        psi, theta = params
        return psi, jnp.ones_like(psi), theta

    def transposed(self, params: Params) -> tuple[str, Params]:
        return Tawn2.name if self.name == Tawn1.name else Tawn1.name, params

    def starts(self, tau: Array) -> list[Start]:
        return [(psi, theta) for psi, _, theta in super().starts(tau)[:2]]


class Tawn2(Tawn1):
    """Type 2 fixes ψ₁ = 1."""

    name = "tawn2"

    def expand(self, params: Params) -> Params:
        psi, one, theta = super().expand(params)
        return one, psi, theta
