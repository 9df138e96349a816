"""The laws, splits and neighbourhoods beneath the regression, against independent truth."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import copulax as cx
from copulax import polya
from copulax.polya.regression import neighbours as near
from copulax.polya.regression.laws import Histogram, StudentLeaves
from copulax.polya.regression.splits import fixed_partition, shift_averaged
from copulax.polya.regression.stages import Location
from copulax.polya.regression.standard import standardise
from copulax.polya.regression.ties import mostly_tied, rounding_unit

LEAVES = np.random.default_rng(0).dirichlet(np.ones(8), 2)
LOCATION, SCALE = np.array([1.0, -3.0]), np.array([2.0, 0.5])
LAWS = {
    "student": (StudentLeaves(LOCATION, SCALE, LEAVES, np.zeros(2, bool)), stats.t(5)),
    "histogram": (Histogram(LOCATION, SCALE, LEAVES, np.zeros(2, bool)), stats.uniform()),
}
averaged, fixed = jax.jit(shift_averaged), jax.jit(fixed_partition)


@given(st.integers(0, 2**32 - 1))
def test_shift_averaging_equals_the_average_of_all_shifts(seed):
    rng = np.random.default_rng(seed)
    masses, alpha = rng.exponential(size=16) * rng.integers(0, 3, 16), rng.lognormal(size=4)
    shifts = [np.roll(fixed(np.roll(masses, -k), alpha), k) for k in range(16)]
    assert_allclose(averaged(masses, alpha), np.mean(shifts, axis=0), rtol=1e-13)


@pytest.mark.parametrize("name", LAWS)
def test_a_law_agrees_with_quadrature(name):
    law, base = LAWS[name]
    edges, y = base.ppf(np.arange(9) / 8), np.array([1.7, -2.9])

    def cdf(z, row):
        return np.interp(base.cdf(z), np.arange(9) / 8, np.r_[0, LEAVES[row].cumsum()])

    def expect(function, row):
        parts = [base.expect(function, lb=edges[k], ub=edges[k + 1]) for k in range(8)]
        return 8 * LEAVES[row] @ parts

    for row, z in enumerate((y - LOCATION) / SCALE):
        mean, square = expect(lambda z: z, row), expect(np.square, row)
        density = 8 * LEAVES[row, int(8 * base.cdf(z))] * base.pdf(z) / SCALE[row]
        below, above = np.linspace(-30, z, 100_000), np.linspace(z, 30, 100_000)
        crps = integrate.trapezoid(cdf(below, row) ** 2, below)
        crps += integrate.trapezoid((1 - cdf(above, row)) ** 2, above)
        assert_allclose(law.mean[row], LOCATION[row] + SCALE[row] * mean, rtol=1e-8)
        assert_allclose(law.sd[row], SCALE[row] * np.sqrt(square - mean**2), rtol=2e-3)
        assert_allclose(law.log_prob(y)[row], np.log(density), rtol=1e-10)
        assert_allclose(law.cdf(y)[row], cdf(z, row), rtol=1e-10)
        assert_allclose(law.crps(y)[row], SCALE[row] * crps, rtol=2e-4)


@pytest.mark.parametrize("name", LAWS)
@given(q=st.floats(1e-9, 1 - 1e-9))
def test_quantiles_invert_the_cdf(name, q):
    law = LAWS[name][0]
    assert_allclose(law.cdf(law.icdf(q)), q, atol=1e-12)


def test_a_law_at_its_limits():
    (student, _), (histogram, _) = LAWS.values()
    assert_allclose(student.icdf([0, 1]), [-np.inf, np.inf])
    assert_allclose(histogram.icdf([0, 1]), [1, -2.5])
    assert_allclose(student.cdf([-np.inf, np.inf]), [0, 1])
    assert list(np.isfinite(histogram.log_prob([3, -2.49]))) == [True, False]
    assert np.isnan([student.icdf([-0.1, np.nan]), student.log_prob(np.nan)]).all()
    draws = histogram.sample(jax.random.key(0), 2000)
    assert stats.kstest(np.ravel(histogram.cdf(draws)), "uniform").pvalue > 0.01
    with pytest.raises(cx.InputError, match="do not broadcast"):
        student.cdf(np.zeros(3))
    with pytest.raises(cx.InputError, match="level"):
        student.interval(90)


def test_the_location_is_what_a_fit_without_the_row_predicts():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 2))
    y = x[:, 0] ** 2 + rng.normal(size=12)
    stage = Location.prior(2)[0]

    @jax.jit
    def first_row(sample):
        data, units = standardise(sample)
        weights = data.others(stage.kernel, np.arange(1)).weights[0, 1:12]
        return stage.held_out(data, None, np.arange(1))[0] * units.y_spread, weights

    error, weights = first_row(polya.Sample.of(x, y))
    x, y, weights = stats.zscore(x), y - y.mean(), np.asarray(weights)
    y -= x @ np.linalg.solve(x[1:].T @ x[1:] + np.eye(2), x[1:].T @ y[1:])
    local = np.column_stack([np.ones(11), x[1:] - x[0]])
    ridge = np.diag([0, 1, 1]) * (np.exp(-2) + 1e-5 * weights.sum())
    fitted = np.linalg.solve(local.T * weights @ local + ridge, local.T * weights @ y[1:])[0]
    assert_allclose(error, y[0] - fitted, rtol=1e-7)


def test_many_rows_are_truncated_to_near_ones_outside_the_group():
    rng, rows = np.random.default_rng(0), near.DENSE_ROWS + 500
    x, leaf = rng.normal(size=(rows, 2)), rng.integers(0, 4, 2 * rows)
    sample = polya.Sample.of(x, x[:, 0], groups=np.arange(rows) // 10)

    @jax.jit
    def sums(sample):
        own, kernel = sample.take(np.arange(1)), near.Kernel(np.zeros(2), 0.0, 0.0)
        found = near.neighbours(kernel, sample, np.ones(2, bool), own.x, own.groups)
        values, masses = sample.x.T, found.histogram(jnp.asarray(leaf), 4, 0.0)
        return found.index, found.weights, found.total(values), found.products(values), masses

    index, weights, total, products, masses = (np.asarray(v[0]) for v in sums(sample))
    nearest = 10 + np.argsort(np.sum((x[10:] - x[0]) ** 2, axis=1))
    assert index.min() >= 10 and index.max() < rows and index[weights.argmax()] == nearest[0]
    assert np.isin(nearest[:200], index).mean() > 0.9
    assert_allclose(total, weights @ x[index])
    assert_allclose(products, x[index].T * weights @ x[index])
    assert_allclose(masses, np.bincount(leaf[index], weights))


def test_single_precision_stays_single():
    def laws(x, y):
        sample = polya.Sample.of(x, y)
        fits = polya.fit_centred(jax.random.key(0), sample), polya.fit_windows(sample, 0.3)
        return [(law := fit.predict(x), law.crps(y), law.log_prob(0.0)) for fit in fits]

    shapes = jax.eval_shape(laws, np.ones((200, 1), np.float32), np.ones(200, np.float32))
    assert {leaf.dtype.name for leaf in jax.tree.leaves(shapes)} == {"float32", "bool"}


def test_ties_show_rounding_and_batches():
    draws = np.random.default_rng(0).normal(size=200)
    assert rounding_unit(draws) == 0
    assert_allclose(rounding_unit(np.r_[draws.round(1), 0.1 + 0.2]), 0.1)
    assert mostly_tied(draws.round(1)) and not mostly_tied(np.maximum(draws, 1))
