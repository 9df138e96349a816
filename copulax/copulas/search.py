"""Fitting every candidate family to one sample, and comparing them."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from copulax.copulas.likelihood import EXHAUSTIVE, Race, fit_candidates, list_candidates
from copulax.copulas.menu import Coded, Menu
from copulax.numerics.fits import penalty
from copulax.numerics.optimise import Solution
from copulax.numerics.threads import host_jit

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

        Given `charges`, which the criterion will add to each family's deviance, they `Race`.
        """
        candidates = list_candidates(menu, rotation)
        race = EXHAUSTIVE._replace(handicaps=np.zeros(len(candidates), logits.dtype))
        if charges is not None:
            race = Race(np.asarray(charges / 2, logits.dtype)[candidates[:, 0]])
        solutions = _fit(menu, candidates, logits, weights, race)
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
