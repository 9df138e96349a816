"""Choosing pair copulas tree by tree, with the edges of a tree fitted side by side."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from copulax.copulas.checks import MIN_ROWS
from copulax.copulas.likelihood import HASTY_LOGITS, list_candidates
from copulax.copulas.menu import Coded, Menu
from copulax.copulas.pair import PairCopula, pair
from copulax.copulas.search import Search
from copulax.numerics.compiling import tuned_jit
from copulax.numerics.fits import penalty
from copulax.numerics.optimise import Status
from copulax.numerics.threads import BRIEF_ROWS, Mapper, threaded_map, together
from copulax.numerics.unit import Logit
from copulax.vines.edges import Edge
from copulax.vines.structure import Structure
from copulax.vines.vine import Vine

Criterion = Callable[[Search, np.ndarray, np.ndarray], np.ndarray]
"""Scores an edge's candidates, lowest best, given its arguments' logits (2, n) and row weights."""

Values = dict[tuple[int, frozenset[int]], np.ndarray]
"""Logits of conditional values, by variable and given variables, with NaN for gaps."""


class Sample(NamedTuple):
    """An edge's arguments as logits (2, n), and row weights. Both are 0 in a row with a gap."""

    logits: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, edge: Edge, values: Values, weights: np.ndarray) -> "Sample":
        logits = np.stack([values[variable, frozenset(edge.given)] for variable in edge[:2]])
        gap = np.isnan(logits).any(axis=0)
        return cls(np.where(gap, 0, logits), np.where(gap, 0, weights))

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.weights))


class Choice(NamedTuple):
    """An edge's fitted copula, and the logits of its two h-functions at the sample."""

    copula: PairCopula
    log_likelihood: float
    size: float
    status: int
    information: Sequence[float]
    outputs: Any


@dataclasses.dataclass(eq=False)
class Contest:
    """A search that is yet to be run. Given `charges`, its candidates race."""

    menu: Menu
    sample: Sample
    criterion: Criterion
    charges: np.ndarray | None = None
    hasty: bool = False
    choice: Choice | None = None

    def search(self) -> Search:
        return Search.run(self.menu, *self.sample, charges=self.charges, hasty=self.hasty)

    def decide(self, search: Search) -> None:
        self.choice = winner(self.sample, search, self.criterion(search, *self.sample))


def decide_all(contests: list[Contest], mapper: Mapper) -> None:
    """A CPU takes an edge on each core. An accelerator takes a tree's edges together."""
    if not contests:
        return
    menu, rows = contests[0].menu, len(contests[0].sample.weights)
    if jax.default_backend() != "cpu":
        searches = Search.run_together(menu, [(*c.sample, c.charges) for c in contests])
    elif len(list_candidates(menu)) * rows <= BRIEF_ROWS:
        searches = [contest.search() for contest in contests]
    else:
        mapper(lambda contest: contest.decide(contest.search()), contests)
        return
    for contest, search in zip(contests, searches, strict=True):
        contest.decide(search)


def information_criterion(name: str) -> Criterion:
    """AIC or BIC as a `Criterion`."""
    penalty(name, 1)  # Refuse a misspelt name before the work.
    return lambda search, *_: search.criterion(name)


def independence(sample: Sample) -> Choice:
    """The choice of an edge that is not searched."""
    size, outputs = sample.weights.sum(), sample.logits[::-1]
    return Choice(pair("independence"), 0.0, size, Status.CONVERGED, (), outputs)


def winner(sample: Sample, search: Search, scores: np.ndarray) -> Choice:
    """The candidate with the lowest score."""
    best = int(np.argmin(scores))
    copula, solutions = search.menu.decode(search.coded(best), np.asarray), search.solutions
    if not copula.params:
        return independence(sample)
    outputs = _conditionals(search.menu, search.coded(best), sample.logits)
    log_likelihood, status = float(solutions.log_likelihood[best]), int(solutions.status[best])
    information = solutions.information[best, : len(copula.params)].tolist()
    return Choice(copula, log_likelihood, search.size, status, information, outputs)


def grow(
    logits: Sequence[np.ndarray],
    weights: np.ndarray,
    next_tree: Callable[[int, Values], list[Edge]],
    choose: Callable[[Edge, Sample], Choice | Contest],
    mapper: Mapper,
) -> Iterator[dict[Edge, Choice]]:
    """Each tree in turn, with a choice on each edge that `next_tree` gives for its depth."""
    values: Values = {(variable, frozenset()): row for variable, row in enumerate(logits)}

    for depth in range(len(logits) - 1):
        edges = next_tree(depth, values)
        samples = {edge: Sample.of(edge, values, weights) for edge in edges}
        plans: Any = [choose(edge, sample) for edge, sample in samples.items()]
        decide_all([p for p in plans if isinstance(p, Contest) and p.choice is None], mapper)
        tree = {
            edge: getattr(plan, "choice", plan) for edge, plan in zip(edges, plans, strict=True)
        }
        values = {
            (variable, edge.members - {variable}): np.where(
                samples[edge].weights > 0, output, np.nan
            )
            for edge, choice in tree.items()
            for variable, output in zip(
                (edge.second, edge.first), np.asarray(choice.outputs), strict=True
            )
        }
        # The outputs of all trees together would take memory in the square of the dimension.
        yield {edge: choice._replace(outputs=None) for edge, choice in tree.items()}


@functools.cache
def compile_search(menu: Menu, rows: int, dtype: np.dtype, hasty: bool) -> None:
    """Compile the two programs of a selection at the same time, by running them on no data."""
    sample = Sample(np.zeros((2, rows), dtype), np.zeros(rows, dtype))
    copula = Coded(np.int32(0), np.int32(0), np.zeros(menu.width, dtype))
    together(
        lambda: Search.run(menu, *sample, hasty=hasty) if jax.default_backend() == "cpu" else None,
        lambda: _conditionals(menu, copula, sample.logits),
    )


def select_on_logits(
    logits: np.ndarray,
    weights: np.ndarray,
    structure: Structure,
    menu: Menu,
    criterion: Criterion,
    min_rows: Any = MIN_ROWS,
) -> Vine:
    """The families of a structure for logits (d, n), by any criterion and any minimum of rows."""
    trees = structure.edges_by_tree
    needed = dict(zip(structure.edges, np.broadcast_to(min_rows, structure.size), strict=True))

    def choose(edge: Edge, sample: Sample) -> Choice | Contest:
        if sample.rows < needed[edge]:
            return independence(sample)
        return Contest(menu, sample, criterion, hasty=True)

    if trees:
        compile_search(menu, len(weights), weights.dtype, hasty=True)
    with threaded_map() as mapper:
        grown = grow(list(logits), weights, lambda depth, _: trees[depth], choose, mapper)
        pairs = [choice.copula for _ in trees for choice in next(grown).values()]
    return Vine.from_pairs(structure, pairs)


@tuned_jit(0, one_core=True, hasty_below=HASTY_LOGITS)
def _conditionals(menu: Menu, copula: Coded, logits: Array) -> Array:
    """Both h-functions, one after the other: that compiles in half the time."""

    def given(side: Array) -> Array:
        known, other = Logit(logits[side]), Logit(logits[1 - side])
        return menu.switch(copula, lambda c: c.conditional(known, other, side == 1).logit)

    return jax.lax.map(given, np.arange(2))
