"""Reading a formula, which can neither run arbitrary code nor take long to expand."""

import ast
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names

from copulax.errors import InputError

MAX_LENGTH, MAX_TERMS, MAX_DEGREE = 20_000, 10_000, 100
# Without `lag`, which would reach across subjects.
_FUNCTIONS = (TRANSFORMS.keys() | {"abs", "spline"}) - {"np", "lag"}
_BASES = ("poly", "bs", "cc", "cr", "cs", "hashed")
_CONTRASTS = ("Diff", "Helmert", "Poly", "Sum", "Treatment")
_SYNTAX = (
    *(ast.Expression, ast.Call, ast.keyword, ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.unaryop, ast.cmpop, ast.BitAnd, ast.BitOr),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitXor),
)


@functools.lru_cache(256)
def _parsed(formula: str) -> Any:
    if len(formula) > MAX_LENGTH:
        raise InputError(f"A formula may have {MAX_LENGTH:,} characters.")
    try:
        if _expanded(DefaultFormulaParser().get_ast(formula)) > MAX_TERMS:
            raise InputError(f"The formula {formula[:60]!r} expands to over {MAX_TERMS:,} terms.")
        return Formula.from_spec(formula)
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, RecursionError) as e:
        reason = str(e).partition("\n")[0]
        raise InputError(f"Cannot read the formula {formula[:200]!r}: {reason}") from None


def parse(formula: str) -> tuple[Any, Any]:
    """The response term and the covariate terms of "y ~ x"."""
    parsed = _parsed(formula) if isinstance(formula, str) else None
    sides: Any = (parsed.lhs, parsed.rhs) if parsed is not None and hasattr(parsed, "lhs") else None
    if sides is None or any(isinstance(side, tuple) for side in sides) or len(sides[0]) != 1:
        raise InputError(f"A formula has the form 'response ~ terms', but this is {formula!r}.")
    for side in sides:
        variables(side)  # Refuses what is not allowed.
    return sides


def factors(terms: Any, kind: str) -> list[str]:
    """Those that are a column's name ("lookup"), or an expression ("python")."""
    return [f.expr for term in terms for f in term.factors if f.eval_method.value == kind]


def variables(terms: Any) -> list[str]:
    """The columns that these terms read. Formulaic's own list omits those inside center(x)."""
    computed = (name for expression in factors(terms, "python") for name in _names(expression))
    return sorted({*factors(terms, "lookup"), *computed})


def _expanded(node: Any) -> int:
    """A bound on the number of terms that expanding a formula's tree goes through."""
    if not hasattr(node, "operator"):
        return 1
    sizes = [min(_expanded(each), MAX_TERMS + 1) for each in node.args]
    match node.operator.symbol, sizes:
        case "*", [left, right]:
            return left + right + left * right
        case ":", [left, right]:
            return left * right
        case "**" | "^", [left, _]:
            power = str(node.args[1])
            return max(left, 2) ** min(int(power), 20) if power.isdecimal() else MAX_TERMS + 1
    return sum(sizes)


def _names(expression: str) -> list[str]:
    quoted: dict[str, str] = {}
    try:
        tree = ast.parse(sanitize_variable_names(expression, {}, quoted), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = ast.Pass()
    if not all(map(_is_listed, ast.walk(tree))):
        raise InputError(
            f"The formula term {expression[:200]!r} is not allowed. Terms may use arithmetic, "
            "transforms such as log, poly and C, and NumPy's elementwise functions."
        )
    if not all(map(_is_small, ast.walk(tree))):
        raise InputError(
            f"The formula term {expression[:200]!r} could be huge. Write each degree, df and power "
            f"of a constant as a plain number, of at most {MAX_DEGREE}."
        )
    return [quoted.get(name, name) for name in _columns(tree)]


def _columns(tree: ast.AST) -> Iterator[str]:
    nodes = list(ast.walk(tree))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    modules = [node.value for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                yield name
            case ast.Name(id=name) if node not in called + modules and name not in _CONTRASTS:
                yield name


def _is_listed(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in _FUNCTIONS
        case ast.Call(func=function):
            return isinstance(function, ast.Attribute)
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return name == "pi" or isinstance(vars(np).get(name), np.ufunc)
        case ast.Attribute(value=ast.Name(id="contr"), attr=name):
            return not name.startswith("_")
        case ast.keyword(arg=name):  # Those with an underscore are formulaic's own.
            return name is not None and not name.startswith("_")
    return isinstance(node, _SYNTAX)


def _is_small(node: ast.AST) -> bool:
    """Python's integers, texts and lists grow without limit, where a column's numbers overflow."""

    def is_constant(part: ast.AST) -> bool:
        return not any(_columns(part))

    def is_modest(part: ast.AST) -> bool:
        inner = part.operand if isinstance(part, ast.UnaryOp) else part
        value = inner.value if isinstance(inner, ast.Constant) else None
        return isinstance(value, int | float) and abs(value) <= MAX_DEGREE

    def is_sequence(part: ast.AST) -> bool:
        text = isinstance(part, ast.Constant) and isinstance(part.value, str | bytes)
        return text or isinstance(part, ast.List | ast.Tuple)

    match node:
        case ast.BinOp(left, operator, right):
            constants = [side for side in (left, right) if is_constant(side)]
            if any(is_sequence(part) for side in constants for part in ast.walk(side)):
                return False
            if isinstance(operator, ast.Pow) and len(constants) == 2:
                simple = isinstance(left, ast.Constant | ast.Attribute)
                return simple and is_modest(right)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if name in _BASES:
            sizes = [k.value for k in keywords if k.arg in ("degree", "df", "levels")]
            return all(map(is_modest, args[1:2] + sizes))
    return True
