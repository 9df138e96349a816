"""A fitted vine."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from copulax.numerics.fits import Assessed
from copulax.vines.criteria import PRIOR, charges, mbicv
from copulax.vines.tables import edge_text
from copulax.vines.vine import Vine

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class VineFit(Assessed):
    """The outcome of `select_vine` or `fit_vine`.

    Attributes:
        model: The fitted vine.
        names: A data frame's column names, or else the variables' numbers.
        method: How the parameters were estimated: "sequential" or "joint".
        edge_log_likelihoods: Each edge's part of the weighted log-likelihood.
        edge_sizes: The number of rows in which each edge is observed, or the sum of their weights.
        converged: Whether every search reached a maximum.
        find_covariance: Computes `covariance`, which can cost more than the fit, on first use.
        threshold: Edges with weaker dependence than this were taken as independence.
        prior: That of the mBICV.
    """

    model: Vine
    names: tuple[Any, ...]
    method: str
    edge_log_likelihoods: np.ndarray
    edge_sizes: np.ndarray
    converged: bool
    find_covariance: Callable[[], np.ndarray]
    threshold: float = 0.0
    prior: float = PRIOR

    @property
    def log_likelihood(self) -> float:
        return float(self.edge_log_likelihoods.sum())

    @property
    def mbicv(self) -> float:
        """The modified BIC for sparse vines."""
        return mbicv(self.model.dimension, *self._edges, self.edge_log_likelihoods, self.prior)

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """The sandwich covariance of `model.params`; NaN for those at a bound or without effect."""
        return self.find_covariance()

    def summary(self, standard_errors: bool = False) -> "pd.DataFrame":
        """A row for each edge: the model's summary, its log-likelihood and its size."""
        frame = self.model.summary(self.names)
        frame = frame.assign(log_likelihood=self.edge_log_likelihoods, size=self.edge_sizes)
        if not standard_errors:
            return frame
        errors = iter(self.standard_errors.tolist())
        return frame.assign(se=frame["params"].map(lambda row: tuple(next(errors) for _ in row)))

    def __repr__(self) -> str:
        return (
            f"Vine of {self.model.dimension} variables, with {self.model.parameter_count} "
            f"parameters from a {self.method} fit{'' if self.converged else ' (not converged)'}\n"
            f"log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}\n"
            f"{edge_text(self.summary())}"
        )

    @property
    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each edge's tree, number of parameters and size."""
        trees = np.asarray(self.model.structure.members).sum(axis=1) - 1
        return trees, self.model.menu.counts[self.model.copulas.family], self.edge_sizes

    def _criterion(self, name: str) -> float:
        return float(charges(name, *self._edges, self.prior).sum() - 2 * self.log_likelihood)
