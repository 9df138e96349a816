"""The Bayesian studies against theory, and the Vertebral Column analyses against the thesis."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import copulax as cx
from tests.studies.test_designs import run, shipped

PAIR = 'pairs=[["DS", "PI"]]'


@pytest.fixture
def vertebral(data_folder):
    return f"data={data_folder / 'vertebral' / 'vertebral.csv'}"


@pytest.mark.thorough
def test_pooling_alike_clusters_beats_their_own_fits(tmp_path):
    alike = 'families=["gaussian"]', f"taus={[1 / 3] * 6}", 'only=["50"]', "lengths=[4]"
    summary = run(shipped("hierarchical-many", *alike, "draws=400"), tmp_path)[0]
    summary = summary.set_index(["method", "parameter"])
    rho = summary.loc["mle"].filter(like="rho", axis=0)
    assert_allclose(rho[["ese", "ase"]].mean(), 0.75 / np.sqrt(50 * 1.25), rtol=0.15)
    overall = summary.xs("tau", level="parameter")
    assert overall.rmse_ratio["default"] < 0.8 and overall.ecp.min() > 0.9
    assert summary.failed.max() == 0


def test_far_apart_groups_are_found_in_every_replicate(tmp_path):
    copulas = 'scenarios.high-100.copulas=["gaussian 0.9", "gaussian -0.8", "gaussian 0.9"]'
    design = shipped("grouping", copulas, 'only=["high-100"]', 'candidates=["gaussian"]')
    summary = run(design, tmp_path)[0].set_index(["method", "cluster"])
    overall = summary.loc["grouped", "all"]
    assert overall.rfp == overall.msp == 0 and overall.cgp > 0.9
    assert abs(overall.tau_ecp - 0.95) < 0.03
    errors = summary.ase["grouped"] / summary.ase["aic"]
    assert_allclose(errors[["1", "2"]], [0.5**0.5, 1], atol=0.03)


@pytest.mark.thorough
def test_the_margins_are_those_of_table_b_6(vertebral, tmp_path):
    summary = run(shipped("vertebral-margins", vertebral), tmp_path)[0]
    found = summary.set_index(["cluster", "column"])[["mean", "sd", "skew"]]
    assert_allclose(found.loc["Hernia", "PI"], [47.711, 10.581, 0.238], atol=2e-3)
    assert_allclose(found.loc["Normal", "DS"], [2.583, 6.043, 0.410], atol=2e-3)


def test_the_groups_are_those_of_table_4_6(vertebral, tmp_path):
    run(shipped("vertebral-groups", vertebral, "bootstrap=20"), tmp_path)
    groups = pd.read_csv(tmp_path / "groups.csv").set_index("family")
    assert_allclose(groups.theta[["gaussian", "frank", "joe"]], [0.128, 3.451, 1.481], atol=2e-3)
    assert groups.clusters.sum() == 12 and np.all(groups.bootstrap_se > 0)


def test_an_analysis_pools_a_users_table(tmp_path):
    generator = np.random.default_rng(0)
    x = generator.multivariate_normal([10, 20], [[1, 0.6], [0.6, 1]], 600)
    frame = pd.DataFrame(x, columns=["DS", "PI"]).assign(**{"class": np.tile(["=a", "b"], 300)})
    frame.to_csv(tmp_path / "own.csv", index=False)
    options = [f"data={tmp_path / 'own.csv'}", PAIR, "families={}", "family=gaussian"]
    options += ['margins=[{family="normal"}]', 'methods=["mle", "default"]']
    summary = run(shipped("vertebral", *options), tmp_path / "out")[0]
    rho = summary[summary.parameter == "rho"].set_index(["method", "cluster"]).estimate
    own = [np.corrcoef(x[k::2].T)[0, 1] for k in range(2)]
    assert list(rho["mle"].index) == ["'=a", "b"]
    assert_allclose([rho["mle"], rho["normal"]], [own, own], atol=1e-5)
    assert_allclose(rho["default"], own, atol=0.03)

    frame.astype(object).replace(x[4, 0], "high").to_csv(tmp_path / "own.csv", index=False)
    with pytest.raises(cx.InputError, match="'DS' should hold numbers, but line 6 has 'high'"):
        run(shipped("vertebral", *options), tmp_path / "bad")
