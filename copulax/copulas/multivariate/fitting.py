"""The one-call estimator for multivariate copulas."""

import functools
from typing import Any

import numpy as np

from copulax.copulas.checks import (
    MIN_ROWS,
    check_columns,
    column_names,
    gap_counts,
    weighted_sample,
)
from copulax.copulas.multivariate.construct import template
from copulax.copulas.multivariate.copula import MultivariateCopula
from copulax.copulas.multivariate.likelihood import (
    fit_logits,
    gap_bucket,
    observed_information,
)
from copulax.copulas.multivariate.unstructured import Unstructured
from copulax.errors import InputError
from copulax.numerics.fits import Fit
from copulax.numerics.information import invert
from copulax.numerics.optimise import Solution, Status, require_convergence
from copulax.numerics.padding import pad
from copulax.numerics.precision import as_float
from copulax.numerics.unit import gappy_logits
from copulax.numerics.weights import check_counts

REMEDY = "Look for columns that others determine, or pass strict=False for the best point found."


def fit_multivariate(
    u: Any, family: str, structure: str | None = None, *, weights: Any = None, strict: bool = True
) -> Fit[MultivariateCopula]:
    """Fit a multivariate copula by maximum likelihood.

    Args:
        u: Copula data of shape (n, d). A row with NaNs counts with the density of its other values.
        family: "gaussian", "student", "clayton", "gumbel", "frank" or "joe".
        structure: For Gaussian and Student: "unstructured" (the default), "exchangeable" or "ar1".
        weights: One for each row; a weight of 2 counts the row twice.
        strict: Raise if the search does not converge. Otherwise see `fit.converged`.
    """
    values = as_float(u, "u")
    if values.ndim != 2:
        raise InputError(f"u must have shape (n, d), but has shape {values.shape}.")
    copula, names = template(family, values.shape[1], structure), column_names(u, values.shape[1])
    u, weights = weighted_sample(values, weights, copula.dimension)
    counted = (weights > 0) & (gap_counts(u) < copula.dimension - 1)
    u, weights = u.compress(counted, axis=0), weights[counted]
    check_columns(u, names)
    check_counts(weights)
    check_overlap(copula, ~np.isnan(u), names)

    sample = gappy_logits(pad(u, 0.5).T), pad(weights, 0), gap_bucket(copula, u)
    model, solution = fit_logits(copula, *sample)
    if strict:
        require_convergence(int(solution.status), f"The {family} fit", REMEDY)
    estimates, (lower, upper) = np.asarray(solution.params), model.bounds.astype(u.dtype)
    at_bound = (estimates <= lower) | (estimates >= upper)
    return Fit(
        model,
        float(solution.log_likelihood),
        float(weights.sum()),
        tuple(model.labels(names)),
        estimates,
        at_bound,
        int(solution.status) == Status.CONVERGED,
        functools.partial(covariance, model, sample, solution, at_bound),
    )


def check_overlap(copula: Any, observed: np.ndarray, names: tuple[Any, ...]) -> None:
    """Raise unless these observed values (n, d) can determine an unstructured matrix."""
    if not isinstance(copula, Unstructured):
        return
    remedy = 'Choose the structure "exchangeable" or "ar1".'
    if len(observed) <= copula.dimension:
        raise InputError(
            f"An unstructured matrix needs more rows than columns, but the data have shape "
            f"{observed.shape}. {remedy}"
        )
    together = observed.T.astype(float) @ observed
    for i, j in np.argwhere(together < MIN_ROWS)[:1]:
        raise InputError(
            f"Columns {names[i]!r} and {names[j]!r} have {together[i, j]:.0f} rows in common, "
            f"which is too few for their correlation. {remedy}"
        )


def covariance(model: Any, sample: tuple, solution: Solution, at_bound: np.ndarray) -> np.ndarray:
    return invert(observed_information(model, *sample, solution.information**-0.5), at_bound)
