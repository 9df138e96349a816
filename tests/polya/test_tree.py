import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import copulax as cx
from copulax import polya

LEVELS = 4
LOWER, UPPER = np.array([-1.0, 2.0]), np.array([3.0, 2.5])


def dense_tree(units, weights, concentration, levels=LEVELS):
    """Every leaf's mean probability, from the thesis's 2^k-way Dirichlet splits."""
    k = units.shape[1]
    mass, above = np.ones((1,) * k), np.full((1,) * k, weights.sum())
    refine = lambda table: np.kron(table, np.ones((2,) * k))  # noqa: E731
    for m in range(1, levels + 1):
        counts = np.zeros((2**m,) * k)
        np.add.at(counts, tuple(np.minimum(units * 2**m, 2**m - 1).astype(int).T), weights)
        alpha = concentration * m**2
        mass, above = refine(mass) * (alpha + counts) / (2**k * alpha + refine(above)), counts
    return mass


def centres(k):
    return np.array(list(itertools.product((np.arange(2**LEVELS) + 0.5) / 2**LEVELS, repeat=k)))


def line_tree(points, weights=None, concentration=1.0):
    return polya.posterior_tree(points, 0, 1, weights, levels=LEVELS, concentration=concentration)


@given(st.integers(0, 2**32 - 1), st.integers(0, 128), st.sampled_from([1e-30, 0.01, 1.0]))
def test_the_mean_density_is_the_dense_trees(seed, n, concentration):
    rng = np.random.default_rng(seed)
    units = np.round(rng.beta(0.5, 0.7, (n, 2)) * 32) / 32  # With ties, and on the cells' edges.
    weights = np.exp(rng.normal(0, 20, n)) * (rng.random(n) < 0.9)
    points = LOWER + (UPPER - LOWER) * units
    tree = polya.posterior_tree(
        points, LOWER, UPPER, weights, levels=LEVELS, concentration=concentration
    )
    density = np.exp(tree.log_prob(LOWER + (UPPER - LOWER) * centres(2)))
    exact = dense_tree(units, weights, concentration).ravel() * 4**LEVELS / np.prod(UPPER - LOWER)
    np.testing.assert_allclose(density, exact, rtol=1e-12)


@given(st.integers(0, 2**32 - 1), st.integers(0, 100))
def test_the_cdf_sums_the_leaves_and_the_quantiles_undo_it(seed, n):
    points = np.random.default_rng(seed).beta(2, 5, n)
    tree, mass = line_tree(points), dense_tree(points[:, None], np.ones(n), 1.0)
    x = centres(1)[:, 0]
    np.testing.assert_allclose(tree.cdf(x), np.cumsum(mass) - mass / 2, rtol=1e-13)
    np.testing.assert_allclose(tree.icdf(tree.cdf(x)), x, rtol=1e-12)


def test_the_ends_of_the_box():
    tree, x = line_tree([0.0, 1.0, 1.0]), np.resize([-0.1, 0, 1, 1.1, np.nan], 16)
    np.testing.assert_array_equal(tree.cdf(x)[:5], [0, 0, 1, 1, np.nan])
    np.testing.assert_array_equal(tree.icdf(x)[:5], [np.nan, 0, 1, np.nan, np.nan])
    log_prob = np.asarray(tree.log_prob(x))
    assert log_prob[0] == log_prob[3] == -np.inf and log_prob[2] > log_prob[1] > -1
    assert np.isnan(log_prob[4])


def test_the_marginal_likelihood_chains_the_predictions():
    units = np.round(np.random.default_rng(0).beta(2, 5, (30, 2)), 1)
    cells = (units * 2**LEVELS).astype(int)
    exact = sum(
        np.log(dense_tree(units[:i], np.ones(i), 0.3)[tuple(cells[i])] * 4**LEVELS / 4)
        for i in range(30)
    )
    tree = polya.posterior_tree(2 * units, 0, 2, levels=LEVELS, concentration=0.3)
    assert tree.log_marginal_likelihood == pytest.approx(exact, rel=1e-12)


