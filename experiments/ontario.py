"""Ontario's temperatures: the thesis's tables, and the choice of the default vine.

    copulax run ontario-tables --set data=ontario.csv --out results/ontario
    python experiments/ontario.py results/ontario    # Sets a run beside the printed tables.
    python experiments/ontario.py ontario.csv        # Scores several vines, one month ahead.

The defaults were chosen by the cross-validation here, which uses the training years only.
Scores are over station-years without a gap.
"""

import ast
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import copulax as cx
from copulax.copulas.families import FAMILIES
from copulax.studies import catalogue
from copulax.studies.config import load_config
from copulax.studies.longitudinal_comparison_scores import average, score_subjects

cx.enable_x64()

CANDIDATES = {
    "no dependence": {"trees": 0},
    "gaussian, unshrunk": {"families": "gaussian", "shrinkage": False},
    "default": {},
}

MODELS = ["vine", "MRM", "LRM", "AR", "SARIMA"]
TASKS = {
    "2.9": ("short-term", "new subjects"),
    "2.10": ("short-term", "later blocks"),
    "2.11": ("mid-term", "new subjects"),
    "2.12": ("mid-term", "later blocks"),
}
# Each table's means over stations, by model: MAE / standard error / the vine's outperformance.
MEANS = [
    "1.704 1.893 3.398 2.357 / 1.971 2.185 4.056 2.689 / nan 0.616 0.729 0.653",
    "1.951 1.969 3.179 2.202 2.056 / 2.014 2.193 4.013 2.707 2.242 / nan 0.560 0.646 0.568 0.562",
    "1.593 1.679 2.927 2.134 / 1.597 1.907 4.056 2.641 / nan 0.537 0.701 0.677",
    "1.698 1.710 2.545 1.915 1.979 / 1.578 2.541 4.013 2.832 2.221 / nan 0.547 0.629 0.561 0.593",
]
# The MAEs of Table 2.9.
NEW_STATIONS = {
    "BIG TROUT LAKE": (1.916, 2.085, 4.127, 3.144),
    "SIOUX LOOKOUT": (1.908, 2.243, 3.840, 2.901),
    "BEATRICE": (1.441, 1.555, 2.641, 1.753),
    "HARROW": (1.568, 1.658, 2.798, 1.683),
    "ATIKOKAN": (1.685, 1.923, 3.582, 2.304),
}
# Table 2.8, by month. Its longitude terms for March to September are on another basis.
MARGINS = {
    "latitude": """-1.978 -1.739 -1.429 -1.012 -0.708 0.681
        -0.626 -0.685 -0.877 -0.918 -1.275 -1.764""",
    "year": "0.101 0.043 0.021 0.025 0.007 0.075 0.010 0.025 0.074 0.048 0.042 0.068",
    "sigma": "3.204 3.164 2.207 1.944 1.939 1.578 1.417 1.482 1.335 1.518 2.085 3.324",
}
# Tables A.10 and A.11: two months, and their copula's parameters as VineCopula gives them.
DEPENDENCE = """
1,2 3.035 0.078; 1,3 1.647 0.263; 1,4 0.311; 1,5 0.120; 1,7 0.253; 1,8 0.375; 1,9 -0.735;
1,10 -0.248; 2,3 1.804 0.860; 2,4 0.544; 2,6 0.101; 2,7 0.055; 2,8 0.201; 2,9 1.796 0.115;
2,10 1.152; 2,11 1.519 0.256; 2,12 1.405 0.084; 3,4 0.156 3.674; 3,5 0.419; 3,7 0.100;
3,8 -1.728 0.075; 3,10 1.059 0.164; 3,11 1.392 0.271; 3,12 0.023 5.077; 4,5 1.934 0.248;
4,6 0.230 12.932; 4,7 0.268; 4,10 -0.188; 4,11 1.678 0.819; 4,12 0.209; 5,7 0.191;
5,8 1.461 0.168; 5,10 0.106; 5,12 1.080; 6,7 0.548; 6,8 1.352 0.525; 6,9 1.962; 6,10 0.884;
6,11 -1.113; 7,8 1.108 0.310; 7,9 0.316; 7,10 -1.133; 7,11 1.136; 7,12 -1.037; 8,10 1.334 0.348;
8,12 -0.224 10.113; 9,10 1.216; 9,11 1.581 0.152; 10,11 1.611 0.054; 10,12 -0.138;
11,12 1.688 0.958
"""


