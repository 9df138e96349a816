"""A fitted copula regression."""

import functools
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.frames.columns import as_frame
from copulax.numerics.chains import tail_levels
from copulax.regression.coupling import copula_cdf
from copulax.regression.feature_fit import FeatureFit
from copulax.regression.joe_clayton import DIP
from copulax.regression.layout import padded
from copulax.regression.predictive import AveragedLaw
from copulax.regression.problem import Problem, pointwise
from copulax.regression.responses import CERTAIN
from copulax.regression.result import MAX_PREDICTED, PREDICTION_DRAWS, chunks, spaced

_BAND_DRAWS = 400
_WEAK = 0.3  # A standard error that is this share of the prior's is not to be trusted.
_NEGATIVE = 3.1  # Standard errors below 0, which chance gives once in a thousand.


class CopulaRegressionFit(FeatureFit):
    """Each prediction takes a frame of covariates, and keeps its index."""

    title = "Copula regression"

    def predict(self, frame: Any, draws: int = PREDICTION_DRAWS) -> dict[str, AveragedLaw]:
        """By response, its law at each row, averaged over so many draws."""
        return dict(zip(self.responses, self._laws(frame, draws), strict=True))

    def dependence(self, frame: Any = None, level: float = 0.9) -> pd.DataFrame:
        """`tau`, `lower_tail` and `upper_tail`, with bands from `*_lower` to `*_upper`."""
        return self._banded(self.frame if frame is None else frame, level, _measures)

    def exceedance(
        self, frame: Any, thresholds: Any, below: bool = False, level: float = 0.9
    ) -> pd.DataFrame:
        """The `probability` that both responses exceed their thresholds, with its band.

        Args:
            frame: The covariates.
            thresholds: A list or a dictionary, with a value or an array for each response.
            below: Instead, that both are at or below them.
            level: The band's probability.
        """
        if isinstance(thresholds, Mapping):
            for name in thresholds:
                check_choice("response", name, self.responses)
            thresholds = [thresholds[name] for name in self.responses if name in thresholds]
        frame, outcomes = as_frame(frame), self.layout.outcomes
        try:
            pairs = zip(outcomes, thresholds, strict=True)
            y = np.column_stack([np.broadcast_to(o.numbers(t), len(frame)) for o, t in pairs])
        except (TypeError, ValueError) as error:
            raise InputError(f"Each response needs a threshold, or one a row: {error}") from None
        if np.isnan(y).any():
            raise InputError("A threshold is NaN.")
        return self._banded(frame, level, lambda *args: _exceedance(*args, below), y)

    def simulate(self, key: Array, frame: Any, draws: int = 1) -> pd.DataFrame:
        """New responses at each row, indexed by draw and row. A sampler's draws vary the model."""
        frame, thetas = as_frame(frame), self._thetas(draws)
        if not (isinstance(draws, int) and 1 <= draws <= MAX_PREDICTED // len(frame)):
            raise InputError(f"draws times rows must be from 1 to {MAX_PREDICTED}.")
        if self.sampled and draws == 1:
            thetas = self._thetas()[[int(jax.random.randint(key, (), 0, len(self._thetas())))]]
        problem = self.layout.problem(frame, responses=False)
        y = np.asarray(_simulate(key, problem, thetas[np.arange(draws) % len(thetas)]))
        columns = {
            outcome.name: outcome.shown(y[:, k, : len(frame)].ravel())
            for k, outcome in enumerate(self.layout.outcomes)
        }
        index = pd.MultiIndex.from_product([range(draws), frame.index.to_flat_index()])
        return pd.DataFrame(columns, index.set_names(["draw", frame.index.name]))

    def check(self) -> None:
        super().check()
        law = self.layout.parts[2].law
        if not law.by_tails:
            return
        problem = self.layout.problem(self.frame)
        ranks, lower = jax.device_get(_symptoms(problem, self.found.mode))
        if ranks.sum() < -_NEGATIVE * np.linalg.norm(ranks):
            raise InputError(
                "Given their covariates the responses are negatively dependent, which the "
                "Joe-Clayton copula cannot be. Choose a pair family, such as 'gaussian' or 'bb7'."
            )
        share = np.mean(lower[: len(self.frame)] > DIP)
        if "tau" in law.features and share > 0.05:
            warnings.warn(
                f"The lower tail dependence is above {DIP:.2f} in {share:.0%} of the rows. There "
                'the link of tau excludes weak upper tails; copula="joe-clayton-tails" does not.',
                stacklevel=4,
            )

    @functools.cached_property
    def _band_draws(self) -> np.ndarray:
        """Where the likelihood levels off on one side, normal draws go too far on the other.

        So weakly determined coefficients are drawn in until the likelihood allows them.
        """
        draws, mode = spaced(self.found.draws, _BAND_DRAWS), self.found.mode
        weak = draws.std(axis=0) > _WEAK
        weak[: len(mode) - self.layout.parts[2].size] = False
        if self.sampled or not weak.any():
            return draws
        problem, held = self.layout.problem(self.frame), np.where(weak, mode, draws)
        least = pointwise(problem, held) @ problem.weights - (2 + weak.sum() / 2)
        for _ in range(6):
            far = np.asarray(pointwise(problem, draws) @ problem.weights < least)
            draws[far] = (draws[far] + held[far]) / 2
        return draws

    def _banded(self, frame: Any, level: float, function: Any, y: Any = None) -> pd.DataFrame:
        frame, ends, parts = as_frame(frame), tail_levels(level)[1:], []
        thetas = np.vstack([self.found.mode, self._band_draws])
        for rows in chunks(frame.reset_index(drop=True), len(thetas)):
            problem, columns = self.layout.problem(rows, responses=False), {}
            if y is not None:
                own = padded(y[rows.index], len(problem.weights), self.layout.dtype)
                problem = problem.with_responses(own)
            for name, values in jax.device_get(function(problem, thetas)).items():
                plugged, drawn = values[0, : len(rows)], values[1:, : len(rows)]
                lower, upper = np.quantile(drawn, ends, axis=0)
                columns[name] = drawn.mean(axis=0) if self.sampled else plugged
                columns |= {f"{name}_lower": lower, f"{name}_upper": upper}
            parts.append(pd.DataFrame(columns))
        table = pd.concat(parts).set_axis(frame.index)
        return table.reindex(columns=sorted(table, key=lambda name: not name.startswith("tau")))


@jax.jit
def _measures(problem: Problem, thetas: Array) -> dict[str, Array]:
    def at(theta: Array) -> dict[str, Array]:
        found = problem.parts[2].law.measures(problem.predictors(theta)[2])
        return {name: jnp.broadcast_to(v, problem.weights.shape) for name, v in found.items()}

    return jax.lax.map(at, thetas)


@jax.jit(static_argnums=2)
def _exceedance(problem: Problem, thetas: Array, below: bool) -> dict[str, Array]:
    def at(theta: Array) -> Array:
        *etas, last = problem.predictors(theta)
        first, second = (
            jnp.where(jnp.isinf(p.y), jnp.sign(p.y) * CERTAIN, p.law.cdf(eta, p.y).logit)
            for p, eta in zip(problem.parts, etas, strict=False)
        )
        mass = copula_cdf(problem.parts[2].law.copula(last), first, second)
        if not below:
            mass += jax.nn.sigmoid(-first) - jax.nn.sigmoid(second)
        most = jnp.minimum(*(jax.nn.sigmoid(x if below else -x) for x in (first, second)))
        return jnp.clip(mass, 0, most)

    return {"probability": jax.lax.map(at, thetas)}


@jax.jit
def _simulate(key: Array, problem: Problem, thetas: Array) -> Array:
    return jax.lax.map(
        lambda at: problem.simulate(*at), (jax.random.split(key, len(thetas)), thetas)
    )


@jax.jit
def _symptoms(problem: Problem, theta: Array) -> tuple[Array, Array]:
    """Each row's product of the responses' centred ranks, and its lower tail dependence."""

    def centred(part: Any, eta: dict[str, Array]) -> Array:
        law = part.law
        ends = law.ends(eta, part.y) if law.discrete else [law.cdf(eta, part.y).logit] * 2
        return jax.nn.sigmoid(ends[0]) - jax.nn.sigmoid(-ends[1])

    etas = problem.predictors(theta)
    first, second = map(centred, problem.parts[:2], etas)
    return first * second * problem.weights, jax.nn.sigmoid(etas[2]["lower"][0])
