"""Information criteria for vines, which are sums over the edges."""

from typing import Any

import numpy as np

CRITERIA = ("aic", "bic", "mbicv")
PRIOR = 0.9


def charges(criterion: str, tree: Any, parameters: Any, size: Any, prior: float) -> np.ndarray:
    """What a criterion adds to the deviance of edges, by their tree, counted from 1.

    The mBICV (Nagler, Bumann and Czado, 2019) is the BIC when an edge of tree t has the prior
    probability `prior` to the power t of not being independence.
    """
    if criterion == "aic":
        return 2.0 * parameters
    bic = parameters * np.log(np.maximum(size, 1))
    if criterion == "bic":
        return bic
    return bic - 2 * np.where(parameters > 0, tree * np.log(prior), np.log1p(-(prior**tree)))


def mbicv(
    dimension: int, trees: Any, parameters: Any, sizes: Any, log_likelihoods: Any, prior: float
) -> float:
    """The mBICV of a vine with these edges, whose other edges are independence."""
    every = np.arange(1, dimension)
    empty = np.sum((dimension - every) * charges("mbicv", every, 0, 1, prior))
    added = charges("mbicv", trees, parameters, sizes, prior) - charges("mbicv", trees, 0, 1, prior)
    return float(empty + np.sum(added - 2 * log_likelihoods))
