"""Maximum likelihood for a parametric margin, as a pure function of arrays."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from copulax.margins.families import FAMILIES
from copulax.margins.univariate import Parametric
from copulax.numerics.derivatives import value_and_slopes
from copulax.numerics.optimise import Solution, maximise


@functools.partial(jax.jit, static_argnums=0)
def fit_margin(family: str, x: Array, weights: Array) -> tuple[Parametric, Solution]:
    """Fit one family to a weighted sample (n,), leaving out its NaNs."""
    definition, gap = FAMILIES[family], jnp.isnan(x)
    x, weights = jnp.where(gap, jnp.nanmax(x), x), jnp.where(gap, 0, weights)

    def scores(params: Array) -> tuple[Array, Array]:
        values, slopes = value_and_slopes(
            lambda *params: Parametric(family, params).evaluate(x)[0], jnp.unstack(params)
        )
        return values, jnp.stack(slopes)

    start = jnp.array(definition.start(definition.support.to_line(x), weights), x.dtype)
    lower, upper = jnp.asarray(definition.bounds, x.dtype)
    solution = maximise(scores, start, lower, upper, weights)
    return Parametric(family, jnp.unstack(solution.params)), solution
