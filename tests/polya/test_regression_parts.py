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
from copulax.polya.regression.ties import often_tied, rounding_unit
from copulax.studies.density_baselines import NormalLaw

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
        assert_allclose(law.sd[row], SCALE[row] * np.sqrt(square - mean**2), rtol=1e-7)
        assert_allclose(law.log_prob(y)[row], np.log(density), rtol=1e-10)
        assert_allclose(law.cdf(y)[row], cdf(z, row), rtol=1e-10)
        assert_allclose(law.crps(y)[row], SCALE[row] * crps, rtol=1e-5)


def test_a_law_without_exact_forms_gets_them_by_quadrature():
    law, z = NormalLaw(LOCATION, SCALE), np.array([[0.3], [-4]])
    crps = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    assert_allclose(law.crps(LOCATION + SCALE * z), SCALE * crps, rtol=1e-4)
    assert_allclose(law.sd, SCALE, rtol=1e-4)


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
    assert_allclose(np.diff(histogram.crps([[10], [11]]), axis=0), 1)
    assert list(np.isfinite(histogram.log_prob([3, -2.49]))) == [True, False]
    assert np.isnan([student.icdf([-0.1, np.nan]), student.log_prob(np.nan)]).all()
    draws = histogram.sample(jax.random.key(0), 2000)
    assert stats.kstest(np.ravel(histogram.cdf(draws)), "uniform").pvalue > 0.01
    with pytest.raises(cx.InputError, match="do not broadcast"):
        student.cdf(np.zeros(3))
    with pytest.raises(cx.InputError, match="level"):
        student.interval(90)


def test_the_location_is_what_a_fit_without_the_row_predicts():
    rng, rows = np.random.default_rng(0), 100
    x = rng.normal(size=(rows, 20))
    y = np.abs(x[:, 19]) + x.sum(axis=1) / 20 + 0.1 * rng.normal(size=rows)

    @jax.jit
    def first_row(sample):
        data, units = standardise(sample)
        stage = Location.prior(data)[0]
        weights = data.others(stage.kernel, np.arange(1)).weights[1:rows, 0]
        return stage.held_out(data, None, np.arange(1))[0] * units.y_spread, weights, data.screen

    error, weights, screen = jax.device_get(first_row(polya.Sample.of(x, y)))
    assert screen.sloped[0] == screen.log_relevance.argmax() == 19 and len(screen.sloped) == 16

    def ridge_fit(design, y, weights, penalty):
        penalties = np.diag([0] + [penalty] * (design.shape[1] - 1))
        return np.linalg.solve(design.T * weights @ design + penalties, design.T * weights @ y)

    def residuals(row, ridge):
        return y - design @ ridge_fit(design, y, np.arange(rows) != row, ridge)

    design = np.column_stack([np.ones(rows), stats.zscore(x)])
    ridge = min(
        4.0 ** np.arange(6), key=lambda r: sum(residuals(i, r)[i] ** 2 for i in range(rows))
    )
    rest, local = residuals(0, ridge), np.where(np.arange(21) == 0, 1, design[1:] - design[0])
    penalty = np.exp(-2) + 1e-5 * weights.sum()
    fitted = ridge_fit(local[:, [0, *screen.sloped + 1]], rest[1:], weights, penalty)[0]
    assert_allclose(error, rest[0] - fitted, rtol=1e-7)


def test_many_rows_are_truncated_to_near_ones_outside_the_group():
    rng, rows = np.random.default_rng(0), near.DENSE_ROWS + 500
    x, leaf = rng.normal(size=(rows, 2)), rng.integers(0, 4, 2 * rows)
    sample = polya.Sample.of(x, x[:, 0], groups=np.arange(rows) // 10)

    @jax.jit
    def sums(sample):
        own, kernel = sample.take(np.arange(1)), near.Kernel(np.zeros(2), 0.0, 0.0)
        found = near.neighbours(kernel, sample, np.ones(2, bool), own.x, own.groups)
        values, masses = sample.x.T, found.histogram(jnp.asarray(leaf), 4, 0.0)
        total = found.tilted(np.ones(1), np.array([[2.0, 3.0]]), values).total(values)
        return found.rows.T, found.weights.T, total, found.products(values), masses

    index, weights, total, products, masses = (np.asarray(v[0]) for v in sums(sample))
    nearest = 10 + np.argsort(np.sum((x[10:] - x[0]) ** 2, axis=1))
    assert index.min() >= 10 and index.max() < rows and index[weights.argmax()] == nearest[0]
    assert np.isin(nearest[:200], index).mean() > 0.9
    assert_allclose(total, weights * (1 + x[index] @ [2, 3]) @ x[index])
    assert_allclose(products, x[index].T * weights @ x[index])
    assert_allclose(masses, np.bincount(leaf[index], weights))


@pytest.mark.parametrize(("rows", "tolerance"), [(1024, 1e-12), (8192, 1e-5)])
def test_weights_follow_the_kernels_formula(rows, tolerance):
    x, kernel = np.random.default_rng(0).normal(size=(rows, 2)), near.Kernel(np.zeros(2), 0.3, 0.0)
    weigh = jax.jit(lambda sample: near.neighbours(kernel, sample, np.ones(2, bool), x[:1].T + 1))
    distances = np.sqrt(np.sum((x - x[0] - 1) ** 2, axis=1) + 1e-12)
    reach = distances.reshape(-1, 2 ** int(np.log2(rows) // 2)).min(axis=0).mean() + 1e-3
    exponents = (distances / (np.exp(0.3) * reach)) ** 1.5
    weights = weigh(polya.Sample.of(x, x[:, 0])).weights[:, 0]
    assert_allclose(weights, np.exp(exponents.min() - exponents), atol=tolerance, rtol=0)


def test_batches_export_to_accelerators_in_single_precision():
    def laws(x, y):
        sample = polya.Sample.of(x, y)
        fits = polya.fit_centred(jax.random.key(0), sample), polya.fit_windows(sample, 0.3)
        return [((law := fit.predict(x)).mean, law.crps(y), law.log_prob(0.0)) for fit in fits]

    export = jax.export.export(jax.jit(jax.vmap(laws)), platforms=["cuda", "tpu"])
    results = export(np.ones((3, 200, 1), np.float32), np.ones((3, 200), np.float32)).out_avals
    assert {(each.shape, each.dtype.name) for each in results} == {((3, 200), "float32")}


def test_ties_show_rounding_and_batches():
    draws = np.random.default_rng(0).normal(size=200)
    assert rounding_unit(draws) == 0
    assert_allclose(rounding_unit(np.r_[draws.round(1), 0.1 + 0.2]), 0.1)
    assert often_tied(draws.round(1)) and not often_tied(np.maximum(draws, 1))
