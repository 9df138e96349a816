"""Student's t for any real degrees of freedom, without the incomplete beta function.

Write x = √ν sinh(s), and call s the angle. Its density is cosh(s)^(-ν) / B, and for s ≥ 0

    P(S > s) = cosh(s)^(-ν) R(tanh s) / B,    R(τ) = ∫₀^∞ (cosh t + τ sinh t)^(-ν) dt,

with B = 2 R(0). After a change of variables the Mills ratio R is smooth on a square that holds
every s and every ν, so one polynomial in two variables gives it to about 1e-13. That serves all
tails, differentiates in ν, and lets ν vary by row.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev

from copulax.numerics.derivatives import elementwise, slope
from copulax.numerics.elementary import expm1, log, log1p, polynomial
from copulax.numerics.incomplete import log_gamma_slope
from copulax.numerics.precision import matmul, tiny
from copulax.numerics.unit import Tail, Unit

_ANGLE_TERMS, _DF_TERMS = 24, 40
_MANY = 1024  # For so many values of ν, a recurrence is far cheaper than the cosines.
_KNEE = 4.0  # The value of √ν τ that the change of variables moves to the middle.


@functools.cache
def _table() -> np.ndarray:
    """Coefficients of the scaled Mills ratio: Chebyshev in the ν variable, powers in the other."""
    df_nodes, angle_nodes = chebyshev.chebpts1(_DF_TERMS), chebyshev.chebpts1(_ANGLE_TERMS)
    root = ((1 - df_nodes) / (1 + df_nodes))[:, None]
    share = (angle_nodes + 1) / 2
    tanh = share * _KNEE / (_KNEE + root * (1 - share))
    scale = root * (root * tanh + 1) / (1 + 1 / root)

    step = 1 / 16  # The trapezoid rule in k, where t = exp(k - exp(-k)) / scale.
    k = np.arange(-4.5, 5.5, step)[:, None, None]
    t = np.exp(k - np.exp(-k)) / scale
    log_base = t + np.log1p((1 - tanh) * np.expm1(-2 * t) / 2)
    mills = step * np.sum(np.exp(-(root**2) * log_base) * t * (1 + np.exp(-k)), axis=0)

    by_df = chebyshev.chebfit(df_nodes, mills * scale, _DF_TERMS - 1)
    rows = chebyshev.chebfit(angle_nodes, by_df.T, _ANGLE_TERMS - 1).T
    return np.array([chebyshev.cheb2poly(row) for row in rows])


def _coefficients(df: Array) -> Array:
    """The polynomial in the angle variable for these degrees of freedom, along a first axis."""
    if df.size >= _MANY:
        y = (1 - jnp.sqrt(df)) / (1 + jnp.sqrt(df))
        step = lambda last, _: ((last[1], 2 * y * last[1] - last[0]), last[0])  # noqa: E731
        basis = jax.lax.scan(step, (jnp.ones_like(y), y), length=_DF_TERMS)[1]
        table = jnp.asarray(_table(), df.dtype)
        return matmul(table.T, basis.reshape(_DF_TERMS, -1)).reshape(-1, *df.shape)
    # cos(k arccos(y)) at y = (1 - √ν) / (1 + √ν).
    basis = jnp.cos(2 * jnp.arctan(df**0.25)[..., None] * jnp.arange(_DF_TERMS, dtype=df.dtype))
    return jnp.moveaxis(matmul(basis, jnp.asarray(_table(), df.dtype)), -1, 0)


def _mills(tanh: Array, df: Array, coefficients: Array) -> Array:
    root = jnp.sqrt(df)
    share = tanh * (root + _KNEE) / (root * tanh + _KNEE)
    terms = jnp.unstack(coefficients)
    return polynomial(terms, 2 * share - 1) * (1 + root) / (df * (root * tanh + 1))


@elementwise
def normaliser(df: Array) -> Array:
    """B(ν/2, 1/2)."""
    return 2 * _mills(jnp.zeros_like(df), df, _coefficients(df))


@elementwise
def log_height(df: Array) -> Array:
    """The log density of x at 0."""
    return (log_gamma_slope(df / 2, 0.5) - log(math.pi * df)) / 2


def _tail_terms(angle: Array, df: Array, coefficients: Array) -> tuple[Array, ...]:
    """log(B P(S > angle)), the Mills ratio and tanh(angle), for an angle of at least 0."""
    decay = expm1(-2 * angle)
    tanh = -decay / (2 + decay)
    mills = _mills(tanh, df, coefficients)
    return log(mills) - df * (angle + log1p(decay / 2)), mills, tanh


_log_tail = elementwise(
    lambda angle, df: _tail_terms(angle, df, _coefficients(df))[0] - log(normaliser(df)),
    lambda angle, df: -1 / _tail_terms(angle, df, _coefficients(df))[1],
)


@jax.custom_jvp
def _tail_angle(log_tail: Array, df: Array) -> Array:
    """The inverse of `_log_tail`, by Halley's method."""
    coefficients, scale = _coefficients(df), normaliser(df)
    target = log_tail + log(scale)
    # Start from the tangent at 0, or from ν log cosh(s) ≈ -log(2p), whichever is nearer.
    drop = jnp.maximum(-math.log(2) - log_tail, 0)
    start = jnp.minimum(drop * scale / 2, drop / df + log1p(jnp.sqrt(-expm1(-2 * drop / df))))

    def halley(_: int, angle: Array) -> Array:
        value, mills, tanh = _tail_terms(angle, df, coefficients)
        excess = value - target
        return angle + excess * mills / (1 + 0.5 * excess * (1 - df * tanh * mills))

    return jax.lax.fori_loop(0, 3, halley, start)


@_tail_angle.defjvp
def _(args: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    angle, df = _tail_angle(*args), args[1]
    mills = _tail_terms(angle, df, _coefficients(df))[1]
    return angle, mills * (slope(_log_tail, 1)(angle, df) * tangents[1] - tangents[0])


def angle_cdf(angle: Array, df: Array) -> Tail:
    """P(S ≤ angle)."""
    lower = angle < 0
    return Tail(lower, _log_tail(jnp.where(lower, -angle, angle), df))


def angle_quantile(u: Unit, df: Array) -> Array:
    """The angle s with P(S ≤ s) = u, limited so that sinh(s)² stays finite."""
    size = _tail_angle(u.log_tail, df)
    size = jnp.minimum(size, -0.45 * math.log(tiny(size)))
    return jnp.where(u.is_lower, -size, size)
