"""A model with its settings but no data, which can be fitted to one frame or to many at once."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import jax
import numpy as np
import pandas as pd
from jax import Array
from scipy import special

from copulax.errors import ConvergenceError, InputError, check_choice
from copulax.frames.columns import as_frame
from copulax.numerics.arguments import members
from copulax.numerics.chains import check_run, split_rhat
from copulax.numerics.padding import bucket
from copulax.numerics.precision import as_float
from copulax.numerics.threads import side_by_side

# Limits of R-hat, and of the share of divergent transitions.
_DOUBTFUL, _FAILED, _HOPELESS = (1.03, 0.01), (1.1, 0.05), (1.5, 0.2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe(abc.ABC):
    """What the three kinds of regression share.

    Attributes:
        draws: The number of draws in all.
        chains: The number of chains that share them.
        warmup: The draws that each chain discards first.
        starts: The number of searches, where there can be many optima.
        strict: Raise if the search or the sampler fails. Otherwise see `converged`.
        dtype: "float64", or "float32" for single precision.
    """

    draws: int = 2000
    chains: int = 4
    warmup: int = 150
    starts: int = 8
    strict: bool = True
    dtype: Any = "float64"

    methods: ClassVar[tuple[str, ...]]
    result: ClassVar[Any]

    @classmethod
    def of(cls, *arguments: Any, **options: Any) -> Self:
        """As the constructor, but a misspelt option gets a suggestion."""
        for name in options:
            check_choice("option", name, [field.name for field in dataclasses.fields(cls)])
        return cls(*arguments, **options)

    @property
    @abc.abstractmethod
    def columns(self) -> list[str]:
        """Those that the formulas read."""

    @abc.abstractmethod
    def layout(self, frame: pd.DataFrame) -> Any:
        """What the model learns from training rows. Its `problem(frame)` gives the arrays."""

    @abc.abstractmethod
    def numpyro_model(self, frame: Any) -> Any:
        """A NumPyro model of these data, with the one optional argument `replicate`."""

    @abc.abstractmethod
    def estimate(
        self, key: Array, problem: Any, layout: Any, earlier: Any = None, thinning: int = 1
    ) -> Any:
        """The fit of a problem with this layout, as a pure function."""

    def fit(self, key: Array, frame: Any) -> Any:
        (fit,) = self.fit_each(key, [frame])
        fit.check()
        if self.strict and not fit.converged:
            raise ConvergenceError(f"{fit.failure} Or pass strict=False.")
        return fit

    def fit_each(self, key: Array, frames: Sequence[Any]) -> list[Any]:
        """Fit each frame on its own, with shared compiled code, and on an accelerator as one batch.

        A fit that fails is returned too, so look at each one's `converged`.
        """
        frames = [as_frame(frame).copy() for frame in frames]
        layouts, rows = list(map(self.layout, frames)), bucket(max(map(len, frames)))
        problems = [own.problem(frame, rows) for own, frame in zip(layouts, frames, strict=True)]
        keys, fits = jax.random.split(key, (2, len(frames))), {}
        for places in members(map(_form, problems)).values():
            stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *(problems[k] for k in places))
            fit = lambda args, layout=layouts[places[0]]: self.estimate(args[0], args[1], layout)  # noqa: E731
            batch = jax.device_get(side_by_side(fit, (keys[0, np.array(places)], stacked)))
            for row, k in enumerate(places):
                found = jax.tree.map(lambda leaf, row=row: leaf[row], batch)
                found = self._persevere(keys[1, k], problems[k], layouts[k], found)
                failure = _chain_failure(found, *_FAILED)
                fits[k] = self.result(self, frames[k], layouts[k], found, failure)
        return [fits[k] for k in range(len(frames))]

    def _persevere(self, key: Array, problem: Any, layout: Any, found: Any) -> Any:
        """Let doubtful chains go on for longer, and then any that fail but are not hopeless."""
        if _chain_failure(found, *_DOUBTFUL):
            found = jax.device_get(self.estimate(key, problem, layout, found, 4))
        if _chain_failure(found, *_FAILED) and not _chain_failure(found, *_HOPELESS):
            key = jax.random.fold_in(key, 1)
            found = jax.device_get(self.estimate(key, problem, layout, found, 12))
        return found

    def _checked_dtype(self, method: str, unknowns: int) -> Any:
        """The precision, once the settings have been found sound."""
        check_choice("method", method, self.methods)
        check_run(unknowns, self.draws, self.chains, self.warmup)
        if not (isinstance(self.starts, int) and 1 <= self.starts <= 1000):
            raise InputError(f"starts must be from 1 to 1000, but is {self.starts!r}.")
        check_choice("dtype", np.dtype(self.dtype).name, ("float32", "float64"))
        return as_float(np.zeros((), self.dtype), "dtype").dtype


def _form(problem: Any) -> Any:
    return jax.tree.structure(problem), tuple(map(np.shape, jax.tree.leaves(problem)))


def _chain_failure(found: Any, most_rhat: float, most_divergent: float) -> str | None:
    """Why a sampler's draws cannot be trusted, if they cannot."""
    if found.watched is None:
        return None
    if not np.isfinite(found.watched).all():
        return "A chain reached values whose likelihood is not finite."
    if not np.ptp(found.draws, axis=1).any(axis=1).all():
        return "A chain never moved."
    if found.diverging.mean() > most_divergent:
        return f"{found.diverging.mean():.0%} of the sampler's transitions diverged."
    # By ranks, since log densities have long tails.
    ranks = pd.DataFrame(np.concatenate(found.watched)).rank().to_numpy()
    worst = split_rhat(special.ndtri(ranks / (len(ranks) + 1)).reshape(found.watched.shape)).max()
    if not worst < most_rhat:
        return f"The chains disagree on their predictions, with an R-hat of {worst:.2f}."
    return None
