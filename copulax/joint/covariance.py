"""Sandwich standard errors for a joint distribution, which allow for the estimated margins."""

import numpy as np
from scipy import special

from copulax.copulas.multivariate.likelihood import observed_information
from copulax.copulas.multivariate.unstructured import Unstructured
from copulax.joint.likelihood import Parts, equations, marginal_terms
from copulax.numerics.information import invert, nudges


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

    def terms(vector: np.ndarray = vector, shift: np.ndarray = still) -> np.ndarray:
        return np.asarray(equations(parts, vector, x, shift, max_gaps, method), np.float64)

    base, logits = terms(), np.asarray(marginal_terms(parts.columns, x)[1])
    with np.errstate(divide="ignore"):
        units = ((base**2 @ weights) ** -0.5).astype(x.dtype)
    moved = vector + np.diag(nudges(vector, units, parts.bounds[1]))

    # A whole correlation matrix has too many entries to move in turn.
    closed = isinstance(parts.copula, Unstructured)
    count, information = len(parts.columns.owners), np.zeros((len(vector),) * 2)
    for k in range(count if closed else len(vector)):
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

    inverse = invert(information, at_bound)
    shares, fixed = np.nan_to_num(inverse) @ influence, np.isnan(np.diag(inverse))
    return np.where(fixed | fixed[:, None], np.nan, shares * weights @ shares.T)


def _through_ranks(slopes: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's effect on the summed equations by raising the ranks of larger values.

    `slopes` (p, n) are the equations' derivatives in the logits of one empirical margin.
    """
    seen, effect = np.flatnonzero(~np.isnan(logits)), np.zeros_like(slopes)
    seen = seen[np.argsort(logits[seen])]
    ordered, weights = logits[seen], weights[seen]
    by_level = slopes[:, seen] * weights / (special.expit(ordered) * special.expit(-ordered))
    totals = np.pad(by_level.cumsum(axis=1), ((0, 0), (1, 0)))
    # A tie counts half. The sum over all rows is a constant, which centring removes.
    below = (
        sum(totals[:, np.searchsorted(ordered, ordered, side)] for side in ("left", "right")) / 2
    )
    effect[:, seen] = (np.average(below, axis=1, weights=weights)[:, None] - below) / (
        weights.sum() + 1
    )
    return effect
