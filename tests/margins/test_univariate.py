import jax
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import copulax as cx
from copulax.margins.families import FAMILIES
from copulax.numerics.incomplete import beta_logit, gamma_logit

PEERS = {
    "normal": ((1, 2), stats.norm(1, 2)),
    "student": ((1, 2, 0.8), stats.t(0.8, 1, 2)),
    "logistic": ((1, 2), stats.logistic(1, 2)),
    "gumbel": ((1, 2), stats.gumbel_r(1, 2)),
    "lognormal": ((1, 2), stats.lognorm(2, scale=np.e)),
    "loglogistic": ((1, 0.5), stats.fisk(2, scale=np.e)),
    "weibull": ((0.7, 3), stats.weibull_min(0.7, scale=3)),
    "exponential": (4, stats.expon(scale=1 / 4)),
    "gamma": ((0.3, 4), stats.gamma(0.3, scale=1 / 4)),
    "beta": ((0.5, 30), stats.beta(0.5, 30)),
}
SHAPES = st.floats(-2, 3).map(lambda power: np.float64(10**power))


@jax.jit
def everything(margin, x, q):
    return margin.log_prob(x), margin.cdf(x), margin.evaluate(x)[1].q, margin.icdf(q)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in ("sgt", "split-t")])
def test_margins_match_scipy_in_both_tails(family):
    params, peer = PEERS[family]
    q = np.array([1e-30, 1e-5, 0.3, 0.9, 0, 1, 1.5])
    x = np.array(
        [*peer.ppf(q[:4]), peer.isf(1e-10 if family == "loglogistic" else 1e-30), -np.inf, np.nan]
    )
    log_prob, cdf, rest, quantiles = everything(cx.margin(family, params), x, q)
    assert_allclose(log_prob, [*peer.logpdf(x[:5]), -np.inf, np.nan], rtol=1e-9)
    assert_allclose(cdf, peer.cdf(x), rtol=1e-10)
    assert_allclose(rest[:5], peer.sf(x[:5]), rtol=1e-6 if family == "loglogistic" else 1e-10)
    assert_allclose(quantiles, peer.ppf(q), rtol=1e-10)


@pytest.mark.parametrize(("family", "fixed"), [("student", {}), ("gamma", {"floc": 0})])
def test_a_fit_is_as_good_as_scipys(family, fixed):
    peer = PEERS[family][1]
    x = peer.rvs(200, random_state=0)
    solution = cx.fit_margin(np.append(x, np.nan), family)
    best = peer.dist.logpdf(x, *peer.dist.fit(x, **fixed)).sum()
    assert_allclose(solution.log_likelihood, best, atol=1e-4)


@given(a=SHAPES, b=SHAPES, q=st.floats(0.01, 0.99))
def test_incomplete_functions_match_scipy(a, b, q):
    x = max(stats.gamma.ppf(q, a), 1e-300)
    assert_allclose(special.expit(gamma_logit(np.log(x), a)), special.gammainc(a, x), rtol=1e-9)
    x = np.clip(stats.beta.ppf(q, a, b), 1e-300, 1 - 1e-6)
    found = special.expit(beta_logit(special.logit(x), a, b))
    assert_allclose(found, special.betainc(a, b, x), rtol=1e-9)


def test_the_beta_cdf_differentiates_in_its_shape():
    truth = mp.diff(lambda a: mp.betainc(a, 5, 0, 0.25, regularized=True), 2)
    assert_allclose(jax.grad(lambda a: cx.margin("beta", (a, 5)).cdf(0.25))(2.0), float(truth))


def test_a_traced_mistake_gives_nan():
    assert np.isnan(jax.jit(lambda shape: cx.margin("weibull", (shape, 1)).cdf(1.5))(-1.0))


