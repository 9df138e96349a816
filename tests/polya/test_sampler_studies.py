import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import copulax as cx
from copulax.studies import catalogue
from copulax.studies.config import load_config
from copulax.studies.launch import launch
from copulax.studies.samplers_baselines import langevin, random_walk
from copulax.studies.study import replicate_keys
from copulax.studies.targets import TARGETS
from copulax.studies.targets_likelihoods import NormalMixture, likelihood


def run(name, out, *overrides):
    launch(load_config(catalogue.locate(name), overrides), "test", out, lambda *_: None)
    return pd.read_csv(out / "summary.csv")


def test_the_exact_quantiles_of_setting_5_1():
    upper = [TARGETS[name].quantile(0.975)[0] for name in ("dog-bowl", "25-normal", "5-normal")]
    assert_allclose(upper, [10.6330, 4.1992, 4.1992], atol=1e-4)


def test_setting_5_1_is_scored_and_plotted(tmp_path):
    keys = "replicates=4", "only=['dog-bowl']", "methods=['metropolis-big']"
    means = run("polya-samplers", tmp_path, *keys).set_index("score")["mean"]
    assert means["evaluations"] == 6000 and 0.03 < means["mode error"] < 0.7
    assert means["y1 97.5%"] == pytest.approx(10.63, abs=1)
    assert (tmp_path / "dog-bowl.png").stat().st_size > 10_000


def test_setting_5_2_gives_the_conjugate_posterior(tmp_path):
    keys = "replicates=3", "only=['poisson']", "methods=['ptmc-1000']"
    run("polya-sampler-inference", tmp_path, *keys)
    simulate = jax.jit(
        lambda i: likelihood("poisson").simulate(replicate_keys(2020, i)[0], [3], 400)
    )
    exact = stats.gamma([1 + np.sum(simulate(i)) for i in range(3)], scale=1 / 400)
    results = pd.read_csv(tmp_path / "replicates.csv")
    assert_allclose(results.estimate, exact.mean(), atol=0.04)
    assert_allclose(results.se, exact.std(), rtol=0.25)


@pytest.mark.parametrize(
    ("sampler", "options"),
    [
        (random_walk, {"step": 0.1, "inner": 2, "draws": 50_000}),
        (langevin, {"step": 0.2, "cycles": 30, "draws": 400_000}),
    ],
)
def test_the_baselines_sample_a_normal(sampler, options):
    log_density = lambda x: -((x - np.array([1, -2])) ** 2).sum() / 2  # noqa: E731
    table = sampler(jax.random.key(0), log_density, (-5, -9), 9, **options).summary()
    assert_allclose(table[["mean", "sd"]], [[1, 1], [-2, 1]], atol=0.08)


def test_the_likelihoods_of_the_mixtures():
    x = np.round(np.random.default_rng(0).normal(0, 3, 50), 1)
    exact = 0.3 * stats.gamma.pdf(x, 4, scale=0.5) + 0.7 * stats.norm.pdf(x, -5, 3)
    log_prob = jax.jit(likelihood("gamma-normal").log_prob)
    assert_allclose(log_prob(np.array([0.3, 4, 2, -5, 3]), x), np.log(exact))
    exact = np.log(stats.norm.pdf(x[:, None], [-1, 0, 2], [1, 2, 3]) @ [0.2, 0.3, 0.5]).sum()
    points = np.array([[0.2, 0.3, -1, 0, 2, 1, 2, 3], [0.8, 0.3, -1, 0, 2, 1, 2, 3]])
    model = NormalMixture.of(x, 3)
    assert_allclose(jax.jit(jax.vmap(lambda p: model(p)))(points), [exact, -np.inf])


@pytest.mark.thorough
def test_the_stamps_have_six_label_modes_of_equal_mass(tmp_path, data_folder):
    data = f"data={data_folder / 'stamps/stamps.csv'}"
    summary = run("stamps", tmp_path, data, "samplers={lines={method='line', draws=20}}")
    masses = pd.read_csv(tmp_path / "modes.csv").filter(like="<")
    assert_allclose(masses, np.full((1, 6), 1 / 6), atol=4 * np.sqrt(5 / 36 / 1280))
    medians = summary.set_index("parameter")["median"][["mean1", "mean2", "mean3"]]
    assert_allclose(medians, [7.150, 7.882, 9.895], atol=0.02)  # Table D.9, by Metropolis.
    assert (tmp_path / "lines.png").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("length\n1\n2\n2\n", "need 9 distinct values"), ("length\n1\ninf\n", "infinite in line 3")],
)
def test_a_column_that_fits_no_mixture(tmp_path, text, message):
    (tmp_path / "fish.csv").write_text(text)
    with pytest.raises(cx.InputError, match=message):
        run("fishery", tmp_path / "out", f"data={tmp_path / 'fish.csv'}")
