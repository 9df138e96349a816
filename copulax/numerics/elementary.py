"""Logarithms and their kin, written to be fast on a CPU and to differentiate accurately.

XLA computes a float64 logarithm on the CPU by calling the C library for each element, which stops
the whole fused loop around it from being vectorised. `log` and `log1p` avoid the call. They end
in their only division, because XLA repeats cheaper operations in every loop that uses a result.
"""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# The Padé approximant log(1 + f) ≈ f N(f) / D(f), good to 1e-17 for 1 + f in [1/√2, √2].
_ORDER = 8
_DENOMINATOR = [
    float(math.comb(_ORDER, k) * math.comb(2 * _ORDER - k, _ORDER)) for k in range(_ORDER + 1)
]
_NUMERATOR = [
    math.fsum(_DENOMINATOR[j] * (-1) ** (k - j) / (k - j + 1) for j in range(k + 1))
    for k in range(_ORDER)
]
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)


def polynomial(coefficients: Sequence[float | Array], x: Array) -> Array:
    """Horner's rule, with the constant term first."""
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _vectorised_log(x: Array, less_one: Array | None = None) -> Array:
    bits = jax.lax.bitcast_convert_type(x, jnp.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    f = jax.lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64) - 1
    if less_one is not None:
        f = jnp.where(exponent == 0, less_one, f)
    denominator = polynomial(_DENOMINATOR, f)
    whole = exponent.astype(jnp.int32).astype(x.dtype) * math.log(2)
    numerator = whole * denominator + f * polynomial(_NUMERATOR, f)
    limit = jnp.where(x == 0, -jnp.inf, jnp.where(x < 0, jnp.nan, x))
    return jnp.where((x > 0) & (x < jnp.inf), numerator, limit) / denominator


def _on_cpu(fast: Callable[[Array], Array], native: Callable[[Array], Array]) -> jax.custom_jvp:
    @jax.jit
    def function(x: Array) -> Array:
        if x.dtype != jnp.float64 or x.ndim == 0:
            return native(x)
        return jax.lax.platform_dependent(x, cpu=fast, default=native)

    return jax.custom_jvp(function)


log = _on_cpu(_vectorised_log, jnp.log)
log.defjvps(lambda tangent, _, x: tangent / x)

log1p = _on_cpu(lambda x: _vectorised_log(1 + x, x), jnp.log1p)
log1p.defjvps(lambda tangent, _, x: tangent / (1 + x))

# JAX takes the derivative of expm1 as its value plus 1, which is 0 below x = -37.
expm1 = jax.custom_jvp(jnp.expm1)
expm1.defjvps(lambda tangent, _, x: tangent * jnp.exp(x))


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    return jnp.maximum(x, 0) + log1p(jnp.exp(-jnp.abs(x)))


softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))


def sinh(x: Array) -> Array:
    return (expm1(x) - expm1(-x)) / 2


@jax.custom_jvp
def arcsinh(x: Array) -> Array:
    size = jnp.abs(x)
    stretch = jnp.minimum(size, 1e18)  # Keeps the square finite; the ratio has reached 1.
    return jnp.sign(x) * log1p(size + size * (stretch / (1 + jnp.sqrt(1 + stretch * stretch))))


arcsinh.defjvps(lambda tangent, value, _: tangent / jnp.cosh(value))
