"""The studies and analyses of conditional densities, and the rivals in them."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.nonparametric.kernel_regression import KernelReg

import copulax as cx
from copulax.studies import catalogue, density_baselines
from copulax.studies.config import load_config
from copulax.studies.density_settings import Truth
from copulax.studies.launch import launch
from copulax.studies.tail_free import tail_free


def run(name, out, *overrides):
    design = load_config(catalogue.locate(name), overrides)
    _, tables = launch(design, name, out, lambda *_: None)
    return pd.read_csv(out / "summary.csv"), tables


def test_the_measures_match_closed_forms():
    @jax.jit
    def measures(key):
        truth = Truth("6.4", 5)
        x, y = truth.simulate(key, 4000)
        queries = jax.numpy.vstack([x, truth.grid()[0]])
        centres = jax.numpy.where(queries <= 0.5, 2, 6)
        shifted = ((8 * queries - centres) ** 2).sum(axis=1) + 2.5
        return truth.distances(
            density_baselines.NormalLaw(shifted, 1 + 0 * shifted), x, y, 3 * y - 9
        )

    kl, mise, grid_kl, grid_mise, outside = measures(jax.random.key(0))
    assert abs(kl - 0.125) < 4 * 0.5 / np.sqrt(4000) and outside == 0
    assert_allclose(grid_kl, 0.125, rtol=1e-3)
    assert_allclose([mise, grid_mise], (1 - np.exp(-1 / 16)) / np.sqrt(np.pi), rtol=1e-3)


def test_the_study_gives_the_known_divergences(tmp_path):
    overrides = "cases=[3]", "replicates=8", "preset=simulation", "methods=['gaussian']"
    summary, tables = run("polya-regression-quick", tmp_path, *overrides)
    kl = summary[summary["measure"] == "kl"].set_index("method")["mean"]
    assert abs(kl["gaussian 0.3"] - 0.221) < 0.03  # Table E.7.
    assert_allclose(tables["K-L divergence"]["6.3.3"], kl)
    assert len(load_config(catalogue.locate("polya-regression")).conditions()) == 20


@pytest.fixture(scope="module")
def bimodal():
    rng = np.random.default_rng(0)
    x, sign = rng.uniform(size=(600, 1)), rng.choice([-2.5, 2.5], 600)
    y = 8 * x[:, 0] ** 2 + sign + rng.normal(size=600)
    true = np.log(stats.norm.pdf(y - 8 * x[:, 0] ** 2, [[-2.5], [2.5]]).mean(axis=0))
    return (x[:300], y[:300], x[300:]), y[300:], true[300:]


def test_the_kernel_estimate_has_the_mean_of_nadaraya_and_watson(bimodal):
    x, y, queries = bimodal[0]
    peer = KernelReg(y, x, "c", "lc", bw=[(4 / 900) ** 0.2 * x.std()], rng=0)
    law = density_baselines.kernel(x, y, queries, joint=False)
    assert_allclose(law.mean, peer.fit(queries)[0], atol=1e-6)


def test_the_tail_free_process_finds_two_modes(bimodal):
    data, y, true = bimodal
    law = tail_free(jax.random.key(0), *data, degree=2)
    assert np.mean(true - law.log_prob(y)) < 0.15  # A normal law would give 0.33.


def test_an_analysis_of_a_users_table(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose (mg)": rng.uniform(size=80), "site": list("ab") * 40})
    table["=y"] = 3 * table["dose (mg)"] + (table["site"] == "a") + 0.1 * rng.normal(size=80)
    table.loc[0, "=y"] = np.nan
    table.to_csv(tmp_path / "table.csv", sep=";", decimal=",", index=False)
    settings = f"data={tmp_path / 'table.csv'}", "response='=y'", "covariates=['dose (mg)','site']"
    settings += "holdout={after_row=60}", "models={line={method='linear'}}"
    summary, _ = run("power-plant-vacuum", tmp_path / "out", *settings)
    predictions = pd.read_csv(tmp_path / "out" / "predictions.csv")
    design = np.column_stack([np.ones(80), table["dose (mg)"], table["site"] == "a"])
    fitted = design @ np.linalg.lstsq(design[1:60], table["=y"][1:60])[0]
    assert list(predictions["line"]) == [2, *range(62, 82)] and list(summary["responses"]) == [20]
    assert_allclose(predictions["mean"], fitted[predictions["line"] - 2])
    assert (tmp_path / "out" / "densities.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(cx.InputError, match="takes no eta"):
        run("power-plant-vacuum", tmp_path / "bad", *settings, "models.line.eta=0.3")
    table.assign(site="12%").to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(cx.InputError, match="line 2 has '12%'"):
        run("power-plant-vacuum", tmp_path / "spaced", *settings)


@pytest.mark.thorough
def test_the_power_plant(data_folder, tmp_path):
    models = (
        "models={default={}, PTNN={method='thesis',eta=0.85}, PT={method='joint-tree',levels=6}}"
    )
    data = f"data={data_folder / 'ccpp' / 'ccpp_sheet5.csv'}"
    scores = run("power-plant", tmp_path / "rows", data, models)[0].set_index("model")
    assert_allclose(scores.loc["PTNN", ["mae", "rmse"]], [3.203, 4.115], atol=0.01)
    assert list(scores.loc["PTNN", ["outside", "empty"]]) == [1, 5]
    assert scores.mae["default"] <= 1.95 and scores.nll["default"] <= 2.32
    assert 0.87 <= scores.coverage["default"] <= 0.92
    assert scores.mae["PT"] < 5  # Ignoring the covariates gives 14.8.
