"""Maximum likelihood for a parametric margin, as pure functions of arrays."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from copulax.margins.families import FAMILIES
from copulax.margins.univariate import Parametric
from copulax.numerics.derivatives import summed_jacobian, value_and_slopes
from copulax.numerics.information import nudges
from copulax.numerics.optimise import Solution, maximise


def _filled(x: Array, weights: Array) -> tuple[Array, Array]:
    gap = jnp.isnan(x)
    return jnp.where(gap, jnp.nanmax(x), x), jnp.where(gap, 0, weights)


def _scores(family: str, x: Array, params: Array) -> tuple[Array, Array]:
    values, slopes = value_and_slopes(
        lambda *params: Parametric(family, params).evaluate(x)[0], jnp.unstack(params)
    )
    return values, jnp.stack(slopes)


@functools.partial(jax.jit, static_argnums=0)
def margin_mle(
    family: str, x: Array, weights: Array, bounds: Any = None
) -> tuple[Parametric, Solution]:
    """Fit one family to a weighted sample (n,), leaving out its NaNs."""
    definition, (x, weights) = FAMILIES[family], _filled(x, weights)
    start = jnp.array(definition.start(definition.support.to_line(x), weights), x.dtype)
    lower, upper = jnp.asarray(definition.bounds if bounds is None else bounds, x.dtype)
    solution = maximise(functools.partial(_scores, family, x), start, lower, upper, weights)
    return Parametric(family, jnp.unstack(solution.params)), solution


@functools.partial(jax.jit, static_argnums=0)
def margin_information(
    family: str, solution: Solution, x: Array, weights: Array, upper: Array
) -> Array:
    """The negative Hessian of the log-likelihood at a solution."""
    x, weights = _filled(x, weights)
    steps = nudges(solution.params, solution.information**-0.5, upper)
    return -summed_jacobian(lambda at: _scores(family, x, at)[1] * weights, solution.params, steps)[
        1
    ]
