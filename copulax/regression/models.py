"""The regressions as NumPyro models. Importing this module imports NumPyro."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from copulax.numerics.precision import matmul
from copulax.regression.layout import Layout
from copulax.regression.splines.layout import SplineLayout


def _standardised(size: int, dtype: Any) -> Any:
    return numpyro.sample("standardised", dist.Normal(jnp.zeros(size, dtype)).to_event(1))


def _included(optional: np.ndarray, inclusion: Any) -> Any:
    """Which coefficients are in, for `DiscreteHMCGibbs`."""
    included = jnp.ones(len(optional), int)
    if not optional.any():
        return included
    rate = numpyro.sample("inclusion", dist.Beta(*inclusion)) if np.ndim(inclusion) else inclusion
    with numpyro.plate("slopes", int(optional.sum())):
        return included.at[np.flatnonzero(optional)].set(
            numpyro.sample("included", dist.Bernoulli(rate))
        )


def feature_model(layout: Layout, frame: pd.DataFrame) -> Callable[..., Any]:
    """The model of a mixture or a copula regression, with any components summed out."""
    problem, (names, offset, matrix) = (
        jax.device_put(layout.problem(frame, len(frame))),
        layout.natural,
    )

    def model(replicate: bool = False) -> Any:
        theta = _standardised(len(names), layout.dtype)
        theta *= _included(layout.coefficients.optional, layout.prior.inclusion)
        numpyro.factor("likelihood", problem.log_likelihood(theta))
        if replicate:
            numpyro.deterministic("y", problem.simulate(numpyro.prng_key(), theta).T)
        return numpyro.deterministic(
            "coefficients", offset + matmul(matrix.astype(theta.dtype), theta)
        )

    model.names = names  # pyright: ignore[reportFunctionMemberAccess]
    return model


def spline_model(layout: SplineLayout, frame: pd.DataFrame) -> Callable[..., Any]:
    """The model of a spline, with its coefficients and its variance integrated out."""
    problem = jax.device_put(layout.problem(frame, len(frame)))

    def model(replicate: bool = False) -> Any:
        theta = _standardised(problem.size, layout.dtype)
        included = _included(layout.optional, 0.5) > 0
        numpyro.factor("likelihood", problem.conjugate(theta, included).log_marginal)
        if replicate:
            y = problem.simulate(numpyro.prng_key(), theta, included)
            numpyro.deterministic("y", layout.centre + layout.unit * y)
        surface, additive, log_shrinkage = problem.unpack(theta)
        knots = layout.natural_knots(surface, additive)
        numpyro.deterministic("surface", knots[0])
        numpyro.deterministic("additive", knots[1])
        return numpyro.deterministic("log_shrinkage", log_shrinkage)

    return model
