"""Dissmann's algorithm: each tree joins the most dependent pairs that the tree before allows."""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from copulax.copulas.checks import MIN_ROWS
from copulax.copulas.concordance import independence_p_value, kendall_tau, untied_taus
from copulax.copulas.menu import Menu
from copulax.copulas.search import Search
from copulax.numerics.threads import BRIEF_ROWS, Mapper
from copulax.vines.criteria import charges, mbicv
from copulax.vines.edges import Edge, by_given
from copulax.vines.selection import Choice, Contest, Sample, Values, grow, independence
from copulax.vines.spanning import SHAPES
from copulax.vines.structure import Structure

Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
_STEP = 0.05  # The share of the edges that each lower threshold lets in.
_PATIENCE = 2


@dataclass(frozen=True)
class Rules:
    """The settings of `select_vine`. With `stop_early`, `trees` is only a limit."""

    menu: Menu
    structure: Structure | str
    criterion: str
    trees: int
    stop_early: bool
    independence_level: float | None
    measure: Measure
    given: Collection[int]
    prior: float


class Grown(NamedTuple):
    """A selected vine, with the strengths of the edges that fell short of its threshold."""

    trees: list[dict[Edge, Choice]]
    mbicv: float
    threshold: float
    passed_over: list[float]


def select(
    rules: Rules, logits: np.ndarray, weights: np.ndarray, threshold: float | None, mapper: Mapper
) -> Grown:
    """Select at one threshold, or lower it from 1 for as long as the mBICV gains."""
    strength = functools.partial(_strength, rules.measure, weights.sum())
    fit = functools.partial(_fit, rules)
    if threshold is None:
        strength, fit = _remembered(strength), _remembered(fit)
    select_at = functools.partial(_select_at, rules, logits, weights, strength, fit, mapper)
    if threshold is not None:
        return select_at(threshold)
    batch = math.ceil(_STEP * sum(len(logits) - 1 - depth for depth in range(rules.trees)))
    best = latest = select_at(math.inf)
    failures = 0
    while latest.passed_over and failures < _PATIENCE:
        latest = select_at(min(sorted(latest.passed_over)[-batch:]))
        failures = failures + 1 if latest.mbicv >= best.mbicv else 0
        best = min(best, latest, key=lambda grown: grown.mbicv)
    return best._replace(threshold=min(best.threshold, 1.0))


def _select_at(
    rules: Rules,
    logits: np.ndarray,
    weights: np.ndarray,
    strength: Callable[[Sample], float],
    fit: Callable[[Sample, int], Choice | Contest],
    mapper: Mapper,
    threshold: float,
) -> Grown:
    fixed = rules.structure.edges_by_tree if isinstance(rules.structure, Structure) else None
    passed_over = []

    def next_tree(depth: int, values: Values) -> list[Edge]:
        if fixed is not None:
            return fixed[depth]
        edges = [
            Edge(first, second, given)
            for given, variables in by_given(values)
            for first, second in itertools.combinations(variables, 2)
        ]
        if len(edges) == len(logits) - 1 - depth:
            return sorted(edges)  # They are a tree already.
        each = mapper if len(weights) > BRIEF_ROWS else map
        strengths = _plain_strengths(rules.measure, edges, values, weights, each)
        others = [edge for edge in edges if edge not in strengths]
        found = each(lambda edge: strength(Sample.of(edge, values, weights)), others)
        strengths |= zip(others, found, strict=True)
        return _span(rules, {edge: strengths[edge] for edge in edges})

    def choose(edge: Edge, sample: Sample) -> Choice | Contest:
        if threshold > 0 and (found := strength(sample)) < threshold:
            passed_over.append(found)
            return independence(sample)
        return fit(sample, len(edge.given) + 1)

    trees, score = [], _mbicv([], len(logits), rules.prior)
    for tree in itertools.islice(
        grow(list(logits), weights, next_tree, choose, mapper), rules.trees
    ):
        longer = _mbicv([*trees, tree], len(logits), rules.prior)
        if rules.stop_early and longer >= score:
            break
        trees, score = [*trees, tree], longer
    return Grown(trees, score, threshold, passed_over)


def _span(rules: Rules, strengths: dict[Edge, float]) -> list[Edge]:
    nodes, edges = {}, {}
    for edge in strengths:
        a, b = (nodes.setdefault(edge.members - {v}, len(nodes)) for v in (edge.second, edge.first))
        edges[a, b] = edges[b, a] = edge
    matrix, bonus = np.full((len(nodes),) * 2, -np.inf), len(nodes) * (1 + max(strengths.values()))
    for link, edge in edges.items():
        # Joining the variables to condition on first makes them a vine of their own.
        matrix[link] = strengths[edge] + bonus * edge.members.issubset(rules.given)
    return sorted(edges[link] for link in SHAPES[str(rules.structure)](matrix))


def _measured(measure: Measure, sample: Sample) -> float:
    kept = sample.weights > 0
    x, y = sample.logits.compress(kept, axis=1)
    if len(x) < MIN_ROWS or x.min() == x.max() or y.min() == y.max():
        return 0.0
    return float(np.nan_to_num(measure(x, y, sample.weights[kept])))


def _strength(measure: Measure, total: float, sample: Sample) -> float:
    """The size of the dependence, discounted for gaps so that a few rows do not win by chance."""
    # Rounding keeps a tie a tie, whatever the order of the sums behind it.
    return round(abs(_measured(measure, sample)) * math.sqrt(sample.weights.sum() / total), 12)


def _plain_strengths(
    measure: Measure, edges: list[Edge], values: Values, weights: np.ndarray, mapper: Any
) -> dict[Edge, float]:
    """`_strength` by tau where there are no ties, gaps or weights. Each column is sorted once."""
    kept = weights > 0
    if measure is not kendall_tau or np.ptp(weights[kept]):
        return {}
    places = {name: place for place, name in enumerate(values)}
    pairs = np.array([[places[v, frozenset(edge.given)] for v in edge[:2]] for edge in edges])
    taus = untied_taus(np.stack(list(values.values()))[:, kept], pairs, mapper).tolist()
    return {
        edge: round(abs(tau), 12)
        for edge, tau in zip(edges, taus, strict=True)
        if not math.isnan(tau)
    }


def _fit(rules: Rules, sample: Sample, tree: int) -> Choice | Contest:
    size, level = sample.weights.sum(), rules.independence_level
    if sample.rows < MIN_ROWS:
        return independence(sample)
    if level is not None and independence_p_value(_measured(kendall_tau, sample), size) > level:
        return independence(sample)
    costs = charges(rules.criterion, tree, rules.menu.counts, size, rules.prior)

    def criterion(search: Search, *_: Any) -> np.ndarray:
        return search.deviance + costs[search.candidates[:, 0]]

    return Contest(rules.menu, sample, criterion, costs)


def _mbicv(trees: list[dict[Edge, Choice]], dimension: int, prior: float) -> float:
    rows = [
        (len(edge.given) + 1, len(choice.copula.params), choice.size, choice.log_likelihood)
        for tree in trees
        for edge, choice in tree.items()
    ]
    tree, parameters, size, log_likelihood = np.reshape(rows, (-1, 4)).T
    return mbicv(dimension, tree, parameters, size, log_likelihood, prior)


def _remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of a sample that works once for equal samples: most recur at a new threshold."""
    results = {}

    def recall(sample: Sample, *rest: Any) -> Any:
        key = (hashlib.sha1(sample.logits.tobytes() + sample.weights.tobytes()).digest(), *rest)
        if key not in results:
            results[key] = function(sample, *rest)
        return results[key]

    return recall
