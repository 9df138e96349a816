import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import copulax as cx
from tests.generators import archimedean

KEY = jax.random.key(0)
# At independence, beside it, in between, and at the fitting bound.
THETAS = {
    "clayton": [0, 1e-9, 2, 200],
    "gumbel": [1, 1 + 1e-9, 2, 100],
    "frank": [0, 1e-9, 5, 400],
    "joe": [1, 1 + 1e-9, 2, 200],
}
MATRIX = np.array([[1, 0.7, -0.3], [0.7, 1, 0.1], [-0.3, 0.1, 1]])


def by_theta(family, dimension):
    return cx.multivariate(family, np.array(THETAS[family]), dimension)


@pytest.mark.parametrize("family", THETAS)
def test_sixty_dimensions_match_mpmath(family):
    spread = np.random.default_rng(0).uniform(size=60)
    u = np.stack([spread, 0.5 + spread / 1e3, spread / 1e12, 1 - spread / 1e9])
    copula = by_theta(family, 60)
    log_prob, cdf = (np.asarray(method(u[:, None])) for method in (copula.log_prob, copula.cdf))
    assert_allclose(log_prob[:, 0], 0, atol=1e-11)
    assert_allclose(cdf[:, 0], u.prod(axis=1), rtol=1e-11)
    for k, theta in list(enumerate(THETAS[family]))[1:]:
        digits = 2400 if (family, theta) == ("joe", 200) else 250
        truth = np.array([archimedean(family, point, theta, digits) for point in u])
        assert_allclose(log_prob[:, k], truth[:, 0], rtol=1e-12, atol=1e-11)
        assert_allclose(cdf[:, k], truth[:, 1], rtol=1e-11)


@jax.jit
def with_slopes(copula, u):
    value, pull_back = jax.vjp(lambda copula, u: copula.log_prob(u), copula, u)
    by_copula, by_point = pull_back(np.ones(value.shape))
    return value, *by_copula.params, by_point * u * (1 - u)


@pytest.mark.parametrize("family", THETAS)
@given(u=st.lists(st.floats(1e-9, 1 - 1e-9), min_size=2, max_size=2))
def test_two_dimensions_are_the_pair_copula_with_its_gradients(family, u):
    pair = cx.pair(family, np.array(THETAS[family]))
    ours, theirs = with_slopes(by_theta(family, 2), np.array(u)), with_slopes(pair, np.array(u))
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("family", THETAS)
def test_draws_follow_the_cdf(family):
    draws = np.asarray(by_theta(family, 3).sample(KEY, 20_000))
    assert draws.shape == (20_000, 4, 3) and draws.min() > 0 and draws.max() < 1
    points = [(0.3, 0.5, 0.6), (0.05, 0.1, 1), (0.97, 0.99, 0.98), (1, 1, 0.2)]
    for point in points:
        truth = [np.prod(point)] * 2 + [
            archimedean(family, np.minimum(point, 1 - 1e-12), theta)[1]
            for theta in THETAS[family][2:]
        ]
        below = (draws <= point).all(axis=-1).sum(axis=0)
        assert all(
            stats.binomtest(k, 20_000, p).pvalue > 1e-4 for k, p in zip(below, truth, strict=True)
        )


ELLIPTICAL = [
    ("student", (MATRIX, 3.5), None, MATRIX),
    ("gaussian", -0.45, "exchangeable", np.where(np.eye(3), 1, -0.45)),
    ("gaussian", -0.9, "ar1", [[1, -0.9, 0.81], [-0.9, 1, -0.9], [0.81, -0.9, 1]]),
]


@pytest.mark.parametrize(("family", "params", "structure", "matrix"), ELLIPTICAL)
def test_elliptical_copulas_match_scipy(family, params, structure, matrix):
    copula = cx.multivariate(family, params, 3, structure)
    law = stats.t(3.5) if family == "student" else stats.norm
    joint = (
        stats.multivariate_t(shape=matrix, df=3.5)
        if family == "student"
        else stats.multivariate_normal(cov=matrix)
    )
    u = np.array([(0.2, 0.7, 0.4), (1e-30, 1e-12, 0.5), (1 - 1e-12, 1e-12, 0.999)])
    x = np.where(u < 0.5, law.ppf(u), law.isf(1 - u))
    assert_allclose(copula.correlation, matrix)
    assert_allclose(copula.log_prob(u), joint.logpdf(x) - law.logpdf(x).sum(axis=1), rtol=1e-10)

    x = law.ppf(copula.sample(KEY, 20_000))
    square = np.sum(x * np.linalg.solve(matrix, x.T).T, axis=1)
    radial = stats.f(3, 3.5, scale=3) if family == "student" else stats.chi2(3)
    assert stats.kstest(square, radial.cdf).pvalue > 1e-3
    assert_allclose(
        stats.kendalltau(x[:, 0], x[:, 1])[0],
        np.max(copula.tau[..., :1, 1] if structure is None else copula.tau),
        atol=0.015,
    )


def test_single_precision_and_gaps():
    copula, u = cx.multivariate("joe", 30.0, 3), np.float32([(0.9, 0.91, 0.9), (np.nan, 0.5, 0.5)])
    found = copula.log_prob(u)
    assert found.dtype == np.float32 and np.isnan(found[1])
    assert_allclose(found[0], archimedean("joe", u[0], 30)[0], rtol=1e-4)


@pytest.mark.parametrize("case", [("gumbel", 2.0, None), ("student", (0.5, 4.0), "ar1")])
def test_the_program_does_not_grow_with_the_dimension(case):
    def size(d):
        copula = cx.multivariate(case[0], case[1], d, case[2])
        return str(jax.make_jaxpr(copula.log_prob)(np.full((7, d), 0.5))).count(" = ")

    assert size(5) == size(100)


def test_repr_rebuilds_the_copula():
    text = "multivariate('student', (0.5, 4.0), dimension=3, structure='ar1')"
    assert repr(eval(text, {"multivariate": cx.multivariate})) == text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("bb1", (1, 2), 3), "Unknown multivariate family"),
        (("clayton", 2), "needs a `dimension`"),
        (("clayton", 2, 1), "from 2 to 1000"),
        (("clayton", 2, 3, "ar1"), "exchangeable"),
        (("frank", -1, 3), r"theta must lie in \[0, inf\)"),
        (("gaussian", -0.5, 3), r"rho must lie in \(-0.5, 1\)"),
        (("gaussian", 0.5, 3, "ar"), "Did you mean 'ar1'"),
        (("gaussian", 2 * MATRIX), "1 on its diagonal"),
        (("gaussian", np.tril(MATRIX)), "symmetric"),
        (("gaussian", [[1, 1], [1, 1]]), "positive definite"),
        (("gaussian", MATRIX, 4), r"shape \(..., 4, 4\)"),
        (("student", MATRIX), r"2 parameter\(s\)"),
        (("student", (MATRIX, 0)), "nu must lie in"),
    ],
)
def test_mistakes_are_named(args, message):
    with pytest.raises(cx.InputError, match=message):
        cx.multivariate(*args)
