"""The Dirichlet process model against a reference case, enumeration and its own prior."""

import json
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import mpmath as mp
import numpy as np
import pytest
import pyvinecopulib as pv
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs, Predictive
from scipy import special, stats
from sklearn.metrics import rand_score

import copulax as cx
from copulax.bayes.dirichlet import partitions, subsets
from copulax.bayes.dirichlet.prior import THESIS_PRIOR, Grid, log_group_factors, native_base
from copulax.numerics.chains import effective_size
from experiments.calibration import grouping_ranks, uniformity

KEY = jax.random.key(0)
CASE = json.loads((Path(__file__).parent / "dpm_exact.json").read_bytes())
DATA, TRUTH = np.array(CASE["data"]), CASE["posterior"]


def all_partitions(count):
    found = [[]]
    for _ in range(count):
        found = [[*p, label] for p in found for label in range(max(p, default=-1) + 2)]
    return np.array(found)


PARTITIONS = all_partitions(7)
GROUPS = np.array([np.bincount(p, 1 << np.arange(7), 7) for p in PARTITIONS], int)


@pytest.fixture(scope="module")
def exact():
    return cx.group_copulas(KEY, DATA)


def assert_within_error(draws, truth):
    """Draws (chains, draws, ...) within [-1, 1]. A few stray draws are allowed for a rare event."""
    draws = np.asarray(draws, float)
    error = (draws.std(axis=(0, 1)) + 2 / effective_size(draws) ** 0.5) / effective_size(
        draws
    ) ** 0.5
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - truth) < 4 * error)


def test_the_exact_method_matches_the_reference(exact):
    assert exact.families == [name.removesuffix("_0") for name in CASE["prior"]["families"]]
    for name in ("log_evidence", "co_clustering", "family_probabilities", "tau_mean"):
        assert_allclose(getattr(exact, name), TRUTH[name], atol=1e-7)
    assert_allclose(exact.group_counts, TRUTH["n_groups"], atol=1e-7)
    assert list(exact.partition) == TRUTH["binder_partition"]
    best = cx.group_copulas(KEY, DATA, estimate="map")
    assert list(best.partition) == TRUTH["map_partition"]
    assert_allclose(best.partition_probability, TRUTH["map_probability"], atol=1e-7)


@pytest.mark.parametrize("method", ["collapsed", "neal8"])
def test_a_sampler_matches_the_reference(method, exact):
    found = cx.group_copulas(KEY, DATA, method=method, prior=cx.GroupingPrior(), draws=10_000)
    chains, summary = found.found.source, exact.summary(0.8)
    assert_within_error(
        chains.labels[..., None] == chains.labels[:, :, None], TRUTH["co_clustering"]
    )
    assert_within_error(chains.groups[..., None] == np.arange(1, 7), TRUTH["n_groups"])
    assert_within_error(chains.family[..., None] == np.arange(14), TRUTH["family_probabilities"])
    assert_within_error(chains.tau, TRUTH["tau_mean"])
    assert_within_error(chains.tau < summary.lower.to_numpy(), 0.1)
    assert list(found.partition) == TRUTH["binder_partition"]
    assert_allclose(found.co_clustering, exact.co_clustering, atol=0.04)
    assert_allclose(found.to_arviz().posterior["tau"].mean(["chain", "draw"]), found.tau_mean)


@pytest.mark.thorough
def test_the_numpyro_model_matches_the_reference_and_predicts():
    tables, kernel = cx.grouping_tables(DATA), DiscreteHMCGibbs(NUTS(cx.grouping_model))
    mcmc = MCMC(kernel, num_warmup=100, num_samples=1500, progress_bar=False)
    mcmc.run(KEY, tables)
    draws = mcmc.get_samples()
    assert_within_error(draws["together"][None], TRUTH["co_clustering"])
    predicted = jax.jit(lambda draws: Predictive(cx.grouping_model, draws)(KEY, tables, 300))(draws)
    assert_within_error(predicted["tau"][None], TRUTH["tau_mean"])
    found = [[stats.kendalltau(*u.T)[0] for u in each] for each in np.asarray(predicted["u"][:5])]
    assert_allclose(found, predicted["tau"][:5], atol=4 * 2 / 3 / 300**0.5)


