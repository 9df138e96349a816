"""The vine regression model of one block, and its composite likelihood."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from copulax.copulas.families import FAMILIES
from copulax.longitudinal.margins import Margins
from copulax.longitudinal.panel import Panel
from copulax.numerics.pytree import Model
from copulax.vines import engine
from copulax.vines.vine import Vine


class BlockScores(NamedTuple):
    """Each row's log-likelihood and its scores (parameters, rows).

    `two_stage` leaves the copula out of the margins' scores, as the two-stage estimator does.
    """

    log_likelihood: Array
    simultaneous: Array
    two_stage: Array


class Label(NamedTuple):
    """A parameter's time, or pair of times, and its term."""

    time: str
    term: str

    def __str__(self) -> str:
        return f"{self.term}[{self.time}]"


class VineRegression(Model):
    """Marginal regressions whose errors, within a block, follow a vine over the times."""

    margins: Margins
    vine: Vine

    @property
    def params(self) -> Array:
        """The margins' parameters, then the vine's."""
        return jnp.concatenate([self.margins.params, self.vine.params])

    @property
    def bounds(self) -> Array:
        return jnp.concatenate([self.margins.bounds, self.vine.bounds], axis=1)

    @property
    def margin_count(self) -> int:
        """How many of `params` belong to the margins."""
        return int(self.margins.used.sum())

    def labels(self, times: Sequence[Any], columns: Sequence[Sequence[str]]) -> list[Label]:
        """The labels of `params`, given the names of the times and of each time's columns."""
        labels = []
        for time, names, used in zip(times, columns, self.margins.used, strict=True):
            rest = ("sigma", "df") if used[-1] else ("sigma",)
            labels += [Label(str(time), term) for term in (*names, *rest)]
        for edge, copula in zip(self.vine.structure.edges, self.vine.pairs, strict=True):
            family = f"{copula.family}_{copula.rotation}" if copula.rotation else copula.family
            where = f"{times[edge.first]},{times[edge.second]}"
            labels += [
                Label(where, f"{family}.{p.name}") for p in FAMILIES[copula.family].parameters
            ]
        return labels

    def with_params(self, params: Array) -> "VineRegression":
        of_margins, of_vine = params[: self.margin_count], params[self.margin_count :]
        return VineRegression(self.margins.with_params(of_margins), self.vine.with_params(of_vine))

    def log_likelihood(self, panel: Panel) -> Array:
        """Each row's composite log-likelihood: its observed margins and wholly observed edges."""
        log_probs, logits, _ = self.margins.linearise(panel)
        included = engine.observed_edges(self.vine.structure, ~jnp.isnan(panel.y.T))
        edges = jnp.where(included, engine.sweep(self.vine, logits).log_probs, 0)
        return log_probs.sum(axis=0) + edges.sum(axis=0)

    def scores(self, panel: Panel) -> BlockScores:
        """`log_likelihood`, with its derivatives in `params` for each row."""
        log_probs, logits, pull_back = self.margins.linearise(panel)
        included = engine.observed_edges(self.vine.structure, ~jnp.isnan(panel.y.T))
        copula = engine.scores(self.vine, logits, included)
        one, of_vine = jnp.ones_like(logits), copula.by_params[self.vine.slots]
        return BlockScores(
            log_probs.sum(axis=0) + copula.log_prob,
            jnp.concatenate([pull_back(one, copula.by_logit), of_vine]),
            jnp.concatenate([pull_back(one, jnp.zeros_like(one)), of_vine]),
        )
