"""Score vine regressions on Ontario's temperatures, one month ahead.

    python experiments/ontario.py ontario.csv

The defaults were chosen by the cross-validation here, which uses the training years only.
Scores are over station-years without a gap.
"""

import sys

import numpy as np
import pandas as pd

import copulax as cx
from copulax.copulas.families import FAMILIES
from copulax.studies import catalogue
from copulax.studies.config import load_config

cx.enable_x64()

CANDIDATES = {
    "no dependence": {"trees": 0},
    "gaussian, unshrunk": {"families": "gaussian", "shrinkage": False},
    "default": {},
}


def score(fit, rows):
    rows = rows[rows.groupby(["station", "year"]).temperature.transform("count") == 12]
    prediction = fit.predict(rows, level=0.9)
    errors = (rows.temperature - prediction["mean"]).abs()
    covered = rows.temperature.between(prediction.lower, prediction.upper)
    return np.array([errors.mean(), covered.mean(), errors.groupby(rows.station).mean().mean()])


def main(path):
    config, frame = load_config(catalogue.locate("ontario"), [f"data={path}"]), pd.read_csv(path)
    new, later = (
        frame.station.isin(config.holdout.subjects),
        frame.year >= config.holdout.from_block,
    )
    training = frame[~new & ~later]
    folds = [training.year.isin(years) for years in np.array_split(training.year.unique(), 5)]

    def fit(rows, options):
        return cx.fit_longitudinal(
            rows, config.formula, subject="station", block="year", time="month", **options
        )

    printed = load_config(catalogue.locate("ontario-thesis"), [f"data={path}"]).model.arguments()
    selected = {"criterion": "aic", "families": FAMILIES.keys() - {"tawn"}, "method": "two-stage"}
    others = {
        "the thesis's vine": printed,
        "the thesis's vine, simultaneous": printed | {"method": "simultaneous"},
        "selected by AIC": selected,
        "selected by AIC, simultaneous": selected | {"method": "simultaneous"},
    }
    print("Scores are the MAE, the coverage of 90% intervals, and the mean of the stations' MAEs.")
    for name, options in (CANDIDATES | others).items():
        result = fit(training, options)
        print(f"{name}: {result}")
        print("  later years      ", score(result, frame[~new & later]).round(3))
        print("  new stations     ", score(result, frame[new & ~later]).round(3))
        if name in CANDIDATES:
            scores = [score(fit(training[~fold], options), training[fold]) for fold in folds]
            print("  cross-validation ", np.mean(scores, axis=0).round(3))


if __name__ == "__main__":
    main(sys.argv[1])
