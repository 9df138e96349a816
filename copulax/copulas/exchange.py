"""Pair copulas in the terms of vinecopulib, and of R's VineCopula."""

import json
from typing import Any, TypeVar

from copulax.copulas.families import FAMILIES
from copulax.errors import InputError

T = TypeVar("T")
Plain = tuple[str, list[float], int]
"""A pair copula's family, parameters and rotation."""

# vinecopulib's name for each family, and the bounds that its reader enforces.
_VINECOPULIB: dict[str, tuple[str, list[tuple[float, float]]]] = {
    "independence": ("Independence", []),
    "gaussian": ("Gaussian", [(-1, 1)]),
    "student": ("Student", [(-1, 1), (2, 50)]),
    "clayton": ("Clayton", [(1e-10, 28)]),
    "gumbel": ("Gumbel", [(1, 50)]),
    "frank": ("Frank", [(-35, 35)]),
    "joe": ("Joe", [(1, 30)]),
    "bb1": ("BB1", [(0, 7), (1, 7)]),
    "bb6": ("BB6", [(1, 6), (1, 8)]),
    "bb7": ("BB7", [(1, 6), (0.01, 25)]),
    "bb8": ("BB8", [(1, 8), (1e-4, 1)]),
    "tawn": ("Tawn", [(0, 1), (0, 1), (1, 60)]),
}
# VineCopula's code for each family, what it adds for a rotation, and its ranges.
_VINECOPULA: dict[str, tuple[int, list[tuple[float, float]]]] = {
    "independence": (0, []),
    "gaussian": (1, [(-1, 1)]),
    "student": (2, [(-1, 1), (2, float("inf"))]),
    "clayton": (3, [(0, 28)]),
    "gumbel": (4, [(1, 17)]),
    "frank": (5, [(-35, 35)]),
    "joe": (6, [(1, 30)]),
    "bb1": (7, [(0, 7), (1, 7)]),
    "bb6": (8, [(1, 6), (1, 8)]),
    "bb7": (9, [(1, 6), (0, 75)]),
    "bb8": (10, [(1, 8), (1e-4, 1)]),
    "tawn1": (104, [(0, 1), (1, float("inf"))]),
    "tawn2": (204, [(0, 1), (1, float("inf"))]),
}
_OFFSETS = {0: 0, 180: 10, 90: 20, 270: 30}
_CODES = {
    code + _OFFSETS[rotation]: (family, rotation)
    for family, (code, _) in _VINECOPULA.items()
    for rotation in FAMILIES[family].rotations
}
# With this parameter at 0, where their formulas are 0/0, a family is another.
_LIMITS = {
    "clayton": (0, "independence"),
    "frank": (0, "independence"),
    "bb1": (0, "gumbel"),
    "bb7": (1, "joe"),
}


def parse(text: str | bytes, what: str) -> dict[str, Any]:
    """The object in a JSON text."""
    try:
        content = text.encode() if isinstance(text, str) else text
        record = json.loads(content, parse_float=_number, parse_int=_number)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"This is not the JSON text of {what}: {error}. For a file, pass its contents."
        ) from None
    return field({"JSON text": record}, "JSON text", dict)


def _number(digits: str) -> float:
    """R and others write whole numbers with a point."""
    return int(value) if (value := float(digits)).is_integer() and abs(value) < 2**53 else value


def field(record: dict[str, Any], key: str, kind: type[T]) -> T:
    """An entry of a JSON object."""
    if not isinstance(value := record.get(key), kind):
        raise InputError(f"{key!r} is missing, or is not of type {kind.__name__}.")
    return value


def check_continuous(types: Any) -> None:
    if isinstance(types, list) and "d" in types:
        raise InputError(f"Variable {types.index('d') + 1} is discrete, which is not supported.")


def from_record(record: dict[str, Any]) -> Plain:
    """The copula in vinecopulib's JSON object."""
    families = {name: family for family, (name, _) in _VINECOPULIB.items()}
    if (name := field(record, "fam", str)) not in families:
        raise InputError(
            f"The family {name} is not supported. Fit with parametric families only "
            "(family_set=pyvinecopulib.families.parametric)."
        )
    check_continuous(record.get("vt"))
    values = field(record, "par", dict).get("data") or []
    if not isinstance(values, list) or not all(isinstance(v, int | float) for v in values):
        raise InputError("The parameters must be a list of numbers.")
    return families[name], list(map(float, values)), field(record, "rot", int)


def to_record(copula: Plain) -> dict[str, Any]:
    """vinecopulib's JSON object for a copula."""
    family, values, rotation = _simplified(*copula)
    if family in ("tawn1", "tawn2"):
        values.insert(int(family == "tawn1"), 1.0)
        family = "tawn"
    name, bounds = _VINECOPULIB[family]
    _check_bounds("vinecopulib", family, values, bounds)
    par = {"data": values or None, "shape": [len(values), int(bool(values))]}
    unfitted = {"vt": ["c", "c"], "npars": float(len(values)), "nobs": 0, "ll": None}
    return {"fam": name, "rot": rotation, "par": par, **unfitted}


def from_code(code: float, par: float, par2: float) -> Plain:
    """The copula with VineCopula's family code and parameters."""
    if code not in _CODES:
        raise InputError(f"VineCopula's family {code:g} is not supported.")
    family, rotation = _CODES[int(code)]
    sign = -1 if rotation % 180 else 1
    values = (par2, sign * par) if code > 100 else (sign * par, sign * par2)
    return family, list(map(float, values))[: len(FAMILIES[family].parameters)], rotation


def to_code(copula: Plain) -> tuple[int, float, float]:
    """VineCopula's family code and two parameters for a copula."""
    family, values, rotation = _simplified(*copula)
    if family == "tawn":
        if 1 not in values[:2]:
            raise InputError(
                "VineCopula has no Tawn copula with both weights below 1. "
                "Leave 'tawn' out of the families; 'tawn1' and 'tawn2' convert."
            )
        family, values = ("tawn1" if values[1] == 1 else "tawn2"), [min(values[:2]), values[2]]
    code, bounds = _VINECOPULA[family]
    _check_bounds("VineCopula", family, values, bounds)
    sign, (first, second, *_) = -1 if rotation % 180 else 1, (*values, 0.0, 0.0)
    par, par2 = (sign * second, first) if code > 100 else (sign * first, sign * second)
    return code + _OFFSETS[rotation], par + 0.0, par2 + 0.0


def _simplified(family: str, values: list[float], rotation: int) -> Plain:
    """The same copula without a limit or a rotation that the other libraries refuse."""
    if family in _LIMITS and values[_LIMITS[family][0]] == 0:
        place, family = _LIMITS[family]
        del values[place]
    if rotation not in FAMILIES[family].rotations:
        sign, rotation = -1 if rotation % 180 else 1, 0
        values[:1] = [sign * value for value in values[:1]]
    return family, values, rotation


def _check_bounds(
    library: str, family: str, values: list[float], bounds: list[tuple[float, float]]
) -> None:
    for parameter, value, ends in zip(FAMILIES[family].parameters, values, bounds, strict=True):
        if not ends[0] <= value <= ends[1]:
            raise InputError(
                f"{library} needs {family}'s {parameter.name} in {list(ends)}, but it is {value:g}."
            )