def test_an_empirical_margin_counts_ties_and_weights():
    margin = cx.margin("empirical", [3, 1, np.nan, 2, 3, 9], weights=[1, 1, 5, 2, 1, 0])
    x, q = np.array([0, 1, 1.5, 2, 3, 9, np.nan]), np.array([0, 0.19, 0.21, 0.59, 0.61, 1, 2])
    log_prob, cdf, _, quantiles = everything(margin, x, q)
    assert_allclose(log_prob, [0] * 6 + [np.nan])
    assert_allclose(cdf * 6, [1, 1, 1.75, 2.5, 4.5, 4.5, np.nan])
    assert_allclose(quantiles, [1, 1, 2, 2, 3, 3, np.nan])
    assert repr(margin) == "margin('empirical', 3 values from 1 to 3)"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("gama", (1, 1)), "Did you mean 'gamma'"),
        (("gamma", (1, 0)), r"rate must lie in \(0, inf\), but is 0"),
        (("student", (0, 1)), r"\(loc, scale, df\)"),
        (("empirical", [np.nan]), "at least one value"),
        (("empirical", np.ones((2, 2))), r"shape \(n,\)"),
    ],
)
def test_mistakes_are_named(args, message):
    with pytest.raises(cx.InputError, match=message):
        cx.margin(*args)


def skewed_density(x, mean, sd, skew, p, q):
    """The textbook's form, in mpmath."""
    b1, b2 = (mp.beta((k + 1) / p, q - k / p) / mp.beta(1 / p, q) for k in (1, 2))
    s = sd / mp.sqrt((3 * skew**2 + 1) * b2 - 4 * skew**2 * b1**2)
    y = x - mean + 2 * skew * s * b1
    t = (abs(y) / (s * (1 + mp.sign(y) * skew))) ** p
    return p * (1 + t) ** (-1 / p - q) / (2 * s * mp.beta(1 / p, q)), mean - 2 * skew * s * b1


@given(skew=st.floats(-0.9, 0.9), power=st.floats(0.8, 8), tail=st.floats(0.02, 0.3))
def test_the_skewed_t_matches_its_integrated_density(skew, power, tail):
    margin = cx.margin("sgt", (1.0, 2.0, skew, power, tail))
    q = np.array([1e-12, 1e-3, 0.2, 0.5, 0.7, 0.999, 1 - 1e-9])
    x = everything(margin, q, q)[3]
    log_prob, cdf, rest, _ = everything(margin, x, q)
    assert_allclose([cdf, rest], [q, 1 - q], rtol=1e-8)

    def density(at):
        return skewed_density(at, 1, 2, skew, mp.mpf(power), 1 / mp.mpf(power * tail))

    assert_allclose(log_prob, [float(mp.log(density(float(at))[0])) for at in x], atol=1e-9)
    ends = sorted([float(x[1]), float(np.clip(float(density(0)[1]), x[1], x[5])), float(x[5])])
    assert_allclose(float(mp.quad(lambda at: density(at)[0], ends)), 0.998, atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "peer"),
    [((0, 2, 0), stats.norm()), ((0, 1, 0), stats.laplace()), ((0, 2, 1 / 5), stats.t(5))],
)
def test_the_skewed_t_has_its_special_cases(shape, peer):
    q = np.array([1e-30, 1e-5, 0.3, 0.9, 0, 1, 1.5])
    x = np.array([-30, -2, 0.1, 1, 8, -np.inf, np.nan])
    log_prob, cdf, rest, quantiles = everything(cx.margin("sgt", (0, peer.std(), *shape)), x, q)
    assert_allclose([log_prob, cdf], [peer.logpdf(x), peer.cdf(x)], rtol=1e-9)
    assert_allclose(rest[:5], peer.sf(x[:5]), rtol=1e-9)
    assert_allclose(quantiles, peer.ppf(q), rtol=1e-9)


def test_a_skewed_t_fit_recovers_its_law_and_holds_what_is_fixed():
    truth = np.array([50, 10, 0.4, 1.7, 0.15])
    x = np.asarray(cx.margin("sgt", tuple(truth)).sample(jax.random.key(0), 4000))
    fit = cx.fit_margin(x, "sgt")
    assert np.all(np.abs(fit.estimates - truth) < 4 * fit.standard_errors)
    normal = cx.fit_margin(x, "sgt", fixed={"skew": 0, "power": 2, "tail": 0})
    assert_allclose(normal.estimates, [x.mean(), x.std()], rtol=1e-5)
    assert_allclose(normal.standard_errors, x.std() / np.sqrt([4000, 8000]), rtol=1e-3)
    with pytest.raises(cx.InputError, match="tail must lie in"):
        cx.fit_margin(x, "sgt", fixed={"tail": 0.5})
