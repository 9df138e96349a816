"""Run every shipped config, and set the results beside the thesis's printed figures.

    python experiments/reproduce.py                  # Few replicates; an hour or so on two cores.
    python experiments/reproduce.py --full           # The thesis's sizes; days on a CPU.
    python experiments/reproduce.py table-2-2 stamps

The same command continues after an interruption. An analysis whose data are not at hand is
skipped; docs/reproduction.md lists the files.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
from printed_figures import agreement, compare

from copulax.studies import catalogue

# A name without a suffix is one that `copulax dataset` fetches.
DATA = {
    **{name: {"data": "ontario"} for name in catalogue.shipped() if name.startswith("ontario")},
    **{name: {"data": "vertebral"} for name in catalogue.shipped() if name.startswith("vertebral")},
    **{name: {"data": "power-plant"} for name in ("power-plant", "power-plant-vacuum")},
    **{name: {"data": f"{name}/{name}.csv"} for name in ("fishery", "stamps", "lidar", "rajan")},
    "sp-indices": {"data": "sp_indices/sp100.csv", "other": "sp_indices/sp600.csv"},
}
SHORT = {
    "table-2-2": ["replicates=200"],
    "efficiency": ["replicates=20"],
    "robustness": ["replicates=20"],
    "mis-selection": ["replicates=60"],
    "prediction": ["replicates=6"],
    "hierarchical": ["replicates=30"],
    "hierarchical-many": ["replicates=20"],
    "table-b-1": ["replicates=200"],
    "grouping": ["replicates=30"],
    "polya-samplers": ["replicates=6", "chunk_size=1"],
    "polya-sampler-inference": ["replicates=20", "chunk_size=5"],
    "polya-sampler-dimensions": ["replicates=6", "chunk_size=1"],
    "polya-regression": [
        "replicates=6",
        "chunk_size=1",
        "only=['6-1-n500', '6-2-n500', '6-3-n500', '6-4-n500']",
        "methods=['gaussian', 'uniform', 'kernel', 'joint-tree']",
        "etas=[0.1, 0.3]",
    ],
    "polya-regression-quick": ["replicates=4"],
    "recovery-copula": ["replicates=4"],
    "recovery-knots": ["replicates=2"],
    "recovery-mixture": ["replicates=2"],
    "recovery-selection": ["replicates=2"],
    "lidar": ["common.components=2"],
}


def table(name, out):
    if name.endswith(".csv"):
        return Path(os.environ.get("COPULAX_DATA", "."), name)
    if not (file := out / f"{name}.csv").exists():
        out.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, "-m", "copulax", "dataset", name, file], check=False)
    return file


def run(name, out, full, extra):
    """Whether the config's results are in `out`."""
    files = {key: table(file, out.parent) for key, file in DATA.get(name, {}).items()}
    if absent := [str(file) for file in files.values() if not file.exists()]:
        print(f"{name}: skipped, for want of {absent[0]}")
        return False
    if (out / "report.html").exists() and files:
        return True  # A finished study returns at once, but an analysis would start again.
    settings = [f"{key}={file}" for key, file in files.items()]
    settings += [] if full else SHORT.get(name, [])
    options = [part for setting in settings for part in ("--set", setting)]
    command = [sys.executable, "-m", "copulax", "run", name, "--out", out, *options]
    done = subprocess.run(command + extra * (not files), capture_output=True, text=True)
    print(f"{name}: {done.stderr.splitlines()[-1] if done.returncode else 'done'}", flush=True)
    return done.returncode == 0


def cost(out):
    record = json.loads((out / "run.json").read_bytes())
    seconds = sum(run.get("seconds", 0) for run in record["runs"])
    return {
        "replicates": json.loads((out / "config.json").read_bytes()).get("replicates"),
        "seconds": round(seconds),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(catalogue.shipped()), metavar="CONFIG")
    parser.add_argument("--full", action="store_true", help="run the configs as they are shipped")
    parser.add_argument("--out", type=Path, help="by default results/thesis or results/thesis-full")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the studies on a Dask cluster")
    given = parser.parse_args()
    out = given.out or Path("results/thesis" + "-full" * given.full)
    extra = ["--scheduler", given.scheduler] if given.scheduler else []
    finished = [name for name in given.names if run(name, out / name, given.full, extra)]
    print(pd.DataFrame({name: cost(out / name) for name in finished}, dtype=object).T.fillna(""))
    if tables := [table for name in finished for table in compare(name, out / name)]:
        figures = pd.concat(tables)
        figures.to_csv(out / "figures.csv", index=False)
        print(
            agreement(figures).to_string(na_rep=""),
            f"Each figure is in {out / 'figures.csv'}",
            sep="\n",
        )
