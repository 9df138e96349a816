import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from copulax.numerics import elementary, incomplete, normal, student
from copulax.numerics.roots import increasing_root
from copulax.numerics.special import exprel, log1mexp, log1prel
from copulax.numerics.unit import Logit


def test_logarithms_match_numpy_over_the_whole_range():
    x = np.concatenate([np.geomspace(1e-307, 1e308, 4001), np.linspace(0.5, 2, 4001)])
    assert_allclose(elementary.log(x), np.log(x), rtol=2e-15)
    near_zero = np.concatenate([x, -np.geomspace(1e-300, 1 - 1e-15, 4001)])
    assert_allclose(elementary.log1p(near_zero), np.log1p(near_zero), rtol=2e-15)
    assert_allclose(
        elementary.arcsinh(near_zero / 4), np.arcsinh(near_zero / 4), rtol=2e-15, atol=1e-307
    )


def test_logarithm_keeps_its_limits():
    x = np.array([0, -1, np.inf, np.nan, 1])
    assert_array_equal(elementary.log(x), [-np.inf, np.nan, np.inf, np.nan, 0])


@pytest.mark.parametrize(
    ("function", "truth", "points"),
    [
        (exprel, lambda x: mp.expm1(x) / x, [-700, -1, -8e-4, -1e-12, 7e-4, 30]),
        (log1prel, lambda x: mp.log1p(x) / x, [-0.99, -8e-4, 1e-12, 7e-4, 1e30]),
        (log1mexp, lambda x: mp.log1p(-mp.exp(x)), [-300, -7.3, -7.1, -1, -1e-20]),
    ],
)
def test_ratios_and_two_derivatives(function, truth, points):
    for order, tolerance in enumerate([1e-12, 1e-11, 1e-8]):
        with mp.workdps(80):
            expected = [float(mp.diff(truth, mp.mpf(x), order)) for x in points]
        assert_allclose(jax.vmap(function)(jnp.array(points)), expected, rtol=tolerance)
        function = jax.grad(function)


def test_normal_scores_and_logits_far_into_the_tails():
    z = np.geomspace(1e-2, 5e3, 2000) * np.resize([1, -1], 2000)
    logits = special.log_ndtr(z) - special.log_ndtr(-z)
    # A logit's absolute error is the probability's relative error.
    assert_allclose(normal.score_to_logit(z), logits, rtol=1e-13, atol=1e-14)
    assert_allclose(normal.logit_to_score(logits), z, rtol=1e-13)
    p = np.concatenate([np.geomspace(1e-300, 0.4, 500), 1 - np.geomspace(1e-16, 0.4, 500)])
    assert_allclose(normal.quantile(p), special.ndtri(p), rtol=1e-13)


@pytest.mark.parametrize("df", [0.2, 1, 2, 4.5, 50, 1e3, 1e6])
def test_student_tail_and_quantile(df):
    x = -np.array([0, 0.01, 0.5, 2, 6, 30] + [1e4, 1e12] * (df < 10))
    angle, nu = np.arcsinh(x / np.sqrt(df)), jnp.asarray(float(df))
    tail = student.angle_cdf(angle, nu)
    assert_allclose(tail.p, special.stdtr(df, x), rtol=1e-10)
    assert_allclose(student.angle_quantile(Logit(tail.logit), nu), angle, rtol=1e-10, atol=1e-14)


def test_root_survives_where_newton_diverges_and_has_second_derivatives():
    def root(a):
        return increasing_root(lambda x: jnp.arctan(x) - a, jnp.asarray(40.0))

    assert_allclose(root(0.3), np.tan(0.3), rtol=1e-13)
    assert_allclose(jax.grad(jax.grad(root))(0.3), 2 * np.tan(0.3) / np.cos(0.3) ** 2, rtol=1e-12)


def test_log_gamma_agrees_with_mpmath():
    x = np.geomspace(1e-30, 1e12, 200)
    truth = [float(mp.loggamma(value)) for value in x]
    assert_allclose(incomplete.log_gamma(x), truth, rtol=1e-14, atol=3e-14)
