"""What fits report."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from copulax.errors import check_choice

if TYPE_CHECKING:
    import pandas as pd

M = TypeVar("M")


def penalty(criterion: str, size: float) -> float:
    """What an information criterion charges for each parameter."""
    check_choice("criterion", criterion, ("aic", "bic"))
    return 2.0 if criterion == "aic" else math.log(max(size, 1))


class Assessed:
    """The figures that every fit derives from its covariance and its log-likelihood."""

    @property
    def standard_errors(self: Any) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    @property
    def aic(self) -> float:
        return self._criterion("aic")

    @property
    def bic(self) -> float:
        return self._criterion("bic")

    def _criterion(self, name: str) -> float:
        raise NotImplementedError


class Tabled(Assessed):
    """A fit whose parameters form one named vector, all estimated from the same rows."""

    def summary(self: Any) -> "pd.DataFrame":
        """A row for each parameter: its estimate, standard error and whether it is at a bound."""
        import pandas as pd

        columns = {
            "estimate": self.estimates,
            "se": self.standard_errors,
            "at_bound": self.at_bound,
        }
        return pd.DataFrame(columns, pd.Index(self.names, name="parameter"))

    def _criterion(self: Any, name: str) -> float:
        return -2 * self.log_likelihood + penalty(name, self.size) * len(self.estimates)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabled, Generic[M]):
    """A model fitted by maximum likelihood.

    Attributes:
        model: The fitted model.
        log_likelihood: Its weighted log-likelihood.
        size: The number of rows that count, or the sum of their weights.
        names: The parameters' names.
        estimates: Their values.
        at_bound: For each parameter, whether the search stopped at one of its bounds.
        converged: Whether the search reached a maximum.
        find_covariance: Computes `covariance`, which can cost more than the fit, on first use.
    """

    model: M
    log_likelihood: float
    size: float
    names: tuple[str, ...]
    estimates: np.ndarray
    at_bound: np.ndarray
    converged: bool
    find_covariance: Callable[[], np.ndarray]

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """That of the estimates; NaN for a parameter that is at a bound or has no effect."""
        return self.find_covariance()

    def __repr__(self) -> str:
        scores = f"log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        doubt = "" if self.converged else " (not converged)"
        return f"{self.model}\nfitted to {self.size:g} rows{doubt}: {scores}"
