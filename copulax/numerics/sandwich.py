"""Estimates from estimating equations, and the makings of their sandwich covariance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from copulax.numerics.derivatives import differences, probes, summed_jacobian
from copulax.numerics.information import nudges
from copulax.numerics.optimise import Limits, Solution, advance, begin, finish, totals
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
    fixed, unit = _units(params, information, upper, fixed)
    return _shares(*summed_jacobian(scores, params, nudges(params, unit, upper)), fixed, unit)


def maximise_with_influence(
    log_likelihood: Callable[[Array], tuple[Array, Array]],
    start: Array,
    held: Array,
    bounds: Array,
    weights: Array,
    max_steps: int,
) -> tuple[Solution, Array, Array]:
    """`maximise` within `held`, and then the `influence` of what lies within `bounds`.

    One loop does both, so the likelihood compiles once.
    """
    limits = Limits(held[0], held[1], weights.sum(), max_steps, -jnp.inf)

    def plan(search: Any) -> tuple[Array, Array, Array]:
        params, _, information, *_ = finish(limits, search)
        at_bound = (params <= bounds[0]) | (params >= bounds[1])
        fixed, unit = _units(params, information, bounds[1], at_bound)
        return probes(params, nudges(params, unit, bounds[1])), fixed, unit

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        search, probed, sums, _ = carry
        values, terms = log_likelihood(
            jnp.where(search.going, search.params, plan(search)[0][probed])
        )

        def climbed() -> Any:
            return advance(
                limits, search, *totals(values, terms, weights, jnp.sum(held[0] < held[1]))
            )

        moved = jax.lax.cond(search.going, climbed, lambda: search)
        return moved, probed + ~search.going, sums.at[probed].set(terms.sum(axis=1)), terms

    count = len(start)
    blanks = (
        jnp.zeros(shape, start.dtype) for shape in ((count + 1, count), (count, len(weights)))
    )
    first = begin(limits, start), jnp.array(0), *blanks
    search, _, sums, terms = jax.lax.while_loop(lambda carry: carry[1] <= count, step, first)
    points, fixed, unit = plan(search)
    return finish(limits, search), *_shares(terms, differences(points, sums), fixed, unit)


def _units(params: Array, information: Array, upper: Array, fixed: Array) -> tuple[Array, Array]:
    """`fixed` with those that have no effect, and about a standard error of each of the others."""
    fixed |= (information < epsilon(params)) & jnp.isfinite(upper)
    return fixed, jnp.where(fixed, 1, jax.lax.rsqrt(information))


def _shares(terms: Array, hessian: Array, fixed: Array, unit: Array) -> tuple[Array, Array]:
    scaled = jnp.where(
        fixed | fixed[:, None],
        jnp.eye(len(unit), dtype=unit.dtype),
        -hessian * jnp.outer(unit, unit),
    )
    unit = jnp.where(fixed, 0, unit)
    return matmul(jnp.linalg.inv(scaled) * jnp.outer(unit, unit), terms), fixed
