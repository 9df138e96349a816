"""The gamma and beta laws on the whole line, as those of log x and of logit x.

Both densities are log-concave there, so a fixed quadrature rule gives the nearer tail's ratio to
the density. Unlike JAX's incomplete functions, that differentiates in the shapes and cannot
underflow.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import expm1, log, log1p, softplus
from copulax.numerics.quadrature import integrate_unit
from copulax.numerics.unit import Tail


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
