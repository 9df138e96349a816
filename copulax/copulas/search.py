"""Fitting every candidate family to one sample, and comparing them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from copulax.copulas.likelihood import (
    EXHAUSTIVE,
    HASTY_LOGITS,
    Race,
    fit_candidates,
    list_candidates,
)
from copulax.copulas.menu import Coded, Menu
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.fits import penalty
from copulax.numerics.optimise import Solution
from copulax.numerics.threads import cores, on_threads

_fit = tuned_jit(0, one_core=True)(fit_candidates)
_fit_hastily = tuned_jit(0, one_core=True, hasty_below=HASTY_LOGITS)(fit_candidates)
_LEAST_HAND = 4
_BATCH, _BATCH_ROWS = 64, 1 << 22  # At most so many samples, and rows in all, side by side.


@functools.partial(jax.jit, static_argnums=0)
def _fit_batch(menu: Menu, candidates: Any, *stacked: Any) -> Solution:
    """Each candidate meets every sample at once, so only its own family is evaluated."""
    return jax.vmap(functools.partial(fit_candidates, menu, candidates))(*stacked)


@dataclass(frozen=True)
class Search:
    """A fit of each family, rotation and start to a sample whose weights sum to `size`."""

    menu: Menu
    candidates: np.ndarray
    pending: Solution
    size: float

    @classmethod
    def run(
        cls,
        menu: Menu,
        logits: Any,
        weights: Any,
        rotation: int | None = None,
        charges: Any = None,
        hasty: bool = False,
    ) -> "Search":
        """Fit the candidates.

        Given `charges`, which the criterion will add to each family's deviance, they `Race`.
        If `hasty`, a small sample's program compiles a third sooner and runs a fifth slower.
        """
        candidates = list_candidates(menu, rotation)
        fit = _fit_hastily if hasty else _fit
        solutions = fit(menu, candidates, logits, weights, _race(candidates, logits, charges))
        return cls(menu, candidates, solutions, float(np.asarray(weights).sum()))

    @classmethod
    def run_shared(cls, menu: Menu, logits: Any, weights: Any, rotation: int | None) -> "Search":
        """`run` to the end, with the candidates dealt out among the cores."""
        candidates = list_candidates(menu, rotation)
        hands = (
            min(cores(), len(candidates) // _LEAST_HAND) if jax.default_backend() == "cpu" else 1
        )
        if hands <= 1:
            return cls.run(menu, logits, weights, rotation, hasty=True)
        # Hands of one length share a program, so the first candidates fill the last round.
        dealt = np.resize(candidates, (-(-len(candidates) // hands), hands, 3)).swapaxes(0, 1)

        def play(hand: np.ndarray) -> Solution:
            return _on_host(_fit(menu, hand, logits, weights, _race(hand, logits, None)))

        played = on_threads(play, list(dealt))
        rounds = [np.stack(each, axis=1) for each in zip(*played, strict=True)]
        solutions = Solution(*(np.concatenate(each)[: len(candidates)] for each in rounds))  # pyright: ignore[reportArgumentType]
        return cls(menu, candidates, solutions, float(np.asarray(weights).sum()))

    @classmethod
    def run_together(cls, menu: Menu, samples: Sequence[Any]) -> list["Search"]:
        """`run` for each (logits, weights, charges), in batches of one size, for an accelerator."""
        candidates, found = list_candidates(menu), []
        size = min(max(_BATCH_ROWS // len(samples[0][1]), 1), _BATCH)
        for start in range(0, len(samples), size):
            some = [(x, w, _race(candidates, x, c)) for x, w, c in samples[start : start + size]]
            stacked = jax.tree.map(
                lambda *own: np.stack(own), *some, *some[-1:] * (size - len(some))
            )
            batch = jax.device_get(_fit_batch(menu, candidates, *stacked))
            for k, (_, weights, _) in enumerate(some):
                solutions = Solution(*(leaf[k] for leaf in batch))
                found.append(cls(menu, candidates, solutions, float(weights.sum())))
        return found

    @functools.cached_property
    def solutions(self) -> Any:
        """Waits for the fits, which go on while the caller starts others."""
        return _on_host(self.pending)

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


def _on_host(solutions: Solution) -> Any:
    """`device_get` would take longer than a small fit."""
    return solutions._make(map(np.asarray, solutions))


def _race(candidates: np.ndarray, like: Any, charges: Any) -> Race:
    if charges is None:
        return EXHAUSTIVE._replace(handicaps=np.zeros(len(candidates), like.dtype))
    return Race(np.asarray(charges / 2, like.dtype)[candidates[:, 0]])
