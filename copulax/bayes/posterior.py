"""What the two models' estimators and results share."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array

from copulax.bayes.clusters import Clusters
from copulax.errors import InputError
from copulax.numerics.chains import generator, tail_levels


def warn_at_edge(labels: pd.Index, shares: np.ndarray, tau: np.ndarray) -> None:
    """Warn of clusters with much of their posterior at the strongest tau that is tabulated."""
    for j in np.flatnonzero(shares > 0.05)[:1]:
        warnings.warn(
            f"The posterior of cluster {labels[j]!r} reaches the edge of the model's range, near "
            f"tau = {tau[j]:.2f}, so its dependence may be stronger than reported. "
            f"{np.sum(shares > 0.05)} cluster(s) do so.",
            stacklevel=3,
        )


def resample(
    key: Array, clusters: Clusters, replicates: int, refit: Callable[[Array, Clusters], Any]
) -> list[Any]:
    """`refit`'s results on bootstrap samples of the subjects."""
    if not (isinstance(replicates, int) and 2 <= replicates <= 100_000):
        raise InputError(f"replicates must be from 2 to 100,000, but is {replicates}.")
    data_key, *keys = jax.random.split(key, 1 + replicates)
    chance = generator(data_key)
    return [refit(own, clusters.resampled(chance)) for own in keys]


def spread(estimates: Any, level: float) -> dict[str, np.ndarray]:
    """The columns that describe bootstrap estimates (replicates, rows)."""
    lower, upper = np.quantile(estimates, tail_levels(level)[1:], axis=0)
    se = np.std(estimates, axis=0, ddof=1)
    return {"bootstrap_se": se, "bootstrap_lower": lower, "bootstrap_upper": upper}


def text(label: Any) -> str:
    """A cluster's label, which is a tuple if several columns make it."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def described(title: str, clusters: Clusters, converged: bool, table: pd.DataFrame) -> str:
    """A posterior as text."""
    lines = [f"{title}{'' if converged else ' (not converged)'}", str(table.round(3))]
    if clusters.caveat:
        lines.append(f"This is approximate, since {clusters.caveat}. See `bootstrap`.")
    return "\n".join(lines)
