"""Scenarios, and the studies of selection and prediction against known truth."""

import re

import jax
import numpy as np
import pandas as pd
import pytest
import pyvinecopulib as pv
from numpy.testing import assert_allclose
from scipy import special
from statsmodels.regression.linear_model import yule_walker
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import ArmaProcess

import copulax as cx
from copulax.longitudinal.autoregression import Autoregression
from copulax.longitudinal.choice import Candidates
from copulax.longitudinal.estimation import fit_margins
from copulax.studies import catalogue
from copulax.studies.config import load_config
from copulax.studies.launch import launch
from copulax.studies.simulation import SimulationDesign
from copulax.studies.study import ScoreStudy


def shipped(name, *overrides):
    return load_config(catalogue.locate(name), overrides)


def run(design, out):
    _, tables = launch(design, "test", out, lambda *_: None)
    return pd.read_csv(out / "summary.csv"), tables


class Shifted(SimulationDesign):
    """A normal draw; the second score fails whenever that is below its mean."""

    shift: float = 0
    scale: float = 1

    def study(self):
        def score(_, z):
            return self.shift + self.scale * jax.numpy.stack([z, jax.numpy.sqrt(z) ** 2])

        return ScoreStudy(jax.random.normal, score, {"draw": ["any", "positive"]})

    def tables(self, summary):
        return {"means": summary}


def test_scenarios_inherit_and_scores_are_averaged(tmp_path):
    scenarios = {"a": {"shift": 5}, "b": {"like": "a", "scale": 2}, "c": {}}
    design = Shifted(kind="", seed=0, replicates=4000, scenarios=scenarios, only=["b", "c"])
    summary, tables = run(design, tmp_path)
    half = np.sqrt(2 / np.pi)
    assert list(tables) == ["b means", "c means"] and list(summary.scenario) == list("bbcc")
    assert np.all(np.abs(summary["mean"] - [5, 5 + 2 * half, 0, half]) < 4 * summary.mean_mcse)
    assert_allclose(summary.failed / 4000, [0, 0.5, 0, 0.5], atol=0.03)
    chunks = pd.concat(map(pd.read_csv, sorted(tmp_path.glob("chunks/*"))), ignore_index=True)
    pd.testing.assert_frame_equal(chunks, pd.read_csv(tmp_path / "replicates.csv"))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("table-2-2", 1),
        ("efficiency", 4),
        ("robustness", 4),
        ("mis-selection", 6),
        ("prediction", 12),
    ],
)
def test_shipped_studies_are_valid_and_survive_their_record(name, count):
    design = shipped(name)
    assert design.model_validate(design.model_dump(mode="json")) == design
    assert len([condition.design.model() for condition in design.conditions()]) == count


def test_copulas_as_text_are_the_same_as_tables():
    text, tables = shipped("table-2-2").model(), shipped("quickstart").model()
    assert text.labels(range(4), ["abc"] * 4) == tables.labels(range(4), ["abc"] * 4)
    assert_allclose(text.params, tables.params)


def test_each_block_follows_its_own_vine():
    design = shipped("prediction", "only=['3S']").conditions()[0].design
    vine = design.error_vine(design.model())
    copulas = {edge[:2]: c for edge, c in zip(vine.structure.edges, vine.pairs, strict=True)}
    found = [
        (copulas[edge].family, *copulas[edge].params) for edge in [(1, 2), (5, 6), (16, 19), (4, 8)]
    ]
    assert found == [("frank", 7.93), ("joe", 3.83), ("frank", 0.89), ("gaussian", 0.8)]


