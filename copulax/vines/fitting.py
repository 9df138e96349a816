"""The one-call estimator of a vine's parameters."""

import functools
from typing import Any, NamedTuple

import numpy as np

from copulax.copulas.checks import MIN_ROWS, check_columns, column_names, weighted_sample
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError, check_choice
from copulax.numerics.optimise import Status, require_convergence
from copulax.numerics.padding import pad
from copulax.numerics.unit import gappy_logits
from copulax.vines import estimation
from copulax.vines.result import VineFit
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine

MAX_PARAMETERS = 3000


class Data(NamedTuple):
    """Checked copula data: logits (d, n) with NaN for gaps, padded with rows of weight 0."""

    logits: np.ndarray
    weights: np.ndarray
    names: tuple[Any, ...]

    @classmethod
    def of(cls, u: Any, weights: Any, dimension: int) -> "Data":
        values, weights = weighted_sample(u, weights, dimension)
        names = column_names(u, dimension)
        check_columns(values[weights > 0], names)
        # Column by column, so that a new dimension compiles nothing.
        logits = np.stack([gappy_logits(pad(column, np.nan)) for column in values.T])
        return cls(logits, pad(weights, 0), names)


def fit_vine(
    u: Any, vine: Any, method: str = "sequential", *, weights: Any = None, strict: bool = True
) -> VineFit:
    """Estimate the parameters of a vine by maximum likelihood.

    Args:
        u: Copula data of shape (n, d). An edge uses the rows in which none of its variables, the
            given ones included, is NaN.
        vine: A vine or a fit, for its structure, families and rotations alone.
        method: "sequential" fits edge by edge; "joint" goes on to maximise the whole likelihood.
        weights: One for each row; a weight of 2 counts the row twice.
        strict: Raise if a search does not converge. Otherwise see `fit.converged`.
    """
    check_choice("method", method, estimation.METHODS)
    vine = as_vine(vine)
    if method == "joint":
        _check_count(vine, "A joint fit")
    logits, weights, names = data = Data.of(u, weights, vine.dimension)
    counted = np.asarray(vine.structure.members, np.float32) @ np.isnan(logits) == 0
    rows = np.count_nonzero(counted * weights, axis=1)
    for index in vine.slots.edge[rows[vine.slots.edge] < MIN_ROWS][:1]:
        raise InputError(
            f"A fit needs at least {MIN_ROWS} rows, but the columns "
            f"{[names[v] for v in sorted(vine.structure.edges[index].members)]} have {rows[index]} "
            "in common. Make their edge independence, or truncate the vine."
        )

    vine = compact(vine, logits)
    solution, edges = estimation.fit_sequentially(vine, logits, weights)
    parts = edges.log_likelihood
    if method == "joint" and vine.parameter_count:
        solution = estimation.fit_jointly(vine.with_params(solution.params), logits, weights)
        parts = estimation.edge_log_likelihoods(vine.with_params(solution.params), logits, weights)
    if strict:
        remedy = "Try simpler families, or pass strict=False for the best point found."
        require_convergence(solution.status, f"The {method} fit", remedy)
    vine = vine.with_params(solution.params)
    return VineFit(
        vine,
        names,
        method,
        np.asarray(parts, np.float64),
        counted @ weights,
        bool(solution.status == Status.CONVERGED),
        functools.partial(covariance, vine, data, method, np.asarray(solution.information)),
    )


def covariance(vine: Vine, data: Data, method: str, information: np.ndarray) -> np.ndarray:
    """The sandwich of a fitted vine, given the sum of each parameter's squared scores."""
    _check_count(vine, "A covariance")
    vine = compact(vine, data.logits)
    matrix, fixed = estimation.sandwich(vine, data.logits, data.weights, information, method)
    return np.where(fixed | fixed[:, None], np.nan, matrix)


def as_vine(model: Any) -> Vine:
    """The vine of a fit, or a pair copula as a vine of one edge."""
    model = getattr(model, "model", model)
    if isinstance(model, PairCopula):
        return Vine.from_pairs(Structure.dvine(2), [model])
    if not isinstance(model, Vine):
        raise InputError(f"Expected a vine or a pair copula, not a {type(model).__name__}.")
    return model


def compact(vine: Vine, like: np.ndarray) -> Vine:
    """The vine in the data's precision, and with no unused family to compile."""
    pairs = vine.menu.decode_all(vine.copulas, np.asarray)
    params = np.asarray(vine.copulas.params, like.dtype)[vine.slots]
    return Vine.from_pairs(vine.structure, pairs).with_params(params)


def _check_count(vine: Vine, what: str) -> None:
    if vine.parameter_count > MAX_PARAMETERS:
        raise InputError(
            f"{what} may have {MAX_PARAMETERS} parameters, but this has {vine.parameter_count}. "
            "Truncate it to fewer trees."
        )
