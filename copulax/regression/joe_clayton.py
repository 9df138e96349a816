"""The Joe-Clayton copula (BB7) by its lower tail dependence, and its tau or its upper one."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev
from scipy.special import gammaln

from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.numerics.derivatives import elementwise
from copulax.numerics.elementary import log, log1p, polynomial
from copulax.numerics.incomplete import log_gamma_slope
from copulax.numerics.precision import as_float, is_traced
from copulax.numerics.roots import increasing_root
from copulax.numerics.special import exprel

DIP = 0.81756  # Above this lower tail dependence, tau first falls as θ leaves 1.


# log Γ(2 + a) / a on [-1, 1], to rounding.
_AT_TWO = chebyshev.cheb2poly(chebyshev.chebinterpolate(lambda a: gammaln(2 + a) / a, 23)).tolist()


@elementwise
def tau_complement(theta: Array, delta: Array) -> Array:
    """1 - τ in closed form, for δ clear of 0. It is far cheaper than BB7's own quadrature."""
    a = 2 / theta - 1
    slope = polynomial(_AT_TWO, a) - log_gamma_slope(delta + 2, a)
    return -2 * slope / (theta * delta) * exprel(a * slope)


def delta_of(log_lower: Array) -> Array:
    return -math.log(2) / log_lower


def theta_of_upper(rest: Array) -> Array:
    """θ, from 1 less the upper tail dependence."""
    return math.log(2) / log1p(rest)


def theta_of_tau(rest: Array, delta: Array) -> Array:
    """The one θ at which 1 - τ is `rest`, for a τ above Clayton's δ / (δ + 2)."""

    def excess(theta: Array) -> Array:
        above = theta >= 1
        held = 1 / tau_complement(jnp.where(above, theta, 1), delta) - 1 / rest
        return held + jnp.where(above, 0, theta - 1)

    # 1 / (1 - τ) nears θ / 2 from above, so this start lies beyond the root and any dip.
    return jnp.maximum(increasing_root(excess, jnp.broadcast_arrays(2 / rest, delta)[0]), 1)


def joe_clayton(lower: Any, *, tau: Any = None, upper: Any = None) -> PairCopula:
    """The Joe-Clayton copula with this lower tail dependence, and either this tau or upper one."""
    if (tau is None) == (upper is None):
        raise InputError("Give either tau or upper.")
    lower, other = as_float(lower, "lower"), as_float(upper if tau is None else tau, "tau")
    if not is_traced(lower, other):
        lower, other = np.broadcast_arrays(lower, other)
        if not np.all((lower > 0) & (lower < 1) & (other >= 0) & (other < 1)):
            raise InputError("lower must lie in (0, 1), and tau or upper in [0, 1).")
        least = math.log(2) / (math.log(2) - 2 * np.log(lower))
        for bad in np.flatnonzero((other < least - 1e-12) & (tau is not None))[:1]:
            raise InputError(
                f"With lower = {lower.flat[bad]:.6g}, tau must be at least Clayton's "
                f"{least.flat[bad]:.6g}, but is {other.flat[bad]:.6g}."
            )
    return PairCopula("bb7", _params(lower, other, tau is None), 0)


@jax.jit(static_argnums=2)
def _params(lower: Array, other: Array, by_upper: bool) -> tuple[Array, Array]:
    delta = delta_of(log(lower))
    return theta_of_upper(1 - other) if by_upper else theta_of_tau(1 - other, delta), delta
