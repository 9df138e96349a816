"""Random ingredients of draws, in log space, where strong dependence needs them."""

import jax
import jax.numpy as jnp
from jax import Array

from copulax.copulas.multivariate.sums import DEEP
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.elementary import expm1, log, log1p
from copulax.numerics.incomplete import gamma_logit
from copulax.numerics.special import log1mexp
from copulax.numerics.unit import Unit, interior


def uniforms(key: Array, shape: tuple[int, ...], like: Array) -> Unit:
    """Uniform draws strictly between 0 and 1."""
    return interior(jax.random.uniform(key, shape, like.dtype))


def exponentials(key: Array, shape: tuple[int, ...], like: Array) -> tuple[Array, Array]:
    """A fresh key, and the logs of unit exponential draws."""
    key, spent = jax.random.split(key)
    return key, log(-uniforms(spent, shape, like).log_p)


@jax.custom_jvp
def log_gammas(key: Array, order: Array) -> Array:
    """The logs of gamma draws by Marsaglia and Tsang's method. JAX's own draws them one by one."""
    key, log_e = exponentials(key, order.shape, order)
    base = order + 2 / 3  # That of order + 1; a power of a uniform then lowers the order.

    def attempt(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, found, waiting = carry
        key, spent = jax.random.split(key)
        first, second = jax.random.uniform(spent, (2, *order.shape), order.dtype)
        z = interior(first).score
        log_cube = 3 * log1p(z / jnp.sqrt(9 * base))
        accepted = log(second) < z * z / 2 + base * (log_cube - expm1(log_cube))
        return key, jnp.where(waiting, log_cube, found), waiting & ~accepted

    first = (key, jnp.zeros_like(order), (order > 0) & (order < jnp.inf))
    found = jax.lax.while_loop(lambda carry: carry[2].any(), attempt, first)[1]
    return log(base) + found - jnp.exp(log_e) / order


@log_gammas.defjvp
def _(args: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    draws, order = log_gammas(*args), args[1]
    # A draw moves so as to stay at the same quantile.
    _, (by_draw, by_order) = value_and_slopes(gamma_logit, (draws, order))
    return draws, -tangents[1] * by_order / by_draw


def geometric(key: Array, depth: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """-t and log(1 - exp(-t)) for t = E / V, where V counts trials of chance exp(-depth)."""
    log_e = exponentials(key, (shape[0] + 1, *shape[1:]), depth)[1]
    log_wait = log_e[0] - jnp.where(depth > DEEP, -depth, log(-log1mexp(-depth)))
    log_t = log_e[1:] - jnp.where(log_wait > DEEP, log_wait, log1p(jnp.floor(jnp.exp(log_wait))))
    t = jnp.exp(log_t)
    return -t, jnp.where(log_t < -DEEP, log_t, log1mexp(-t))
