"""The hierarchical model against brute force, NumPyro on the raw rows, and its own prior."""

import arviz_stats
import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from numpyro.infer import MCMC, NUTS, Predictive
from scipy import special, stats

import copulax as cx
from copulax.bayes.hierarchical.prior import TruncatedStudent
from copulax.numerics.chains import effective_size
from experiments.calibration import hierarchical_ranks, uniformity

KEY, TOP = jax.random.key(0), np.arctanh(0.99)


def gaussian_rows(rho, rows, seed):
    law = stats.multivariate_normal(cov=[[1, rho], [rho, 1]])
    return special.ndtr(law.rvs(1000, random_state=seed))[:rows]


def gaussian_log_density(u, rho):
    x, y = special.ndtri(u).T[..., None]
    return (
        -(rho**2 * (x * x + y * y) - 2 * rho * x * y) / (2 - 2 * rho**2) - np.log1p(-(rho**2)) / 2
    )


CLUSTERS = [gaussian_rows(*each) for each in ((0.5, 40, 1), (-0.3, 60, 2), (0.8, 9, 3), (0, 0, 4))]


@pytest.fixture(scope="module")
def posterior():
    return cx.fit_hierarchical(KEY, dict(zip("abcd", CLUSTERS, strict=True)), "gaussian")


def assert_same_mean(draws, truth, others=None):
    """Within four Monte Carlo errors, of the draws and of any other draws that gave the truth."""
    variance = sum(d.var(0) / effective_size(d[None]) for d in (draws, others) if d is not None)
    assert np.all(np.abs(draws.mean(axis=0) - truth) < 4 * np.sqrt(variance))


@given(st.floats(-3, 3), st.floats(-4, 0.5), st.floats(0.001, 0.999))
def test_the_truncated_law_matches_scipy(loc, power, level):
    law, peer = TruncatedStudent(np.float64(loc), 10**power, 0, 2), stats.t(4, loc, 10**power)
    tail = peer.sf if loc < 1 else peer.cdf
    mass, z = abs(tail(0) - tail(2)), law.icdf(level)
    assert_allclose([law.mass, abs(tail(z) - tail(0)) / mass], [mass, level], rtol=1e-6)
    assert_allclose(law.log_prob(z), peer.logpdf(z) - np.log(mass), atol=1e-6)


def test_quadrature_matches_importance_sampling_from_the_prior(posterior):
    generator, z = np.random.default_rng(0), np.linspace(-TOP, TOP, 500)
    phi, delta = generator.normal(size=6000), np.abs(generator.normal(0, 0.5, 6000))
    prior = np.diff(stats.t.cdf(z, 4, phi[:, None], delta[:, None]))
    prior, tau = prior / prior.sum(axis=1, keepdims=True), np.tanh((z[1:] + z[:-1]) / 2)
    heights = np.exp([gaussian_log_density(u, np.sin(tau * np.pi / 2)).sum(0) for u in CLUSTERS])
    marginals = prior @ heights.T
    weights = marginals.prod(axis=1) / marginals.prod(axis=1).sum()
    means = np.column_stack(
        [phi, delta, *(prior @ (heights * tau**k).T / marginals for k in (1, 2))]
    )
    truth = weights @ means
    error = np.sqrt(weights**2 @ (means - truth) ** 2)
    hyper = posterior.hyperparameters
    draws = np.column_stack([hyper["phi"], hyper["delta"], posterior.tau, posterior.tau**2])
    assert np.all(np.abs(draws.mean(0) - truth) < 4 * np.hypot(error, draws.std(0) / 4000**0.5))


def test_numpyro_on_the_raw_rows_agrees(posterior):
    owner, u = np.repeat(np.arange(4), list(map(len, CLUSTERS))), np.concatenate(CLUSTERS)

    def model():
        tau = cx.sample_population(["gaussian"] * 4, centred=True).tau
        numpyro.sample("u", cx.pair_from_tau("gaussian", tau[owner]), obs=u)

    mcmc = MCMC(
        NUTS(model, target_accept_prob=0.95), num_warmup=300, num_samples=2000, progress_bar=False
    )
    mcmc.run(KEY)
    tau = np.asarray(mcmc.get_samples()["tau"])
    assert_same_mean(posterior.tau, tau.mean(axis=0), tau)


def test_the_public_model_predicts_each_clusters_rows():
    tables = cx.hierarchical_tables([[]] * 3, ["gaussian", "independence", "clayton_90"])
    drawn = jax.jit(
        lambda key: Predictive(cx.hierarchical_model, num_samples=4)(key, tables, 1500)
    )(KEY)
    found = [[stats.kendalltau(*u.T)[0] for u in each] for each in np.asarray(drawn["u"])]
    assert_allclose(found, drawn["tau"], atol=4 * 2 / 3 / 1500**0.5)
    assert np.all(drawn["tau"][:, 1] == 0) and np.all(drawn["tau"][:, 2] < 0)


def test_criteria_match_their_definitions_and_arviz(posterior):
    rho = posterior.params["b"][:, 0]
    assert_allclose(rho, np.sin(posterior.tau[:, 1] * np.pi / 2), atol=1e-10)
    values = gaussian_log_density(CLUSTERS[1], rho[::4])
    central = gaussian_log_density(CLUSTERS[1], np.median(rho)).sum()
    waic = -2 * np.sum(np.log(np.exp(values).mean(axis=1)) - values.var(axis=1, ddof=1))
    expected = [2 * central - 4 * values.sum(axis=0).mean(), waic]
    assert_allclose(posterior.criteria.loc["b", ["dic", "waic"]], expected)
    exported = posterior.to_arviz(log_likelihood=True)
    assert_allclose(exported.posterior["gaussian.rho"].sel(cluster="b").values.ravel(), rho)
    assert abs(-2 * arviz_stats.loo(exported).elpd - posterior.waic) < 1


