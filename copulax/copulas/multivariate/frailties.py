"""Random ingredients of Archimedean draws, in log space, where strong dependence needs them."""

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.multivariate.sums import DEEP
from copulax.numerics.elementary import log, log1p
from copulax.numerics.special import log1mexp
from copulax.numerics.unit import Unit, interior


def uniforms(key: Array, shape: tuple[int, ...], like: Array) -> Unit:
    """Uniform draws strictly between 0 and 1."""
    return interior(jax.random.uniform(key, shape, like.dtype))


def exponentials(key: Array, shape: tuple[int, ...], like: Array) -> tuple[Array, Array]:
    """A fresh key, and the logs of unit exponential draws."""
    key, spent = jax.random.split(key)
    return key, log(-uniforms(spent, shape, like).log_p)


def geometric(key: Array, depth: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """-t and log(1 - exp(-t)) for t = E / V, where V counts trials of chance exp(-depth)."""
    log_e = exponentials(key, (shape[0] + 1, *shape[1:]), depth)[1]
    log_wait = log_e[0] - jnp.where(depth > DEEP, -depth, log(-log1mexp(-depth)))
    log_t = log_e[1:] - jnp.where(log_wait > DEEP, log_wait, log1p(jnp.floor(jnp.exp(log_wait))))
    t = jnp.exp(log_t)
    return -t, jnp.where(log_t < -DEEP, log_t, log1mexp(-t))
