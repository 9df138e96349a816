"""Smooth mixtures against their truth, enumeration, and each other."""

import itertools

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs
from scipy import special, stats

import copulax as cx
from copulax import regression
from copulax.numerics.chains import effective_size
from copulax.regression import labels
from copulax.regression.recipe import _chain_failure
from tests.regression import designs

KEY, FRAME, FORMULA = jax.random.key(0), designs.mixture(1000, 0), "y ~ x1 + x2"
TRUTH = {
    "gate[1].x1": 2,
    **{"loc[0].Intercept": -2, "loc[0].x2": 1, "loc[1].Intercept": 2, "loc[1].x2": -1},
    **{"scale[0].Intercept": -0.7, "scale[0].x1": 0.5, "scale[1].Intercept": np.log(0.7)},
    **{"skew[0].Intercept": np.log(1.8), "skew[1].Intercept": np.log(0.6)},
    **{"df[0].Intercept": np.log(5), "df[1].Intercept": np.log(10)},
}


@pytest.fixture(scope="module")
def fit():
    return cx.fit_mixture(KEY, FRAME, FORMULA, components=2)


def test_the_default_recovers_the_truth(fit):
    table, new = fit.summary(), designs.mixture(1000, 1)
    errors = table["mean"] - pd.Series(TRUTH).reindex(table.index, fill_value=0)
    assert (errors.abs() < 3.5 * table.sd).all() and table.r_hat.max() < 1.01
    weight, *params = designs.experts(new)
    first, second = (designs.split_t_density(new.y, *own) for own in params)
    density = (1 - weight) * first + weight * second
    assert abs(np.mean(fit.log_prob(new) - np.log(density))) < 0.03
    assert np.abs(fit.allocations(new)[1] - weight * second / density).mean() < 0.01
    assert stats.kstest(fit.predict(new, draws=20).cdf(new.y), "uniform").pvalue > 0.001


@pytest.mark.thorough
def test_the_mode_and_the_gibbs_sampler_agree_with_nuts(fit):
    table = fit.summary()
    mode = cx.fit_mixture(KEY, FRAME, FORMULA, method="map").summary()
    assert (np.abs(mode["mean"] - table["mean"]) < 0.5 * table.sd).all()
    assert_allclose(mode.sd, table.sd, rtol=0.15)
    gibbs = cx.fit_mixture(KEY, FRAME, FORMULA, method="gibbs", draws=1200, chains=2).summary()
    error = table.sd * np.sqrt(1 / table.ess + 1 / gibbs.ess)
    assert (np.abs(gibbs["mean"] - table["mean"]) < 4 * error).all()


def test_draws_in_opposite_labellings_are_made_to_agree(fit):
    problem, draws = fit.layout.problem(FRAME), fit.found.draws.copy()
    for name, index in problem.parts[0].index.items():
        draws[::2, :, index] = (
            -draws[::2, :, index] if name == "gate" else draws[::2, :, index[::-1]]
        )
    assert_allclose(labels.relabelled(problem, draws, fit.found.mode), fit.found.draws)


def test_a_failed_chain_is_named(fit):
    found = fit.found
    apart = found._replace(watched=found.watched + np.arange(4)[:, None, None])
    stuck = found._replace(draws=found.draws * (np.arange(4) > 0)[:, None, None])
    assert _chain_failure(found, 1.03, 0.01) is None
    assert "R-hat" in _chain_failure(apart, 1.1, 0.05)
    assert "never moved" in _chain_failure(stuck, 1.1, 0.05)


def test_units_do_not_matter(fit):
    moved = FRAME.assign(x1=1e6 + 1e3 * FRAME.x1, y=5 + 1e-4 * FRAME.y)
    other = cx.fit_mixture(KEY, moved, FORMULA, method="map")
    same = cx.fit_mixture(KEY, FRAME, FORMULA, method="map")
    assert_allclose(other.log_prob(moved), same.log_prob(FRAME) + np.log(1e4), atol=1e-3)
    assert_allclose(
        other.coefficients["loc[0].x1"] * 1e7, same.coefficients["loc[0].x1"], atol=1e-4
    )


