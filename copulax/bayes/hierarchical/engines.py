"""Running an engine on checked data, until its own diagnostics are met."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from copulax.bayes.clusters import Clusters
from copulax.bayes.hierarchical import layered
from copulax.bayes.hierarchical.quadrature import quadrature
from copulax.bayes.kinds import Kind
from copulax.bayes.likelihood import pointwise
from copulax.bayes.tables import Tables, params_at
from copulax.errors import InputError
from copulax.numerics.chains import split_rhat
from copulax.numerics.threads import each

MAX_DIVERGENT, MIN_POINT_SHARE = 0.02, 0.02
_MAX_RHAT, _MAX_TABLE_ERROR = 1.05, 0.1
_HYPERPARAMETERS = "_phi", "_delta", "_scale", "_effect"


class Draws(NamedTuple):
    """What an engine gives, with draws along the first axis, chain after chain.

    Attributes:
        hyper: The hyperparameters by name, each of shape (chains, draws, ...).
        coordinates: For the default model z and any shapes, else the parameters: (draws, m, width).
        failure: Why the draws cannot be trusted, if they cannot.
    """

    tau: np.ndarray
    hyper: dict[str, np.ndarray]
    coordinates: np.ndarray
    diverging: np.ndarray | None = None
    failure: str | None = None


@dataclasses.dataclass(frozen=True)
class Engine:
    """A method with its settings."""

    kinds: tuple[Kind, ...]
    method: str
    prior: Any
    draws: int
    chains: int
    warmup: int
    centred: bool | None

    def run(self, key: Array, clusters: Clusters) -> Draws:
        return getattr(self, f"_{self.method}")(key, clusters)

    def mean_tau(self, key: Array, clusters: Clusters) -> np.ndarray:
        return self.run(key, clusters).tau.mean(axis=0)

    def params(self, cluster: int, coordinates: np.ndarray) -> np.ndarray:
        """One cluster's parameters (draws, p), from all clusters' coordinates."""
        kind, own = self.kinds[cluster], coordinates[:, cluster]
        if self.method == "layered" or not kind.parameters:
            return own[:, : len(kind.parameters)]
        return np.stack(jax.device_get(params_at(kind, own[:, 0], tuple(own.T[1:]))), axis=1)

    def _quadrature(self, key: Array, clusters: Clusters) -> Draws:
        tables = Tables.of(self.kinds, clusters.logits)
        for fineness in (1, 2, 4, 8):
            found: Any = jax.device_get(quadrature(key, tables, self.draws, self.prior, fineness))
            if found.efficiency > 0.9:
                break
        hyper = {name: getattr(found, name).reshape(self.chains, -1) for name in ("phi", "delta")}
        failure = None if found.efficiency > 0.9 else "the grid cannot resolve the posterior"
        tau = np.tanh(found.z) * np.array([bool(kind.parameters) for kind in self.kinds])
        return Draws(tau, hyper, found.z[..., None], failure=failure)

    def _nuts(self, key: Array, clusters: Clusters) -> Draws:
        from copulax.bayes.hierarchical.nuts import plainly_differ

        for fineness in (1, 2):
            tables = Tables.of(self.kinds, clusters.logits, fineness)
            z, shapes = plainly_differ(tables) if self.centred is None else (self.centred,) * 2
            found = self._chains(key, tables, clusters, (z, shapes), 1)
            if found.failure:
                other = not z if self.centred is None else z
                found = self._chains(key, tables, clusters, (other, shapes), 3)
            errors = self._table_errors(tables, clusters, found.coordinates)
            if found.failure or errors.max() < _MAX_TABLE_ERROR:
                return found
        label = clusters.labels[errors.argmax()]
        return found._replace(
            failure=f"the likelihood of cluster {label!r} is too rough to tabulate"
        )

    def _chains(
        self, key: Array, tables: Tables, clusters: Clusters, centred: Any, thinning: int
    ) -> Draws:
        from copulax.bayes.hierarchical.nuts import nuts_chain

        chain = functools.partial(
            nuts_chain,
            tables=tables,
            draws=thinning * self.draws // self.chains,
            warmup=thinning * self.warmup,
            nesting=tuple((name, tuple(labels)) for name, labels in clusters.nesting.items()),
            centred=centred,
            prior=self.prior,
        )
        found = each(chain, jax.random.split(key, self.chains))
        sites, coordinates, diverging = jax.tree.map(lambda leaf: leaf[:, ::thinning], found)
        worst = max((split_rhat(draws).max(), name) for name, draws in sites.items())
        failure = None
        if diverging.mean() > MAX_DIVERGENT:
            failure = f"{diverging.mean():.0%} of the transitions diverged"
        if not worst[0] < _MAX_RHAT:
            failure = f"the R-hat of {worst[1]} is {worst[0]:.2f}"
        names = ["phi", "delta", *(n for n in sites if n.endswith(_HYPERPARAMETERS))]
        hyper = {name: sites[name] for name in names}
        return Draws(
            np.concatenate(sites["tau"]), hyper, np.concatenate(coordinates), diverging, failure
        )

    def _table_errors(self, tables: Tables, clusters: Clusters, coordinates: np.ndarray) -> Any:
        """For each cluster, how much the table's error varies over a few of the draws."""
        if not tables.shapes:
            return np.zeros(1)
        some = coordinates[np.linspace(0, len(coordinates) - 1, 16).astype(int)]
        exact = [
            pointwise(kind, self.params(j, some), clusters.logits[j]).sum(axis=1)
            for j, kind in enumerate(self.kinds)
        ]
        return np.std(_tabulated(tables, some) - np.transpose(exact), axis=0)

    def _layered(self, key: Array, clusters: Clusters) -> Draws:
        length, bound, frank = self.prior
        _refuse(clusters, [not kind.parameters for kind in self.kinds], "has no parameter")
        points = layered.likelihood_points(self.kinds, clusters.logits, frank=frank)
        _refuse(clusters, ~points.valid, "has no maximum inside its family's bounds")
        found: Any = jax.device_get(layered.layered(key, points, self.draws, length, bound))
        hyper = {name: getattr(found, name)[None] for name in ("phi", "delta", "sigma")}
        weakest = clusters.labels[found.efficiency.argmin()]
        failure = f"the posterior of cluster {weakest!r} lies far from its likelihood's maximum"
        return Draws(
            found.tau,
            hyper,
            found.params,
            failure=None if found.efficiency.min() > MIN_POINT_SHARE else failure,
        )


@jax.jit
def _tabulated(tables: Tables, coordinates: Array) -> Array:
    return jax.vmap(lambda at: tables.log_likelihood(at[:, 0], tuple(at.T[1:])))(coordinates)


def _refuse(clusters: Clusters, flags: Sequence[bool] | Any, problem: str) -> None:
    for label in clusters.labels[np.asarray(flags)][:1]:
        raise InputError(
            f"Cluster {label!r} {problem}, so the layered scheme cannot scale it. "
            "The default method takes any cluster."
        )
