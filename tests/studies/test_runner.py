import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from copulax.studies.metrics import summarise
from copulax.studies.runner import run_chunks
from copulax.studies.study import Estimate, Study, replicate_keys


def simulate(key):
    return 3 + jax.random.normal(key, (25,))


def mean(_, y):
    return Estimate(y.mean()[None], y.std(ddof=1)[None] / 5)


def flaky(_, y):
    return Estimate(
        jnp.where(y[0] > 4, jnp.nan, y[:1]), jnp.where(y[1:2] > 3, jnp.nan, 1), y[0] > 2
    )


STUDY = Study(simulate, {"mean": mean, "flaky": flaky}, {"mu": 3.0})


def run(study=STUDY, seed=1, replicates=10, chunk_size=None):
    return pd.concat(run_chunks(study, seed, replicates, chunk_size), ignore_index=True)


def test_a_replicate_depends_on_its_seed_and_index_only():
    results = run()
    pd.testing.assert_frame_equal(run(chunk_size=3), results)
    pd.testing.assert_frame_equal(run(replicates=14)[:20], results)
    assert_allclose(
        results.query("replicate == 7").estimate.iloc[0], simulate(replicate_keys(1, 7)[0]).mean()
    )
    assert not set(run(seed=2).estimate.dropna()) & set(results.estimate)


def test_the_accelerators_batching_gives_the_same_results(monkeypatch):
    expected = run()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    pd.testing.assert_frame_equal(run(chunk_size=4), expected)


def test_a_method_is_traced_once():
    chex.clear_trace_counter()
    results = run(
        Study(simulate, {"mean": chex.assert_max_traces(mean, 1)}, {"mu": 3.0}), chunk_size=3
    )
    assert results.replicate.tolist() == list(range(10))


def test_metrics_match_theory_and_failures_are_counted():
    count = 20_000
    summary = summarise(run(replicates=count), STUDY.truth).set_index("method")
    row = summary.loc["mean"]
    truth = {
        "ebias": 0,
        "ese": 0.2,
        "ase": stats.chi(24).mean() / np.sqrt(24) / 5,
        "ecp": 2 * stats.t.cdf(1.96, 24) - 1,
    }
    for metric, value in truth.items():
        assert abs(row[metric] - value) < 4 * row[f"{metric}_mcse"]
    errors = [0.2, 0.2 / np.sqrt(2), stats.chi(24).std() / np.sqrt(24) / 5, np.sqrt(0.938 * 0.062)]
    assert_allclose([row[f"{metric}_mcse"] for metric in truth], errors / np.sqrt(count), rtol=0.05)
    shares = summary.loc["flaky", ["failed", "no_se"]].to_numpy(float) / count
    assert shares == pytest.approx([0.3173, 0.6827 / 2], abs=0.015)


def test_efficiency_is_the_first_methods_variance_over_each_others():
    def first_ten(_, y):
        return Estimate(y[:10].mean()[None], y[:10].std(ddof=1)[None] / np.sqrt(10))

    study = Study(simulate, {"mean": mean, "first ten": first_ten}, STUDY.truth)
    results = run(study, replicates=10_000)
    batches = results.groupby(results.replicate // 100)
    rows = pd.DataFrame(summarise(batch, study.truth).iloc[1] for _, batch in batches)
    assert summarise(results, study.truth).efficiency.tolist() == pytest.approx([1, 0.4], abs=0.01)
    assert rows.efficiency_mcse.mean() == pytest.approx(rows.efficiency.std(), rel=0.25)
