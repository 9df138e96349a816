"""The vine regression model and its likelihood."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from copulax.copulas.families import FAMILIES
from copulax.copulas.pair import PairCopula
from copulax.errors import InputError
from copulax.longitudinal.blocks import TiedVine, require_c_vine
from copulax.longitudinal.margins import Margins
from copulax.longitudinal.panel import Panel
from copulax.longitudinal.window import Window, window_sizes
from copulax.numerics.pytree import Model
from copulax.vines import engine
from copulax.vines.vine import Vine


class Label(NamedTuple):
    """A parameter's time, pair of times or tree between blocks, and its term."""

    time: str
    term: str

    def __str__(self) -> str:
        return f"{self.term}[{self.time}]"


def family_label(family: str, rotation: int) -> str:
    return f"{family}_{rotation}" if rotation else family


class VineRegression(Model):
    """Marginal regressions whose errors, within a block, follow a vine over the times.

    Attributes:
        margins: The regression of each time.
        vine: The vine within a block.
        between: For each tree from the first, the copula of its edges that join two blocks.
            `vine` must then be a C-vine in time order. Without any, the likelihood is composite.
    """

    margins: Margins
    vine: Vine
    between: Sequence[PairCopula] = ()

    def __check_init__(self) -> None:
        if not isinstance(self.between, list | tuple) or not all(
            isinstance(copula, PairCopula) and not copula.batch_shape for copula in self.between
        ):
            raise InputError("`between` must list a single pair copula for each tree.")
        if self.between:
            require_c_vine(self.vine.structure)

    @property
    def dependence(self) -> Vine:
        """A vine whose parameters are those of `vine` and of `between`."""
        sizes = window_sizes(self.vine.dimension, len(self.between))
        return TiedVine.of(sizes, self.vine, self.between).vine

    @property
    def params(self) -> Array:
        """The margins' parameters, then the vine's, then those between blocks."""
        return jnp.hstack([self.margins.params, self.vine.params, *jax.tree.leaves(self.between)])

    @property
    def bounds(self) -> Array:
        return jnp.concatenate([self.margins.bounds, self.dependence.bounds], axis=1)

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
        places = [f"{times[edge.first]},{times[edge.second]}" for edge in self.vine.structure.edges]
        places += [f"between {tree + 1}" for tree in range(len(self.between))]
        for place, copula in zip(places, [*self.vine.pairs, *self.between], strict=True):
            family = family_label(copula.family, copula.rotation)
            labels += [
                Label(place, f"{family}.{p.name}") for p in FAMILIES[copula.family].parameters
            ]
        return labels

    def with_params(self, params: Array) -> "VineRegression":
        start, end = self.margin_count, self.margin_count + len(self.vine.slots.edge)
        return VineRegression(
            self.margins.with_params(params[:start]),
            self.vine.with_params(params[start:end]),
            jax.tree.unflatten(jax.tree.structure(self.between), list(params[end:])),
        )

    def without_between(self) -> "VineRegression":
        """The model of a single block."""
        return dataclasses.replace(self, between=())

    def log_likelihood(self, panel: Panel) -> Array:
        """Each row's log-likelihood: its observed margins and wholly observed edges.

        An edge between two blocks counts for the later one.
        """
        log_probs, logits, _ = self.margins.linearise(panel)
        window, vine = Window.of(panel, len(self.between)), self.dependence
        observed = window.gather(~jnp.isnan(panel.y.T), False)
        own = vine.structure.variables[:, 1:] >= len(self.between)
        included = engine.observed_edges(vine.structure, observed) & own
        edges = jnp.where(included, engine.sweep(vine, window.gather(logits, 0)).log_probs, 0)
        return log_probs.sum(axis=0) + edges.sum(axis=0)

    def scores(self, panel: Panel, two_stage: bool | Array = False) -> tuple[Array, Array]:
        """`log_likelihood`, and its derivatives (parameters, rows) in `params`.

        `two_stage` leaves the copulas out of the margins' scores, as that estimator does.
        """
        log_probs, logits, (of_log_probs, of_logits) = self.margins.linearise(panel)
        window = Window.of(panel, len(self.between))
        copula = window.scores(self.vine, self.between, logits, ~jnp.isnan(panel.y.T))
        by_copula = window.pull_back(copula.by_logit, of_logits, np.nonzero(self.margins.used)[0])
        of_margins = of_log_probs + jnp.where(two_stage, 0, by_copula)
        return (
            log_probs.sum(axis=0) + copula.log_prob,
            jnp.concatenate([of_margins, copula.by_params]),
        )
