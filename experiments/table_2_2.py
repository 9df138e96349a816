"""Set a run of `table-2-2`, `efficiency` or `robustness` beside the thesis's printed figures.

    copulax run table-2-2 --out results/table-2-2
    python experiments/table_2_2.py results/table-2-2

z is the difference, less half a printed unit, over the Monte Carlo error of both studies.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

PRINTED_REPLICATES = 500
KEYS = ["scenario", "method", "metric", "parameter"]


def compare(summary):
    printed = pd.read_csv(Path(__file__).parent / "printed/estimation.csv", dtype={"table": str})
    printed = printed.melt(
        ["table", *KEYS[1:3]], var_name="parameter", value_name="printed"
    ).dropna()
    summary = summary.assign(scenario=summary.get("scenario", "2.2"))
    summary["table"] = summary.scenario.str.removesuffix("-mended")
    for metric, rows in printed.groupby("metric", sort=False):
        rows, unit = rows.merge(summary), 0.01 if metric == "ebias" else 1
        ours, error, theirs = rows[metric], rows[f"{metric}_mcse"], rows.printed * unit
        their_error = error * np.sqrt(rows.replicates / PRINTED_REPLICATES)
        if metric == "ecp":  # Both from the pooled share, which is not 0 or 1.
            share = (ours * rows.replicates + theirs * PRINTED_REPLICATES) / (
                rows.replicates + PRINTED_REPLICATES
            )
            error, their_error = (
                np.sqrt(share * (1 - share) / count)
                for count in (rows.replicates, PRINTED_REPLICATES)
            )
        gap = ours - theirs
        z = np.sign(gap) * np.maximum(gap.abs() - 0.0005 * unit, 0) / np.hypot(error, their_error)
        yield rows[KEYS].assign(ours=ours, mcse=error, printed=theirs, z=z)


if __name__ == "__main__":
    table = pd.concat(compare(pd.read_csv(Path(sys.argv[1]) / "summary.csv")))
    table = table.set_index(KEYS).sort_index(level=KEYS[:3], sort_remaining=False)
    agrees = table.z.abs() <= 2
    print(table.round(4).to_string())
    print(f"\n{agrees.sum()} of {len(table)} figures have |z| ≤ 2. The others:")
    print(table[~agrees].round(4).to_string())
    counts = agrees.groupby(KEYS[:3]).agg(lambda cells: f"{cells.sum()}/{len(cells)}")
    print(f"\nFigures with |z| ≤ 2:\n{counts.unstack(fill_value='').to_string()}")