def test_exports_and_figures_show_the_fit(fit):
    exported = fit.to_arviz().posterior["parameters"].sel(parameter="gate[1].x1")
    assert_allclose(exported.mean(), fit.coefficients["gate[1].x1"])
    assert "gate[1].x1" in repr(fit) and len(cx.plot_traces(fit).axes) == 24
    plt.close("all")


@pytest.mark.thorough
def test_selection_mixes_on_two_components():
    fit = cx.fit_mixture(KEY, FRAME, FORMULA, select=True, draws=1000, chains=2)
    table = fit.summary().dropna()
    real = table.index.isin(TRUTH)
    assert table.inclusion[real].min() > 0.95 and table.inclusion[~real].mean() < 0.2
    included = (fit.chains[1] != 0)[..., fit.draws.columns.isin(table.index[~real])]
    assert np.diff(included, axis=1).sum(axis=1).min() > 10


def linear_rows():
    chance = np.random.default_rng(0)
    x = chance.normal(size=(100, 5)) @ (np.eye(5) + np.diag([2, 0, 0, 1], 1))
    frame = pd.DataFrame(x, columns=list("abcde"))
    return frame.assign(y=x @ [0, 0.2, 0.25, 0, 0.1] + chance.normal(size=100))


LINEAR, SELECTING = (
    linear_rows(),
    {"formula": "y ~ a + b + c + d + e", "preset": "me", "select": True, "components": 1},
)


def enumerated(log_prior):
    """Each slope's inclusion, with the coefficients and then the scale integrated out."""
    standard = ((LINEAR - LINEAR.mean()) / LINEAR.std(ddof=0)).to_numpy()
    x, y, models = standard[:, :5], standard[:, 5], np.array([*itertools.product([0, 1], repeat=5)])
    log_scales, evidence = np.linspace(-1, 0.5, 200), []
    for model in models:
        sizes, axes = np.linalg.eigh(100 + (x * model) @ x.T)
        heights = stats.norm.logpdf(y @ axes, 0, np.sqrt(sizes + np.exp(2 * log_scales[:, None])))
        evidence.append(
            special.logsumexp(heights.sum(1) + stats.norm.logpdf(log_scales, -0.517, 0.9005))
        )
    return special.softmax(evidence + log_prior(models.sum(axis=1))) @ models


def beta_binomial(size):
    return special.betaln(1 + size, 7 - size)


@pytest.mark.parametrize(
    ("method", "draws", "inclusion", "log_prior"),
    [
        ("nuts", 20_000, 0.5, np.zeros_like),
        ("nuts", 20_000, (1, 2), beta_binomial),
        pytest.param("gibbs", 120_000, (1, 2), beta_binomial, marks=pytest.mark.thorough),
    ],
)
def test_inclusion_matches_enumeration(method, draws, inclusion, log_prior):
    prior = cx.RegressionPrior(inclusion=inclusion)
    fit = regression.Mixture(**SELECTING, method=method, prior=prior, draws=draws).fit(KEY, LINEAR)
    assert_allclose(fit.summary().inclusion[1:6], enumerated(log_prior), atol=0.02)


def test_inclusion_is_a_half_without_the_likelihood():
    recipe = regression.Mixture(**SELECTING, draws=20_000)
    layout = recipe.layout(LINEAR)
    problem = layout.problem(LINEAR)
    blind = type(problem)(problem.parts, 1e-12 * problem.weights, problem.inclusion)
    draws = np.concatenate(recipe.estimate(KEY, blind, layout).draws)
    assert_allclose(np.mean(draws[:, 1:6] != 0, axis=0), 0.5, atol=0.02)


