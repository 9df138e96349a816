"""The one-call estimator of a joint distribution."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from copulax.copulas.base import Copula
from copulax.copulas.checks import check_columns, column_names
from copulax.copulas.multivariate.fitting import check_overlap
from copulax.copulas.multivariate.likelihood import gap_bucket
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError, check_choice
from copulax.joint import dependence
from copulax.joint.columns import Columns
from copulax.joint.covariance import sandwich
from copulax.joint.distribution import Joint
from copulax.joint.likelihood import Parts, marginal_terms, maximise_jointly
from copulax.joint.stages import copula_kind, first_stage, second_stage, settle
from copulax.margins.ranks import pseudo_observations
from copulax.margins.univariate import NAMES
from copulax.numerics.fits import Fit
from copulax.numerics.padding import bucket, pad
from copulax.numerics.precision import as_float
from copulax.numerics.weights import check_counts, row_weights
from copulax.vines.fitting import MAX_PARAMETERS
from copulax.vines.vine import Vine

METHODS = ("two-stage", "joint")


def fit_joint(
    x: Any,
    copula: str | Copula = "gaussian",
    margins: str | Sequence[str] | Mapping[Any, str] = "empirical",
    method: str = "two-stage",
    *,
    weights: Any = None,
    strict: bool = True,
    **options: Any,
) -> Fit[Joint]:
    """Fit margins and a copula by maximum likelihood.

    Args:
        x: An array of shape (n, d) or a data frame. NaN marks a gap.
        copula: A multivariate family; for two columns, any pair family; "vine", to select one; or
            a copula, whose families, rotations and structure are kept.
        margins: One family for all columns, a list, or a dictionary by column name. The columns
            that a dictionary leaves out are "empirical".
        method: "two-stage" fits each margin, then the copula. "joint" goes on to maximise the whole
            likelihood in all parameters at once.
        weights: One for each row; a weight of 2 counts the row twice.
        strict: Raise if a search does not converge. Otherwise see `fit.converged`.
        options: `structure` for "gaussian" and "student", or any of `select_vine`'s for "vine".
    """
    check_choice("method", method, METHODS)
    names, values, weights = _read(x, weights)
    families, kind = _families(margins, names), copula_kind(copula, len(names), options)
    check_overlap(kind, ~np.isnan(values), names)
    max_gaps = gap_bucket(kind, values)
    # Copies of a real row are valid padding for every margin.
    data = np.pad(values, ((0, bucket(len(values)) - len(values)), (0, 0)), "edge").T
    weights = pad(weights, 0)

    fits = [first_stage(*each, weights, strict) for each in zip(names, families, data, strict=True)]
    columns = Columns.of([margin for margin, _ in fits])
    marginal, logits = map(np.asarray, marginal_terms(columns, data))
    found, log_likelihood, converged = second_stage(
        kind, logits, weights, names, max_gaps, strict, options
    )
    parts, log_likelihood = Parts(columns, found), log_likelihood + marginal @ weights
    converged &= all(settled for _, settled in fits)
    if method == "joint" and parts.vector.size:
        if parts.vector.size > MAX_PARAMETERS:
            raise InputError(
                f"A joint fit may have {MAX_PARAMETERS} parameters, but this model has "
                f'{parts.vector.size}. Use method="two-stage".'
            )
        parts, solution = maximise_jointly(parts, data, weights, max_gaps)
        converged = settle(solution.status, strict, "The joint fit", 'Try method="two-stage"')
        log_likelihood = solution.log_likelihood

    estimates, found = np.asarray(parts.vector), parts.copula
    at_bound = np.any(estimates == np.asarray(parts.bounds), axis=0)
    if isinstance(kind, PairCopula) and isinstance(found, Vine):
        found = found.pairs[0]
    return Fit(
        Joint(found, dict(zip(names, parts.columns.margins, strict=True))),
        float(log_likelihood),
        float(weights.sum()),
        (*parts.columns.labels(names), *dependence.labels(parts.copula, names)),
        estimates,
        at_bound,
        converged,
        functools.partial(sandwich, parts, data, weights, max_gaps, method, at_bound),
    )


def _read(x: Any, weights: Any) -> tuple[tuple[Any, ...], np.ndarray, np.ndarray]:
    """The columns' names, and the values and weights of the rows that count."""
    values = np.asarray(as_float(x, "x"))
    if values.ndim != 2 or values.shape[1] < 2 or not len(values):
        raise InputError(f"x must have shape (n, d) with d ≥ 2, but has shape {values.shape}.")
    names, weights = column_names(x, values.shape[1]), row_weights(weights, values, "x")
    for row, column in np.argwhere(np.isinf(values) & (weights > 0)[:, None])[:1]:
        raise InputError(f"Column {names[column]!r} is infinite in row {row}. Mark a gap by NaN.")
    counted = (weights > 0) & ~np.isnan(values).all(axis=1)
    check_columns(pseudo_observations(values)[counted], names)
    check_counts(weights)
    return names, values[counted], weights[counted]


def _families(margins: Any, names: tuple[Any, ...]) -> list[str]:
    """The name of each column's family."""
    if isinstance(margins, Mapping):
        for name in margins:
            check_choice("column", name, names)
        margins = [margins.get(name, "empirical") for name in names]
    families = list(margins) if isinstance(margins, list | tuple) else [margins] * len(names)
    if len(families) != len(names):
        raise InputError(f"x has {len(names)} columns, but there are {len(families)} margins.")
    for family in families:
        check_choice("margin", family, NAMES)
    return families
