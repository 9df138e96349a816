"""Set a run of `prediction` beside the thesis's Tables 2.5, 2.6 and A.8.

    copulax run prediction --out results/prediction
    python experiments/table_2_5.py results/prediction

Each cell is ours ± its Monte Carlo error, and the printed figure in brackets. The thesis's standard
errors also stand beside our root mean squared errors. Its shares of outperformance count a tie as a
win, so they also stand beside ours counted in that way.
"""

import sys
from pathlib import Path

import pandas as pd

KEYS = ["extrapolation", "scenario", "model"]


def compare(replicates):
    printed = pd.read_csv(Path(__file__).parent / "printed/prediction.csv")
    printed = pd.concat([printed, printed.assign(scenario=printed.scenario + "-mended")])
    printed = printed.melt([*KEYS[:2], "metric"], var_name="model")
    printed = printed.pivot(index=KEYS, columns="metric", values="value")
    ours = replicates.pivot(index=[*KEYS, "replicate"], columns="metric", values="value")
    ours["outperformed or tied"] = ours.outperformed + ours.ties / 2
    groups, models = ours.groupby(KEYS), list(replicates.model.unique())
    beside = {"rmse": "se", "outperformed or tied": "outperformed"}
    for metric in ("mae", "se", "rmse", "outperformed", "outperformed or tied"):
        rows = groups[metric].agg(["mean", "sem"]).join(printed[beside.get(metric, metric)])
        cells = [
            f"{mean:.3f} ± {error:.3f}" + (f" ({theirs:.3f})" if pd.notna(theirs) else "")
            for mean, error, theirs in rows.to_numpy()
        ]
        yield metric, pd.Series(cells, rows.index).unstack()[models]


if __name__ == "__main__":
    results = pd.read_csv(Path(sys.argv[1]) / "replicates.csv", dtype={"scenario": str})
    for metric, table in compare(results):
        print(f"{metric}\n{table.to_string()}\n")
