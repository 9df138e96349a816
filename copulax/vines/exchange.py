"""Vines in vinecopulib's JSON, and in the matrices of R's VineCopula.

Both lay a vine out in columns, one for each variable from the last simulated to the first. That
variable is the first argument of its edges in vinecopulib, and the second in VineCopula.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from copulax.copulas import exchange
from copulax.copulas.exchange import field
from copulax.copulas.pair import PairCopula, pair
from copulax.errors import InputError
from copulax.vines.structure import Structure, check_size


class RVineMatrix(NamedTuple):
    """The lower triangular matrices that describe a vine in VineCopula. Labels count from 1."""

    matrix: np.ndarray
    family: np.ndarray
    par: np.ndarray
    par2: np.ndarray


def read_vinecopulib(text: str | bytes) -> tuple[Structure, list[PairCopula]]:
    record = exchange.parse(text, "a vinecopulib vine")
    exchange.check_continuous(record.get("var_types"))
    structure = _read_structure(field(record, "structure", dict))
    trees = record.get("pair copulas")
    if not trees:  # vinecopulib leaves out the copulas of a vine that was never fitted.
        return structure, [pair("independence")] * structure.size
    pairs = []
    for tree in range(structure.trees):
        for column in range(structure.dimension - 1 - tree):
            with _naming(f"tree{tree}/pc{column}"):
                copulas = field(field(record, "pair copulas", dict), f"tree{tree}", dict)
                pairs.append(pair(*exchange.from_record(field(copulas, f"pc{column}", dict))))
    return structure, pairs


def _read_structure(record: dict[str, Any]) -> Structure:
    labels, rows = field(record, "order", list), field(field(record, "array", dict), "data", list)
    check_size(len(labels), len(rows))
    try:
        owners = {place + 1: label - 1 for place, label in enumerate(labels)}
        trees = [[(owners[e + 1], owners[k]) for e, k in enumerate(row)] for row in rows]
    except (KeyError, TypeError):
        raise InputError(f"The structure's entries must run from 1 to {len(labels)}.") from None
    return Structure.from_trees(list(owners.values())[::-1], trees)


def write_vinecopulib(structure: Structure, pairs: Sequence[PairCopula]) -> str:
    owners = np.asarray(structure.order)[::-1].tolist()
    partners, trees = [[] for _ in range(structure.trees)], {}
    for tree, column, partner, copula in _cells(structure, pairs):
        partners[tree].append(owners.index(partner) + 1)
        with _naming(f"The edge of {owners[column]} and {partner} in tree {tree + 1}"):
            trees.setdefault(f"tree{tree}", {})[f"pc{column}"] = json.loads(copula.to_vinecopulib())
    array = {"d": len(owners), "t": structure.trees, "data": partners}
    return json.dumps(
        {
            "structure": {"array": array, "order": [owner + 1 for owner in owners]},
            "pair copulas": trees or None,
            "var_types": ["c"] * len(owners),
            # Its reader crashes without these.
            **{"threshold": 0.0, "nobs_": 0, "loglik": None},
        }
    )


def read_vinecopula(
    matrix: Any, family: Any, par: Any, par2: Any
) -> tuple[Structure, list[PairCopula]]:
    parts = (matrix, family, par, np.zeros_like(par) if par2 is None else par2)
    shapes = [np.shape(part) for part in parts]
    if len(set(shapes)) > 1 or len(shapes[0]) != 2 or len(set(shapes[0])) > 1:
        raise InputError(f"The matrices must be square and of one size, but have shapes {shapes}.")
    stack = np.array(parts, float)
    if np.triu(stack[0], 1).any():  # VineCopula also takes them upper triangular.
        stack = stack[:, ::-1, ::-1]
    structure, size = Structure.from_matrix(stack[0, ::-1]), len(stack[0])
    pairs = []
    for row in range(size - 1, size - 1 - structure.trees, -1):
        for column in range(row):
            with _naming(f"Entry [{row + 1}, {column + 1}]"):
                pairs.append(PairCopula.from_vinecopula(*stack[1:, row, column]).flipped())
    return structure, pairs


def write_vinecopula(structure: Structure, pairs: Sequence[PairCopula]) -> RVineMatrix:
    # It has no truncation, so the missing trees are written as independence.
    structure = structure.completed()
    pairs = [*pairs, *[pair("independence")] * (structure.size - len(pairs))]
    owners = np.asarray(structure.order)[::-1]
    matrix = np.diag(owners + 1)
    entries = np.zeros((3, *matrix.shape))
    for tree, column, partner, copula in _cells(structure, pairs):
        matrix[-1 - tree, column] = partner + 1
        with _naming(f"The edge of {owners[column]} and {partner} in tree {tree + 1}"):
            entries[:, -1 - tree, column] = copula.flipped().to_vinecopula()
    return RVineMatrix(matrix, entries[0].astype(int), entries[1], entries[2])


def _cells(
    structure: Structure, pairs: Sequence[PairCopula]
) -> list[tuple[int, int, int, PairCopula]]:
    """Each edge's tree, column and other variable, and its copula with the column's first."""
    columns = np.argsort(np.asarray(structure.order)[::-1]).tolist()
    edges = zip(structure.edges, np.asarray(structure.later).tolist(), pairs, strict=True)
    cells = []
    for edge, later, copula in edges:
        owner, partner = edge[:2][:: -1 if later else 1]
        turned = copula.flipped() if later else copula
        cells.append((len(edge.given), columns[owner], partner, turned))
    return sorted(cells)


@contextlib.contextmanager
def _naming(part: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{part}: {error}") from None
