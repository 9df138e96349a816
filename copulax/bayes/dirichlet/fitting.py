"""The one-call estimator of the Dirichlet process model."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jax import Array

from copulax.bayes.clusters import Clusters
from copulax.bayes.dirichlet import exact
from copulax.bayes.dirichlet.engines import LEVELS, Engine
from copulax.bayes.dirichlet.prior import BASES, THESIS_PRIOR, GroupingPrior
from copulax.bayes.dirichlet.result import GroupingPosterior
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.bayes.posterior import warn_at_edge
from copulax.errors import ConvergenceError, InputError, check_choice
from copulax.numerics.chains import check_run

METHODS = ("exact", "collapsed", "neal8")
EXACT_BY_DEFAULT = 16


def group_copulas(
    key: Array,
    clusters: Any,
    families: Iterable[str] | None = None,
    *,
    method: str | None = None,
    cluster: Any = None,
    columns: Sequence[Any] | None = None,
    subject: Any = None,
    margins: Any = None,
    prior: GroupingPrior | None = None,
    most_tau: float = 0.95,
    estimate: str = "binder",
    draws: int = 4000,
    chains: int = 2,
    warmup: int = 500,
    strict: bool = True,
) -> GroupingPosterior:
    """Find which clusters share a copula, and which copula that is.

    Args:
        key: A random key, which the exact method does not use.
        clusters: A list or a dictionary of arrays (n, 2), or a data frame. NaN marks a gap.
        families: One-parameter candidates, each in all its rotations; by default all five.
        method: "exact", the default for up to 16 clusters; "collapsed", the default for more; or
            "neal8", the thesis's sampler, whose default prior is the thesis's too.
        cluster: As for `fit_hierarchical`.
        columns: Likewise.
        subject: Likewise.
        margins: Likewise.
        prior: A `GroupingPrior`.
        most_tau: The strongest dependence that a group may have, up to 0.99.
        estimate: Which partition to report: "binder", of least expected loss, or "map".
        draws: For the samplers, the number of sweeps to keep in all.
        chains: The number of chains that share them.
        warmup: The sweeps that each chain discards first.
        strict: Raise if the chains disagree. Otherwise see `converged`.
    """
    data = Clusters.read(clusters, cluster, columns, subject, margins)
    check_choice("estimate", estimate, ("binder", "map"))
    engine = checked_engine(len(data.labels), method, prior, draws, chains, warmup)
    tables = GroupingTables.of(data.logits, families, most_tau)
    found = engine.run(key, tables)
    if strict and not found.converged:
        raise ConvergenceError(
            f"The chains' co-clustering matrices differ by {found.disagreement:.2f} on average. "
            "Ask for more draws, or pass strict=False."
        )
    near = np.abs(found.tau_quantiles) > np.tanh(0.98 * np.arctanh(most_tau))
    warn_at_edge(data.labels, near @ np.gradient(LEVELS), found.tau_mean)
    return GroupingPosterior(data, tables, engine, found, estimate)


def checked_engine(
    count: int, method: str | None, prior: Any, draws: int, chains: int, warmup: int = 500
) -> Engine:
    """The engine for this many clusters, from `group_copulas`'s settings."""
    method = method or ("exact" if count <= EXACT_BY_DEFAULT else "collapsed")
    check_choice("method", method, METHODS)
    if method == "exact" and count > exact.MAX_CLUSTERS:
        raise InputError(
            f"The exact method takes {exact.MAX_CLUSTERS} clusters, but there are {count}. "
            'Use method="collapsed".'
        )
    check_run(count, draws, chains, warmup)
    return Engine(method, _checked_prior(prior, method), draws, chains, warmup)


def _checked_prior(prior: Any, method: str) -> GroupingPrior:
    if prior is None:
        return THESIS_PRIOR if method == "neal8" else GroupingPrior()
    if not isinstance(prior, GroupingPrior):
        raise InputError(f"prior must be a GroupingPrior, but is {prior!r}.")
    check_choice("base", prior.base, BASES)
    numbers = np.ravel(prior.concentration).astype(float)
    if len(numbers) != 2 or not np.all((numbers >= 1e-3) & (numbers <= 1e3)):
        raise InputError(
            f"The concentration's shape and rate must lie in [0.001, 1000]: {numbers}."
        )
    if prior.hyperprior and not (
        prior.hyperprior > 0 and (method, prior.base) == ("neal8", "native")
    ):
        raise InputError('A hyperprior is a positive number, for base="native" and method="neal8".')
    return prior._replace(concentration=tuple(numbers.tolist()))


def grouping_tables(
    clusters: Any, families: Iterable[str] | None = None, most_tau: float = 0.95, **reading: Any
) -> GroupingTables:
    """The likelihood tables that `grouping_model` takes, from `group_copulas`'s data."""
    return GroupingTables.of(Clusters.read(clusters, **reading).logits, families, most_tau)
