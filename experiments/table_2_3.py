"""Set a run of `mis-selection` beside the thesis's Table 2.3.

    copulax run mis-selection --out results/mis-selection
    python experiments/table_2_3.py results/mis-selection

z is the difference over the Monte Carlo error of both studies.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

PRINTED_REPLICATES = 500


def compare(summary):
    printed = pd.read_csv(Path(__file__).parent / "printed/selection.csv")
    printed = pd.concat([printed, printed.assign(scenario=printed.scenario + "-mended")])
    printed = printed.melt("scenario", var_name="edge", value_name="printed")
    rows = summary[summary.choice == "wrong"].merge(printed, how="left")
    counts = rows.replicates, PRINTED_REPLICATES
    share = (rows["mean"] * counts[0] + rows.printed * counts[1]) / sum(counts)
    error = np.sqrt(share * (1 - share) * (1 / counts[0] + 1 / counts[1]))
    rows["z"] = (rows["mean"] - rows.printed) / error.replace(0, 1)

    picked = summary[(summary.choice != "wrong") & (summary["mean"] > 0)]
    picked = picked[picked.choice != picked.edge.str.partition("[")[0]]
    instead = picked.groupby(["scenario", "edge"]).choice.agg(", ".join).rename("instead")
    columns = ["mean", "mean_mcse", "printed", "z"]
    return rows.set_index(["scenario", "edge"])[columns].join(instead)


if __name__ == "__main__":
    table = compare(pd.read_csv(Path(sys.argv[1]) / "summary.csv"))
    print(table.round(3).to_string(na_rep=""))
