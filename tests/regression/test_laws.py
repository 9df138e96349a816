"""The regressions' building blocks, against mpmath, SciPy and the peer."""

import itertools

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import pyvinecopulib as pv
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import copulax as cx
from copulax.numerics.incomplete import log_gamma_slope
from copulax.regression.coupling import Observed, joint_log_prob
from copulax.regression.dependence import Dependence
from copulax.regression.joe_clayton import tau_complement
from copulax.regression.predictive import AveragedLaw, MixtureLaw
from copulax.regression.priors import RegressionPrior, on_link
from copulax.regression.responses import Count, Experts, Ordinal
from tests.regression.designs import split_t_density

SLOPE = jax.jit(log_gamma_slope)


def predictors(**values):
    """Of one row and one draw."""
    return {name: jnp.array(own, float).reshape(1, -1) for name, own in values.items()}


@given(st.floats(0.02, 6), st.floats(-1, 1).filter(lambda a: abs(a) > 1e-12))
def test_the_slope_of_log_gamma(power, a):
    with mp.workdps(50):
        x = 10**power
        truth = (mp.loggamma(mp.mpf(x) + a) - mp.loggamma(x)) / a
    assert_allclose(SLOPE(x, a), float(truth), rtol=1e-12, atol=1e-12)


def test_the_split_t_has_its_known_values():
    margin = cx.margin("split-t", (0, 1, 1.8, 6))
    assert_allclose(margin.log_prob(1.0), -1.472453874, atol=1e-9)
    assert_allclose(margin.cdf(np.array([-1.0, 1])), [0.127113458, 0.615184116], atol=1e-9)
    assert_allclose(margin.icdf(np.array([0.01, 0.99])), [-2.88157604, 6.017230416], atol=1e-9)
    eta = predictors(loc=0, scale=0, skew=np.log(1.8), df=np.log(6))
    law = MixtureLaw(Experts("split-t"), eta)
    moments = law.mean, law.sd**2, law.skewness, law.kurtosis
    assert_allclose(moments, [0.734846923, 3.12, 0.941390237, 4.219304734], atol=1e-9)
    heavy = MixtureLaw(law.law, eta | predictors(df=np.log(2.5)))
    assert np.isfinite(heavy.sd) and np.isnan(heavy.skewness) and heavy.kurtosis == np.inf


def test_students_cdf_takes_and_differentiates_a_df_for_each_row():
    df = np.append(5, np.geomspace(0.5, 1e4, 1999))
    cdf = jax.jit(
        lambda df: jax.jvp(lambda df: cx.margin("student", (0, 1, df)).cdf(-2.0), (df,), (df**0,))
    )
    values, slopes = cdf(df)
    assert_allclose(values, stats.t.cdf(-2, df), rtol=1e-11)
    assert_allclose(slopes[0], -0.005696884, atol=1e-9)


def test_a_mixture_is_its_weighted_components():
    params = np.array([[-4, 0.3, 2, 3], [3, 1, 0.5, 30]])
    logs = dict(zip(("scale", "skew", "df"), np.log(params.T[1:]), strict=True))
    law = MixtureLaw(Experts("split-t", 2), predictors(loc=params[:, 0], gate=np.log(3), **logs))

    def density(y):
        return split_t_density(y, *params[0]) / 4 + split_t_density(y, *params[1]) * 3 / 4

    def area(function, high=np.inf):
        ends = np.minimum([-np.inf, -4, 0.5, 3, np.inf], high)
        return sum(integrate.quad(function, a, b)[0] for a, b in itertools.pairwise(ends))

    q = np.array([1e-9, 0.1, 0.25, 0.5, 0.999])
    y = np.asarray(law.icdf(q))
    assert_allclose([area(density, high) for high in y[1:]], q[1:], rtol=1e-7)
    assert_allclose([law.cdf(y), np.exp(law.log_prob(y))], [q, density(y)], rtol=1e-9)
    assert_allclose(law.mean, area(lambda y: y * density(y)), rtol=1e-8)
    grid = (np.arange(200_000) + 0.5) / 1000 - 100
    truth = np.sum((np.cumsum(density(grid)) / 1000 - (grid > 0.5)) ** 2) / 1000
    assert_allclose(law.crps(0.5), truth, rtol=1e-3)


@pytest.mark.parametrize(
    ("law", "eta", "peer"),
    [
        (Count(), {"loc": np.log(40)}, stats.poisson(40)),
        (Count(), {"loc": np.log(6), "size": np.log(2)}, stats.nbinom(2, 0.25)),
        (
            Ordinal("logit", (1.0, 2.0, 5.0)),
            {"loc": 0.5, "gap": np.log(2)},
            stats.rv_discrete(
                values=([1, 2, 5], np.diff(special.expit([-np.inf, -0.5, 1.5, np.inf])))
            ),
        ),
    ],
)
def test_discrete_laws_match_scipy(law, eta, peer):
    found, y = AveragedLaw(law, predictors(**eta)), np.array([-1, 0, 1, 2, 2.5, 5, 39, 150])
    q = np.array([1e-6, 0.3, 0.5, 0.9, 1 - 1e-9])
    assert_allclose([found.log_prob(y), found.cdf(y)], [peer.logpmf(y), peer.cdf(y)], rtol=1e-9)
    assert_allclose([*found.icdf(q), found.mean, found.sd], [*peer.ppf(q), peer.mean(), peer.std()])


