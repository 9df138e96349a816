"""A run's summary beside the figures in printed/, which has a file for each config.

z is the difference, less half a printed unit, over the Monte Carlo error of both studies.
"""

from pathlib import Path

import numpy as np
import pandas as pd

PRINTED = Path(__file__).parent / "printed"
SHARES = ("ecp", "cgp", "msp")
FIGURES = (
    *SHARES,
    *("ebias", "ese", "ase", "efficiency", "mean", "rfp", "rand", "estimate", "se", "median"),
    *("mae", "rmse", "sd", "skew", "normal_mean", "normal_sd"),
)


def compare(name, folder):
    """A table for each kind of figure."""
    if not (PRINTED / f"{name}.csv").exists():
        return
    printed = pd.read_csv(PRINTED / f"{name}.csv", dtype=str)
    figures = [column for column in printed if column in FIGURES]
    keys = printed.columns.difference(["table", "studied", *figures], sort=False).tolist()
    summary = pd.read_csv(folder / "summary.csv", dtype=dict.fromkeys(keys, str))
    summary["cell"] = summary[keys].agg(", ".join, axis=1)
    summary["mended"] = summary.cell.str.contains("-mended")
    summary[keys] = summary[keys].apply(lambda column: column.str.removesuffix("-mended"))
    count = summary.get("replicates", np.nan)
    summary["replicates"] = pd.Series(count, summary.index).fillna(_replicates(folder))
    for figure in figures:
        text = printed.filter(["table", "studied", *keys]).assign(text=printed[figure]).dropna()
        rows = text.merge(summary, on=keys).dropna(subset=figure)
        ours, theirs = rows[figure], rows.text.astype(float)
        table = rows.table + rows.mended.map({True: ", mended", False: ""})
        found = {"config": name, "table": table, "cell": rows.cell, "figure": figure}
        found |= {"ours": ours, "printed": theirs}
        if "studied" in rows:
            unit = 10.0 ** -rows.text.str.partition(".")[2].str.len()
            error = _error(rows, figure, theirs, share=figure in SHARES or name == "mis-selection")
            gap = np.maximum((ours - theirs).abs() - unit / 2, 0) * np.sign(ours - theirs)
            z = (gap / error).mask(gap == 0, 0)
            found |= {"mcse": rows[f"{figure}_mcse"], "replicates": rows.replicates, "z": z}
        yield pd.DataFrame(found)


def _replicates(folder):
    return pd.read_json(folder / "config.json", typ="series").get("replicates", np.nan)


def _error(rows, figure, theirs, share):
    ours, others = rows.replicates, rows.studied.astype(float)
    if not share:
        return rows[f"{figure}_mcse"] * np.sqrt(1 + ours / others)
    # From the pooled share, since a few replicates often all agree.
    pooled = (rows[figure] * ours + theirs * others) / (ours + others)
    return np.sqrt(pooled * (1 - pooled) * (1 / ours + 1 / others))


def agreement(figures):
    """For each printed table: a study's figures with |z| ≤ 2, and an analysis's within 5%."""
    figures = figures.reindex(columns=[*figures.columns.union(["z", "replicates"])])
    near = (figures.ours - figures.printed).abs() <= 0.05 * figures.printed.abs()
    figures["agree"] = (figures.z.abs() <= 2).where(figures.replicates.notna(), near)
    groups = figures.groupby(["table", "config"])
    return groups.agg(
        figures=("agree", "size"), agree=("agree", "sum"), replicates=("replicates", "max")
    )