@pytest.mark.thorough
def test_the_numpyro_model_matches_enumeration_and_predicts():
    model = regression.Mixture(**SELECTING).numpyro_model(LINEAR)
    kernel = DiscreteHMCGibbs(NUTS(model), modified=True)
    mcmc = MCMC(kernel, num_warmup=200, num_samples=3000, progress_bar=False)
    mcmc.run(KEY)
    draws = mcmc.get_samples()
    included, truth = np.asarray(draws["included"]), enumerated(np.zeros_like)
    error = np.sqrt(truth * (1 - truth) / effective_size(included[None]))
    assert np.all(np.abs(included.mean(axis=0) - truth) < 4 * error)
    last = jax.tree.map(lambda leaf: leaf[-1], draws)
    sites = jax.jit(
        lambda: handlers.trace(handlers.seed(handlers.condition(model, last), KEY)).get_trace(True)[
            "y"
        ]["value"]
    )
    beta = dict(zip(model.names, last["coefficients"], strict=True))
    mean = beta["loc.Intercept"] + sum(
        beta[f"loc.{name}"] * LINEAR[name].to_numpy() for name in "abcde"
    )
    assert (
        stats.kstest((sites()[:, 0] - mean) / np.exp(beta["scale.Intercept"]), "norm").pvalue > 1e-3
    )


@pytest.mark.thorough
def test_shared_slopes_links_and_spline_terms():
    chance = np.random.default_rng(0)
    x, group = chance.uniform(0, 6, 600), chance.random(600) < 0.3
    frame = pd.DataFrame(
        {"x": x, "y": np.sin(x) + 4 * group + 0.1 * (1 + x) * chance.normal(size=600)}
    )
    options = {
        "preset": "finite",
        "links": {"scale": "softplus"},
        "shared": ["loc"],
        "method": "map",
    }
    fit = cx.fit_mixture(
        KEY, frame, "y ~ 1", features={"loc": "x + spline(x)", "scale": "x"}, **options
    )
    grid = np.linspace(0.5, 5.5, 6)
    assert_allclose(fit.predict({"x": grid}).mean, np.sin(grid) + 4 * group.mean(), atol=0.2)
    assert {"loc.x", "loc[1].Intercept"} < set(fit.coefficients.index)
    median = cx.plot_regression(fit).axes[0].lines[0]
    assert np.abs(median.get_ydata() - np.sin(median.get_xdata())).max() < 0.6
    plt.close("all")

    with pytest.warns(UserWarning, match="Component . of 'y' is empty"):
        lone = frame.assign(y=np.append(frame.y[1:] - 4 * group[1:], 60))
        cx.fit_mixture(
            KEY, lone, "y ~ 1", features={"loc": "x + spline(x)", "scale": "x"}, **options
        )
    with pytest.raises(cx.ConvergenceError, match="collapsed on the 100 rows that equal 9"):
        tied = frame.assign(y=np.where(frame.index < 100, 9, frame.y - 4 * group))
        cx.fit_mixture(
            KEY,
            tied,
            "y ~ 1",
            features={"loc": "x + spline(x)", "scale": "x"},
            **options | {"shared": []},
        )


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"x2": 3.0}, {}, "'x2' is constant"),
        ({"x2": "a"}, {}, "'x2' is constant"),
        ({"x2": 1 - 2 * FRAME.x1}, {}, "'x2' is collinear with 'x1'"),
        ({"x1": FRAME.x1.mask(FRAME.index == 7)}, {}, "'x1' is empty in row 7"),
        ({"y": FRAME.y.mask(FRAME.index == 7, np.inf)}, {}, "y is not finite in row 7"),
        ({"y": FRAME.y > 0}, {}, "2 distinct values"),
        ({"y": 1.0}, {}, "'y' is constant"),
        ({}, {"formula": "y ~ 0 + x1"}, "has an intercept"),
        ({}, {"formula": "y ~ x1 + y"}, "both the response and a covariate"),
        ({}, {"compnents": 3}, "Did you mean 'components'"),
        ({}, {"components": 0}, "from 1 to 20"),
        ({}, {"preset": "sagm", "features": {"df": "x1"}}, "Unknown feature 'df'"),
        ({}, {"select": True, "method": "map"}, "Selection needs"),
        ({}, {"prior": cx.RegressionPrior(inclusion=1)}, "inclusion a probability"),
        ({}, {"prior": cx.RegressionPrior({"df": (1, 1)}), "min_df": 2}, "positive mean"),
        ({}, {"draws": 10**9}, "fewer draws"),
    ],
)
def test_mistakes_are_named(changes, options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.fit_mixture(KEY, FRAME.assign(**changes), **{"formula": FORMULA} | options)