def test_the_thesis_base_measure_is_that_of_its_table():
    tables = cx.grouping_tables(DATA)
    masses, tau = np.exp(Grid.of(tables, "native").log_base), np.tanh(tables.rule[1])
    assert_allclose(np.bincount(tables.owners, masses.sum(axis=1)), 1 / 14)
    assert_allclose(masses[0].cumsum() * 28, np.sin(tau[1:] * np.pi / 2) / np.sin(0.475 * np.pi))
    clayton = stats.expon(scale=4).cdf(2 * tau[1:] / (1 - tau[1:]))
    assert_allclose(masses[4].cumsum() * 14, clayton / clayton[-1], atol=1e-3)
    frank = stats.halfnorm(scale=10).cdf(cx.pair_from_tau("frank", tau[1:]).params[0])
    assert_allclose(masses[3].cumsum() * 28, frank, atol=1e-3)


@pytest.mark.thorough
def test_hyperpriors_are_integrated_over():
    """With two clusters, the odds of one group are an average over the base measure's prior."""
    data, prior = DATA[[1, 5], :12], THESIS_PRIOR._replace(concentration=(2, 1), hyperprior=1.0)
    tables = cx.grouping_tables(data, ["gaussian", "clayton"])
    heights = np.exp(np.asarray(tables.values @ Grid.of(tables).basis.T)).reshape(2, -1)
    log_eta = np.random.default_rng(0).normal(size=(20_000, 3, 5))
    bases = np.exp(jax.jit(jax.vmap(native_base, (None, 0)))(tables, log_eta)).reshape(20_000, -1)
    evidence = [np.mean(bases @ heights.prod(0)), np.mean((bases @ heights.T).prod(1))]
    odds = evidence * np.exp(log_group_factors(2, 2, 1)[1:3])
    found = cx.group_copulas(KEY, data, tables.families, method="neal8", prior=prior, draws=20_000)
    assert_within_error(found.found.source.groups == 1, odds[0] / odds.sum())


@pytest.mark.parametrize(("count", "groups", "shape"), [(6, 3, 1), (12, 1, 0.01), (500, 40, 0.01)])
def test_the_concentration_is_integrated_out(count, groups, shape):
    def integrand(t):
        a = mp.exp(t)
        return a ** (groups + shape) * mp.exp(-shape * a) / mp.rf(a, count) * mp.gamma(count)

    area = mp.quad(integrand, [-5000, -1000, -100, -10, -3, 0, 1, 2, 3, 5, 8, 11])
    truth = mp.log(area * shape**shape / mp.gamma(shape) / mp.gamma(count))
    assert_allclose(log_group_factors(count, shape, shape)[groups], float(truth), atol=1e-6)


@jax.jit
def recursions(scores, bonus):
    sums = subsets.totals(jax.numpy.exp(scores), subsets.SUM)[:, -1]
    return sums, subsets.best_partition(scores), subsets.best_partition(scores, bonus)


@given(st.integers(0, 10**6))
def test_the_recursions_match_enumeration(seed):
    generator, counts = np.random.default_rng(seed), PARTITIONS.max(axis=1) + 1
    scores, bonus = generator.normal(0, 3, 128), generator.normal(0, 3, 8)
    totals = np.where(GROUPS > 0, scores[GROUPS], 0).sum(axis=1)
    sums, best, best_with_bonus = recursions(np.append(-np.inf, scores[1:]), bonus)
    assert_allclose(sums, np.bincount(counts, np.exp(totals)))
    assert list(best) == list(PARTITIONS[totals.argmax()])
    assert list(best_with_bonus) == list(PARTITIONS[(totals + bonus[counts]).argmax()])


