"""The result of a model that gives each feature a linear predictor."""

import functools
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy import special

from copulax.errors import ConvergenceError, InputError
from copulax.frames.columns import as_frame
from copulax.numerics.chains import tail_levels
from copulax.numerics.optimise import require_convergence
from copulax.regression import labels
from copulax.regression.predictive import AveragedLaw, MixtureLaw
from copulax.regression.problem import Problem, pointwise
from copulax.regression.result import MAX_PREDICTED, RegressionFit, spaced

_FEWEST_ROWS = 2.0  # A component with fewer is empty.


class FeatureFit(RegressionFit):
    """Without a sampler, predictions plug in the estimate, and `draws` are normal about it."""

    @functools.cached_property
    def chains(self) -> tuple[list[str], np.ndarray]:  # pyright: ignore[reportIncompatibleMethodOverride]
        names, offset, matrix = self.layout.natural
        return names, offset + self.found.draws @ matrix.T

    @property
    def coefficients(self) -> pd.Series:
        """Those of the formulas' columns: the estimate, or a sampler's posterior mean."""
        names, offset, matrix = self.layout.natural
        return pd.Series(offset + matrix @ self._thetas().mean(axis=0), names)

    @functools.cached_property
    def log_likelihood(self) -> float:
        """At the mode."""
        problem = self.layout.problem(self.frame)
        return float(np.sum(pointwise(problem, self.found.mode[None])[0] * problem.weights))

    @property
    def aic(self) -> float:
        return 2 * (len(self.found.mode) - self.log_likelihood)

    @functools.cached_property
    def failure(self) -> str | None:  # pyright: ignore[reportIncompatibleMethodOverride]
        remedy = f"{self._idle} Try a simpler model or more".lstrip()
        if self.sampled:
            return self.chain_failure and f"{self.chain_failure} {remedy} draws."
        try:
            require_convergence(self.found.status, "The search", f"{remedy} starts.")
        except ConvergenceError as error:
            return str(error)
        finite = np.isfinite(self.found.root).all()
        return None if finite else f"The covariance is not finite. {remedy} rows."

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each coefficient of the formulas' own columns.

        Selection adds each slope's `inclusion` probability, and the prior's `slab` sd that it
        depends on. An estimate at the limit of the search has no `sd`.
        """
        matrix, optional = self.layout.natural[2], self.layout.coefficients.optional
        if self.sampled:
            table, inclusion = super().summary(level), np.mean(self.found.draws != 0, axis=(0, 1))
            slab = np.where(optional, np.diag(matrix), np.nan)
            return table.assign(inclusion=inclusion, slab=slab) if optional.any() else table
        estimate, free = self.coefficients.rename_axis("parameter"), self.found.root.any(axis=1)
        sd = np.where(free, np.linalg.norm(matrix @ self.found.root, axis=1), np.nan)
        reach = special.ndtri(tail_levels(level)[2]) * sd
        return pd.DataFrame(
            {"mean": estimate, "sd": sd, "lower": estimate - reach, "upper": estimate + reach}
        )

    def log_densities(self, frame: Any, margin: int | None = None) -> np.ndarray:
        """The log density (draws, n) of each row's responses, or of the one numbered `margin`."""
        problem, thetas = self.layout.problem(frame := as_frame(frame)), self._thetas()
        if margin is not None:
            problem, thetas = problem.margins[margin], thetas[:, problem.places[margin]]
        return np.asarray(pointwise(problem, thetas))[:, : len(frame)]

    def check(self) -> None:
        if self.converged and self._idle:
            warnings.warn(self._idle, stacklevel=4)

    def _log_likelihoods(self) -> np.ndarray:
        thetas = np.concatenate(self.found.draws)
        return np.asarray(pointwise(self.layout.problem(self.frame), thetas))[:, : len(self.frame)]

    def _thetas(self, count: int | None = None) -> np.ndarray:
        if not self.sampled:
            return self.found.mode[None]
        return spaced(self.found.draws, self.recipe.draws if count is None else count)

    def _laws(self, frame: Any, draws: int) -> list[AveragedLaw]:
        frame, thetas = as_frame(frame), self._thetas(draws)
        copies = sum(part.law.components for part in self.layout.parts[:2])
        if len(frame) * len(thetas) * copies > MAX_PREDICTED:
            raise InputError(
                f"Rows times draws times components may be {MAX_PREDICTED}. Predict fewer rows at "
                "a time, or pass fewer draws."
            )
        problem = self.layout.problem(frame, responses=False)
        etas = jax.tree.map(
            lambda eta: eta[: len(frame)], jax.device_get(_predictors(problem, thetas))
        )
        return [
            (AveragedLaw if part.law.discrete else MixtureLaw)(part.law, jax.device_put(eta))
            for part, eta in zip(problem.parts[:2], etas, strict=False)
        ]

    def _allocations(self, margin: int, frame: pd.DataFrame, thetas: np.ndarray) -> np.ndarray:
        problem = self.layout.problem(frame)
        shares = _mean_allocations(problem.parts[margin], thetas[:, problem.places[margin]])
        return np.asarray(shares).T[: len(frame)]

    @functools.cached_property
    def _idle(self) -> str:
        """Sentences on a component that holds no rows at the mode, or only tied ones."""
        for margin, part in enumerate(self.layout.parts):
            if part.law.components == 1:
                continue
            shares = self._allocations(margin, self.frame, self.found.mode[None])
            values, places = np.unique(part.outcome.values(self.frame), return_inverse=True)
            for k, own in enumerate(shares.T):
                name, masses = f"Component {k} of {part.outcome.name!r}", np.bincount(places, own)
                if own.sum() < _FEWEST_ROWS:
                    return (
                        f"{name} is empty, with {own.sum():.1f} rows, so its coefficients come "
                        "from the prior. Fewer components would do."
                    )
                if masses.max() > 0.95 * own.sum():
                    return (
                        f"{name} has collapsed on the {masses.max():.0f} rows that equal "
                        f"{values[masses.argmax()]:g}. A density cannot describe such a point mass."
                    )
        return ""


@jax.jit
def _predictors(problem: Problem, thetas: Array) -> list[dict[str, Array]]:
    """The margins', each of shape (n, draws, copies)."""
    rows = len(problem.weights)
    return jax.tree.map(
        lambda eta: jnp.broadcast_to(jnp.moveaxis(eta, 2, 0), (rows, *eta.shape[:2])),
        jax.vmap(problem.predictors)(thetas)[:2],
    )


@jax.jit
def _mean_allocations(part: Any, thetas: Array) -> Array:
    def add(total: Array, theta: Array) -> tuple[Array, None]:
        return total + labels.allocations(part, theta) / len(thetas), None

    return jax.lax.scan(add, jnp.zeros((part.law.components, len(part.y)), thetas.dtype), thetas)[0]
