"""An analysis with baselines, run on a user's own table."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from typer.testing import CliRunner

from copulax.cli import app
from copulax.studies.config import load_config

RHO = 0.8
ANALYSIS = """
kind = "longitudinal-analysis"
data = "panel.csv"
subject = "model"
block = "year"
time = "season"
formula = "y ~ x"
model = { copulas = [{ times = [1, 2], family = "gaussian" }], trees = 1, method = "two-stage" }
holdout = { subjects = ["new"], from_block = 2020 }
"""
COMPARISON = r"""
horizons = { next = {}, two = { ahead = 2 }, rest = { origin = 1 } }
[baselines]
margins = {}
'$\AR_$' = { formula = "y ~ x + season", order = [1, 0, 0] }
own = { order = [1, 0, 0], per_subject = true }
"""


def panel():
    """Errors are AR(1) across seasons and years. The subject "late" has 3 training responses."""
    rng, subjects = np.random.default_rng(0), [*"abcdef", "late", "new"]
    keys = [subjects, range(2000, 2030), [1, 2, 3]]
    frame = pd.MultiIndex.from_product(keys, names=["model", "year", "season"]).to_frame(False)
    errors = lfilter([1], [1, -RHO], rng.normal(size=(len(subjects), 140)))[:, 50:]
    frame["x"] = rng.normal(size=len(frame))
    frame["y"] = frame.season + 2 * frame.x + errors.ravel()
    absent = ((frame.model == "late") & (frame.year < 2019)) | (frame.year == 2025)
    return frame[~absent].sample(frac=1, random_state=0)


def run(folder, frame, *overrides):
    frame.to_csv(folder / "panel.csv", index=False)
    (folder / "config.toml").write_text(ANALYSIS + COMPARISON)
    arguments = ["run", str(folder / "config.toml"), "--out", str(folder / "out")]
    arguments += [f"--set={override}" for override in overrides]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(folder / "cache"))
        return CliRunner().invoke(app, arguments, catch_exceptions=False)


def forecasts(folder):
    keys = ["horizon", "model", "subject", "block", "time"]
    return pd.read_csv(folder / "out/forecasts.csv").set_index(keys).sort_index()


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    return folder, run(folder, panel())


def test_a_time_series_looks_back_as_far_as_the_horizon_makes_it(first_run):
    sd = forecasts(first_run[0]).sd.xs((r"$\AR_$", "a"), level=["model", "subject"])
    rho = pd.read_csv(first_run[0] / "out/baselines.csv")["ar.L1"][0]
    # The year 2025 is absent from the file, so 2026 starts three steps further from its history.
    steps = {("next", 2021): [1, 1, 1], ("two", 2021): [2, 2, 2], ("rest", 2021): [1, 2]}
    for key, counts in (steps | {("next", 2026): [4, 1, 1]}).items():
        growth = np.sqrt((1 - rho ** (2 * np.array(counts))) / (1 - rho**2))
        assert_allclose(sd[key], sd["next", 2021, 1] * growth)
    assert_allclose([rho, sd["next", 2021, 1]], [RHO, 1], atol=0.08)


def test_failures_are_reported_and_models_share_their_rows(first_run):
    folder, result = first_run
    assert result.exit_code == 0 and "own: 1 of 7 fits failed" in result.stderr
    status = pd.read_csv(folder / "out/baselines.csv").set_index("subject").status
    assert status["late"].startswith("failed: 3 training") and status["a"] == "converged"

    table = pd.read_csv(folder / "out/comparison.csv").set_index(["horizon", "held_out", "model"])
    later = table.sort_index().loc["next", "later blocks"]
    assert later[["subjects", "responses", "left_out"]].to_numpy().tolist() == [[6, 162, 27]] * 4
    assert later.mae[r"$\AR_$"] < later.mae["vine"] < later.mae["margins"]
    assert_allclose(later.ties["margins"], 2 / 3)  # The vine joins only the second season.
    assert ("next", "new subjects", "own") not in table.index
    for name in ("run-chart.png", "box-plots.png"):
        assert (folder / "out" / name).read_bytes().startswith(b"\x89PNG")


def test_no_model_looks_ahead(first_run, tmp_path):
    frame = panel()
    frame.loc[(frame.year == 2022) & (frame.season == 2), "y"] += 5
    run(tmp_path, frame)
    moved = (forecasts(tmp_path)["mean"] - forecasts(first_run[0])["mean"]).abs() > 1e-9
    first = {
        name: min(rows.index.droplevel([0, 1, 2])) for name, rows in moved[moved].groupby("horizon")
    }
    assert first == {"next": (2022, 3), "two": (2023, 1)}  # In "rest", a later value replaces it.


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("holdout={}", "needs held-out rows"),
        ("baselines.vine={}", "Choose another name"),
        ("baselines.own.order=[0,0,0]", "per_subject needs an order"),
        ("baselines.own.seasonal_order=[1,0,0,1]", "period must be at least 2"),
        ("baselines.own.seasonal_order=[1,0,0,365]", "reach back 60"),
        ("baselines.own.formula=log(y) ~ x", "same response"),
        ("baselines.own.formula=y ~ z", "no column 'z'"),
        ("baselines.margins.formula=y ~ x + I(2 * x)", "baselines.margins: The training rows"),
        ("horizons.rest.origin=3", "left to predict at the horizon rest"),
    ],
)
def test_a_mistake_is_named(tmp_path, override, message):
    result = run(tmp_path, panel(), override)
    assert result.exit_code == 1 and message in result.stderr


def test_a_config_resolves_to_itself(first_run):
    folder = first_run[0]
    stored = json.loads((folder / "out/config.json").read_text())
    assert load_config(folder / "out/config.json").model_dump(mode="json") == stored
