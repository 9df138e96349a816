import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime

import copulax as cx

MATRIX = np.array([[1, 0.6, 0.3], [0.6, 1, 0.5], [0.3, 0.5, 1]])
LOC, SCALE = np.array([1.0, -2, 1e6]), np.array([2, 0.1, 300])
NORMAL = stats.multivariate_normal(LOC, MATRIX * np.outer(SCALE, SCALE))
NORMALS = [cx.margin("normal", pair) for pair in zip(LOC, SCALE, strict=True)]
PARTIAL = (0.3 - 0.6 * 0.5) / np.sqrt((1 - 0.6**2) * (1 - 0.5**2))
VINE = cx.Vine.from_pairs(
    cx.Structure.dvine(3), [cx.pair("gaussian", rho) for rho in (0.6, 0.5, PARTIAL)]
)
FRAME = pd.DataFrame(NORMAL.rvs(250, random_state=0), columns=list("abc"))


@pytest.mark.parametrize("copula", [cx.multivariate("gaussian", MATRIX), VINE])
def test_normal_margins_give_the_normal_law_far_into_both_tails(copula):
    z = np.array([(0.3, -1, 2), (60, 50, -70), (np.nan, 0, 0)])
    truth = stats.multivariate_normal(cov=MATRIX).logpdf(z) - np.log(SCALE).sum()
    assert_allclose(cx.Joint(copula, NORMALS).log_prob(LOC + SCALE * z), truth, rtol=1e-10)


def test_mixed_margins_by_name_and_by_row():
    means, copula = np.array([0.0, 10]), cx.pair("clayton", 2.0, 90)
    margins = {"wait": cx.margin("exponential", 2), "size": cx.margin("normal", (means, 1))}
    joint = cx.Joint(copula, margins)
    frame = pd.DataFrame({"size": [0.5, 9], "note": "text", "wait": [0.3, -1]})
    u = np.array([stats.expon.cdf(0.6), stats.norm.cdf(0.5)])
    density = copula.log_prob(u) + stats.expon.logpdf(0.3, scale=0.5) + stats.norm.logpdf(0.5)
    assert_allclose(joint.log_prob(frame), [density, -np.inf])

    draws = np.asarray(joint.sample(jax.random.key(0), 4000))
    assert draws.shape == (4000, 2, 2)
    assert stats.kstest(draws[:, 0, 0], stats.expon(0, 0.5).cdf).pvalue > 1e-3
    assert stats.kstest(draws[:, 1, 1], stats.norm(10).cdf).pvalue > 1e-3
    assert_allclose(stats.kendalltau(*draws[:, 1].T)[0], -0.5, atol=0.03)
    assert abs(stats.kendalltau(*draws[:, :, 0].T)[0]) < 0.04


def test_two_normal_stages_give_the_sample_moments_and_their_errors():
    weights = np.arange(250) % 3
    fit = cx.fit_joint(FRAME, "gaussian", "normal", weights=weights)
    x = FRAME.to_numpy().repeat(weights, axis=0)
    z, (i, j) = stats.zscore(x), np.triu_indices(3, 1)
    rho, table = np.mean(z[:, i] * z[:, j], axis=0), fit.summary()
    assert list(table.index[[0, 1, 5, 7]]) == ["loc[a]", "scale[a]", "scale[c]", "rho[a,c]"]
    assert_allclose(table.estimate, [*np.ravel([x.mean(axis=0), x.std(axis=0)], "F"), *rho], 1e-5)
    law = stats.multivariate_normal(x.mean(axis=0), np.cov(x.T, ddof=0))
    assert_allclose(fit.log_likelihood, law.logpdf(x).sum())

    # The influence functions of a mean, a standard deviation and a correlation.
    of_margins = np.stack([z, (z**2 - 1) / 2], axis=-1) * x.std(axis=0)[:, None]
    of_rho = z[:, i] * z[:, j] - rho * (z[:, i] ** 2 + z[:, j] ** 2) / 2
    influence = np.hstack([of_margins.reshape(len(x), 6), of_rho]) / len(x)
    assert_allclose(table.se, np.linalg.norm(influence, axis=0), rtol=1e-4)


