"""What a spline learnt from the training rows."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from copulax.numerics.padding import bucket
from copulax.regression.layout import padded
from copulax.regression.outcome import Outcome
from copulax.regression.splines.problem import SplineProblem
from copulax.regression.terms import Terms


@dataclasses.dataclass(frozen=True, eq=False)
class SplineLayout:
    """The response is `centre` plus `unit` times a standardised one.

    Attributes:
        curved: The columns of the design that have knots.
        surface, additive: The knots' first places, among the standardised covariates.
        knots: How they are then treated, as in `Spline`.
        rows: The number of training rows.
    """

    outcome: Outcome
    centre: float
    unit: float
    terms: Terms
    curved: np.ndarray
    surface: np.ndarray
    additive: np.ndarray
    basis: str
    knots: str
    rows: int
    dtype: Any

    @property
    def outcomes(self) -> list[Outcome]:
        return [self.outcome]

    @property
    def variables(self) -> list[str]:
        return self.terms.design.variables

    @property
    def curved_names(self) -> list[str]:
        return [self.terms.names[column] for column in self.curved]

    @property
    def knot_names(self) -> list[str]:
        alone = (
            f"{name}.knot[{k}]" for name in self.curved_names for k in range(self.additive.shape[1])
        )
        return [*(f"surface.knot[{k}]" for k in range(len(self.surface))), *alone]

    @property
    def optional(self) -> np.ndarray:
        """Which coefficients selection may leave out."""
        counts = len(self.terms.kept), len(self.knot_names)
        return np.repeat([False, self.knots == "select"], counts)

    def natural_knots(self, surface: Any, additive: Any) -> tuple[Any, Any]:
        """The knots in the covariates' own units."""
        transform = self.terms.transform
        shift, factor = transform[0, self.curved], np.diag(transform)[self.curved]
        return (surface - shift) / factor, (additive - shift[:, None]) / factor[:, None]

    def problem(
        self, frame: pd.DataFrame, rows: int | None = None, responses: bool = True
    ) -> SplineProblem:
        """The frame as arrays, padded to so many rows."""
        rows, y = rows or bucket(len(frame)), None
        linear = padded(self.terms.standardised(frame), rows, self.dtype)
        if responses:
            y = padded((self.outcome.values(frame) - self.centre) / self.unit, rows, self.dtype)
        rest = np.arange(rows) < len(frame), self.surface, self.additive, self.rows
        arrays: Any = (linear, linear[self.curved], y, *(np.asarray(a, self.dtype) for a in rest))
        return SplineProblem(*arrays, basis=self.basis, free=self.knots == "free")  # pyright: ignore[reportCallIssue]
