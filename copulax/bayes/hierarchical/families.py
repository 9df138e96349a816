"""Each cluster's kind of copula, from what the user names or by AIC."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from copulax.bayes.clusters import Clusters
from copulax.bayes.dirichlet.tables import GroupingTables
from copulax.bayes.kinds import Kind
from copulax.copulas.rotation import tau_sign
from copulax.errors import InputError, check_choice


def cluster_kinds(clusters: Clusters, family: Any, structure: str | None = None) -> list[Kind]:
    """The kinds that `family` asks for, each checked against its cluster's sign."""
    labels = clusters.labels
    if isinstance(family, str) and family == "aic":
        tables = GroupingTables.of(clusters.logits)
        return [Kind.of(tables.names[k]) for k in np.asarray(tables.best_fits().family)]
    if isinstance(family, Mapping | pd.Series):
        for label in dict(family):
            check_choice("cluster", label, labels)
        for label in (label for label in labels if label not in family):
            raise InputError(f"Cluster {label!r} has no family.")
        family = [family[label] for label in labels]
    if isinstance(family, tuple) and len(family) == 2 and isinstance(family[1], int):
        family = [family] * len(labels)
    given = (
        list(family) if isinstance(family, list | tuple | np.ndarray) else [family] * len(labels)
    )
    if len(given) != len(labels):
        raise InputError(f"There are {len(labels)} clusters, but {len(given)} families.")
    kinds = [Kind.of(each, clusters.dimension, structure) for each in given]
    for label, kind, logits in zip(labels, kinds, clusters.logits, strict=True):
        if kind.parameters and kind.least_tau == 0:
            _check_sign(label, kind, logits, len(labels))
    return kinds


def _check_sign(label: Any, kind: Kind, logits: np.ndarray, count: int) -> None:
    """Test the normal scores' correlation, allowing for the number of clusters tested."""
    scores = special.ndtri(special.expit(np.clip(logits[~np.isnan(logits).any(axis=1)], -15, 15)))
    if len(scores) < 5 or np.ptp(scores, axis=0).min() == 0:
        return
    pairs = np.corrcoef(scores.T)[np.triu_indices(kind.dimension, 1)]
    correlation = np.clip(pairs.mean(), -0.9999, 0.9999)
    evidence = np.arctanh(correlation) * np.sqrt((len(scores) - 3) * len(pairs))
    chance = count * special.ndtr(tau_sign(kind.rotation) * evidence)
    other = Kind(kind.family, 0 if kind.rotation % 180 else 90).name
    message = (
        f"Cluster {label!r} has {'positive' if correlation > 0 else 'negative'} dependence "
        f"(correlation {correlation:.2f}), which {kind.name} cannot take. Give it "
        + (f"{other!r}, 'gaussian' or 'frank'." if kind.dimension == 2 else "'gaussian'.")
    )
    if chance < 0.001:
        raise InputError(message)
    if chance < 0.05:
        warnings.warn(message.replace(" has ", " seems to have ", 1), stacklevel=4)
