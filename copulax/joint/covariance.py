"""Sandwich standard errors for a joint distribution, which allow for the estimated margins."""

import numpy as np
from scipy import special

from copulax.copulas.multivariate.likelihood import observed_information
from copulax.copulas.multivariate.unstructured import Unstructured
from copulax.errors import InputError
from copulax.joint.likelihood import Parts, equations, marginal_terms
from copulax.numerics.information import invert, nudges
from copulax.vines.fitting import MAX_PARAMETERS


def sandwich(
    parts: Parts,
    x: np.ndarray,
    weights: np.ndarray,
    max_gaps: int,
    method: str,
    at_bound: np.ndarray,
) -> np.ndarray:
    """The covariance of `parts.vector`, from each row's influence on the estimating equations."""
    vector, still = np.asarray(parts.vector), np.zeros((len(x), 1), x.dtype)
    if len(vector) > MAX_PARAMETERS:
        raise InputError(
            f"Standard errors are limited to {MAX_PARAMETERS} parameters, but the model has "
            f"{len(vector)}. The fit's `model` and `estimates` do not need them."
        )

    def terms(vector: np.ndarray = vector, shift: np.ndarray = still) -> np.ndarray:
        return np.asarray(equations(parts, vector, x, shift, max_gaps, method), np.float64)

    base, logits = terms(), np.asarray(marginal_terms(parts.columns, x)[1])
    squares, upper = base**2 @ weights, np.asarray(parts.bounds[1])
    fixed = at_bound | ((squares < np.finfo(x.dtype).eps) & np.isfinite(upper))
    units = (np.where(fixed, 1, squares) ** -0.5).astype(x.dtype)
    moved = vector + np.diag(nudges(vector, units, upper))

    # A whole correlation matrix has too many entries to move in turn.
    closed = isinstance(parts.copula, Unstructured)
    count, information = len(parts.columns.owners), np.zeros((len(vector),) * 2)
    for k in np.flatnonzero(~fixed[: count if closed else None]):
        information[:, k] = (base - terms(moved[k])) @ weights / (moved[k, k] - vector[k])
    if closed:
        own = observed_information(parts.copula, logits, weights, max_gaps, units[count:])
        information[count:, count:] = own
        information[:count, count:] = information[count:, :count].T * (method == "joint")

    influence, step = base.copy(), float(np.finfo(x.dtype).eps) ** (1 / 3)
    for column in np.setdiff1d(np.arange(len(x)), parts.columns.owners):
        shift = still.copy()
        shift[column] = step
        influence += _through_ranks((terms(shift=shift) - base) / step, logits[column], weights)

    inverse = invert(information, fixed)
    shares, fixed = np.nan_to_num(inverse) @ influence, np.isnan(np.diag(inverse))
    return np.where(fixed | fixed[:, None], np.nan, shares * weights @ shares.T)


def _through_ranks(slopes: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's effect on the summed equations by raising the ranks of larger values.

    `slopes` (p, n) are the equations' derivatives in the logits of one empirical margin.
    """
    seen, effect = np.flatnonzero(~np.isnan(logits)), np.zeros_like(slopes)
    seen = seen[np.argsort(logits[seen])]
    ordered, weights = logits[seen], weights[seen]
    levels = special.expit(ordered)
    by_level = slopes[:, seen] * weights / (levels * special.expit(-ordered))
    totals = np.pad(by_level.cumsum(axis=1), ((0, 0), (1, 0)))
    below, through = (totals[:, ordered.searchsorted(ordered, side)] for side in ("left", "right"))
    # A row lifts the levels above it, and half lifts its ties; it also dilutes them all.
    lift = (by_level @ (1 - levels))[:, None] - (below + through) / 2
    effect[:, seen] = lift / (weights.sum() + 1)
    return effect
