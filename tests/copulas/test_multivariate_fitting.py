import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import copulax as cx
from copulax.copulas.multivariate.likelihood import multivariate_mle
from tests.generators import archimedean

MATRIX = np.array([[1, 0.7, -0.3], [0.7, 1, 0.1], [-0.3, 0.1, 1]])


def gappy(matrix, rows, df=np.inf):
    """Student copula data with gaps, an empty row among them, and whole weights."""
    rng = np.random.default_rng(0)
    u = stats.t.cdf(stats.multivariate_t(shape=matrix, df=df).rvs(rows, random_state=rng), df)
    u[rng.uniform(size=u.shape) < 0.2] = u[0] = np.nan
    return u, rng.integers(0, 3, rows)


def elliptical_likelihood(u, weights, matrix, df):
    total, seen = 0, ~np.isnan(u)
    for pattern in np.unique(seen[seen.any(axis=1)], axis=0):
        rows = (seen == pattern).all(axis=1)
        x = stats.t.ppf(u[rows][:, pattern], df)
        joint = stats.multivariate_t(shape=matrix[pattern][:, pattern], df=df).logpdf(x)
        total += weights[rows] @ (joint - stats.t.logpdf(x, df).sum(axis=1))
    return total


def check(fit, likelihood):
    """The fit is the maximum of an independent likelihood, and has its curvature."""
    assert fit.converged and not fit.at_bound.any()
    assert_allclose(fit.log_likelihood, likelihood(fit.estimates), rtol=1e-10)
    slope = approx_fprime(fit.estimates, likelihood, centered=True)
    assert_allclose(slope * fit.standard_errors, 0, atol=1e-3)
    curvature = approx_hess(fit.estimates, likelihood)
    assert_allclose(fit.covariance, np.linalg.inv(-curvature), rtol=5e-3)


@pytest.mark.thorough
def test_an_unstructured_student_fit_with_gaps_and_weights():
    u, weights = gappy(MATRIX, 300, df=4)
    fit = cx.fit_multivariate(pd.DataFrame(u, columns=list("abc")), "student", weights=weights)

    def likelihood(p):
        matrix = np.array([[1, p[0], p[1]], [p[0], 1, p[2]], [p[1], p[2], 1]])
        return elliptical_likelihood(u, weights, matrix, p[3])

    check(fit, likelihood)
    assert list(fit.summary().index) == ["rho[a,b]", "rho[a,c]", "rho[b,c]", "nu"]
    size = weights[(~np.isnan(u)).sum(axis=1) > 1].sum()
    assert_allclose(fit.bic, 4 * np.log(size) - 2 * fit.log_likelihood)
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)


@pytest.mark.parametrize(
    ("structure", "matrix"),
    [
        ("exchangeable", lambda rho: np.where(np.eye(4), 1, rho)),
        ("ar1", lambda rho: rho ** abs(np.arange(4) - np.arange(4)[:, None])),
    ],
)
def test_a_structured_gaussian_fit_with_gaps_and_weights(structure, matrix):
    u, weights = gappy(matrix(-0.25), 100)
    fit = cx.fit_multivariate(u, "gaussian", structure, weights=weights)
    check(fit, lambda p: elliptical_likelihood(u, weights, matrix(p[0]), np.inf))


@pytest.mark.parametrize("family", ["clayton", "gumbel", "frank", "joe"])
def test_archimedean_gaps_are_integrated_out(family):
    u, weights = gappy(np.where(np.eye(4), 1, 0.6), 30)
    rows = [(w, row[~np.isnan(row)]) for w, row in zip(weights, u, strict=True)]
    rows = [(w, row) for w, row in rows if len(row) > 1]
    fit = cx.fit_multivariate(u, family, weights=weights)

    def likelihood(theta):
        return sum(w * archimedean(family, row, theta, 30)[0] for w, row in rows)

    (theta,) = fit.estimates
    assert_allclose(fit.log_likelihood, likelihood(theta), rtol=1e-10)
    assert likelihood(theta * 0.9999) < fit.log_likelihood > likelihood(theta * 1.0001)

    u[:, 1], u[:, 3] = 1 - u[:, 0], 1 - u[:, 2] ** 2
    u[:, 1] **= 2
    opposed = cx.fit_multivariate(u, family)
    assert opposed.converged and opposed.at_bound.all()
    assert_allclose(opposed.log_likelihood, 0, atol=1e-10)


def test_the_higher_of_two_modes_is_found():
    u = stats.t.cdf(stats.multivariate_t(shape=np.eye(30), df=1).rvs(100, random_state=0), 1)
    dip, peak = (sum(archimedean("frank", row, theta, 20)[0] for row in u) for theta in (0.2, 2))
    assert dip < 0 < peak < cx.fit_multivariate(u, "frank").log_likelihood


def test_a_large_matrix_meets_its_likelihood_equations():
    rng = np.random.default_rng(0)
    z = 0.95 * rng.normal(size=(120, 1)) + 0.3 * rng.normal(size=(120, 60))
    matrix = cx.fit_multivariate(stats.norm.cdf(z), "gaussian").model.correlation
    precision = np.linalg.inv(matrix)
    gradient = precision @ (z.T @ z / 120) @ precision - precision
    assert_allclose(np.triu(gradient, 1), 0, atol=1e-4)


def test_a_column_that_others_determine_is_no_maximum():
    z = np.random.default_rng(0).normal(size=(120, 60))
    z[:, 2] = (z[:, 0] + z[:, 1]) / np.sqrt(2)
    with pytest.raises(cx.ConvergenceError, match="columns that others determine"):
        cx.fit_multivariate(stats.norm.cdf(z), "gaussian")


def test_batched_fits_are_unbiased_and_report_failure():
    z = stats.multivariate_normal(cov=MATRIX).rvs((400, 300), random_state=0)
    u = stats.norm.cdf(z)
    u[0, 0, 0] = np.nan
    fits = jax.vmap(lambda u: multivariate_mle(u, "gaussian", max_gaps=0))(u)
    assert fits.status.tolist() == [cx.Status.NOT_FINITE] + [cx.Status.CONVERGED] * 399
    assert_allclose(fits.params[1:].mean(axis=0), [0.7, -0.3, 0.1], atol=0.01)


U = np.random.default_rng(0).uniform(size=(20, 3))


@pytest.mark.parametrize(
    ("u", "message"),
    [
        (U[:, 0], r"shape \(n, d\)"),
        (U * 2, r"must lie in \[0, 1\]"),
        (U.reshape(6, 10), "more rows than columns"),
        (np.where([[1, 0, 0], [0, 1, 0]] * 10, np.nan, U), "Columns 0 and 1 have 0 rows"),
        (pd.DataFrame(U).assign(flat=0.5), "'flat' of u is constant"),
        (pd.DataFrame(U).assign(site="a"), "'site' must hold numbers"),
    ],
)
def test_unusable_data_are_named(u, message):
    with pytest.raises(cx.InputError, match=message):
        cx.fit_multivariate(u, "gaussian")
