"""Ratios and logarithms that stay accurate, with their derivatives, where they would cancel."""

import math

import jax.numpy as jnp
from jax import Array

from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import expm1, log, log1p, polynomial
from copulax.numerics.precision import epsilon, tiny

_EXPREL_SERIES = [1 / math.factorial(k + 1) for k in range(6)]
_LOG1PREL_SERIES = [(-1) ** k / (k + 1) for k in range(6)]


def _near_zero(x: Array) -> Array:
    """Where six terms of a series beat a closed form whose derivatives cancel."""
    return jnp.abs(x) < epsilon(x) ** 0.2


@elementwise
def exprel(x: Array) -> Array:
    """(exp(x) - 1) / x."""
    return jnp.where(_near_zero(x), polynomial(_EXPREL_SERIES, x), jnp.expm1(x) / x)


@elementwise
def log1prel(x: Array) -> Array:
    """log(1 + x) / x."""
    return jnp.where(_near_zero(x), polynomial(_LOG1PREL_SERIES, x), log1p(x) / x)


def log_probability(p: Array, complement: Array) -> Array:
    """log(p) from p and an accurate 1 - p, with a single logarithm."""
    series = -complement * polynomial(_LOG1PREL_SERIES, -complement)
    return jnp.where(_near_zero(complement), series, log(p))


@elementwise
def log1mexp(x: Array) -> Array:
    """log(1 - exp(x)) for x < 0."""
    return log_probability(-expm1(x), jnp.exp(x))


@elementwise
def box_cox_softplus(theta: Array, x: Array) -> Array:
    """log(1 + theta exp(x)) / theta, which is exp(x) at theta = 0."""
    grown = jnp.exp(x)
    overflows = x > -0.4 * math.log(tiny(x))
    return jnp.where(overflows, (x + log(theta)) / theta, grown * log1prel(theta * grown))
