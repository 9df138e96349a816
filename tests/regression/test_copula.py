"""Copula regression against its truth, statsmodels and likelihoods written out in SciPy."""

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import pyvinecopulib as pv
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import copulax as cx
from tests.studies.test_designs import run, shipped

KEY, FORMULAS = jax.random.key(0), ["a ~ x", "b ~ x"]
CHANCE = np.random.default_rng(0)
X = CHANCE.uniform(-1, 1, 2000)


def joe_clayton(x):
    """The peer's copula whose features have the predictors 0.8 x and 0.5 x - 1."""
    delta = -np.log(2) / np.log(special.expit(0.8 * x))
    tau = 1 - 2 / (delta + 2) * special.expit(1 - 0.5 * x)

    def copula(theta):
        return pv.Bicop(pv.BicopFamily.bb7, 0, np.array([[theta], [delta]]))

    return copula(optimize.brentq(lambda theta: copula(theta).tau - tau, 1.001, 5.9))


@pytest.fixture(scope="module")
def fit():
    x = np.linspace(-1, 1, 20)
    u = np.concatenate([joe_clayton(own).sample(100, seeds=[k]) for k, own in enumerate(x)])
    x = x.repeat(100)[:, None]
    frame = pd.DataFrame(0.5 * x + np.exp(0.3 * x) * special.ndtri(u), columns=["a", "b"])
    return cx.fit_copula_regression(KEY, frame.assign(x=x), FORMULAS, margins="normal")


def test_joe_clayton_is_recovered_with_its_bands(fit):
    table = fit.summary()
    truth = [0, 0.5, 0, 0.3] * 2 + [0, 0.8, -1, 0.5]
    assert (np.abs(table["mean"] - truth) < 3.5 * table.sd).all()
    found = fit.dependence({"x": [-0.8, 0.8]}, level=0.99)
    for row, x in zip(found.itertuples(), (-0.8, 0.8), strict=True):
        peer = joe_clayton(x)
        assert row.tau_lower < peer.tau < row.tau_upper < row.tau_lower + 0.12
        assert row.upper_tail_lower < 2 - 2 ** (1 / peer.parameters[0, 0]) < row.upper_tail_upper
    curve = cx.plot_dependence(fit, "x").axes[1].lines[0]
    predictor = table["mean"]["lower.Intercept"] + table["mean"]["lower.x"] * curve.get_xdata()
    assert_allclose(curve.get_ydata(), special.expit(predictor))
    plt.close("all")


def test_joe_clayton_refuses_negative_dependence(fit):
    with pytest.raises(cx.InputError, match="negatively dependent"):
        cx.fit_copula_regression(KEY, fit.frame.assign(b=-fit.frame.b), FORMULAS, margins="normal")


def latent(rho):
    first, noise = CHANCE.normal(size=(2, len(X)))
    return first + 0.5 * X, rho * first + np.sqrt(1 - rho**2) * noise - X + 0.2


@pytest.mark.thorough
def test_probit_margins_give_the_bivariate_probit():
    x = np.sign(X)
    first, second = latent(-0.6)
    frame = pd.DataFrame({"x": x, "a": first > 0, "b": np.where(second > 0, "yes", "no")})
    options = {"margins": "probit", "dependence": "1"}
    fit = cx.fit_copula_regression(KEY, frame, FORMULAS, "gaussian", **options)
    cells = frame.assign(a=2 * frame.a - 1, b=np.where(frame.b == "yes", 1, -1)).value_counts()

    def minus_log_likelihood(beta):
        rho, total = np.sin(np.pi / 2 * np.tanh(beta[4])), 0
        for (x, a, b), count in cells.items():
            law = stats.multivariate_normal(cov=[[1, a * b * rho], [a * b * rho, 1]])
            total -= count * law.logcdf([a * (beta[0] + beta[1] * x), b * (beta[2] + beta[3] * x)])
        return total

    best = optimize.minimize(minus_log_likelihood, np.zeros(5))
    assert_allclose([*fit.coefficients, fit.log_likelihood], [*best.x, -best.fun], atol=1e-4)

    stages = cx.fit_copula_regression(
        KEY, frame, FORMULAS, "gaussian", method="two-stage", **options
    )
    peer = smf.probit("I(1 * a) ~ x", frame).fit(disp=False, cov_type="HC0")
    assert_allclose(
        stages.summary().iloc[:2, :2], np.column_stack([peer.params, peer.bse]), atol=1e-5
    )


