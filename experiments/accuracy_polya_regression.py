"""Pólya tree regression beside quantile forests and NGBoost. Prints Markdown tables.

    python experiments/accuracy_polya_regression.py PART

accuracy     CRPS and coverage on public data sets
power-plant  the same on the thesis's split, and with whole vacuum values held out
divergence   K-L divergences in four of the thesis's settings

Needs the extra `benchmark`, and COPULAX_DATA.
"""

import functools
import os
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import copulax as cx
from copulax import polya

cx.enable_x64()
KEY = jax.random.key(0)
LEVELS = (np.arange(200) + 0.5) / 200


def ours(x, y, new, **options):
    return np.asarray(polya.regress(KEY, x, y, **options).predict(new).icdf(LEVELS[:, None])).T


def forest(x, y, new, **options):
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(n_jobs=-1, random_state=0, **options)
    return model.fit(x, y).predict(new, quantiles=list(LEVELS))


def ngboost(x, y, new):
    from ngboost import NGBRegressor

    law = NGBRegressor(verbose=False, random_state=0).fit(x, y).pred_dist(new)
    return law.dist.ppf(LEVELS[:, None]).T


MODELS = {
    "copulax": ours,
    "Forest": forest,
    "Forest, leaves of 5": functools.partial(
        forest, min_samples_leaf=5, max_samples_leaf=None, max_features=0.5
    ),
    "NGBoost": ngboost,
}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def read(name):
    return pd.read_csv(Path(os.environ["COPULAX_DATA"]) / name)


def split(frame, response):
    return frame.drop(columns=response).to_numpy(float), frame[response].to_numpy(float)


def data_sets():
    from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
    from statsmodels import datasets

    def table(name):
        return getattr(datasets, name).load_pandas().data

    yield "lidar", split(read("lidar/lidar.csv"), "logratio")
    yield "diabetes", load_diabetes(return_X_y=True)
    yield "wine", split(load_wine(as_frame=True).data, "alcohol")
    cells = load_breast_cancer(as_frame=True).data
    yield "breast cancer", split(cells.filter(regex="^mean|worst area"), "worst area")
    yield "modechoice", split(table("modechoice").drop(columns="individual"), "invc")
    yield "anes96", split(table("anes96").drop(columns="popul"), "age")
    yield "fair", split(table("fair"), "affairs")
    weather = read("ontario/ontario_gen2_1978_2017.csv").drop(columns=["station", "flag"])
    yield "ontario", split(weather.dropna().sample(5000, random_state=0), "temperature")


def contest(name, x, y, tests):
    """A row of CRPS (coverage). Every model is scored alike, from the same 200 quantiles."""
    observed, cells = np.concatenate([y[test] for test in tests]), []
    for model in MODELS.values():
        gaps = np.vstack([model(x[~test], y[~test], x[test]) for test in tests]) - observed[:, None]
        covered = (gaps[:, 9:11].mean(axis=1) <= 0) & (gaps[:, -11:-9].mean(axis=1) >= 0)
        cells.append((2 * np.mean(gaps * ((gaps > 0) - LEVELS)), covered.mean()))
    marks = ["**" * (cell == min(cells)) for cell in cells]
    texts = (f"{m}{crps:#.4g}{m} ({c:.2f})" for m, (crps, c) in zip(marks, cells, strict=True))
    row(name, f"{len(x):,} × {x.shape[1]}", *texts)


def accuracy():
    header("Data", "Size", *MODELS)
    for name, (x, y) in data_sets():
        fold = np.random.default_rng(0).permutation(len(y)) % 3
        contest(name, x, y, [fold == k for k in range(3 if len(y) < 1000 else 1)])


def power_plant():
    frame = read("ccpp/ccpp_sheet5.csv")
    values = np.random.default_rng(2020).permutation(frame["V"].nunique())[
        frame["V"].factorize()[0]
    ]
    header("Held out", "Size", *MODELS)
    for name, test in {"Rows": frame.index >= 6000, "Vacuum values": values < 235}.items():
        contest(name, *split(frame, "PE"), [test])


def divergence():
    from copulax.studies.density_settings import Truth

    def divergences(keys, truth, rows, eta):
        training, (x, y) = truth.simulate(keys[0], rows), truth.simulate(keys[1], 2048)
        thesis = {"method": "thesis", "eta": 0.3}
        for options in {}, thesis | {"eta": eta, "preset": "simulation"}, thesis:
            law = polya.regress(keys[2], *training, **options).predict(x)
            ratios = np.asarray(truth.log_prob(x, y) - law.log_prob(y))
            yield ratios[ratios < np.inf].mean()

    header("Case", "n", "Default", "Simulation preset", "As written, η = 0.3")
    replicates = jax.random.split(jax.random.key(2020), (12, 3))
    for name, eta in {"6.1.1": 0.2, "6.1.3": 0.3, "6.1.5": 0.4, "6.3.3": 0.3}.items():
        truth = Truth(name[:3], int(name[-1]))
        for rows in 500, 2500:
            table = pd.DataFrame([list(divergences(keys, truth, rows, eta)) for keys in replicates])
            row(name, rows, *(f"{each.mean():.3f} ± {each.sem():.3f}" for _, each in table.items()))


if __name__ == "__main__":
    parts = (accuracy, power_plant, divergence)
    chosen = {part.__name__.replace("_", "-"): part for part in parts}
    if len(sys.argv) == 2 and sys.argv[1] in chosen:
        chosen[sys.argv[1]]()
    else:
        sys.exit(__doc__)