def numbers(text):
    return np.array(text.split(), float)


def beside(title, found, printed):
    pair = {"found": found.reindex_like(printed), "printed": printed}
    table = pd.concat(pair, axis=1).swaplevel(axis=1)
    print(f"\n{title}\n{table[list(printed)].round(3).to_string(na_rep='')}")


def compare_estimates(folder):
    vine = pd.read_csv(folder / "vine.csv").set_index(["first", "second"])
    labels = vine.family + vine.rotation.map(lambda turn: f" {turn}" * bool(turn))
    families = labels.where(vine.family != "independence", "-").unstack(fill_value="")
    taus = vine.tau.groupby("first").agg(["min", "max"]).round(3)
    print(f"Table 2.7, with each tree's range of tau\n{families.join(taus).to_string()}")

    estimates = pd.read_csv(folder / "summary.csv").set_index("parameter").estimate
    months = range(1, 13)
    found = {term: [estimates[f"{term}[{month}]"] for month in months] for term in MARGINS}
    printed = {term: numbers(text) for term, text in MARGINS.items()}
    beside("Table 2.8", pd.DataFrame(found, months), pd.DataFrame(printed, months))

    rows = {}
    for entry in DEPENDENCE.split(";"):
        pair, *values = entry.split()
        edge = vine.loc[ast.literal_eval(pair)]
        ours = np.array(ast.literal_eval(edge.params))
        # VineCopula puts Tawn's weight last, and negates a quarter turn's first parameter.
        ours = ours[::-1] if edge.family.startswith("tawn") else ours
        ours[:1] *= -1 if edge.rotation % 180 else 1
        rows[pair] = edge.family, ours.round(3), np.array(values, float)
    table = pd.DataFrame(rows, ["family", "found", "printed"]).T
    print(f"\nTables A.10 and A.11\n{table.to_string()}")


def compare_predictions(folder):
    forecasts = pd.read_csv(folder / "forecasts.csv")
    months = forecasts.groupby(["subject", "block"]).time.transform("nunique")
    # The thesis's figures for its new stations are those of the last ten training years.
    forecasts = forecasts[(months == 12) & (forecasts.block >= 1999)]
    by_station = score_subjects(forecasts)
    means = average(by_station, forecasts).set_index(["horizon", "held_out", "model"]).sort_index()
    means["outperformance"] = means.vine_wins + means.ties
    for (name, task), text in zip(TASKS.items(), MEANS, strict=True):
        rows = dict(
            zip(["mae", "se", "outperformance"], map(numbers, text.split("/")), strict=True)
        )
        printed = pd.DataFrame(rows, MODELS[: len(rows["mae"])])
        beside(f"Table {name}: {', '.join(task)}", means.xs(task), printed)

    errors = by_station.set_index(["horizon", "held_out", "subject", "model"]).mae.sort_index()
    printed = pd.DataFrame(NEW_STATIONS, MODELS[:4]).T
    beside("Table 2.9: MAE by station", errors.xs(TASKS["2.9"]).unstack(), printed)


def score(fit, rows):
    rows = rows[rows.groupby(["station", "year"]).temperature.transform("count") == 12]
    prediction = fit.predict(rows, level=0.9)
    errors = (rows.temperature - prediction["mean"]).abs()
    covered = rows.temperature.between(prediction.lower, prediction.upper)
    return np.array([errors.mean(), covered.mean(), errors.groupby(rows.station).mean().mean()])


def compare_vines(path):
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
    if (argument := Path(sys.argv[1])).is_dir():
        compare_estimates(argument)
        compare_predictions(argument)
    else:
        compare_vines(argument)