def test_points_follow_the_mean_density():
    units = np.random.default_rng(1).beta(2, 5, (100, 2))
    drawn = polya.posterior_tree(units, 0, 1, levels=LEVELS).sample(jax.random.key(0), 50_000)
    counts = np.histogramdd(np.asarray(drawn), 2**LEVELS, [(0, 1)] * 2)[0]
    expected = 50_000 * dense_tree(units, np.ones(100), 1.0)
    assert stats.chisquare(counts.ravel(), expected.ravel()).pvalue > 0.001


def test_random_densities_and_their_band_follow_the_beta_laws():
    rng = np.random.default_rng(2)
    points, x = rng.beta(2, 5, 100), centres(1)[:, 0]
    tree = line_tree(points)
    keys = jax.random.split(jax.random.key(0), 2000)
    drawn = np.exp(jax.lax.map(lambda key: tree.draw(key).log_prob(x), keys))
    np.testing.assert_allclose(drawn.mean(1), 1, rtol=1e-13)
    exact = np.ones((20_000, 1))
    for m in range(1, LEVELS + 1):
        counts = np.histogram(points, 2**m, (0, 1))[0] + m**2
        left = rng.beta(counts[::2], counts[1::2], exact.shape)
        exact = 2 * np.stack([exact * left, exact * (1 - left)], -1).reshape(20_000, -1)
    assert stats.ks_2samp(drawn, exact).pvalue.min() > 0.001 / 16
    low, high = tree.band(jax.random.key(1), x, level=0.9, draws=2000)
    np.testing.assert_allclose(((exact > low) & (exact < high)).mean(0), 0.9, atol=0.03)


def test_trees_are_built_under_jit_vmap_and_grad():
    rng = np.random.default_rng(3)
    points, weights = rng.random(20), rng.random((3, 20))
    at = lambda weights: line_tree(points, weights).log_prob(0.3)  # noqa: E731
    exact = lambda weights: np.log(16 * dense_tree(points[:, None], weights, 1.0)[4])  # noqa: E731
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(at)))(weights)
    np.testing.assert_allclose(values, [exact(row) for row in weights], rtol=1e-12)
    steps = 1e-6 * np.eye(20)
    differences = [(exact(weights[0] + step) - exact(weights[0] - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(slopes[0], differences, atol=1e-8)


@pytest.mark.parametrize(("dtype", "levels"), [(np.float64, 31), (np.float32, 15)])
def test_the_deepest_tree_of_each_precision(dtype, levels):
    point = np.array([[1.0, 0.3]], dtype)
    log_prob = polya.posterior_tree(point, 0, 1, levels=levels).log_prob(point)
    alpha = np.arange(1, levels + 1) ** 2
    assert log_prob.dtype == dtype
    assert log_prob[0] == pytest.approx(
        np.log(4 * (alpha + 1) / (4 * alpha + 1)).sum(), rel=100 * float(np.finfo(dtype).eps)
    )
    with pytest.raises(cx.InputError, match=f"at most {levels} levels"):
        polya.posterior_tree(point, 0, 1, levels=levels + 1)


def test_the_prior_is_uniform():
    tree = polya.prior_tree(LOWER, UPPER, levels=LEVELS)
    np.testing.assert_allclose(tree.log_prob(LOWER + centres(2) / 2), -np.log(2))
    assert tree.log_marginal_likelihood == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"points": [0.5, 1.5]}, "Row 1 of the points is 1.5"),
        ({"points": [np.nan]}, "Row 0 of the points is nan"),
        ({"upper": 0}, "lower < upper"),
        ({"upper": np.inf}, "must be finite"),
        ({"upper": [1, 2]}, "a number for each coordinate"),
        ({"weights": [-1]}, "at least 0"),
        ({"concentration": 0}, "one positive number"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(cx.InputError, match=message):
        polya.posterior_tree(**{"points": [0.5], "lower": 0, "upper": 1} | changes)