def test_compiled_selection_is_vinecopulibs():
    pairs = [cx.pair("clayton", 2.0, 180), cx.pair("gaussian", 0.5), cx.pair("clayton", 1.0, 90)]
    vine = cx.Vine.from_pairs(cx.Structure.cvine(3), pairs)
    u = np.array(vine.sample(jax.random.key(0), 400))
    u[:40, 2] = np.nan
    candidates = Candidates.of(["gaussian", "clayton"], True, "aic")
    copulas, _ = jax.jit(lambda u: candidates.select(vine.structure, u))(special.logit(u).T)

    families = [pv.BicopFamily.gaussian, pv.BicopFamily.clayton]
    controls = pv.FitControlsBicop(family_set=families, selection_criterion="aic")
    first = [pv.Bicop.from_data(u[:, [0, later]], controls) for later in (1, 2)]
    given = np.column_stack([c.hfunc1(u[:, [0, later]]) for later, c in enumerate(first, 1)])
    theirs = [*first, pv.Bicop.from_data(given, controls)]
    ours = candidates.vine(vine.structure, copulas).pairs
    assert [(c.family, c.rotation) for c in ours] == [(c.family.name, c.rotation) for c in theirs]
    assert_allclose([c.params[0] for c in ours], [c.parameters[0, 0] for c in theirs], rtol=1e-3)


def test_the_selection_study_counts_wrong_choices(tmp_path):
    design = shipped(
        "mis-selection",
        *("scenarios={}", "replicates=5", "subjects=200", "blocks=2"),
        *("coefficients=[[1, 2, 3], [1, 2, 3], [1, 2, 3]]", "families=['clayton']"),
        "within=['clayton_180 3', 'clayton_90 2']",
    )
    summary, tables = run(design, tmp_path)
    shares = summary.set_index(["edge", "choice"])["mean"]
    assert shares["clayton_180[1,2]", "clayton_180"] == shares["clayton_90[1,3]", "clayton_90"] == 1
    assert tables["Shares of replicates by choice"].wrong.tolist() == [0, 0, 1]


@pytest.mark.filterwarnings("ignore:yule_walker")
def test_the_autoregression_is_that_of_statsmodels():
    rng = np.random.default_rng(0)
    series = ArmaProcess([1, -0.5, 0.3]).generate_sample(3000, distrvs=rng.standard_normal)
    process = jax.jit(Autoregression.fit, static_argnums=1)(series[None], 2)
    weights, sd = yule_walker(series, 2, method="adjusted", demean=False)[:2]
    assert process.order == 2
    assert_allclose([*process.coefficients[2], process.variances[2]], [*weights, sd**2])

    theirs = ARIMA(series[:9], order=(2, 0, 0), trend="n").filter([*weights, sd**2])
    mean, spread = jax.jit(process.predict)(series[None, :9])
    assert_allclose([mean[0], spread[0]], [theirs.predict(), theirs.get_prediction().se_mean])


@pytest.mark.thorough
def test_the_prediction_study_attains_the_errors_of_the_true_law(tmp_path):
    """With AR(1) errors, any model that uses the time before has innovations of variance 1."""
    design = shipped("prediction", "only=['5']", "replicates=12", "families=['gaussian']")
    summary, _ = run(design, tmp_path)
    sds = {"MRM": [1.1547], "LRM": [1.1547], "AR-long": [1]}
    assert summary.failed.sum() == 0
    for row in summary.itertuples():
        sd = np.array(sds.get(row.model, [1.1547, 1, 1, 1]))
        if (row.model, row.extrapolation) == ("AR-long", "subject"):
            sd = np.array([1.1547] + [1] * 19)
        truth = {"mae": sd.mean() * np.sqrt(2 / np.pi), "rmse": np.sqrt(np.mean(sd**2))}
        truth["se"] = sd.mean()
        if row.model == "MRM":  # The two agree at a block's first time.
            truth["ties"] = 0.25
        if row.metric in truth:
            assert abs(row.mean - truth[row.metric]) <= 4 * row.mean_mcse
    lead = summary.query("metric == 'outperformed' and extrapolation == 'time'")
    lead = lead.set_index("model")["mean"]
    assert lead["AR-long"] < lead["VINE4"] == 0.5 < lead["MRM"]


def test_the_margins_make_no_batched_lapack_call():
    """Those deadlock when the runner has a large fit on every core."""
    panel = cx.Panel.balanced(np.zeros((9, 2, 4)), np.zeros((9, 2, 4, 3)))
    lowered = jax.jit(fit_margins).lower(cx.Margins.of(np.zeros((4, 3))), panel).as_text()
    assert set(re.findall(r'lapack.*num_batch_dims = "(\d+)"', lowered)) == {"0"}
