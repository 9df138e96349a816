"""Between normal scores and logits, arbitrarily far into the tails."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from copulax.numerics.elementary import expm1, log, log1p, polynomial, softplus
from copulax.numerics.precision import epsilon, tiny

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# z Φ(-z) / φ(z) in powers of 1 / z².
_MILLS_SERIES = [1.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0]
# z / t as a ratio of polynomials in t = sqrt(1 - log(2 Φ(-z))) - 1, good to 1e-14.
# They come from experiments/fit_normal_quantile.py.
# fmt: off
_NUMERATOR = [
    2.506628274630984, 16.792320131336034, 44.85600505553856, 62.09835834876242, 48.929353790074835,
    22.942070271999917, 6.551204880430203, 1.1386238724463549, 0.11652855788894911,
    0.006619415987319243, 0.0001953447739077351, 2.813119448957622e-06, 1.8596550038636935e-08,
    5.267718684967673e-11, 5.82896342161159e-14, 2.1653847868970905e-17, 1.9254025386921113e-21,
]
_DENOMINATOR = [
    1.0, 7.199166486422684, 20.780675972177175, 31.178900973355358, 26.575854207328938,
    13.372026108009267, 4.047621017939294, 0.737406692055407, 0.07821262884499167,
    0.004550508621346788, 0.00013619917094601585, 1.9762097221453476e-06, 1.3112722454976424e-08,
    3.720727163654339e-11, 4.120169348705602e-14, 1.531022122803037e-17, 1.3614651912835082e-21,
]
# fmt: on


def cdf(z: Array) -> Array:
    """Φ(z), with full relative accuracy in the lower tail."""
    return 0.5 * special.erfc(-z * math.sqrt(0.5))


def _log_slope(z: Array, logit: Array) -> Array:
    """log(d logit / dz) = log(φ(z) / (p (1 - p)))."""
    return softplus(logit) + softplus(-logit) - 0.5 * z * z - LOG_ROOT_TWO_PI


def _size_of_score(drop: Array) -> Array:
    """The z ≥ 0 with -log(2 Φ(-z)) = drop."""
    t = jnp.sqrt(1 + drop) - 1
    capped = jnp.minimum(t, epsilon(t) ** -0.4)  # The ratio has reached its limit, √2.
    return t * polynomial(_NUMERATOR, capped) / polynomial(_DENOMINATOR, capped)


@jax.custom_jvp
def quantile(p: Array) -> Array:
    """Φ⁻¹(p)."""
    return jnp.sign(p - 0.5) * _size_of_score(-log(2 * jnp.minimum(p, 1 - p)))


quantile.defjvps(lambda tangent, z, _: tangent * jnp.exp(0.5 * z * z + LOG_ROOT_TWO_PI))


@jax.custom_jvp
def score_to_logit(z: Array) -> Array:
    """logit(Φ(z))."""
    size, half_square = jnp.abs(z), 0.5 * z * z
    far = half_square > -0.8 * math.log(tiny(z))
    tail = cdf(-size)
    mills = polynomial(_MILLS_SERIES, 1 / (z * z))
    odds = jnp.where(far, size / mills, (1 - tail) / tail)
    return jnp.sign(z) * (log(odds) + jnp.where(far, half_square + LOG_ROOT_TWO_PI, 0))


score_to_logit.defjvps(lambda tangent, logit, z: tangent * jnp.exp(_log_slope(z, logit)))


@jax.custom_jvp
def logit_to_score(logit: Array) -> Array:
    """Φ⁻¹(sigmoid(logit))."""
    size = jnp.abs(logit)
    return jnp.sign(logit) * _size_of_score(size + log1p(expm1(-size) / 2))


logit_to_score.defjvps(lambda tangent, z, logit: tangent * jnp.exp(-_log_slope(z, logit)))
