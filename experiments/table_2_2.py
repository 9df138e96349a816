"""Set a run of the `table-2-2` config beside the thesis's printed figures.

    copulax run table-2-2 --out results/table-2-2
    python experiments/table_2_2.py results/table-2-2

z is the difference, less half a printed unit, over the Monte Carlo error of both studies.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

PRINTED_REPLICATES = 500
PARAMETERS = [
    *(f"{term}[{time}]" for term in ("beta0", "beta1", "beta2", "sigma") for time in range(1, 5)),
    *("clayton.theta[1,2]", "gumbel.theta[1,3]", "gaussian.rho[1,4]"),
    *("frank.theta[2,3]", "gaussian.rho[2,4]", "frank.theta[3,4]"),
]
# Zhuang (2020), Table 2.2, Methods 3 and 4, in thousandths.
PRINTED = {
    "simultaneous": {
        "ese": "86 88 90 90 6 5 5 6 16 17 18 19 39 42 44 46 241 111 6 241 9 185",
        "ase": "89 91 91 94 6 5 5 6 17 18 19 20 41 44 45 48 235 105 6 252 8 185",
        "ecp": "948 955 955 958 950 958 958 958 955 958 950 948 953 943 953 955 "
        "945 950 935 948 955 953",
    },
    "two-stage": {
        "ese": "119 116 121 123 31 30 32 33 13 12 11 10 53 54 57 58 253 129 7 274 10 222",
        "ase": "119 119 119 119 31 31 31 31 13 12 11 11 56 55 58 60 249 121 7 306 10 247",
        "ecp": "945 955 945 953 948 938 960 958 953 948 950 955 945 953 953 950 "
        "935 935 935 885 918 945",
    },
}


def compare(summary):
    for method, metrics in PRINTED.items():
        ours = summary[summary.method == method].set_index("parameter").loc[PARAMETERS]
        for metric, text in metrics.items():
            printed = np.array(text.split(), float) / 1000
            error = ours[f"{metric}_mcse"]
            theirs = error * np.sqrt(ours.replicates / PRINTED_REPLICATES)
            if metric == "ecp":
                theirs = np.sqrt(printed * (1 - printed) / PRINTED_REPLICATES)
            gap = ours[metric] - printed
            z = np.sign(gap) * np.maximum(gap.abs() - 0.0005, 0) / np.hypot(error, theirs)
            columns = {"ours": ours[metric], "printed": printed, "z": z}
            yield pd.DataFrame({"method": method, "metric": metric} | columns)


if __name__ == "__main__":
    table = pd.concat(compare(pd.read_csv(Path(sys.argv[1]) / "summary.csv")))
    print(table.round(4).to_string())
    print(f"\n{(table.z.abs() <= 2).sum()} of {len(table)} figures have |z| ≤ 2. The others:")
    print(table[table.z.abs() > 2].round(4).to_string())
