"""The posterior of the hierarchical model."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array
from scipy import special

from copulax.bayes import posterior
from copulax.bayes.clusters import Clusters
from copulax.bayes.hierarchical.engines import Draws, Engine
from copulax.bayes.hierarchical.prior import SHAPE_LIMIT, TruncatedStudent
from copulax.bayes.kinds import Kind
from copulax.bayes.likelihood import pointwise
from copulax.bayes.tables import Axis, params_at
from copulax.errors import InputError, check_choice
from copulax.numerics.chains import (
    describe,
    generator,
    tail_levels,
    to_arviz,
)

_CRITERION_DRAWS, _CRITERION_ROWS = 1000, 8192


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class HierarchicalPosterior:
    """Draws from the posterior, along the first axis of each array, chain after chain."""

    clusters: Clusters
    engine: Engine
    found: Draws

    @property
    def tau(self) -> np.ndarray:
        """Each cluster's Kendall's tau, of shape (draws, clusters)."""
        return self.found.tau

    @functools.cached_property
    def params(self) -> dict[Any, np.ndarray]:
        """By cluster, its family's parameters, of shape (draws, parameters)."""
        return {k: self.engine.params(j, self.found.coordinates) for j, k in enumerate(self.labels)}

    @property
    def hyperparameters(self) -> dict[str, np.ndarray]:
        """By name: "phi", "delta", and those of any shapes and extra levels."""
        return {name: np.concatenate(chains) for name, chains in self.found.hyper.items()}

    @property
    def labels(self) -> pd.Index:
        return self.clusters.labels

    @property
    def families(self) -> list[str]:
        return [kind.name for kind in self.engine.kinds]

    @property
    def converged(self) -> bool:
        return self.found.failure is None

    def copula(self, cluster: Any) -> Any:
        """One cluster's copula, with a batch axis over the draws."""
        check_choice("cluster", cluster, self.labels)
        kind = self.engine.kinds[list(self.labels).index(cluster)]
        return kind.copula(tuple(map(jax.numpy.asarray, self.params[cluster].T)))

    def new_cluster(self, key: Array, family: Any = None, **levels: Any) -> Any:
        """The copula of a cluster not yet seen, with a batch axis over the draws.

        Args:
            key: A random key.
            family: By default the one that all clusters share.
            levels: Its label at any extra level. Otherwise it is new at that level too.
        """
        kinds, hyper, prior = self.engine.kinds, self.hyperparameters, self.engine.prior
        if self.engine.method == "layered":
            raise InputError(
                "The layered prior is scaled by a cluster's data, so a new one has none."
            )
        if family is None and len(set(kinds)) > 1:
            raise InputError("The clusters differ in family, so name the new cluster's.")
        kind = Kind.of(family, kinds[0].dimension, kinds[0].structure) if family else kinds[0]
        chance, centre = generator(key), hyper["phi"]
        for name in levels:
            check_choice("level", name, self.clusters.nesting)
        for name, labels in self._level_labels.items():
            if name in levels:
                check_choice(name, levels[name], labels)
                centre = centre + hyper[f"{name}_effect"][:, labels.index(levels[name])]
            else:
                centre = centre + chance.normal(0, hyper[f"{name}_scale"])
        laws = [TruncatedStudent(centre, hyper["delta"], *np.sort(Axis.of(kind).z(np.arange(2))))]
        for name in kind.shape_names:
            # A family that no cluster has leaves its pool at the prior.
            fresh = chance.normal(0, (prior.shape_phi, prior.shape_delta), (len(centre), 2)).T
            pool = hyper.get(f"{name}_phi", fresh[0]), hyper.get(f"{name}_delta", np.abs(fresh[1]))
            laws.append(TruncatedStudent(*pool, -SHAPE_LIMIT, SHAPE_LIMIT))
        z, *shapes = (law.icdf(chance.random(len(centre))).astype(self.tau.dtype) for law in laws)
        return kind.copula(params_at(kind, z, tuple(shapes)))

    def traces(self) -> dict[str, np.ndarray]:
        """The chains (chains, draws) of the scalar hyperparameters, and of the first clusters."""
        chains = {**self._hyper_chains, **self._cluster_chains(native=False)}
        return dict(list(chains.items())[:12])

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each tau, each family parameter and each hyperparameter."""
        chains = self._cluster_chains(native=True) | self._hyper_chains
        rows = [describe(each, level) for each in chains.values()]
        return pd.DataFrame(rows, pd.Index(chains, name="parameter")).astype(float)

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each cluster: its family, its size and its tau."""
        median, lower, upper = np.quantile(self.tau, tail_levels(level), axis=0)
        own = {"family": self.families, "n": self.clusters.sizes}
        moments = {"mean": self.tau.mean(axis=0), "sd": self.tau.std(axis=0, ddof=1)}
        ends = {"median": median, "lower": lower, "upper": upper}
        return pd.DataFrame(own | moments | ends, self.labels)

    @functools.cached_property
    def criteria(self) -> pd.DataFrame:
        """By cluster: the log-likelihood at the posterior median, DIC, WAIC and their penalties."""
        rows = []
        for kind, logits, draws in self._each_cluster():
            some = draws[:: -(-len(draws) // _CRITERION_DRAWS)]
            points, totals = np.vstack([np.median(draws, axis=0), some]), np.zeros(4)
            for start in range(0, len(logits), _CRITERION_ROWS):
                central, *rest = pointwise(kind, points, logits[start : start + _CRITERION_ROWS])
                values = np.array(rest, float)
                predictive: Any = special.logsumexp(values, 0, 1 / len(values))
                totals += np.sum([central, values.mean(0), predictive, values.var(0, ddof=1)], 1)
            central, mean, predictive, p_waic = totals
            p_dic = 2 * (central - mean)
            rows.append([central, 2 * (p_dic - central), p_dic, 2 * (p_waic - predictive), p_waic])
        columns = pd.Index(["log_likelihood", "dic", "p_dic", "waic", "p_waic"])
        return pd.DataFrame(rows, self.labels, columns)

    @property
    def dic(self) -> float:
        return float(self.criteria.to_numpy()[:, 1].sum())

    @property
    def waic(self) -> float:
        return float(self.criteria.to_numpy()[:, 3].sum())

    def bootstrap(self, key: Array, replicates: int = 200, level: float = 0.95) -> pd.DataFrame:
        """`intervals`, with the spread of each posterior mean when subjects are resampled."""
        brief = dataclasses.replace(self.engine, draws=1000, chains=2)
        means = posterior.resample(key, self.clusters, replicates, brief.mean_tau)
        return self.intervals(level).assign(**posterior.spread(means, level))

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """ArviZ's `DataTree`, and on request each row's log-likelihood, which `loo` needs."""
        shape, names = (self.engine.chains, -1), list(map(posterior.text, self.labels))
        draws = {"tau": self.tau.reshape(*shape, len(names))}
        for j, (kind, _, values) in enumerate(self._each_cluster()):
            for name, own in zip(kind.parameter_names, values.T, strict=True):
                table = draws.setdefault(name, np.full_like(draws["tau"], np.nan))
                table[..., j] = own.reshape(shape)
        dims = {name: ["cluster"] for name in draws}
        dims |= {f"{name}_effect": [name] for name in self._level_labels}
        # The layered scheme's hyperparameters come from a chain of their own.
        draws |= {} if self.engine.method == "layered" else self.found.hyper
        groups = {}
        if self.found.diverging is not None:
            groups["sample_stats"] = {"diverging": self.found.diverging}
        if log_likelihood:
            rows = np.hstack([pointwise(k, values, x) for k, x, values in self._each_cluster()])
            groups["log_likelihood"] = {"u": rows.reshape(*shape, rows.shape[1])}
        return to_arviz(draws, {"cluster": names} | self._level_labels, dims, **groups)

    def __repr__(self) -> str:
        title = f"Hierarchical copula model: Kendall's tau, by {self.engine.method}"
        return posterior.described(title, self.clusters, self.converged, self.intervals())

    def _each_cluster(self) -> Any:
        return zip(self.engine.kinds, self.clusters.logits, self.params.values(), strict=True)

    @property
    def _level_labels(self) -> dict[str, list[Any]]:
        return {name: list(dict.fromkeys(own)) for name, own in self.clusters.nesting.items()}

    def _cluster_chains(self, native: bool) -> dict[str, np.ndarray]:
        names = list(map(posterior.text, self.labels))
        draws = {f"tau[{name}]": own for name, own in zip(names, self.tau.T, strict=True)}
        for j, (kind, _, values) in enumerate(self._each_cluster() if native else []):
            for parameter, own in zip(kind.parameter_names, values.T, strict=True):
                draws[f"{parameter}[{names[j]}]"] = own
        return {name: own.reshape(self.engine.chains, -1) for name, own in draws.items()}

    @property
    def _hyper_chains(self) -> dict[str, np.ndarray]:
        chains = {}
        for name, values in self.found.hyper.items():
            labels = self._level_labels.get(name.removesuffix("_effect"))
            for index in np.ndindex(values.shape[2:]):
                tag = posterior.text(labels[index[0]] if labels and index else index)
                chains[f"{name}[{tag}]" if index else name] = values[:, :, *index]
        return chains
