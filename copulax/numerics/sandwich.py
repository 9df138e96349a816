"""Estimates from estimating equations, and the makings of their sandwich covariance."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.derivatives import summed_jacobian
from copulax.numerics.information import nudges
from copulax.numerics.precision import epsilon, matmul


class Estimates(NamedTuple):
    """The outcome of a fit that can be batched.

    Attributes:
        params: The estimates, in the order of the model's `params`.
        covariance: Their sandwich covariance, or None if it was not asked for.
        fixed: Which are at a bound or have no effect. Their covariance entries are 0.
        log_likelihood: The log-likelihood at the estimates.
        status: A `Status`; 0 means converged.
        steps: The number of evaluations.
    """

    params: Array
    covariance: Array | None
    fixed: Array
    log_likelihood: Array
    status: Array
    steps: Array

    @property
    def standard_errors(self) -> Array:
        """NaN where a parameter is `fixed`."""
        if self.covariance is None:
            raise ValueError("This fit was made without standard errors.")
        return jnp.where(self.fixed, jnp.nan, jnp.sqrt(jnp.diagonal(self.covariance, 0, -2, -1)))


def influence(
    scores: Callable[[Array], Array], params: Array, information: Array, upper: Array, fixed: Array
) -> tuple[Array, Array]:
    """Each row's share H⁻¹ s of the estimation error, and the parameters left out of it.

    H is the Jacobian of the summed `scores` (p, n). It is not symmetric for a fit in stages.
    `information`, the sum of each parameter's squared scores, sets the steps of the differences.
    """
    fixed |= (information < epsilon(params)) & jnp.isfinite(upper)
    unit = jnp.where(fixed, 1, jax.lax.rsqrt(information))  # About a standard error.
    terms, hessian = summed_jacobian(scores, params, nudges(params, unit, upper))
    scaled = jnp.where(
        fixed | fixed[:, None],
        jnp.eye(len(params), dtype=params.dtype),
        -hessian * jnp.outer(unit, unit),
    )
    unit = jnp.where(fixed, 0, unit)
    return matmul(jnp.linalg.inv(scaled) * jnp.outer(unit, unit), terms), fixed
