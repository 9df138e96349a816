"""Copulas that the user names, with their parameters still to be fitted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from copulax.copulas.families import get_family
from copulax.copulas.pair import PairCopula
from copulax.copulas.rotation import check_rotation
from copulax.errors import InputError, check_choice
from copulax.longitudinal.blocks import INDEPENDENCE
from copulax.longitudinal.layout import time_index
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine

MAX_BETWEEN = 24
_THESIS_TREES = 3

Choice = str | tuple[str, int]
Copulas = Mapping[tuple[Any, Any], Choice]


def unfitted(choice: Choice) -> PairCopula:
    """The copula of a family, or of a (family, rotation), with its parameters at 0."""
    name, rotation = choice if isinstance(choice, tuple | list) else (choice, 0)
    unset: Any = tuple(np.zeros(len(get_family(name).parameters), np.float32))
    return PairCopula(name, unset, check_rotation(rotation))


def given_vine(copulas: Copulas, structure: Structure, times: pd.Index) -> Vine:
    """The vine within a block; pairs of times that are left out are independence."""
    pairs = {(int(a), int(b)): INDEPENDENCE for a, b in structure.variables}
    for labels, choice in copulas.items():
        edge: Any = tuple(time_index("copulas argument", label, times) for label in labels)
        if edge not in pairs:
            raise InputError(
                f"{labels} is not an edge: name the earlier time first, within `trees`."
            )
        pairs[edge] = unfitted(choice)
    return Vine.from_pairs(structure, list(pairs.values()))


def given_links(
    likelihood: str, between: str | Sequence[Choice] | None, trees: int | None
) -> list[PairCopula]:
    """The copulas between blocks, from the arguments of `fit_longitudinal`."""
    check_choice("likelihood", likelihood, ("composite", "full"))
    if likelihood == "composite":
        if between is not None:
            raise InputError("`between` needs likelihood='full'.")
        return []
    if between is None or isinstance(between, str):
        count = _THESIS_TREES if trees is None else min(trees, _THESIS_TREES)
        between = [between or "gaussian"] * count
    if not 1 <= len(between) <= MAX_BETWEEN or not all(
        isinstance(choice, str | tuple | list) for choice in between
    ):
        raise InputError(
            f"`between` must list a family or (family, rotation) for 1 to {MAX_BETWEEN} trees, "
            f"but is {str(between)[:60]}."
        )
    return [unfitted(choice) for choice in between]