def test_two_stage_errors_include_the_margins_and_predictions_are_coherent():
    frame = pd.DataFrame(dict(zip("ab", latent(0.8), strict=True)), index=X.argsort()).assign(x=X)
    margins = {"family": "normal", "features": {"scale": "1"}}
    options = {"margins": margins, "dependence": "1", "method": "two-stage"}
    fit = cx.fit_copula_regression(KEY, frame, FORMULAS, "gaussian", **options)
    # A correlation's error is (1 - ρ²) / √n. With known margins it would be 22% less.
    tau = 2 / np.pi * np.arcsin(0.8)
    truth = 0.36 / len(X) ** 0.5 * 2 / np.pi / 0.6 / (1 - tau**2)
    assert_allclose(fit.summary().sd["tau.Intercept"], truth, rtol=0.08)

    beta, row = fit.coefficients, pd.DataFrame({"x": [0.0]}, ["here"])
    sd, rho = np.exp(beta.filter(like="scale")), np.sin(np.pi / 2 * np.tanh(beta["tau.Intercept"]))
    cov = np.outer(sd, sd) * [[1, rho], [rho, 1]]
    law = stats.multivariate_normal(-beta.filter(like="loc.Intercept"), cov)
    found = fit.exceedance(row, {"b": 1.5, "a": 1}).loc["here"]
    assert_allclose(found.probability, law.cdf([-1, -1.5]), atol=1e-6)
    assert found.probability_lower < found.probability < found.probability_upper
    drawn = fit.simulate(KEY, row.loc[["here"] * 100], 50)
    assert (
        abs(np.mean((drawn.a > 1) & (drawn.b > 1.5)) - found.probability) < 4 * (0.07 / 5000) ** 0.5
    )
    assert_allclose(fit.predict(row)["b"].sd, sd.iloc[1])


def test_the_analysis_of_returns_finds_the_constant_copula(tmp_path):
    days = pd.date_range("2000-01-01", periods=400)
    for name, y in zip(
        ("one", "two"), CHANCE.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 400).T, strict=True
    ):
        pd.DataFrame({"date": days, "return": y})[::-1].to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    common = (
        'common={estimator="copula", formulas=["large ~ large_LastDay", "small ~ small_LastDay"]}'
    )
    options = [f"data={tmp_path / 'one.csv'}", f"other={tmp_path / 'two.csv'}", common]
    options += ["common.margins=normal", 'models={gaussian={copula="gaussian", dependence="1"}}']
    (summary,) = run(shipped("sp-indices", *options), tmp_path / "out")[0].itertuples()
    assert abs((summary.pointwise - summary.margins) / 76 + np.log(0.51) / 2) < 4 * 0.7 / 76**0.5
    dependence = pd.read_csv(tmp_path / "out" / "dependence.csv", parse_dates=["date"])
    assert list(dependence.date) == list(days[20:]) and abs(dependence.tau[0] - 0.494) < 0.1


def test_a_study_finds_the_errors_of_least_squares(tmp_path):
    model = 'common={formula="a ~ x", components=1, preset="me", method="map"}'
    truth = 'truth={"loc.x"=0.5, "scale.Intercept"=0.693147}'
    summary = run(shipped("recovery-copula", model, truth, "models={map={}}"), tmp_path)[0]
    assert_allclose(summary.ase, np.array([2, 2 * 3**0.5, 0.5**0.5]) / 2000**0.5, rtol=0.05)
    assert (summary.ebias.abs() < 4 * summary.ebias_mcse).all() and summary.ecp.min() > 0.88


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formulas": "a ~ x"}, "two formulas"),
        ({"formulas": ["a ~ x", "a ~ 1"]}, "must differ"),
        ({"formulas": ["a ~ x", "b ~ a"]}, "both a response and a covariate"),
        ({"copula": "clayton_90"}, "turns a further 90"),
        ({"dependence": {"upper": "x"}}, "Unknown feature 'upper'"),
        ({"margins": "poisson"}, "must hold counts"),
        ({"margins": "probit"}, "2000 levels"),
        ({"formulas": ["a ~ x", "c ~ x"], "margins": ["normal", "logit"]}, "ordered"),
    ],
)
def test_mistakes_are_named(options, message):
    frame = pd.DataFrame({"x": X, "a": X**2, "b": X**3, "c": np.resize(list("pqr"), len(X))})
    with pytest.raises(cx.InputError, match=message):
        cx.fit_copula_regression(KEY, frame, **{"formulas": FORMULAS} | options)
