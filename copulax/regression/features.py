"""What mixtures and copula regressions share: both give each feature a linear predictor."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd
from jax import Array

from copulax.errors import InputError
from copulax.frames.columns import as_frame
from copulax.regression import engine
from copulax.regression.layout import Layout, PartLayout
from copulax.regression.priors import UNIT_INFORMATION, RegressionPrior
from copulax.regression.problem import Problem
from copulax.regression.recipe import Recipe


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureRecipe(Recipe):
    """The settings beyond a `Recipe`'s.

    Attributes:
        method: One of `methods`. By default the first, or under selection "nuts".
        select: Give each slope a probability of being exactly 0.
        prior: A `RegressionPrior`.
    """

    method: str | None = None
    select: bool = False
    prior: RegressionPrior = dataclasses.field(default_factory=RegressionPrior)

    @abc.abstractmethod
    def _parts(self, frame: pd.DataFrame) -> Sequence[PartLayout]: ...

    @property
    def chosen_method(self) -> str:
        return self.method or ("nuts" if self.select else self.methods[0])

    def layout(self, frame: pd.DataFrame) -> Layout:
        if not isinstance(self.prior, RegressionPrior):
            raise InputError(f"prior must be a RegressionPrior, but is {self.prior!r}.")
        self.prior.check()
        parts, method = self._parts(frame), self.chosen_method
        size, flat = sum(part.size for part in parts), method in ("ml", "two-stage")
        dtype = self._checked_dtype(method, size)
        if self.select and method not in engine.SAMPLERS:
            raise InputError(f'Selection needs the method "nuts" or "gibbs", not "{method}".')
        if self.select and self.prior.gate == UNIT_INFORMATION:
            raise InputError(
                "Selection needs independent slopes, so give the gate's prior a number."
            )
        if flat and len(frame) <= 2 * size:
            raise InputError(
                f"{len(frame)} rows are too few for {size} coefficients without a prior. "
                'Use method="nuts" or "map".'
            )
        return Layout(parts, self.prior, flat, bool(self.select), dtype)

    def estimate(
        self, key: Array, problem: Problem, layout: Layout, earlier: Any = None, thinning: int = 1
    ) -> engine.Posterior:
        sizes = self.draws // self.chains, self.chains, self.warmup, self.starts
        run = engine.Run(self.chosen_method, *sizes, int(layout.coefficients.optional.sum()))
        return engine.estimate(key, problem, run, earlier, thinning)

    def numpyro_model(self, frame: Any) -> Any:
        from copulax.regression.models import feature_model

        frame = as_frame(frame)
        return feature_model(dataclasses.replace(self, method="nuts").layout(frame), frame)
