"""Fitting every candidate family to one sample, and comparing them."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from copulax.copulas.likelihood import fit_candidates, list_candidates
from copulax.copulas.menu import Coded, Menu
from copulax.errors import check_choice
from copulax.numerics.optimise import Solution
from copulax.numerics.threads import host_jit

_MARGIN = 1.0
_fit = host_jit(fit_candidates)


@dataclass(frozen=True)
class Search:
    """A fit of each family, rotation and start to a sample whose weights sum to `size`."""

    menu: Menu
    candidates: np.ndarray
    solutions: Solution
    size: float

    @classmethod
    def run(
        cls, menu: Menu, logits: Any, weights: Any, rotation: int | None = None, charges: Any = None
    ) -> "Search":
        """Fit the candidates.

        `charges` are what the criterion will add to each family's deviance. Given them, a fit
        that has no prospect of winning is left unfinished.
        """
        candidates = list_candidates(menu, rotation)
        margin = np.inf if charges is None else _MARGIN
        handicaps = np.full(len(menu.names), 0 if charges is None else charges / 2, logits.dtype)
        solutions = _fit(menu, candidates, logits, weights, handicaps[candidates[:, 0]], margin)
        return cls(menu, candidates, jax.device_get(solutions), float(np.asarray(weights).sum()))

    @property
    def names(self) -> np.ndarray:
        return np.array(self.menu.names)[self.candidates[:, 0]]

    @property
    def deviance(self) -> np.ndarray:
        return -2 * np.asarray(self.solutions.log_likelihood, np.float64)

    @property
    def parameter_counts(self) -> np.ndarray:
        return self.menu.counts[self.candidates[:, 0]]

    def criterion(self, name: str) -> np.ndarray:
        """Each candidate's AIC or BIC."""
        return self.deviance + penalty(name, self.size) * self.parameter_counts

    def coded(self, index: int) -> Coded:
        family, rotation, _ = self.candidates[index]
        return Coded(family, rotation, self.solutions.params[index])


def penalty(criterion: str, size: float) -> float:
    """What an information criterion charges for each parameter."""
    check_choice("criterion", criterion, ("aic", "bic"))
    return 2.0 if criterion == "aic" else math.log(max(size, 1))
