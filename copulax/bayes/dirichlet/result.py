"""The posterior of the Dirichlet process model."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array

from copulax.bayes import posterior
from copulax.bayes.clusters import Clusters
from copulax.bayes.dirichlet import exact
from copulax.bayes.dirichlet.engines import LEVELS, Engine, Marginals
from copulax.bayes.dirichlet.partitions import in_order
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.errors import InputError
from copulax.numerics.chains import (
    effective_size,
    split_rhat,
    tail_levels,
    to_arviz,
)


class GroupingBootstrap(NamedTuple):
    """The spread over resampled subjects.

    Attributes:
        clusters: `summary`, with the spread of each cluster's posterior mean of tau.
        groups: `groups`, with the spread of each estimate when the partition and families are kept.
        co_clustering: The mean of the matrices.
    """

    clusters: pd.DataFrame
    groups: pd.DataFrame
    co_clustering: np.ndarray


def _marginal(name: str, meaning: str) -> Any:
    return property(lambda self: getattr(self.found, name), doc=meaning)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GroupingPosterior:
    """The posterior over partitions of the clusters, and over each group's copula."""

    clusters: Clusters
    tables: GroupingTables
    engine: Engine
    found: Marginals
    estimate: str

    co_clustering = _marginal(
        "co_clustering", "The probability that each two clusters share a group."
    )
    group_counts = _marginal("group_counts", "Entry k - 1 is the probability of k groups.")
    family_probabilities = _marginal("family_probabilities", "By cluster, those of `families`.")
    tau_mean = _marginal("tau_mean", "Each cluster's, over all partitions and families.")
    converged = _marginal("converged", "Whether the chains agree.")

    @property
    def labels(self) -> pd.Index:
        return self.clusters.labels

    @property
    def families(self) -> list[str]:
        return self.tables.names

    @property
    def log_evidence(self) -> float | None:
        """The log marginal density of the data, which only the exact method gives."""
        return float(self.found.source.log_evidence) if self.engine.method == "exact" else None

    @functools.cached_property
    def partition(self) -> np.ndarray:
        """Each cluster's group, from 0 in order of first appearance."""
        source = self.found.source
        if self.estimate == "binder":
            return in_order(self.found.partition)
        if self.engine.method == "exact":
            return in_order(exact.most_probable(source))
        return in_order(np.concatenate(source.labels)[source.score.argmax()])

    @property
    def partition_probability(self) -> float:
        """The posterior probability of `partition`; from a sampler, its share of the draws."""
        source, labels = self.found.source, self.partition
        if self.engine.method != "exact":
            return np.mean(
                [(in_order(own) == labels).all() for own in np.concatenate(source.labels)]
            ).item()
        groups = np.bincount(labels, 1 << np.arange(len(labels))).astype(int)
        return float(np.exp(source.log_weights[groups].sum() + source.log_factors[len(groups)]))

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each cluster: its group, its likeliest family, and its tau.

        The figures for tau average over partitions and families.
        """
        levels, shares = tail_levels(level), self.family_probabilities
        ends = np.array([np.interp(levels, LEVELS, own) for own in self.found.tau_quantiles]).T
        columns = {
            "group": self.partition,
            "family": np.array(self.families)[shares.argmax(axis=1)],
            "probability": shares.max(axis=1),
            "n": self.clusters.sizes,
            "mean": self.tau_mean,
            "sd": self.found.tau_sd,
            **dict(zip(("median", "lower", "upper"), ends, strict=True)),
        }
        if self.engine.method != "exact":
            tau = self.found.source.tau
            columns |= {"r_hat": split_rhat(tau), "ess": effective_size(tau)}
        return pd.DataFrame(columns, self.labels)

    intervals = summary

    def groups(self) -> pd.DataFrame:
        """A row for each group of `partition`: the best copula for its pooled rows.

        Its standard error takes the partition and the family as known, so it is too small.
        """
        table = self._best_fits(self.partition).groupby(self.partition).first()
        sizes = {"clusters": np.bincount(self.partition)}
        sizes["n"] = np.bincount(self.partition, self.clusters.sizes).astype(int)
        return pd.DataFrame(sizes).join(table).rename_axis("group")

    def separate_fits(self) -> pd.DataFrame:
        """The baseline: each cluster's copula by AIC, from its own rows alone."""
        return self._best_fits(None).set_axis(self.labels)

    def bootstrap(
        self, key: Array, replicates: int = 200, level: float = 0.95
    ) -> GroupingBootstrap:
        """Resample subjects, each with its rows in every cluster, and fit again."""
        brief = dataclasses.replace(self.engine, draws=400, chains=2, warmup=100)
        kept, together = (
            self.tables.best_fits(self.partition).family,
            np.zeros_like(self.co_clustering),
        )
        leaders = np.unique(self.partition, return_index=True)[1]

        def refit(key: Array, data: Clusters) -> tuple[np.ndarray, np.ndarray]:
            fresh = GroupingTables.of(data.logits, self.tables.families, self.tables.most_tau)
            tables = dataclasses.replace(fresh, panels=self.tables.panels)
            found = brief.run(key, tables)
            together[...] += found.co_clustering / replicates
            return found.tau_mean, np.asarray(tables.best_fits(self.partition, kept).theta)[leaders]

        tau, theta = zip(*posterior.resample(key, self.clusters, replicates, refit), strict=True)
        return GroupingBootstrap(
            self.summary(level).assign(**posterior.spread(tau, level)),
            self.groups().assign(**posterior.spread(theta, level)),
            together,
        )

    def traces(self) -> dict[str, np.ndarray]:
        """A sampler's chains (chains, draws): of its scalars, and of the first clusters' tau."""
        draws = self._draws()
        names = (f"tau[{posterior.text(label)}]" for label in self.labels[:6])
        tau = dict(zip(names, np.moveaxis(draws["tau"], 2, 0), strict=False))
        return {name: values for name, values in draws.items() if values.ndim == 2} | tau

    def to_arviz(self) -> Any:
        """ArviZ's `DataTree` of a sampler's draws."""
        coords = {"cluster": list(map(posterior.text, self.labels))}
        return to_arviz(self._draws(), coords, {"tau": ["cluster"], "family": ["cluster"]})

    def __repr__(self) -> str:
        title = f"{self.partition.max() + 1} group(s): Kendall's tau, by {self.engine.method}"
        return posterior.described(title, self.clusters, self.converged, self.summary())

    def _draws(self) -> dict[str, np.ndarray]:
        if self.engine.method == "exact":
            raise InputError('The exact method makes no draws. For some, pass method="collapsed".')
        names = "groups", "score", "concentration", "tau", "family"
        return {k: v for k in names if (v := getattr(self.found.source, k)) is not None}

    def _best_fits(self, labels: np.ndarray | None) -> pd.DataFrame:
        fits = jax.device_get(self.tables.best_fits(labels))
        return pd.DataFrame(fits._replace(family=np.array(self.families)[fits.family])._asdict())
