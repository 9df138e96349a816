"""Smooth mixtures, whose weights and features all depend on covariates."""

import dataclasses
from typing import Any

import pandas as pd
from jax import Array

from copulax.errors import InputError
from copulax.frames.columns import as_frame
from copulax.regression.feature_fit import FeatureFit
from copulax.regression.features import FeatureRecipe
from copulax.regression.layout import PartLayout
from copulax.regression.margins import MarginOptions
from copulax.regression.predictive import AveragedLaw
from copulax.regression.result import PREDICTION_DRAWS
from copulax.regression.terms import columns_of


class MixtureFit(FeatureFit):
    """Components count from 0, in order of their location at the mode and average covariates."""

    title = "Smooth mixture"

    def predict(self, frame: Any, draws: int = PREDICTION_DRAWS) -> AveragedLaw:
        """The response's law at each row, averaged over so many draws."""
        return self._laws(frame, draws)[0]

    def allocations(self, frame: Any = None) -> pd.DataFrame:
        """The probability that each row comes from each component, given its response."""
        if self.layout.parts[0].law.discrete:
            raise InputError("A discrete response has no components.")
        frame = self.frame if frame is None else as_frame(frame)
        shares = self._allocations(0, frame, self._thetas(PREDICTION_DRAWS))
        return pd.DataFrame(shares, frame.index).rename_axis(columns="component")


@dataclasses.dataclass(frozen=True)
class Mixture(MarginOptions, FeatureRecipe):
    """A smooth mixture: the options of `MarginOptions`, `FeatureRecipe` and `Recipe`."""

    components: int = 2

    methods = ("nuts", "map", "gibbs")
    result = MixtureFit

    @property
    def columns(self) -> list[str]:
        return columns_of([self.formula], (self.features or {}).values())

    def _parts(self, frame: pd.DataFrame) -> list[PartLayout]:
        return [self.margin(frame, self.prior)]


def fit_mixture(
    key: Array, frame: Any, formula: str, components: int = 2, **options: Any
) -> MixtureFit:
    """Fit a mixture whose weights, locations and scales depend on covariates.

    Args:
        key: A random key.
        frame: A data frame.
        formula: Such as "y ~ x1 + x2".
        components: Their number, which `lpds` can choose.
        options: Any others of `regression.Mixture`, such as `preset="sagm"`,
            `features={"skew": "x1"}`, `select=True`, or `method="map"` for speed.
    """
    return Mixture.of(formula, components, **options).fit(key, frame)