def test_errors_from_ranks_match_the_infinitesimal_jackknife():
    x = FRAME.to_numpy()[:40].round()
    x[:, 1] = FRAME.b[:40].mask(FRAME.b[:40] > -1.9)

    def fit(weights):
        return cx.fit_joint(x, "gaussian", structure="ar1", weights=weights)

    def estimate(weights):
        return fit(weights).estimates[0]

    influence = [(estimate(1 + row / 5) - estimate(1 - row / 5)) * 2.5 for row in np.eye(40)]
    assert_allclose(fit(None).standard_errors, np.linalg.norm(influence), rtol=2e-3)


@pytest.mark.thorough
def test_a_joint_fit_with_gaps_maximises_the_likelihood():
    x = FRAME[["a", "b"]].to_numpy()
    x = np.exp(x / [4, 0.2] + [0, 10])
    x[:40, 0] = x[40:60, 1] = np.nan
    fit = cx.fit_joint(x, cx.pair("clayton", 9.0, 180), "weibull", "joint")

    def rows(p):
        first, second = (stats.weibull_min(shape, scale=scale) for shape, scale in (p[:2], p[2:4]))
        u, v, theta = first.sf(x[:, 0]), second.sf(x[:, 1]), p[4]
        density = (
            (1 + theta) * (u * v) ** (-1 - theta) / (u**-theta + v**-theta - 1) ** (2 + 1 / theta)
        )
        return np.nansum([first.logpdf(x[:, 0]), second.logpdf(x[:, 1]), np.log(density)], axis=0)

    def scores(p):
        return approx_fprime(p, rows, 1e-5, centered=True)

    assert fit.model.copula.rotation == 180
    assert_allclose(fit.log_likelihood, rows(fit.estimates).sum())
    assert_allclose(scores(fit.estimates).sum(axis=0) * fit.standard_errors, 0, atol=1e-3)
    hessian = approx_fprime(fit.estimates, lambda p: scores(p).sum(axis=0), 1e-4, centered=True)
    influence = np.linalg.solve(hessian, scores(fit.estimates).T)
    assert_allclose(fit.standard_errors, np.linalg.norm(influence, axis=1), rtol=1e-3)


def test_a_selected_vine_is_the_one_on_ranks():
    fit = cx.fit_joint(FRAME.astype("Float64"), "vine", families=["gaussian"])
    u = stats.rankdata(FRAME, axis=0) / 251
    assert_allclose(fit.log_likelihood, cx.select_vine(u, ["gaussian"]).log_likelihood)
    assert sum("|" in name for name in fit.names) == 1 and "a  margin('empirical'" in repr(fit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.Joint(VINE, NORMALS[:2]), "3 variables, but there are 2 margins"),
        (lambda: cx.Joint(VINE, ["normal"] * 3), "must come from `margin`"),
        (
            lambda: cx.Joint(VINE, dict(zip("abd", NORMALS, strict=True))).cdf(FRAME),
            "no column 'd'",
        ),
        (lambda: cx.Joint(cx.multivariate("gaussian", MATRIX), NORMALS).cdf(LOC), "closed-form"),
        (lambda: cx.fit_joint(FRAME, margins={"a": "gamma"}), "column 'a' has -"),
        (lambda: cx.fit_joint(FRAME, margins={"d": "normal"}), "Unknown column 'd'"),
        (lambda: cx.fit_joint(FRAME, "bb1"), "multivariate family 'bb1'"),
        (lambda: cx.fit_joint(FRAME, "joe", families=["joe"]), "'families' does not apply"),
        (lambda: cx.fit_joint(FRAME, cx.pair("joe", 2)), "2 variables, but x has 3"),
        (lambda: cx.fit_joint(FRAME.assign(b=np.inf)), "'b' is infinite in row 0"),
        (lambda: cx.fit_joint(FRAME.assign(b=1)), "'b' of u is constant"),
        (lambda: cx.fit_joint(FRAME.set_axis(list("aba"), axis=1)), "named 'a'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(cx.InputError, match=message):
        call()
