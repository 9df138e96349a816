"""The one-call estimator of a parametric margin."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from copulax.errors import InputError, check_choice
from copulax.margins.families import FAMILIES
from copulax.margins.likelihood import margin_information, margin_mle
from copulax.margins.univariate import Margin
from copulax.numerics.fits import Fit
from copulax.numerics.information import invert
from copulax.numerics.optimise import Status, require_convergence
from copulax.numerics.padding import pad
from copulax.numerics.precision import as_float
from copulax.numerics.weights import row_weights


def fit_margin(
    x: Any,
    family: str,
    *,
    fixed: Mapping[str, float] | None = None,
    weights: Any = None,
    strict: bool = True,
) -> Fit[Margin]:
    """Fit the law of one variable by maximum likelihood.

    Args:
        x: Values of shape (n,). NaNs are left out.
        family: A parametric margin, such as "gamma" or "sgt".
        fixed: By name, parameters to hold at a value.
        weights: One for each value; a weight of 2 counts it twice.
        strict: Raise if the search does not converge. Otherwise see `fit.converged`.
    """
    check_choice("margin", family, FAMILIES)
    definition, x = FAMILIES[family], np.asarray(as_float(x, "x"))
    if x.ndim != 1:
        raise InputError(f"x must have shape (n,), but has shape {x.shape}.")
    weights = row_weights(weights, x, "x")
    x, weights = (values[~np.isnan(x) & (weights > 0)] for values in (x, weights))
    for bad in x[~definition.support.holds(x)][:1]:
        raise InputError(f"A {family} margin lies in {definition.support[:2]}, but x has {bad}.")
    bounds = definition.bounds.astype(x.dtype)
    for name, value in (fixed or {}).items():
        check_choice("parameter", name, definition.names)
        domain = definition.domains[definition.names.index(name)]
        if not domain.holds(value):
            raise InputError(f"{family}: {name} must lie in {domain}, but is {value}.")
        bounds[:, definition.names.index(name)] = value
    free = bounds[0] < bounds[1]
    if len(np.unique(x)) < free.sum() + (free.sum() > 1) or not len(x):
        raise InputError(f"x has {len(np.unique(x))} distinct values, too few for a {family} fit.")

    data = pad(x, np.nan), pad(weights, 0)
    model, solution = jax.device_get(margin_mle(family, *data, bounds))
    if strict:
        remedy = "Look for ties, try another margin, or pass strict=False."
        require_convergence(solution.status, f"The {family} fit", remedy)
    stopped = np.any(solution.params == bounds, axis=0)
    return Fit(
        jax.device_put(model),
        float(solution.log_likelihood),
        float(weights.sum()),
        tuple(np.array(definition.names)[free].tolist()),
        solution.params[free],
        stopped[free],
        bool(solution.status == Status.CONVERGED),
        functools.partial(covariance, family, solution, data, bounds),
    )


def covariance(family: str, solution: Any, data: Any, bounds: np.ndarray) -> np.ndarray:
    information, free = (
        margin_information(family, solution, *data, bounds[1]),
        bounds[0] < bounds[1],
    )
    return invert(information, np.any(solution.params == bounds, axis=0))[np.ix_(free, free)]