def test_a_new_cluster_is_like_an_empty_one(posterior):
    new = np.asarray(posterior.new_cluster(jax.random.key(1)).tau)
    assert stats.ks_2samp(new, posterior.tau[:, 3]).pvalue > 1e-3


def test_tables_and_figures_carry_the_labels(posterior):
    summary, intervals = posterior.summary(0.8), posterior.intervals(0.8)
    assert_allclose(
        summary.loc["tau[c]", ["lower", "upper"]], np.quantile(posterior.tau[:, 2], [0.1, 0.9])
    )
    assert summary.r_hat.max() < 1.01 and summary.ess.min() > 3000
    assert list(intervals.n) == [40, 60, 9, 0] and "gaussian" in repr(posterior)
    forest, traces = cx.plot_forest(posterior, 0.8).axes[0], cx.plot_traces(posterior).axes
    assert [label.get_text() for label in forest.get_yticklabels()] == list("abcd")
    ends = np.array(forest.collections[0].get_segments())[..., 0]
    assert_allclose(ends, intervals[["lower", "upper"]])
    assert_allclose(traces[0].lines[0].get_ydata(), posterior.hyperparameters["phi"][:1000])
    plt.close("all")


@pytest.mark.thorough
def test_the_bootstrap_sees_repeated_subjects():
    once = [gaussian_rows(rho, 100, seed) for seed, rho in enumerate([0.8, -0.6, 0.3, 0])]
    subjects = [100 * j + np.arange(400) % 100 for j in range(4)]
    found = cx.fit_hierarchical(
        KEY, [np.tile(u, (4, 1)) for u in once], "gaussian", subject=subjects
    )
    table = found.bootstrap(KEY, 60)
    assert "approximate" in repr(found) and 1.6 < (table.bootstrap_se / table.sd).mean() < 2.4


def test_dependence_beyond_the_table_is_reported():
    with pytest.warns(UserWarning, match="cluster 3 reaches the edge"):
        cx.fit_hierarchical(KEY, [*CLUSTERS[:3], gaussian_rows(0.999999, 50, 0)], "gaussian")


def test_the_layered_scheme_matches_brute_force():
    clusters, length = [gaussian_rows(0.5, 40, 1), gaussian_rows(0.8, 300, 2)], 20
    found = cx.fit_hierarchical(
        KEY, clusters, "gaussian", method="layered", prior=cx.LayeredPrior(length)
    )
    rho, scales = np.tanh(np.linspace(0.001, 1.6, 1600)), (np.arange(20) + 0.5) / 2
    gammas, heights = [], []
    for u in clusters:
        curve, gamma = gaussian_log_density(u, rho).sum(axis=0), 2 * np.arctanh(rho)
        se = 0.002 / np.sqrt(-np.diff(curve, 2)[curve.argmax() - 1])
        gammas.append(gamma * length / (3.92 * se))
        heights.append(np.exp(curve - curve.max()))
    phi, spread = np.arange(-20, 200, 3.0), np.hypot(scales[:, None], scales)[..., None]
    marginals = [
        np.array([stats.norm.pdf(g[::4], centre, spread) @ h[::4] for centre in phi])
        for g, h in zip(gammas, heights, strict=True)
    ]
    joint = np.einsum("pda,pdb->pdab", *marginals)
    axes = np.meshgrid(phi, scales, scales, scales, indexing="ij")
    truth = [np.average(axis, weights=joint) for axis in axes]
    hyper = found.hyperparameters
    assert_same_mean(np.column_stack([hyper["phi"], hyper["delta"], hyper["sigma"][..., 0]]), truth)
    for j in range(2):
        width = np.hypot(hyper["delta"].mean(), hyper["sigma"][:, j].mean())
        weights = heights[j] * stats.norm.pdf(gammas[j], hyper["phi"].mean(), width)
        assert_same_mean(found.params[j], np.average(rho, weights=weights))


def test_quadrature_is_calibrated():
    ranks = hierarchical_ranks(KEY, ["clayton", "gaussian", "clayton_90"], replicates=200)
    assert uniformity(ranks).min() > 0.001 / ranks.shape[1]


@pytest.mark.thorough
def test_shapes_and_an_extra_level_are_calibrated():
    nesting = {"region": [0, 0, 1]}
    ranks = hierarchical_ranks(KEY, ["bb1", "bb1", "gaussian"], 60, nesting, draws=200)
    assert {"region_scale", "bb1_shape_delta"} < set(ranks)
    assert uniformity(ranks).min() > 0.001 / ranks.shape[1]


@pytest.mark.thorough
def test_nuts_recovers_two_parameters_and_predicts_within_a_region():
    tau, regions = [0.2, 0.25, 0.2, 0.6, 0.62, 0.58], {"region": list("nnnsss")}
    delta = (1 - np.array(tau)) ** -0.5
    u = cx.pair("bb1", (2 * delta - 2, delta)).sample(KEY, 500).swapaxes(0, 1)
    found = cx.fit_hierarchical(KEY, u, "bb1", nesting=regions, draws=1000, chains=2)
    params = np.stack(list(found.params.values()), axis=1)
    assert np.all(
        np.abs(params.mean(0) - np.column_stack([2 * delta - 2, delta])) < 4 * params.std(0)
    )
    north, south = (np.median(found.new_cluster(KEY, region=name).tau) for name in "ns")
    assert abs(north - 0.22) < 0.05 and abs(south - 0.6) < 0.05
    assert found.summary().loc["region_effect[s]", "mean"] > 0
    assert list(found.to_arviz().posterior["region"]) == ["n", "s"]