@given(st.sampled_from(range(len(PARTITIONS))), st.sampled_from(range(len(PARTITIONS))))
def test_partitions_are_compared_by_pairs(first, second):
    found, truth = PARTITIONS[[first, second]]
    rfp, rand, correct = cx.compare_partitions(found, 5 - truth)
    assert_allclose(
        [rand, rfp + cx.compare_partitions(truth, found).rfp], [rand_score(found, truth), 1 - rand]
    )
    assert correct == (first == second) and cx.compare_partitions(np.arange(7), truth).rfp == 0
    visited = np.array([found, truth, truth])
    assert list(partitions.binder_partition(partitions.co_clustering(visited), visited)) == list(
        truth
    )


def test_the_baseline_and_the_groups_match_the_peers_fits(exact):
    names = ("gaussian", "frank", "clayton", "gumbel", "joe")
    controls = pv.FitControlsBicop(
        family_set=[getattr(pv.BicopFamily, name) for name in names], preselect_families=False
    )
    pooled = [np.concatenate(DATA[exact.partition == group]) for group in range(3)]
    rows = [*exact.separate_fits().itertuples(), *exact.groups().itertuples()]
    for row, u in zip(rows, [*DATA, *pooled], strict=True):
        peer = pv.Bicop.from_data(u, controls)
        assert row.family == f"{peer.family.name}_{peer.rotation}".removesuffix("_0")
        theta, heights = peer.parameters.item(), []
        for step in (-0.01, 0, 0.01):
            heights.append(
                pv.Bicop(peer.family, peer.rotation, np.array([[theta + step]])).loglik(u)
            )
        se = 0.01 / np.sqrt(-np.diff(heights, 2)[0])
        assert_allclose([row.theta, row.tau, row.se], [theta, peer.tau, se], rtol=2e-3)


def test_an_empty_cluster_changes_no_other_and_the_map_shows_the_groups(exact):
    found = cx.group_copulas(KEY, [*DATA[:5], np.vstack([DATA[5], [np.nan, 0.2]]), []])
    assert_allclose(found.co_clustering[:6, :6], exact.co_clustering, atol=1e-9)
    axes = cx.plot_co_clustering(exact).axes[0]
    order = [int(label.get_text()) for label in axes.get_yticklabels()]
    assert_allclose(axes.images[0].get_array(), exact.co_clustering[np.ix_(order, order)])
    boxes = [order[int(box.get_x() + 0.5) :][: box.get_width()] for box in axes.patches]
    groups = [list(np.flatnonzero(exact.partition == group)) for group in range(3)]
    assert sorted(map(sorted, boxes)) == groups
    plt.close("all")


@pytest.mark.thorough
def test_many_distinct_clusters_get_room():
    rho = np.sin(np.pi / 2 * np.tanh(np.linspace(-1.7, 1.7, 50)))
    x, noise = np.random.default_rng(0).normal(size=(2, 3000, 50))
    u = special.ndtr(np.stack([x, rho * x + np.sqrt(1 - rho**2) * noise], axis=-1)).swapaxes(0, 1)
    found = cx.group_copulas(KEY, u, "gaussian", draws=200, warmup=50)
    assert found.group_counts[44:].sum() > 0.9
    assert_allclose(found.tau_mean, 2 / np.pi * np.arcsin(rho), atol=0.06)


@pytest.mark.thorough
def test_the_exact_method_is_calibrated():
    ranks = grouping_ranks(KEY, clusters=6, replicates=400)
    assert uniformity(ranks).min() > 0.001 / ranks.shape[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": ["bb1"]}, "must be among"),
        ({"method": "exact", "clusters": [DATA[0]] * 30}, "takes 18 clusters"),
        ({"clusters": [np.hstack(DATA[:2])]}, "two variables, not 4"),
        ({"prior": cx.GroupingPrior(hyperprior=1.0)}, 'method="neal8"'),
        ({"prior": cx.GroupingPrior((0, 1))}, "shape and rate"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.group_copulas(KEY, **{"clusters": DATA} | options)
