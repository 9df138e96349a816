"""One-call estimators for pair copulas."""

from collections.abc import Iterable
from typing import Any

import equinox as eqx
import numpy as np

from copulax.copulas.checks import check_columns, gap_counts, weighted_sample
from copulax.copulas.families import FAMILIES
from copulax.copulas.likelihood import complete_logits, observed_information
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.pair import PairCopula
from copulax.copulas.rotation import check_rotation
from copulax.copulas.search import Search
from copulax.numerics.fits import Tabled, penalty
from copulax.numerics.information import invert
from copulax.numerics.optimise import Status, require_convergence
from copulax.numerics.padding import pad


class PairFit(eqx.Module, Tabled):
    """A pair copula fitted by maximum likelihood.

    Attributes:
        model: The fitted copula.
        log_likelihood: Its weighted log-likelihood.
        size: The number of complete rows, or the sum of their weights.
        covariance: The inverse observed information. It is NaN for a parameter that is at a
            bound or has no effect, where a standard error means nothing.
        at_bound: For each parameter, whether the search stopped at one of its bounds.
        converged: Whether the search reached a maximum.
    """

    model: PairCopula
    log_likelihood: float
    size: float
    covariance: np.ndarray
    at_bound: np.ndarray
    converged: bool

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in FAMILIES[self.model.family].parameters]

    @property
    def estimates(self) -> np.ndarray:
        return np.array(self.model.params)


def fit_pair(
    u: Any, family: str, rotation: int = 0, *, weights: Any = None, strict: bool = True
) -> PairFit:
    """Fit one family by maximum likelihood.

    Args:
        u: Copula data of shape (n, 2). Rows with a NaN are left out.
        family: A name such as "clayton".
        rotation: 0, 90, 180 or 270.
        weights: One for each row; a weight of 2 counts the row twice.
        strict: Raise if the search does not converge. Otherwise see `fit.converged`.
    """
    return _fit(u, weights, Menu.of([family]), check_rotation(rotation), "aic", strict)


def select_pair(
    u: Any,
    families: Iterable[str] | None = None,
    *,
    criterion: str = "aic",
    weights: Any = None,
    strict: bool = True,
) -> PairFit:
    """Fit every family in every rotation, and return the fit with the lowest criterion.

    Args:
        u: Copula data of shape (n, 2). Rows with a NaN are left out.
        families: The candidates; by default all of them, independence included.
        criterion: "aic" or "bic".
        weights: One for each row; a weight of 2 counts the row twice.
        strict: Raise if the winner's search did not converge. Otherwise see `fit.converged`.
    """
    penalty(criterion, 1)  # Refuse a misspelt criterion before the work.
    return _fit(u, weights, Menu.of(families), None, criterion, strict)


def _fit(
    u: Any, weights: Any, menu: Menu, rotation: int | None, criterion: str, strict: bool
) -> PairFit:
    u, weights = weighted_sample(u, weights, 2)
    check_columns(u.compress((gap_counts(u) == 0) & (weights > 0), axis=0))
    logits, weights = complete_logits(pad(u, np.nan), pad(weights, 0))
    search = Search.run_shared(menu, logits, weights, rotation)
    best = int(np.argmin(search.criterion(criterion)))
    model, status = menu.decode(search.coded(best)), search.solutions.status[best]
    if strict:
        remedy = "Try a simpler family, or pass strict=False for the best point found."
        require_convergence(status, f"The {model.family} fit", remedy)

    alone, count = Menu.of([model.family]), len(model.params)
    params = search.coded(best).params[: alone.width]
    information = observed_information(alone, Coded(0, model.rotation, params), logits, weights)
    at_bound = (params == alone.bounds[:, 0].astype(params.dtype)).any(axis=0)[:count]
    return PairFit(
        model,
        float(search.solutions.log_likelihood[best]),
        search.size,
        _covariance(np.asarray(information, np.float64)[:count, :count], at_bound),
        at_bound,
        bool(status == Status.CONVERGED),
    )


def _covariance(information: np.ndarray, at_bound: np.ndarray) -> np.ndarray:
    """NaN throughout unless the estimate is a peak."""
    idle = at_bound | ~(np.diag(information) > 1e-8)
    peaked = np.all(np.linalg.eigvalsh(information[np.ix_(~idle, ~idle)]) > 0)
    return invert(information, idle | ~peaked)
