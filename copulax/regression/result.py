"""What the results of all three kinds of regression share."""

import abc
import dataclasses
import functools
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from copulax.errors import InputError
from copulax.frames.columns import as_frame
from copulax.numerics.chains import describe, to_arviz

PREDICTION_DRAWS, _CHUNK_VALUES = 200, 1 << 22
MAX_PREDICTED = 100_000_000  # Rows times draws times components.


def spaced(draws: Any, count: int) -> Any:
    """At most so many of the draws (chains, draws, ...), evenly spread."""
    if not (isinstance(count, int | np.integer) and count >= 1):
        raise InputError(f"draws must be a positive whole number, but is {count!r}.")
    draws = np.concatenate(draws)
    return draws[np.linspace(0, len(draws) - 1, min(count, len(draws))).astype(int)]


def chunks(frame: pd.DataFrame, width: int) -> list[pd.DataFrame]:
    """The rows in parts, small enough to hold `width` values for each."""
    size = 1 << max((_CHUNK_VALUES // width).bit_length() - 1, 7)
    return [frame.iloc[start : start + size] for start in range(0, len(frame), size)]


def log_mean(values: np.ndarray) -> np.ndarray:
    """The log of the mean over the first axis of exp(values)."""
    return np.asarray(special.logsumexp(np.asarray(values, float), 0, 1 / len(values)))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(abc.ABC):
    """A fitted regression.

    Attributes:
        recipe: The model and its settings.
        frame: The training rows.
        layout: What it learnt from them before fitting.
        found: The pure function's result.
        chain_failure: Why a sampler's draws cannot be trusted, if they cannot.
    """

    recipe: Any
    frame: pd.DataFrame
    layout: Any
    found: Any
    chain_failure: str | None

    title: ClassVar[str]

    @property
    @abc.abstractmethod
    def chains(self) -> tuple[list[str], np.ndarray]:
        """The parameters' names, and their draws (chains, draws, parameters)."""

    @property
    @abc.abstractmethod
    def failure(self) -> str | None:
        """Why the fit cannot be trusted and what to do, if it cannot."""

    @abc.abstractmethod
    def log_densities(self, frame: Any) -> np.ndarray:
        """The log density (draws, n) of each row's responses, under each draw."""

    def for_saving(self) -> "RegressionFit":
        """Without the columns that it does not read, which could identify people."""
        return dataclasses.replace(self, frame=self.frame[self.recipe.columns])

    def check(self) -> None:  # noqa: B027
        """Warn, or raise, where the model does not suit the data."""

    @property
    def converged(self) -> bool:
        return self.failure is None

    @property
    def sampled(self) -> bool:
        """Whether the draws come from Markov chains."""
        return self.found.watched is not None

    @property
    def responses(self) -> list[str]:
        return [outcome.name for outcome in self.layout.outcomes]

    @functools.cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each draw, chain after chain."""
        return pd.DataFrame(np.concatenate(self.chains[1]), columns=pd.Index(self.chains[0]))

    def log_prob(self, frame: Any) -> pd.Series:
        """The log predictive density of each row's responses."""
        frame = as_frame(frame)
        parts = [log_mean(self.log_densities(part)) for part in chunks(frame, self.recipe.draws)]
        return pd.Series(np.concatenate(parts), frame.index, name="log_prob")

    def joint_log_densities(self, frame: Any) -> np.ndarray:
        """The log density (draws,) of all the rows together, under each draw."""
        parts = chunks(as_frame(frame), self.recipe.draws)
        return np.sum([self.log_densities(part).sum(axis=1, dtype=float) for part in parts], axis=0)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each parameter."""
        names, chains = self.chains
        table = pd.DataFrame(describe(chains, level), pd.Index(names, name="parameter"))
        return table if self.sampled else table.drop(columns=["r_hat", "ess"])

    def traces(self) -> dict[str, np.ndarray]:
        """The chains (chains, draws) of up to twelve parameters, evenly spread."""
        names, chains = self.chains
        return {names[k]: chains[..., k] for k in spaced([np.arange(len(names))], 12)}

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """ArviZ's `DataTree`, and on request each row's log-likelihood, which `loo` needs."""
        (names, chains), groups = self.chains, {}
        if self.sampled:
            groups["sample_stats"] = {"diverging": self.found.diverging > 0}
        if log_likelihood:
            groups["log_likelihood"] = {"y": self._log_likelihoods().reshape(*chains.shape[:2], -1)}
        dims = {"parameters": ["parameter"]}
        return to_arviz({"parameters": chains}, {"parameter": names}, dims, **groups)

    @abc.abstractmethod
    def _log_likelihoods(self) -> np.ndarray:
        """Of each training row under each of `draws`."""

    def __repr__(self) -> str:
        verdict = "" if self.converged else f"\nNot converged. {self.failure}"
        table = self.summary().to_string(float_format="{:.4g}".format, max_rows=80)
        responses = " and ".join(self.responses)
        return f"{self.title} of {responses}, {len(self.frame)} rows{verdict}\n{table}"
