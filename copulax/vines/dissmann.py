"""The one-call selection of a vine: its structure, families and parameters."""

import functools
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from copulax.copulas.concordance import MEASURES
from copulax.copulas.menu import Menu
from copulax.errors import InputError, check_choice
from copulax.numerics.optimise import Status, require_convergence
from copulax.numerics.precision import as_float
from copulax.numerics.threads import threaded_map
from copulax.numerics.weights import check_counts
from copulax.vines import growth
from copulax.vines.criteria import CRITERIA, PRIOR
from copulax.vines.fitting import Data, covariance
from copulax.vines.result import VineFit
from copulax.vines.selection import compile_search
from copulax.vines.spanning import SHAPES
from copulax.vines.structure import Structure, check_size
from copulax.vines.vine import Vine


def select_vine(
    u: Any,
    families: Iterable[str] | None = None,
    *,
    structure: Structure | str = "rvine",
    criterion: str = "aic",
    trees: int | str | None = None,
    threshold: float | str = 0.0,
    independence_level: float | None = None,
    measure: growth.Measure | str = "tau",
    given: Iterable[Any] = (),
    prior: float = PRIOR,
    weights: Any = None,
    strict: bool = True,
) -> VineFit:
    """Select a vine tree by tree, and fit it sequentially.

    Args:
        u: Copula data of shape (n, d). An edge uses the rows in which none of its variables, the
            given ones included, is NaN; with fewer than four such rows it is independence.
        families: The candidates; by default all of them.
        structure: "rvine", "cvine" or "dvine" to choose one of that kind, or a `Structure` to keep.
        criterion: "aic", "bic" or "mbicv", to choose each edge's family.
        trees: Truncate after this many. "auto" stops before a tree that does not lower the mBICV.
        threshold: An edge whose `measure` is smaller in size is independence. "auto" chooses it by
            the mBICV.
        independence_level: An edge is independence unless a test on tau rejects that at this level.
        measure: The dependence that trees maximise: "tau", "rho", "normal", or a function of two
            columns and their rows' weights.
        given: Columns that the vine must be able to condition on in `sample`.
        prior: For the mBICV. Its t-th power is the chance that an edge of tree t is dependent.
        weights: One for each row; a weight of 2 counts the row twice.
        strict: Raise if a winner's search did not converge. Otherwise see `fit.converged`.
    """
    check_choice("criterion", criterion, CRITERIA)
    if not 0 < prior < 1:
        raise InputError(f"prior must lie strictly between 0 and 1, but is {prior}.")
    _check_share("independence_level", independence_level, independence_level is None)
    _check_share("threshold", threshold, threshold == "auto")
    if not callable(measure):
        check_choice("measure", measure, MEASURES)
    shape = as_float(u, "u").shape
    if len(shape) != 2:
        raise InputError(f"u must have shape (n, d), but has shape {shape}.")
    dimension = structure.dimension if isinstance(structure, Structure) else shape[1]
    limit, menu = _tree_limit(trees, structure, dimension), Menu.of(families)
    data = Data.of(u, weights, dimension)
    check_counts(data.weights)
    given = _positions(given, data.names)
    if given and isinstance(structure, Structure):
        structure = structure.starting_with(given)
    rules = growth.Rules(
        menu=menu,
        structure=structure,
        criterion=criterion,
        trees=limit,
        stop_early=trees == "auto",
        independence_level=independence_level,
        measure=measure if callable(measure) else MEASURES[measure],
        given=given,
        prior=prior,
    )
    compile_search(menu, len(data.weights), data.weights.dtype, hasty=False)
    with threaded_map() as mapper:
        fixed = None if threshold == "auto" else float(threshold)
        return _assemble(growth.select(rules, *data[:2], fixed, mapper), rules, data, strict)


def select_families(
    u: Any,
    structure: Structure,
    families: Iterable[str] | None = None,
    *,
    criterion: str = "aic",
    weights: Any = None,
) -> Vine:
    """The model of `select_vine` on a given structure."""
    options = {"structure": structure, "criterion": criterion, "weights": weights}
    return select_vine(u, families, **options, strict=False).model


def _assemble(grown: growth.Grown, rules: growth.Rules, data: Data, strict: bool) -> VineFit:
    if isinstance(rules.structure, Structure):
        structure = rules.structure.truncated(len(grown.trees))
    else:
        trees = [list(tree) for tree in grown.trees]
        structure = Structure.from_edges(len(data.names), trees, rules.given)
    edges = {edge: choice for tree in grown.trees for edge, choice in tree.items()}
    for edge, choice in edges.items() if strict else ():
        first, second = data.names[edge.first], data.names[edge.second]
        what = f"The {choice.copula.family} fit of columns {first!r} and {second!r}"
        remedy = "Leave that family out, or pass strict=False for the best point found."
        require_convergence(choice.status, what, remedy)
    choices = edges.values()
    # With every candidate in its menu, the vine shares compiled code with later selections.
    vine = Vine.from_pairs(structure, [choice.copula for choice in choices], rules.menu.names)
    information = np.array([v for choice in choices for v in choice.information], data.logits.dtype)
    return VineFit(
        vine,
        data.names,
        "sequential",
        np.array([choice.log_likelihood for choice in choices]),
        np.array([choice.size for choice in choices], np.float64),
        all(choice.status == Status.CONVERGED for choice in choices),
        functools.partial(covariance, vine, data, "sequential", information),
        grown.threshold,
        rules.prior,
    )


def _tree_limit(trees: Any, structure: Structure | str, dimension: int) -> int:
    if isinstance(structure, Structure):
        most = structure.trees
    else:
        check_choice("structure", structure, SHAPES)
        most = max(dimension - 1, 0)
    if trees not in (None, "auto"):
        if not isinstance(trees, numbers.Integral) or int(trees) < 0:
            raise InputError(f'trees must be a whole number, "auto" or None, but is {trees!r}.')
        most = min(int(trees), most)
    check_size(dimension, min(most, 1) if trees == "auto" else most)
    return most


def _check_share(name: str, value: Any, exempt: bool) -> None:
    if not exempt and not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise InputError(f"{name} must be a number between 0 and 1, but is {value!r}.")


def _positions(columns: Iterable[Any], names: tuple[Any, ...]) -> set[int]:
    """Columns, by name or by number, as numbers."""
    places = {place: place for place in range(len(names))} | {n: k for k, n in enumerate(names)}
    columns = [columns] if isinstance(columns, str | numbers.Integral) else list(columns)
    for column in set(columns) - places.keys():
        check_choice("column", column, names)
    return {places[column] for column in columns}