def test_joe_claytons_tau_and_its_inverse_have_their_known_values():
    theta, delta = np.array([[1, 1.5, 2, 2, 3, 1, 2, 5], [2, 1, 1, 2, 2, 8, 8, 8]])
    truth = [1 / 2, 3 / 7, 1 / 2, 7 / 12, 0.65, 0.8, 0.771378968, 0.803289395]
    assert_allclose(1 - tau_complement(theta, delta), truth, atol=1e-9)
    assert_allclose(jax.grad(tau_complement, (0, 1))(2.0, 1.0), [-0.125, -0.105065933], atol=1e-9)
    inverse = jax.jit(jax.value_and_grad(lambda x: cx.joe_clayton(x[0], tau=x[1]).params[0]))
    assert_allclose(np.hstack(inverse(np.array([0.5, 0.5]))), [2, -2.42524961, 8], atol=1e-8)
    assert_allclose(inverse(np.array([0.3, 0.4]))[0], 1.711012087, atol=1e-9)
    with pytest.raises(cx.InputError, match=r"at least Clayton's 0\.333333"):
        cx.joe_clayton(0.5, tau=0.3)
    assert_allclose(cx.joe_clayton(0.3, upper=0.6).tail_dependence, [0.3, 0.6])
    copula = cx.pair("bb7", (2, np.array([1.0, 3])))
    assert_allclose(
        copula.log_prob([[0.3, 0.6], [1e-12, 2e-12]]), [0.01967573, 25.969899672], atol=1e-9
    )


def test_the_links_keep_every_pair_feasible():
    lower, share = np.random.default_rng(0).uniform(-6, 3, (2, 1, 500))

    @jax.jit
    def found(eta):
        return cx.pair("bb7", Dependence("joe-clayton").copula(eta).params).tau

    least = np.log(2) / (np.log(2) - 2 * np.log(special.expit(lower[0])))
    truth = least + (1 - least) * special.expit(share[0])
    assert_allclose(found({"lower": lower, "tau": share}), truth, atol=1e-8)


def test_the_joint_likelihood_turns_with_tau_and_takes_discrete_margins():
    z, counts, normal = (
        np.array([0.5, -0.4, 0.7, -0.2]),
        np.array([0.0, 2, 5, 3]),
        np.linspace(-1, 2, 4),
    )
    flags, zero = np.array([0.0, 0, 1, 1]), jnp.zeros((1, 1))

    @jax.jit
    def found(z):
        copula = Dependence("gumbel", 180).copula({"tau": z[None]})
        real = Observed.of(Experts("normal"), {"loc": zero, "scale": zero}, normal)
        count = Observed.of(Count(), {"loc": zero + np.log(3)}, counts)
        binary = Observed.of(Ordinal("probit", (0.0, 1.0)), {"loc": zero + 0.3}, flags)
        return [
            joint_log_prob(copula, *pair)
            for pair in ((real, count), (count, real), (count, binary))
        ]

    truth = []
    for k, tau in enumerate(np.tanh(z)):
        theta = np.array([[1 / (1 - abs(tau))]])
        peer = pv.Bicop(pv.BicopFamily.gumbel, 180 if tau > 0 else 270, theta)
        u, ends = stats.norm.cdf(normal[k]), stats.poisson.cdf(counts[k] + np.array([-1, 0]), 3)
        sides = [0, stats.norm.cdf(-0.3), 1][int(flags[k]) :][:2]
        strips = (
            peer.hfunc1(np.array([[u, e] for e in ends])),
            peer.hfunc2(np.array([[e, u] for e in ends])),
        )
        corners = peer.cdf(np.array([[e, s] for e in ends for s in sides]))
        truth.append(
            [*np.diff(strips).ravel() * stats.norm.pdf(normal[k]), corners @ [1, -1, -1, 1]]
        )
    assert_allclose(np.exp(found(z)).T, truth, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "link", "truth"),
    [
        ("scale", "log", (-0.5170, 0.9005)),
        ("skew", "log", (-0.3466, 0.8326)),
        ("df", "log", (2.1032, 0.6315)),
        ("tau", "logit", (-2.5490, 2.6289)),
    ],
)
def test_priors_on_features_become_priors_on_intercepts(name, link, truth):
    assert_allclose(on_link(name, link, *RegressionPrior().moments(name))[:2], truth, atol=1e-4)


def test_return_covariates_follow_their_definitions_and_see_only_the_past():
    chance = np.random.default_rng(0)
    close = pd.Series(50 * np.exp(chance.normal(0, 0.01, 700).cumsum()))
    high, low = (close * np.exp(sign * chance.uniform(0, 0.02, 700)) for sign in (1, -1))
    table, y = cx.return_covariates(close, high, low), 100 * np.diff(np.log(close), prepend=0)
    weights = 0.05 * 0.95 ** np.arange(600)
    truth = {
        "return": y[650],
        "LastWeek": y[645:650].sum(),
        "CloseAbs95": np.log(weights @ np.abs(y[648:48:-1])),
        "CloseSqr95": np.log(weights @ y[648:48:-1] ** 2) / 2,
        "MaxMin95": np.log(weights @ (100 * np.log(high / low))[649:49:-1]),
    }
    assert_allclose(table.loc[650, list(truth)], list(truth.values()), atol=1e-9)
    later = np.where(close.index >= 650, 1.3, 1)
    changed = cx.return_covariates(close * later, high * later**2, low * later)
    assert changed.loc[:650].iloc[:, 1:].equals(table.loc[:650].iloc[:, 1:])
    assert np.isfinite(table).all(axis=None) and table.index[0] == 21
    with pytest.raises(cx.InputError, match="close is nan in row 3"):
        cx.return_covariates(close.mask(close.index == 3))
