"""The gamma, beta and beta prime laws on the whole line, as those of log x or logit x.

The densities are log-concave there, so a fixed quadrature rule gives the nearer tail's ratio to
the density. Unlike JAX's incomplete functions, that differentiates in the shapes and cannot
underflow.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import expm1, log, log1p, polynomial, softplus
from copulax.numerics.precision import tiny
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.special import box_cox_softplus, log1prel
from copulax.numerics.unit import Tail

_STIRLING_SERIES = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188]
_BERNOULLI_AT_HALF = [1, -1 / 12, 7 / 240, -31 / 1344, 127 / 3840, -2555 / 33792]
# B₂ₖ₊₁(1/2 + h) / (2k (2k + 1) h), in powers of h².
_MIDDLE_SERIES = [
    [
        math.comb(2 * k + 1, 2 * j + 1) * _BERNOULLI_AT_HALF[k - j] / (2 * k * (2 * k + 1))
        for j in range(k + 1)
    ]
    for k in range(1, 6)
]


def _log_mills(log_ratio: Callable[[Array], Array], rate: Array) -> Array:
    """log ∫₀^∞ exp(log_ratio(t)) dt, for an integrand that ends up falling at `rate` or faster."""
    length = jax.lax.stop_gradient(1 / rate)
    area = integrate_unit(lambda v: jnp.exp(log_ratio(-v.log_p * length) - v.log_p), rate)
    return log(area * length)


def gamma_log_density(s: Array, shape: Array) -> Array:
    """That of log X, where X has a gamma law of rate 1."""
    return shape * s - jnp.exp(s) - gammaln(shape)


@elementwise
def gamma_logit(s: Array, shape: Array) -> Array:
    """logit P(log X ≤ s)."""
    x = jnp.exp(s)
    lower, rate = x < shape + 1, jnp.abs(shape - x) + jnp.sqrt(x)
    side = jnp.where(lower, -1, 1)
    mills = _log_mills(
        lambda t: shape * side * t - x * expm1(side * t),
        jnp.where(lower, jnp.minimum(rate, shape), rate),
    )
    return Tail(lower, gamma_log_density(s, shape) + mills).logit


def beta_log_density(s: Array, a: Array, b: Array) -> Array:
    """That of logit X, where X has a beta law."""
    return gammaln(a + b) - gammaln(a) - gammaln(b) - a * softplus(-s) - b * softplus(s)


@elementwise
def beta_logit(s: Array, a: Array, b: Array) -> Array:
    """logit P(logit X ≤ s)."""
    lower = s < log((a + 1) / (b + 1))
    near, p = jnp.where(lower, a, b), jax.nn.sigmoid(jnp.where(lower, s, -s))
    rate = jnp.abs(near - (a + b) * p) + jnp.sqrt((a + b) * p * (1 - p))
    mills = _log_mills(
        lambda t: -near * t - (a + b) * log1p(p * expm1(-t)), jnp.minimum(rate, near)
    )
    return Tail(lower, beta_log_density(s, a, b) + mills).logit


@elementwise
def _stirling_error(r: Array) -> Array:
    """What Stirling's formula for log Γ(1 / r) leaves out."""
    direct = gammaln(1 / r) + (1 / r - 0.5) * log(r) + 1 / r - math.log(2 * math.pi) / 2
    return jnp.where(r < 0.1, r * polynomial(_STIRLING_SERIES, r * r), direct)


def log_gamma(x: Array) -> Array:
    """log Γ(x) for x > 0, by Stirling's series ten steps on. Unlike JAX's, it vectorises."""
    far = x + 10
    small = 1 / far
    shrinking = functools.reduce(operator.mul, ((x + k) * small for k in range(10)))
    series = small * polynomial(_STIRLING_SERIES, small * small)
    return (x - 0.5) * log(far) - far + math.log(2 * math.pi) / 2 + series - log(shrinking)


def log_gamma_slope(x: Array, a: Any) -> Array:
    """(log Γ(x + a) - log Γ(x)) / a for |a| ≤ 1, which is ψ(x) at a = 0.

    Nothing cancels, and it vectorises. Eight steps of the recurrence reach the asymptotic series
    about the middle of x and x + a, whose coefficients are polynomials in a².
    """
    middle = x + 7.5 + a / 2
    small = 1 / middle
    product, excess = x * small, small
    for k in range(1, 8):
        product, excess = product * ((x + k) * small), (excess * (x + k + a) + product) * small
    series = polynomial([0.0, *(polynomial(row, a * a / 4) for row in _MIDDLE_SERIES)], small**2)
    ratio = excess / product
    return log(middle) - series - ratio * log1prel(a * ratio)


def log_gamma_excess(a: Array, r: Array) -> Array:
    """log(Γ(q - a) q^a / Γ(q)) for q = 1 / r, which is smooth down to 0 at r = 0."""
    leading = a * (1 - log1prel(-a * r)) - (a + 0.5) * log1p(-a * r)
    return leading + _stirling_error(r / (1 - a * r)) - _stirling_error(r)


def beta_prime_log_height(s: Array, a: Array, r: Array) -> Array:
    """The log density of log X at s, less a s, where r X is beta prime with shapes a and 1 / r.

    At r = 0, X has the gamma law.
    """
    return log_gamma_excess(-a, r) - gammaln(a) - (1 + a * r) * box_cox_softplus(r + tiny(r), s)


@elementwise
def beta_prime_logit(s: Array, a: Array, r: Array) -> Array:
    """logit P(log X ≤ s), for the X above."""
    lower, level = s < log((a + 1) / (1 + r)), 1 / (jnp.exp(-s) + r)
    side, p, slope = jnp.where(lower, -1, 1), r * level, (1 + a * r) * level
    rate = jnp.abs(a - slope) + jnp.sqrt(slope * jnp.maximum(1 - p, 0))

    def log_ratio(t: Array) -> Array:
        step = jnp.minimum(side * t, -0.8 * math.log(tiny(t)))
        return a * step - slope * expm1(step) * log1prel(p * expm1(step))

    mills = _log_mills(log_ratio, jnp.minimum(rate, jnp.where(lower, a, 1 / r)))
    return Tail(lower, a * s + beta_prime_log_height(s, a, r) + mills).logit
