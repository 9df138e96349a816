"""Design matrices from a formula's terms. No row is dropped."""

import copy
import dataclasses
import functools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.types import Factor, Term

from copulax.errors import InputError, suggest
from copulax.frames import formulas
from copulax.frames.columns import as_numbers, require_values, row_name
from copulax.frames.spline_term import spline

MAX_LEVELS = 1000


@dataclasses.dataclass(frozen=True, eq=False)
class Design:
    """One side of a formula, with what it learnt from data. It is plain data, and can be saved.

    Attributes:
        terms: For each term, its factors' expressions and how each is evaluated.
        numeric: The columns that must hold numbers.
        columns: The matrix's.
        scalings: The state of transforms such as `center` and `poly`.
        levels: By expression, those of each categorical factor.
    """

    terms: list[list[tuple[str, str]]]
    numeric: list[str]
    columns: tuple[str, ...] = ()
    scalings: dict[str, Any] = dataclasses.field(default_factory=dict)
    levels: dict[str, list[Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def learn(cls, terms: Any, frame: Any) -> tuple["Design", np.ndarray]:
        """The design and its matrix on `frame`."""
        require_values(frame, formulas.variables(terms))
        plain = formulas.factors(terms, "lookup")
        # A column of numbers with one typing error must not become hundreds of categories.
        numeric = [name for name in plain if _is_mostly_numbers(frame[name])]
        for name in set(plain) - set(numeric):
            if frame[name].dtype.kind == "O" and (count := frame[name].nunique()) > MAX_LEVELS:
                raise InputError(f"Column {name!r} has {count} labels, but may have {MAX_LEVELS}.")
        own = [[(f.expr, f.eval_method.value) for f in term.factors] for term in terms]
        matrix = cls(own, numeric)._materialise(frame)
        spec = matrix.model_spec
        states = {name: state for name, (_, state) in spec.encoder_state.items()}
        levels = {k: list(s["categories"]) for k, s in states.items() if "categories" in s}
        design = cls(own, numeric, tuple(spec.column_names), spec.transform_state, levels)
        return design, np.asarray(matrix, np.float64)

    @functools.cached_property
    def variables(self) -> list[str]:
        """The columns that it reads. This also vets the terms, which may come from a file."""
        return formulas.variables(self._formula)

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        require_values(frame, self.variables)
        for name in self.levels.keys() & set(self.variables):
            for position in np.flatnonzero(~frame[name].isin(self.levels[name]))[:1]:
                label = frame[name].tolist()[position]
                raise InputError(
                    f"Column {name!r} has {label!r} in {row_name(frame, position)}, which the "
                    f"training rows lack. {suggest(label, self.levels[name])}"
                )
        matrix = self._materialise(frame)
        if (found := tuple(matrix.model_spec.column_names)) != self.columns:
            raise InputError(
                f"{self._formula} gives the columns {found[:10]} here, but in training "
                f"{self.columns[:10]}. Check that each column holds the same kind of value."
            )
        return np.asarray(matrix, np.float64)

    @functools.cached_property
    def _formula(self) -> Any:
        terms: Any = [Term([Factor(e, eval_method=how) for e, how in term]) for term in self.terms]
        return SimpleFormula(terms, _ordering="none")

    def _materialise(self, frame: pd.DataFrame) -> Any:
        def prepared(name: str) -> Any:
            column: Any = frame[name]
            if name in self.numeric:
                return column if column.dtype.kind == "f" else as_numbers(column)
            if name in self.levels:
                return column.astype(object).astype(pd.CategoricalDtype(self.levels[name]))
            is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
            return column.cat.remove_unused_categories() if is_categorical else column

        data = pd.DataFrame(
            {name: prepared(name).array for name in self.variables}, pd.RangeIndex(len(frame))
        )
        encoders = {k: (Factor.Kind.CATEGORICAL, {"categories": v}) for k, v in self.levels.items()}
        state: Any = {"transform_state": copy.deepcopy(self.scalings), "encoder_state": encoders}
        spec = ModelSpec(formula=self._formula, output="numpy", na_action="ignore", **state)  # pyright: ignore[reportArgumentType]
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", DataMismatchWarning)
                matrix: Any = spec.get_model_matrix(data, context={"spline": spline})
            finite = np.isfinite(np.asarray(matrix, np.float64))
        except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
            raise InputError(f"Cannot evaluate {self._formula}: {error}") from None
        for position, column in np.argwhere(~finite)[:1]:
            name = matrix.model_spec.column_names[column]
            raise InputError(f"{name} is not finite in {row_name(frame, position)}.")
        return matrix


def _is_mostly_numbers(column: Any) -> bool:
    if column.dtype.kind in "iuf":
        return True
    is_text = column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype)
    return is_text and pd.Series(pd.to_numeric(column, errors="coerce")).notna().mean() > 0.5
