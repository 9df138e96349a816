"""The one-call estimator of a spline."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from jax import Array

from copulax.errors import InputError, check_choice
from copulax.frames import formulas
from copulax.frames.columns import as_frame
from copulax.numerics.splines import BASES, cluster_knots, quantile_knots
from copulax.regression.engine import Run
from copulax.regression.layout import MAX_VALUES
from copulax.regression.outcome import Outcome
from copulax.regression.recipe import Recipe
from copulax.regression.splines import engine
from copulax.regression.splines.layout import SplineLayout
from copulax.regression.splines.problem import SplineProblem
from copulax.regression.splines.result import SplineFit
from copulax.regression.terms import Terms, columns_of

MAX_KNOT_COORDINATES = 1000
_FEWEST_VALUES = 6  # A covariate with fewer distinct values stays linear.


@dataclasses.dataclass(frozen=True)
class Spline(Recipe):
    """A spline regression with normal errors, with the further options of `Recipe`.

    Attributes:
        formula: Such as "y ~ x1 + x2". Each column is linear too.
        surface: The number of knots in all the covariates together; by default 10, if they are
            several.
        additive: The number of knots in each covariate alone; by default 4, or 6 for a lone one.
        basis: For the additive knots, "thin-plate" or the truncated "linear".
        knots: "free" to estimate their places. Or fixed: at "equal" distances, by "cluster"
            centres and quantiles, or there with a probability of being left out, by "select".
        method: "map" finds the best knots and shrinkages, and "nuts" samples them. Selection has
            a sampler of its own.
    """

    formula: str
    _: dataclasses.KW_ONLY
    surface: int | None = None
    additive: int | None = None
    basis: str = "thin-plate"
    knots: str = "free"
    method: str = "map"

    methods = ("map", "nuts")
    result = SplineFit

    @property
    def columns(self) -> list[str]:
        return columns_of([self.formula])

    def layout(self, frame: pd.DataFrame) -> SplineLayout:
        check_choice("basis", self.basis, BASES)
        check_choice("knots", self.knots, ("free", "equal", "cluster", "select"))
        response, covariates = formulas.parse(self.formula)
        outcome, terms = Outcome.learn(response, frame), Terms.learn(covariates, frame)
        y, design = outcome.values(frame), terms.standardised(frame).T
        if np.ptp(y) == 0:
            raise InputError(f"The response {outcome.name!r} is constant.")
        if outcome.name in terms.design.variables:
            raise InputError(f"{outcome.name!r} cannot be both the response and a covariate.")
        curved = np.flatnonzero([len(np.unique(row)) >= _FEWEST_VALUES for row in design])
        knots = self._first_knots(design[curved])
        dtype = self._checked_dtype(self.method, sum(k.size for k in knots) + len(design))
        settings = self.basis, self.knots, len(y), dtype
        return SplineLayout(outcome, y.mean(), y.std(), terms, curved, *knots, *settings)

    def _first_knots(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(x):
            raise InputError(f"A spline needs a covariate with {_FEWEST_VALUES} distinct values.")
        surface = 10 * (len(x) > 1) if self.surface is None else self.surface
        additive = (4 if len(x) > 1 else 6) if self.additive is None else self.additive
        if not all(isinstance(k, int | np.integer) and k >= 0 for k in (surface, additive)):
            raise InputError(f"surface and additive count knots, but are {surface} and {additive}.")
        coordinates = (surface + additive) * len(x)
        if coordinates > MAX_KNOT_COORDINATES or coordinates * x.shape[1] > MAX_VALUES:
            raise InputError(
                f"The knots have {coordinates} coordinates. There may be {MAX_KNOT_COORDINATES}, "
                f"and {MAX_VALUES} times the rows."
            )
        if self.knots == "select" and not coordinates:
            raise InputError("There are no knots to select.")
        if self.knots != "equal":
            return cluster_knots(x, surface), quantile_knots(x, additive)
        from scipy.stats import qmc

        low, span = x.min(axis=1), np.ptp(x, axis=1)
        spread = qmc.Halton(len(x), scramble=False).random(surface + 1)[1:]
        shares = np.arange(1, additive + 1) / (additive + 1)
        return low + span * spread, low[:, None] + span[:, None] * shares

    def estimate(
        self,
        key: Array,
        problem: SplineProblem,
        layout: Any = None,
        earlier: Any = None,
        thinning: int = 1,
    ) -> engine.SplinePosterior:
        method = "select" if self.knots == "select" else self.method
        run = Run(method, self.draws // self.chains, self.chains, self.warmup, self.starts)
        return engine.estimate(key, problem, run, earlier, thinning)

    def numpyro_model(self, frame: Any) -> Any:
        from copulax.regression.models import spline_model

        return spline_model(self.layout(frame := as_frame(frame)), frame)


def fit_spline(key: Array, frame: Any, formula: str, **options: Any) -> SplineFit:
    """Fit a curve or a surface by a spline whose knots are estimated.

    Args:
        key: A random key.
        frame: A data frame.
        formula: Such as "y ~ x1 + x2".
        options: Any others of `regression.Spline`, such as the numbers of knots `surface=20` and
            `additive=2`, which `lpds` can choose.
    """
    return Spline.of(formula, **options).fit(key, frame)
