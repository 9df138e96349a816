"""Pólya tree regression beside a quantile forest and NGBoost, both at their default settings.

    python experiments/benchmark_polya_regression.py accuracy|power-plant|divergence|speed|scale

accuracy     CRPS and coverage on public data sets, by cross-validation
power-plant  scores on the thesis's split, and with whole vacuum values held out
divergence   K-L divergences in four of the thesis's settings
speed        fit plus prediction on the power plant
scale        time and peak memory for 100,000 rows and 10,000 queries

Needs the extra `benchmark`, and COPULAX_DATA for the first, second and fourth.
"""

import os
import resource
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from timing import compare

import copulax as cx
from copulax import polya

cx.enable_x64()
KEY = jax.random.key(0)
LEVELS = (np.arange(200) + 0.5) / 200


def ours(x, y, new):
    return np.asarray(polya.regress(KEY, x, y).predict(new).icdf(LEVELS[:, None])).T


def forest(x, y, new):
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(n_jobs=-1, random_state=0)
    return model.fit(x, y).predict(new, quantiles=list(LEVELS))


def leafy_forest(x, y, new):
    """Five rows a leaf, as Meinshausen advises, which usually scores better."""
    from quantile_forest import RandomForestQuantileRegressor

    options = {"min_samples_leaf": 5, "max_samples_leaf": None, "max_features": 0.5}
    model = RandomForestQuantileRegressor(n_jobs=-1, random_state=0, **options)
    return model.fit(x, y).predict(new, quantiles=list(LEVELS))


def ngboost(x, y, new):
    from ngboost import NGBRegressor

    law = NGBRegressor(verbose=False, random_state=0).fit(x, y).pred_dist(new)
    return law.dist.ppf(LEVELS[:, None]).T


MODELS = {"copulax": ours, "forest": forest, "leafy forest": leafy_forest, "ngboost": ngboost}


def scores(quantiles, y):
    """Every model is scored alike, from the same 200 quantiles."""
    gaps = quantiles - y[:, None]
    lower, upper = quantiles[:, 9:11].mean(axis=1), quantiles[:, -11:-9].mean(axis=1)
    return {
        "crps": 2 * np.mean(gaps * ((gaps > 0) - LEVELS)),
        "coverage": np.mean((lower <= y) & (y <= upper)),
    }


def read(name):
    return pd.read_csv(Path(os.environ["COPULAX_DATA"]) / name)


def split(frame, response):
    return frame.drop(columns=response).to_numpy(float), frame[response].to_numpy(float)


def data_sets():
    from sklearn.datasets import load_diabetes
    from statsmodels import datasets

    yield "lidar", split(read("lidar/lidar.csv"), "logratio")
    yield "engel", split(datasets.engel.load_pandas().data, "foodexp")
    yield "vertebral", split(read("vertebral/vertebral.csv").drop(columns="class"), "LL")
    yield "star98", split(datasets.star98.load_pandas().data.iloc[:, 2:14], "PERSPENK")
    yield "diabetes", load_diabetes(return_X_y=True)
    yield "uranium", split(read("uranium/uranium.csv"), "U")
    yield "rajan", split(read("rajan/rajan.csv"), "debtratio")
    yield "sp600", split(read("sp_indices/sp600.csv").drop(columns="date"), "return")


def accuracy():
    for name, (x, y) in data_sets():
        fold = np.random.default_rng(0).permutation(len(y)) % 5
        if name == "sp600":  # A time series is split in time.
            fold = 1 * (np.arange(len(y)) < 0.8 * len(y))
        tested = [fold == k for k in range(5 if len(y) < 1000 else 1)]
        observed, table = np.concatenate([y[test] for test in tested]), {}
        for label, model in MODELS.items():
            quantiles = np.vstack([model(x[~test], y[~test], x[test]) for test in tested])
            table[label] = scores(quantiles, observed)
        print(f"{name} {x.shape}\n{pd.DataFrame(table).round(4)}\n", flush=True)


def power_plant():
    frame = read("ccpp/ccpp_sheet5.csv")
    x, y = split(frame, "PE")
    values = np.random.default_rng(0).permutation(frame["V"].unique())
    splits = {"rows": frame.index >= 6000, "vacuum values": frame["V"].isin(values[:235])}
    for name, test in splits.items():
        quantiles = {label: model(x[~test], y[~test], x[test]) for label, model in MODELS.items()}
        table = pd.DataFrame({label: scores(each, y[test]) for label, each in quantiles.items()})
        print(f"Holding out {name}\n{table.round(3)}\n", flush=True)


def divergence():
    from copulax.studies.density_settings import Truth

    methods = {
        "default": lambda key, x, y: polya.regress(key, x, y),
        "simulation": lambda key, x, y: thesis(key, x, y, eta=eta, preset="simulation"),
        "written": lambda key, x, y: thesis(key, x, y, eta=0.3),
    }

    def thesis(key, x, y, **options):
        return polya.regress(key, x, y, method="thesis", **options)

    for name, eta in {"6.1.1": 0.2, "6.1.3": 0.3, "6.1.5": 0.4, "6.3.3": 0.3}.items():  # noqa: B007
        truth = Truth(name[:3], int(name[-1]))
        for rows in 500, 2500:
            table = []
            for keys in jax.random.split(jax.random.key(2020), (12, 3)):
                training, (x, y) = truth.simulate(keys[0], rows), truth.simulate(keys[1], 2048)
                laws = {label: fit(keys[2], *training).predict(x) for label, fit in methods.items()}
                ratios = {k: truth.log_prob(x, y) - law.log_prob(y) for k, law in laws.items()}
                table.append(pd.DataFrame(ratios).replace(np.inf, np.nan).mean())
            cells = pd.DataFrame(table).agg(["mean", "sem"])
            print(
                name, rows, *(f"{k} {m:.3f} ({s:.3f})" for k, (m, s) in cells.items()), flush=True
            )


def speed():
    x, y = split(read("ccpp/ccpp_sheet5.csv"), "PE")
    data = x[:6000], y[:6000], x[6000:]
    for label in "ngboost", "forest":
        peer = MODELS[label]
        compare(f"power plant, against {label}", lambda: ours(*data), lambda p=peer: p(*data), 2)


def scale():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(110_000, 10))
    mean = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    y = mean + rng.normal(size=len(x))
    start = time.perf_counter()
    law = polya.regress(KEY, x[:100_000], y[:100_000]).predict(x[100_000:])
    score = -float(law.log_prob(y[100_000:]).mean())
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"Friedman 1, ten covariates: {seconds:.0f} s ({time.process_time():.0f} s of CPU),",
        end=" ",
    )
    print(f"{usage.ru_maxrss / 2**20:.2f} GiB, NLL {score:.3f} (the truth has 1.419)")


if __name__ == "__main__":
    parts = (accuracy, power_plant, divergence, speed, scale)
    chosen = {part.__name__.replace("_", "-"): part for part in parts}
    if len(sys.argv) != 2 or sys.argv[1] not in chosen:
        sys.exit(__doc__)
    chosen[sys.argv[1]]()
