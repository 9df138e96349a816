"""Design matrices from formulas. No row is dropped, and a formula cannot run arbitrary code."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from copulax.errors import InputError, suggest
from copulax.io.spline_term import spline

# Without `lag`, which would reach across subjects.
_FUNCTIONS = (TRANSFORMS.keys() | {"abs", "spline"}) - {"np", "lag"}
_CONTRASTS = ("Diff", "Helmert", "Poly", "Sum", "Treatment")
_SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def _is_listed(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in _FUNCTIONS
        case ast.Call(func=function):
            return isinstance(function, ast.Attribute)
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return name == "pi" or isinstance(getattr(np, name, None), np.ufunc)
        case ast.Attribute(value=ast.Name(id="contr"), attr=name):
            return not name.startswith("_")
    return isinstance(node, _SYNTAX)


def _factors(terms: Any, kind: str) -> list[str]:
    return [f.expr for term in terms for f in term.factors if f.eval_method.value == kind]


def parse(formula: str) -> tuple[Any, Any]:
    """The response term and the covariate terms of "y ~ x"."""
    try:
        parsed: Any = Formula.from_spec(formula)
        sides = (parsed.lhs, parsed.rhs) if hasattr(parsed, "lhs") else None
    except (FormulaicError, SyntaxError) as error:
        raise InputError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]}"
        ) from None
    if sides is None or any(isinstance(side, tuple) for side in sides) or len(sides[0]) != 1:
        raise InputError(f"A formula has the form 'response ~ terms', but this is {formula!r}.")
    for side in sides:
        variables(side)  # Refuses what is not allowed.
    return sides


def variables(terms: Any) -> list[str]:
    """The columns that these terms read. Formulaic's own list omits those inside center(x)."""
    computed = (name for expression in _factors(terms, "python") for name in _names(expression))
    return sorted({*_factors(terms, "lookup"), *computed})


def _names(expression: str) -> Iterator[str]:
    quoted: dict[str, str] = {}
    nodes = list(ast.walk(ast.parse(sanitize_variable_names(expression, {}, quoted), mode="eval")))
    if not all(map(_is_listed, nodes)):
        raise InputError(
            f"The formula term {expression!r} is not allowed. Terms may use arithmetic, "
            "transforms such as log, poly and C, and NumPy's elementwise functions."
        )
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    modules = [node.value for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                yield name
            case ast.Name(id=name) if node not in called + modules and name not in _CONTRASTS:
                yield quoted.get(name, name)


def row_name(frame: pd.DataFrame | pd.Series, position: Any) -> str:
    """A row as messages name it."""
    return f"{frame.index.name or 'row'} {frame.index[position]}"


def require_columns(frame: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        count = list(frame.columns).count(name)
        if count == 0:
            raise InputError(
                f"The data have no column {name!r}. {suggest(name, list(frame.columns))}"
            )
        if count > 1:
            raise InputError(f"The data have {count} columns named {name!r}.")


def require_values(frame: pd.DataFrame, names: list[str]) -> None:
    """Raise unless these columns exist and have no gap."""
    require_columns(frame, names)
    for name in names:
        for position in np.flatnonzero(frame[name].isna().to_numpy())[:1]:
            raise InputError(
                f"Column {name!r} is empty in {row_name(frame, position)}. "
                "Fill it in or remove the row."
            )


def as_numbers(column: Any) -> pd.Series:
    """The column as floats, or an error that names the first entry that is not a number."""
    numbers: Any = pd.to_numeric(column, errors="coerce")
    for position in np.flatnonzero(numbers.isna() & column.notna())[:1]:
        raise InputError(
            f"Column {column.name!r} should hold numbers, but {row_name(column, position)} "
            f"has {column.iloc[position]!r}."
        )
    return numbers.astype(float)


@dataclass(frozen=True)
class Design:
    """One side of a formula, with the category levels and scalings that it learnt from data."""

    spec: Any
    variables: list[str]
    numeric: list[str]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    @classmethod
    def learn(cls, terms: Any, frame: pd.DataFrame) -> tuple["Design", np.ndarray]:
        """The design and its matrix on `frame`."""
        names = variables(terms)
        require_values(frame, names)
        # A column of numbers with one typing error must not become hundreds of categories.
        numeric = [name for name in _factors(terms, "lookup") if _is_mostly_numbers(frame[name])]
        spec = ModelSpec(formula=terms, output="numpy", na_action="ignore")  # pyright: ignore[reportArgumentType]
        matrix = cls(spec, names, numeric)._materialise(frame)
        return cls(matrix.model_spec, names, numeric), np.asarray(matrix, np.float64)

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        require_values(frame, self.variables)
        return np.asarray(self._materialise(frame), np.float64)

    def _materialise(self, frame: pd.DataFrame) -> Any:
        def prepared(name: str) -> Any:
            column = frame[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                return column.cat.remove_unused_categories()
            return (
                as_numbers(column) if name in self.numeric and column.dtype.kind != "f" else column
            )

        data = pd.DataFrame(
            {name: prepared(name).array for name in self.variables}, pd.RangeIndex(len(frame))
        )
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", DataMismatchWarning)
                matrix = self.spec.get_model_matrix(data, context={"spline": spline})
            finite = np.isfinite(np.asarray(matrix, np.float64))
        except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
            raise InputError(f"Cannot evaluate {self.spec.formula}: {error}") from None
        for position, column in np.argwhere(~finite)[:1]:
            name = matrix.model_spec.column_names[column]
            raise InputError(f"{name} is not finite in {row_name(frame, position)}.")
        return matrix


def _is_mostly_numbers(column: Any) -> bool:
    if column.dtype.kind in "iuf":
        return True
    is_text = column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype)
    return is_text and pd.Series(pd.to_numeric(column, errors="coerce")).notna().mean() > 0.5
