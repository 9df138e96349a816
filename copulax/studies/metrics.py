"""Summaries of a study's replicates, each with its Monte Carlo error."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd


def summarise(
    results: pd.DataFrame, truth: Mapping[str, float], level: float = 0.95
) -> pd.DataFrame:
    """A row for each method and parameter.

    EBias is the mean error, ESE the estimates' standard deviation, ASE the mean standard error and
    ECP the share of intervals that cover the truth: by a column `covered`, or else Wald's. `failed`
    counts replicates that did not converge or gave no estimate; they enter no metric. `no_se`
    counts the others that have no standard error, as at a bound; they enter EBias and ESE only.
    Efficiency is the first method's mean squared standard error over this one's, in the replicates
    where both have one.
    """
    reach = NormalDist().inv_cdf((1 + level) / 2)
    groups: Any = results.groupby(["method", "parameter"], sort=False).indices
    figures = results.filter(["replicate", "estimate", "se", "converged", "covered"])
    first, rows = results["method"].iloc[0], []
    # A group at a time, since a sorted copy of the whole table would double the memory.
    for (method, name), places in sorted(groups.items(), key=lambda group: group[1][0]):
        group, reference = figures.iloc[places], figures.iloc[groups[first, name]]
        rows.append(
            {"method": method, "parameter": name, "truth": truth[name]}
            | _metrics(group, truth[name], reach)
            | _efficiency(*_variances(reference).align(_variances(group)))
        )
    return pd.DataFrame(rows)


def _variances(group: Any) -> Any:
    good = group["converged"] & np.isfinite(group["estimate"])
    keys = group["replicate"]
    if not keys.is_unique:  # Several runs have been concatenated.
        keys = pd.MultiIndex.from_arrays([keys, group.groupby("replicate").cumcount()])
    return (group["se"].where(good).astype(float) ** 2).set_axis(keys)


def _metrics(group: Any, truth: float, reach: float) -> dict[str, float]:
    good = group[group["converged"] & np.isfinite(group["estimate"])]
    errors = good["estimate"].astype(float) - truth
    has_se = np.isfinite(good["se"])
    se = good["se"][has_se].astype(float)
    covered = good["covered"][has_se] if "covered" in good else errors[has_se].abs() <= reach * se
    covered = covered.astype(float)
    spread, rmse = errors.std(), (errors**2).mean() ** 0.5
    return {
        "ebias": errors.mean(),
        "ebias_mcse": errors.sem(),
        "ese": spread,
        # By the delta method, which does not assume that the estimates are normal.
        "ese_mcse": ((errors - errors.mean()) ** 2).sem() / (2 * spread or 1),
        "ase": se.mean(),
        "ase_mcse": se.sem(),
        "ecp": covered.mean(),
        "ecp_mcse": covered.sem(),
        "rmse": rmse,
        "rmse_mcse": (errors**2).sem() / (2 * rmse or 1),
        "replicates": len(group),
        "failed": len(group) - len(good),
        "no_se": len(good) - len(se),
    }


def _efficiency(reference: Any, variance: Any) -> dict[str, float]:
    both = np.isfinite(reference + variance)
    reference, variance = reference[both], variance[both]
    mean = variance.mean() or np.nan
    ratio = reference.mean() / mean
    return {"efficiency": ratio, "efficiency_mcse": (reference - ratio * variance).sem() / mean}


def means(table: Any) -> dict[str, float]:
    """Each column's mean over its rows, which are replicates, beside its Monte Carlo error."""
    table = table.astype(float)
    return {
        f"{name}{suffix}": figure
        for name, column in table.items()
        for suffix, figure in (("", column.mean()), ("_mcse", column.sem()))
    }


def rmse_ratio(squares: Any, reference: Any) -> dict[str, float]:
    """One RMSE over another, from each replicate's squared errors, where it has both."""
    ratio, error = _efficiency(squares, reference).values()
    return {"rmse_ratio": ratio**0.5, "rmse_ratio_mcse": error / (2 * ratio**0.5 or 1)}


def average(results: pd.DataFrame, axes: Sequence[str] | None = None) -> pd.DataFrame:
    """The mean of each score of a `ScoreStudy`. `failed` counts the replicates that gave NaN.

    Scores that came by name get a column `score`. By default the axes are the columns of text.
    """
    axes = list(results.select_dtypes(exclude=["number", "bool"]) if axes is None else axes)
    scores, tables = results.columns.difference(["replicate", *axes], sort=False), []
    for score in scores:
        keys = [results[axis] for axis in axes] or np.zeros(len(results))
        groups: Any = results[score].astype(float).groupby(keys, sort=False)
        table = groups.agg(mean="mean", mean_mcse="sem", replicates="size")
        table = table.assign(failed=table["replicates"] - groups.count()).reset_index(drop=not axes)
        if list(scores) != ["value"]:
            table.insert(len(axes), "score", score)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
