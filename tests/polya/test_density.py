import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import copulax as cx
from copulax import polya

KEY = jax.random.key(0)
LEVELS = (np.arange(2000) + 0.5) / 2000


@pytest.mark.parametrize(
    ("law", "bounds"),
    [
        (stats.norm(1e9, 1e-3), ()),
        (stats.cauchy(), ()),
        (stats.gamma(0.5, scale=1e-12), (0,)),
        (stats.weibull_max(2), (-np.inf, 0)),
        (stats.beta(0.5, 3), (0, 1)),
    ],
)
def test_estimates_are_near_the_truth_and_agree_with_themselves(law, bounds):
    density, x = polya.fit_density(KEY, law.rvs(1000, 0), *bounds), law.ppf(LEVELS)
    log_prob, cdf = np.asarray(density.log_prob(x)), np.asarray(density.cdf(x))
    assert 0 < np.mean(law.logpdf(x) - log_prob) < 0.03
    area = integrate.cumulative_trapezoid(np.exp(log_prob - law.logpdf(x)), LEVELS, initial=0)
    assert_allclose(cdf - cdf[0], area, atol=1e-3)
    assert_allclose(law.cdf(density.icdf(cdf)), LEVELS, atol=1e-4)
    assert stats.kstest(density.cdf(density.sample(KEY, 2000)), "uniform").pvalue > 0.001


def test_rounded_values_and_their_counts_make_no_spikes():
    x = np.round(2 * stats.norm.rvs(size=1000, random_state=0)) / 2
    values, counts = np.unique(x, return_counts=True)
    grid = stats.norm.ppf(LEVELS)
    for density in polya.fit_density(KEY, x), polya.fit_density(KEY, values, weights=counts):
        assert np.mean(stats.norm.logpdf(grid) - density.log_prob(grid)) < 0.03


def test_the_band_covers_the_truth():
    x, covered = stats.gamma.ppf(LEVELS[100::200], 3), []
    for seed in range(10):
        density = polya.fit_density(KEY, stats.gamma.rvs(3, size=1000, random_state=seed), 0)
        low, high = density.band(KEY, x, draws=100)
        covered.append((low < stats.gamma.pdf(x, 3)) & (stats.gamma.pdf(x, 3) < high))
        assert np.median(high / low) < 2
    assert np.mean(covered) > 0.9


def test_a_float32_frame_with_two_correlated_columns():
    law = stats.multivariate_normal([0, 100], [[1, 9.5], [9.5, 100]])
    x, new = law.rvs((2, 1000), 0).astype(np.float32)
    log_prob = polya.fit_density(KEY, pd.DataFrame(x)).log_prob(new)
    assert log_prob.dtype == np.float32 and 0 < np.mean(law.logpdf(new) - log_prob) < 0.1


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, np.nan, 2], "Row 1 of x is nan"),
        ([1, 2, -1], "Row 2 of x is -1"),
        ([1, 1, 1], "Column 0 of x is constant"),
        ([1], "more rows than columns"),
        ([[1, 2], [2, 4], [3, 6]], "linearly dependent"),
        (np.ones((20, 13)), "1 to 12 columns"),
    ],
)
def test_bad_input_is_named(x, message):
    with pytest.raises(cx.InputError, match=message):
        polya.fit_density(KEY, x, lower=0)
