"""The one-call estimator of the hierarchical model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import Array

from copulax.bayes.clusters import Clusters
from copulax.bayes.hierarchical.engines import Engine
from copulax.bayes.hierarchical.families import cluster_kinds
from copulax.bayes.hierarchical.layered import LayeredPrior
from copulax.bayes.hierarchical.prior import HierarchicalPrior
from copulax.bayes.hierarchical.result import HierarchicalPosterior
from copulax.bayes.posterior import warn_at_edge
from copulax.bayes.tables import Axis, Tables
from copulax.errors import ConvergenceError, InputError, check_choice
from copulax.numerics.chains import check_run

METHODS = ("quadrature", "nuts", "layered")


def fit_hierarchical(
    key: Array,
    clusters: Any,
    family: Any,
    *,
    method: str | None = None,
    cluster: Any = None,
    columns: Sequence[Any] | None = None,
    subject: Any = None,
    margins: Any = None,
    nesting: Any = None,
    structure: str | None = None,
    prior: HierarchicalPrior | LayeredPrior | None = None,
    draws: int = 4000,
    chains: int = 4,
    warmup: int = 500,
    centred: bool | None = None,
    strict: bool = True,
) -> HierarchicalPosterior:
    """Estimate each cluster's copula, with their Kendall's taus drawn from one population.

    Args:
        key: A random key.
        clusters: A list or a dictionary of arrays (n, d), or a data frame. NaN marks a gap.
        family: A name such as "clayton" or "gumbel_90", or a copula; a list or a dictionary of
            those, by cluster; or "aic", to choose each cluster's among the one-parameter families.
        method: "quadrature", the default where it applies; "nuts", for families of more than one
            parameter and for `nesting`; or "layered", the thesis's scheme.
        cluster: The data frame's column of cluster labels, or several; by default "cluster".
        columns: Its variables; by default all that have no other role.
        subject: Its column of subjects, or else an array of them for each cluster.
        margins: For raw data, "ranks" or a margin's family; or a list or dictionary by column.
        nesting: Its columns of extra levels, or else by name each cluster's label at a level.
        structure: For Gaussian and Student with d > 2: "exchangeable", the default, or "ar1".
        prior: A `HierarchicalPrior`, or for "layered" a `LayeredPrior`.
        draws: The number of draws in all.
        chains: The number of chains that share them.
        warmup: Each NUTS chain's steps of adaptation.
        centred: NUTS's parametrisation; by default the one that suits the data.
        strict: Raise if the engine's diagnostics fail. Otherwise see `converged`.
    """
    data = Clusters.read(clusters, cluster, columns, subject, margins, nesting)
    kinds = tuple(cluster_kinds(data, family, structure))
    needs_nuts = bool(data.nesting) or any(kind.shapes for kind in kinds)
    method = method or ("nuts" if needs_nuts else "quadrature")
    check_choice("method", method, METHODS)
    if (method == "quadrature" and needs_nuts) or (method == "layered" and data.nesting):
        wanted = "Extra levels" if data.nesting else "Families of more than one parameter"
        raise InputError(f'{wanted} need method="nuts", not "{method}".')
    expected = LayeredPrior if method == "layered" else HierarchicalPrior
    prior = expected() if prior is None else prior
    if not isinstance(prior, expected) or not all(s is None or 0 < s < np.inf for s in prior):
        raise InputError(f"This method takes a {expected.__name__} of positive numbers: {prior}.")
    check_run(len(kinds), draws, chains, warmup)

    engine = Engine(kinds, method, prior, draws - draws % chains, chains, warmup, centred)
    found = engine.run(key, data)
    if found.failure and strict:
        remedy = "Try more draws and warm-up or a simpler family, or pass strict=False."
        raise ConvergenceError(f"The posterior cannot be trusted: {found.failure}. {remedy}")
    if method != "layered":
        ends = np.array([Axis.of(kind).z(np.arange(2)) for kind in kinds]).T[:, None]
        near = (np.abs(np.arctanh(found.tau) - ends) < 0.02 * np.abs(ends)).any(axis=0)
        warn_at_edge(data.labels, near.mean(axis=0), found.tau.mean(axis=0))
    return HierarchicalPosterior(data, engine, found)


def hierarchical_tables(
    clusters: Any, family: Any, structure: str | None = None, **reading: Any
) -> Tables:
    """The likelihood tables that `hierarchical_model` takes, from `fit_hierarchical`'s data."""
    data = Clusters.read(clusters, **reading)
    return Tables.of(cluster_kinds(data, family, structure), data.logits)
