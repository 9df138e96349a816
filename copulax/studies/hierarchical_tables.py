"""The rows that a hierarchical analysis reports for one pair, by each method."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from copulax.bayes.clusters import Clusters
from copulax.bayes.hierarchical.result import HierarchicalPosterior
from copulax.bayes.kinds import Kind
from copulax.bayes.likelihood import estimate
from copulax.errors import InputError
from copulax.numerics.optimise import Status, require_convergence

_COLUMNS = pd.Index(["cluster", "family", "parameter", "estimate", "se"])


def posterior_rows(posterior: HierarchicalPosterior, level: float) -> pd.DataFrame:
    """Means, standard deviations and credible intervals."""
    summary = posterior.summary(level).filter(["mean", "sd", "lower", "upper"])
    rows = [
        [label, kind.name, name.split(".")[-1], *summary.loc[f"{name}[{label}]"]]
        for label, kind in zip(posterior.labels, posterior.engine.kinds, strict=True)
        for name in ("tau", *kind.parameter_names)
    ]
    return pd.DataFrame(rows, columns=pd.Index([*_COLUMNS, "lower", "upper"]))


def separate_fits(clusters: Clusters, kinds: Sequence[Kind], level: float) -> tuple[Any, Any]:
    """Each cluster's maximum likelihood estimates, and its criteria."""
    for label, kind, size in zip(clusters.labels, kinds, clusters.sizes, strict=True):
        if size <= len(kind.parameters) or not kind.parameters:
            raise InputError(
                f"Cluster {label!r} has nothing to fit alone. Leave out the method mle."
            )
    fits, rows = estimate(kinds, clusters.logits), []
    for j, (label, kind) in enumerate(zip(clusters.labels, kinds, strict=True)):
        status = Status.CONVERGED if fits.converged[j] else Status.STALLED
        require_convergence(status, f"The fit of cluster {label!r}", "Try another family.")
        rows.append([label, kind.name, "tau", fits.tau[j], fits.tau_se[j]])
        for k, parameter in enumerate(kind.parameters):
            se = fits.covariance[j, k, k] ** 0.5
            rows.append([label, kind.name, parameter.name, fits.params[j, k], se])
    counts = np.array([len(kind.parameters) for kind in kinds])
    return _wald(rows, level), _criteria(clusters.labels, fits.log_likelihood, counts)


def normal_fits(pairs: Mapping[str, Any], level: float) -> tuple[Any, Any]:
    """Each cluster's correlation under normal margins that are taken as known, and its criteria."""
    rho = np.array([table.corr().iloc[0, 1] for table in pairs.values()])
    sizes, rest = np.array([len(table.dropna()) or np.nan for table in pairs.values()]), 1 - rho**2
    errors = rest / np.sqrt(sizes * (1 + rho**2))
    rows = [[k, "gaussian", "rho", *own] for k, *own in zip(pairs, rho, errors, strict=True)]
    labels = pd.Index(list(pairs), name="cluster")
    return _wald(rows, level), _criteria(labels, -sizes / 2 * np.log(rest), 1)


def _wald(rows: list[list[Any]], level: float) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS)
    reach = NormalDist().inv_cdf((1 + level) / 2) * table.se
    return table.assign(lower=table.estimate - reach, upper=table.estimate + reach)


def _criteria(labels: pd.Index, log_likelihood: Any, count: Any) -> pd.DataFrame:
    columns = {
        "log_likelihood": log_likelihood,
        "dic": 2 * (count - log_likelihood),
        "p_dic": count,
    }
    return pd.DataFrame(columns, labels)
