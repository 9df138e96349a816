"""Choosing the families of a given structure, tree by tree."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
from jax import Array

from copulax.copulas.checks import MIN_ROWS, check_columns, weighted_sample
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.pair import pair
from copulax.copulas.search import Search, penalty
from copulax.numerics.padding import pad
from copulax.numerics.unit import interior
from copulax.vines.engine import edge_outputs
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine

Criterion = Callable[[Search, np.ndarray, np.ndarray], np.ndarray]
"""Scores an edge's candidates, lowest best, given its arguments' logits (2, n) and row weights."""


def information_criterion(name: str) -> Criterion:
    """AIC or BIC as a `Criterion`."""
    penalty(name, 1)  # Refuse a misspelt name before the work.
    return lambda search, *_: search.criterion(name)


def select_families(
    u: Any,
    structure: Structure,
    families: Iterable[str] | None = None,
    *,
    criterion: str = "aic",
    weights: Any = None,
) -> Vine:
    """Choose and fit a pair copula for each edge of a structure.

    Args:
        u: Copula data of shape (n, d). Each edge uses the rows in which its variables, the given
            ones included, are not NaN; with fewer than four such rows it is independence.
        structure: The edges.
        families: The candidates; by default all of them.
        criterion: "aic" or "bic".
        weights: One for each row; a weight of 2 counts the row twice.
    """
    u, weights = weighted_sample(u, weights, structure.dimension)
    check_columns(u[weights > 0])
    padded = pad(u, np.nan).T
    logits = np.where(np.isnan(padded), np.nan, interior(jax.numpy.asarray(padded)).logit)
    return select_on_logits(
        logits, pad(weights, 0), structure, Menu.of(families), information_criterion(criterion)
    )


def select_on_logits(
    logits: np.ndarray,
    weights: np.ndarray,
    structure: Structure,
    menu: Menu,
    criterion: Criterion,
    min_rows: Any = MIN_ROWS,
) -> Vine:
    """`select_families` for logits (d, n), with any criterion and any minimum for each edge."""
    workspace, pairs = list(logits), []
    for inputs, needed in zip(
        structure.inputs, np.broadcast_to(min_rows, structure.size), strict=True
    ):
        arguments = np.stack([workspace[row] for row in inputs])
        gap = np.isnan(arguments).any(axis=0)
        arguments[:, gap] = 0
        counted = np.where(gap, 0, weights)
        if np.count_nonzero(counted) < needed:
            pairs.append(pair("independence"))
            outputs = arguments[::-1]
        else:
            search = Search.run(menu, arguments, counted)
            best = search.coded(int(np.argmin(criterion(search, arguments, counted))))
            pairs.append(menu.decode(best))
            outputs = _conditionals(Menu.of(pairs[-1].family), best._replace(family=0), arguments)
        workspace.extend(np.where(gap, np.nan, output) for output in outputs)
    return Vine.from_pairs(structure, pairs)


@functools.partial(jax.jit, static_argnums=0)
def _conditionals(menu: Menu, copula: Coded, arguments: Array) -> tuple[Array, Array]:
    return menu.switch(copula, lambda rotated: edge_outputs(rotated, *arguments)[1:])
