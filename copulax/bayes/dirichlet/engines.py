"""Running a method on the tables, and bringing its output to one form."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from copulax.bayes.dirichlet import exact, partitions
from copulax.bayes.dirichlet.prior import GroupingPrior
from copulax.bayes.dirichlet.samplers import Chain, collapsed_chain, neal8_chain
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.numerics.threads import each

LEVELS = (1 - np.cos(np.linspace(0, np.pi, 401)[1:-1])) / 2  # Denser in the tails.
_MAX_DISAGREEMENT = 0.05


class Marginals(NamedTuple):
    """The posterior's summaries.

    Attributes:
        tau_quantiles: Each cluster's, at `LEVELS`.
        source: The exact posterior, or the chains, stacked.
        disagreement: The mean absolute difference in co-clustering between two halves of the draws.
    """

    co_clustering: np.ndarray
    partition: np.ndarray
    group_counts: np.ndarray
    family_probabilities: np.ndarray
    tau_mean: np.ndarray
    tau_sd: np.ndarray
    tau_quantiles: np.ndarray
    source: Any
    disagreement: float = 0.0

    @property
    def converged(self) -> bool:
        return self.disagreement <= _MAX_DISAGREEMENT


@dataclasses.dataclass(frozen=True)
class Engine:
    """A method with its settings."""

    method: str
    prior: GroupingPrior
    draws: int
    chains: int
    warmup: int

    def run(self, key: Array, tables: GroupingTables) -> Marginals:
        if self.method != "exact":
            return _summarised(tables, self._chains(key, tables))
        found = jax.device_get(exact.exact_posterior(tables, self.prior))
        tau = exact.tau_summary(tables, found.tau_masses, LEVELS.astype(found.tau_masses.dtype))
        shares = found.group_counts, found.family_probabilities
        mean, sd, quantiles = jax.device_get(tau)
        return Marginals(found.co_clustering, found.partition, *shares, mean, sd, quantiles, found)

    def chain(self, key: Array, tables: GroupingTables, slots: int) -> Chain:
        sampler = collapsed_chain if self.method == "collapsed" else neal8_chain
        return sampler(key, tables, self.draws // self.chains, self.warmup, self.prior, slots)

    def _chains(self, key: Array, tables: GroupingTables, slots: int = 48) -> Chain:
        chains = each(
            lambda key: self.chain(key, tables, slots), jax.random.split(key, self.chains)
        )
        return self._chains(key, tables, 4 * slots) if chains.crowded.any() else chains


def _summarised(tables: GroupingTables, chains: Chain) -> Marginals:
    labels, family, tau = map(np.concatenate, chains[:3])
    halves = list(map(partitions.co_clustering, np.array_split(labels, 2)))
    together, count = (halves[0] + halves[1]) / 2, labels.shape[1]
    return Marginals(
        together,
        partitions.binder_partition(together, labels),
        np.bincount(chains.groups.ravel(), minlength=count + 1)[1:] / len(labels),
        np.array([np.bincount(own, minlength=len(tables.names)) for own in family.T]) / len(labels),
        tau.mean(axis=0),
        tau.std(axis=0, ddof=1),
        np.quantile(tau, LEVELS, axis=0).T,
        chains,
        float(np.abs(halves[0] - halves[1]).sum() / max(count * (count - 1), 1)),
    )
