"""What a margin or a copula learnt from the training rows, and where its coefficients stand."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from copulax.errors import InputError
from copulax.numerics.padding import bucket
from copulax.regression.outcome import Outcome
from copulax.regression.priors import Feature, RegressionPrior
from copulax.regression.problem import Coefficients, Part, Problem
from copulax.regression.terms import Terms

MAX_COEFFICIENTS, MAX_VALUES = 1000, 200_000_000
_LIMIT = 5.0  # Without a prior, a search goes this many of the prior's standard deviations.


def padded(values: np.ndarray, rows: int, dtype: Any) -> np.ndarray:
    """Rows (n, ...) as columns, with the last one repeated."""
    return np.ascontiguousarray(values[np.minimum(np.arange(rows), len(values) - 1)].T, dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class PartLayout:
    """A margin, or the copula, which has no outcome."""

    law: Any
    outcome: Outcome | None
    features: dict[str, Feature]
    terms: dict[str, Terms]
    shared: tuple[str, ...] = ()

    @functools.cached_property
    def index(self) -> dict[str, np.ndarray]:
        found, start = {}, 0
        for name, feature in self.features.items():
            copies, width = feature.copies, len(self.terms[name].kept)
            index = np.arange(copies * width).reshape(copies, width)
            if name in self.shared:
                slopes = np.tile(copies + np.arange(width - 1), (copies, 1))
                index = np.column_stack([np.arange(copies), slopes])
            found[name], start = start + index, start + index.max() + 1
        return found

    @property
    def size(self) -> int:
        return max((int(index.max()) + 1 for index in self.index.values()), default=0)

    def coefficients(self, prior: RegressionPrior, flat: bool, select: bool) -> Coefficients:
        # A mixture's likelihood has no maximum, so it always keeps its prior.
        firm = np.full(self.size, float(not flat or self.law.components > 1))
        mean, sd, limit = np.zeros(self.size), np.zeros(self.size), np.full(self.size, np.inf)
        optional = np.full(self.size, select)
        for name, feature in self.features.items():
            index = self.index[name]
            sd[index] = prior.gate_sd if name == "gate" else prior.slope * feature.unit
            mean[index[:, 0]], sd[index[:, 0]], optional[index[:, 0]] = *feature[:2], False
            if feature.bounded and not firm.all():
                limit[index] = _LIMIT * np.maximum(feature.sd / sd[index], 1)
        return Coefficients(mean, sd, firm, limit, optional)

    def natural(self) -> tuple[list[str], np.ndarray]:
        """The names of the coefficients of the formulas' own columns, and the map to them."""
        names, matrix = [""] * self.size, np.zeros((self.size, self.size))
        for name, index in self.index.items():
            first = 1 if name in ("gate", "gap") else 0
            for copy, places in enumerate(index, first):
                matrix[np.ix_(places, places)] = self.terms[name].transform
                for column, (place, term) in enumerate(
                    zip(places, self.terms[name].names, strict=True)
                ):
                    common = first + len(index) == 1 or (column and name in self.shared)
                    names[place] = f"{name}.{term}" if common else f"{name}[{copy}].{term}"
        return names, matrix


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    """One margin, or two and their copula. `flat` drops the prior, for maximum likelihood."""

    parts: Sequence[PartLayout]
    prior: RegressionPrior
    flat: bool
    select: bool
    dtype: Any

    @functools.cached_property
    def _coefficients(self) -> list[Coefficients]:
        found = [part.coefficients(self.prior, self.flat, self.select) for part in self.parts]
        return jax.tree.map(lambda v: v if v.dtype == bool else v.astype(self.dtype), found)

    @property
    def coefficients(self) -> Coefficients:
        return Coefficients(*map(np.concatenate, zip(*self._coefficients, strict=True)))

    @property
    def outcomes(self) -> list[Outcome]:
        return [part.outcome for part in self.parts if part.outcome]

    @property
    def variables(self) -> list[str]:
        """The columns that the covariates come from."""
        terms = (terms for part in self.parts for terms in part.terms.values())
        return list(dict.fromkeys(name for each in terms for name in each.design.variables))

    @functools.cached_property
    def natural(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The names of the formulas' coefficients, which are an offset plus a matrix times θ."""
        names, matrices = [], []
        for part in self.parts:
            own, matrix = part.natural()
            prefix = f"{part.outcome.name}." if part.outcome and len(self.parts) > 1 else ""
            names += [prefix + name for name in own]
            matrices += [matrix] * bool(own)
        matrix = block_diag(*matrices)
        return names, matrix @ self.coefficients.mean, matrix * self.coefficients.sd

    def problem(
        self, frame: pd.DataFrame, rows: int | None = None, responses: bool = True
    ) -> Problem:
        """The frame as arrays, padded to so many rows."""
        rows, size = rows or bucket(len(frame)), sum(part.size for part in self.parts)
        if size > MAX_COEFFICIENTS or size * len(frame) > MAX_VALUES:
            raise InputError(
                f"The model has {size} coefficients and {len(frame)} rows. There may be "
                f"{MAX_COEFFICIENTS} coefficients, and {MAX_VALUES} of the two multiplied."
            )

        @functools.cache
        def design(terms: Terms) -> np.ndarray:
            if len(terms.kept) == 1:
                return np.ones((1, 1), self.dtype)
            return padded(terms.standardised(frame), rows, self.dtype)

        parts = tuple(
            Part(
                part.law,
                {name: design(terms) for name, terms in part.terms.items()},
                part.index,
                coefficients,
                padded(part.outcome.values(frame), rows, self.dtype)
                if part.outcome and responses
                else None,
            )
            for part, coefficients in zip(self.parts, self._coefficients, strict=True)
        )
        weights = (np.arange(rows) < len(frame)).astype(self.dtype)
        return Problem(parts, weights, self.prior.beta_binomial.astype(self.dtype))
