"""The Gaussian and Student copulas."""

import abc
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.family import Evaluation, Family, Parameter, Params, Start
from copulax.numerics import student
from copulax.numerics.elementary import arcsinh, log, log1p, sinh
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.unit import Logit, Score, Unit

_RHO = Parameter("rho", "(-1, 1)", (-0.999999, 0.999999), independent_at=0.0)


def _spread(rho: Array) -> Array:
    return jnp.sqrt((1 - rho) * (1 + rho))


class _Elliptical(Family):
    rotations = (0,)

    @abc.abstractmethod
    def coordinate(self, params: Params, u: Unit) -> Array:
        """The point on the scale of the elliptical law."""

    @abc.abstractmethod
    def radial_tail(self, params: Params, square: Array) -> Array:
        """The probability that the squared Mahalanobis distance exceeds `square`."""

    def cdf(self, params: Params, u: Unit, v: Unit) -> Array:
        return _cdf(self, params, u.logit, v.logit)

    def tau(self, params: Params) -> Array:
        return 2 / math.pi * jnp.arcsin(params[0])

    def from_tau(self, tau: Array) -> Array:
        return jnp.sin(math.pi / 2 * tau)


def _integrate_correlation(family: _Elliptical, params: Params, u: Unit, v: Unit) -> Array:
    """C less its value at ρ = -1, from ∂C/∂ρ (Plackett's identity) with ρ = -cos(angle)."""
    x, y = family.coordinate(params, u), family.coordinate(params, v)
    reach, rest = jnp.arccos(-params[0]), jnp.arccos(params[0])

    def integrand(t: Unit) -> Array:
        sine, cosine = jnp.sin(reach * t.p / 2), jnp.sin((rest + reach * t.q) / 2)
        return family.radial_tail(params, (((x + y) / sine) ** 2 + ((x - y) / cosine) ** 2) / 4)

    return reach / (2 * math.pi) * integrate_unit(integrand, x, nodes=201)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _cdf(family: _Elliptical, params: Params, a: Array, b: Array) -> Array:
    u, v = Logit(a), Logit(b)
    countermonotone = jnp.maximum(jnp.where(a < b, u.p - v.q, v.p - u.q), 0)
    return countermonotone + _integrate_correlation(family, params, u, v)


@_cdf.defjvp
def _(family: _Elliptical, args: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    # The two terms have kinks on u + v = 1 that cancel, so use the h-functions instead.
    params, u, v = args[0], Logit(args[1]), Logit(args[2])
    integral: Callable[[Params], Array] = lambda p: _integrate_correlation(family, p, u, v)  # noqa: E731
    _, h1, h2 = family.evaluate(params, u, v)
    by_point = h1.p * u.p * u.q * tangents[1] + h2.p * v.p * v.q * tangents[2]
    return _cdf(family, *args), by_point + jax.jvp(integral, (params,), (tangents[0],))[1]


class Gaussian(_Elliptical):
    name = "gaussian"
    parameters = (_RHO,)

    def coordinate(self, params: Params, u: Unit) -> Array:
        return u.score

    def radial_tail(self, params: Params, square: Array) -> Array:
        return jnp.exp(-square / 2)

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        (rho,) = params
        x, y, spread = u.score, v.score, _spread(rho)
        y_given_x, x_given_y = (y - rho * x) / spread, (x - rho * y) / spread
        log_prob = (y - y_given_x) * (y + y_given_x) / 2 - log(spread)
        return Evaluation(log_prob, Score(y_given_x), Score(x_given_y))

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        (rho,) = params
        return Score(rho * u.score + _spread(rho) * level.score)

    def starts(self, tau: Array) -> list[Start]:
        return [(self.from_tau(tau),)]


class Student(_Elliptical):
    """Its coordinate is x / √ν, the sinh of the angle in `numerics.student`."""

    name = "student"
    parameters = (_RHO, Parameter("nu", "(0, inf)", (2.0, 50.0)))

    def coordinate(self, params: Params, u: Unit) -> Array:
        return sinh(student.angle_quantile(u, params[1]))

    def radial_tail(self, params: Params, square: Array) -> Array:
        square = jnp.minimum(square, jnp.finfo(square.dtype).max)
        return jnp.exp(-params[1] / 2 * log1p(square))

    def evaluate(self, params: Params, u: Unit, v: Unit) -> Evaluation:
        rho, nu = params
        x, y = self.coordinate(params, u), self.coordinate(params, v)
        # Given x, the standardised y is a Student coordinate with ν + 1 degrees of freedom.
        x_scale, y_scale = _spread(rho) * jnp.sqrt(1 + x * x), _spread(rho) * jnp.sqrt(1 + y * y)
        y_given_x, x_given_y = (y - rho * x) / x_scale, (x - rho * y) / y_scale
        log_prob = (
            (nu + 1) / 2 * log1p(y * y)
            - (nu + 2) / 2 * log1p(y_given_x**2)
            + log(student.normaliser(nu) / student.normaliser(nu + 1) / x_scale)
        )
        h1, h2 = (student.angle_cdf(arcsinh(z), nu + 1) for z in (y_given_x, x_given_y))
        return Evaluation(log_prob, h1, h2)

    def inverse(self, params: Params, u: Unit, level: Unit) -> Unit:
        rho, nu = params
        x, y_given_x = self.coordinate(params, u), self.coordinate((rho, nu + 1), level)
        y = rho * x + _spread(rho) * jnp.sqrt(1 + x * x) * y_given_x
        return student.angle_cdf(arcsinh(y), nu)

    def tail_dependence(self, params: Params) -> tuple[Array | float, ...]:
        rho, nu = params
        along, across = (
            2 * student.angle_cdf(-arcsinh(jnp.sqrt((1 - r) / (1 + r))), nu + 1).p
            for r in (rho, -rho)
        )
        return along, along, across

    def starts(self, tau: Array) -> list[Start]:
        return [(self.from_tau(tau), 8.0)]
