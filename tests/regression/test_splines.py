"""Splines and LPDS against the multivariate t law, enumeration and a known surface."""

import dataclasses
import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import special, stats

import copulax as cx
from copulax import regression
from copulax.numerics.splines import spline_basis
from tests.regression import designs
from tests.studies.test_designs import run, shipped

KEY, FRAME, FORMULA = jax.random.key(0), designs.surface(500, 0), "y ~ x1 + x2"
CHANCE = np.random.default_rng(1)
BENT = pd.DataFrame({"x": CHANCE.uniform(0, 10, 100)})
BENT["y"] = np.maximum(BENT.x - 6.5, 0) + 0.3 * CHANCE.normal(size=100)
LINES = regression.Spline("y ~ x", additive=3, basis="linear", knots="equal")


def evidence(frame, training, knots, log_shrinkage):
    """The multivariate t density of a truncated-linear spline, scaled by the training rows."""
    x, y = ((frame - training.mean()) / training.std(ddof=0)).to_numpy().T
    knots = (np.asarray(knots) - training.x.mean()) / training.x.std(ddof=0)
    curves = np.maximum(x[:, None] - knots, 0)
    shape = np.eye(len(x)) + len(training) * (1 + np.outer(x, x))
    shape += np.exp(log_shrinkage) * curves @ curves.T
    return stats.multivariate_t(None, 0.1 * shape, 2).logpdf(y) - len(y) * np.log(
        training.y.std(ddof=0)
    )


def test_a_thin_plate_is_flat_at_its_knot():
    x, knots = jax.numpy.array([[0.0, 3], [1, 5]]), np.array([[0.0, 1]])
    basis = jax.jit(lambda knots: spline_basis(x, knots, knots.T))
    assert_allclose(basis(knots), [[0, 25 * np.log(5)], [0, 9 * np.log(3)], [0, 16 * np.log(4)]])
    assert np.all(jax.grad(lambda knots: basis(knots)[:, 0].sum())(knots) == 0)


def test_free_knots_find_a_surface_that_fixed_ones_miss():
    new = designs.surface(500, 1)
    free, fixed = (cx.fit_spline(KEY, FRAME, FORMULA, knots=k) for k in ("free", "cluster"))
    errors = [
        np.sqrt(np.mean((f.predict(new).mean - designs.wavy(new)) ** 2)) for f in (free, fixed)
    ]
    assert errors[0] < min(0.17, errors[1] / 2)
    assert free.knots.count().tolist() == [14, 14]
    additive = FRAME.assign(y=FRAME.y - designs.wavy(FRAME) + np.sin(9 * FRAME.x1) + FRAME.x2**2)
    shrinkage = cx.fit_spline(KEY, additive, FORMULA, knots="cluster").summary()["mean"]
    assert shrinkage["surface.log_shrinkage"] < shrinkage["additive.log_shrinkage"] - 4


def test_scores_are_ratios_of_marginal_likelihoods():
    folds = np.arange(100) % 2
    scores, joint = cx.lpds(KEY, LINES, BENT, folds=folds), []
    for fold in range(2):
        training = BENT[folds != fold]
        fit = LINES.fit(KEY, training)
        hyper = fit.knots.x, fit.summary()["mean"]["additive.log_shrinkage"]
        alone = evidence(training, training, *hyper)
        joint.append(evidence(BENT, training, *hyper) - alone)
        row = evidence(pd.concat([training, BENT.loc[[fold]]]), training, *hyper) - alone
        assert_allclose(scores.rows.model[fold], row, atol=1e-8)
    assert_allclose(scores.table.lpds, np.mean(joint), atol=1e-8)

    model, theta = LINES.numpyro_model(training), fit.found.mode
    found = jax.jit(lambda: log_density(model, (), {}, {"standardised": theta})[0])()
    assert_allclose(
        found, alone + 50 * np.log(training.y.std(ddof=0)) + stats.norm.logpdf(theta).sum()
    )


def test_lpds_chooses_knots_and_takes_any_model_in_time_order():
    scores = cx.lpds(KEY, LINES.fit(KEY, BENT), additive=[0, 3])
    gaps = scores.rows["additive=0"] - scores.rows["additive=3"]
    assert scores.best == "additive=3"
    assert_allclose(
        scores.table.iloc[0][["difference", "difference_se"]], [gaps.sum(), 10 * gaps.std()]
    )
    seen = []

    def normal(_, training, held_out):
        seen.append((training.index.max(), held_out.index.min(), len(held_out)))
        return stats.norm.logpdf(held_out.y, training.y.mean(), training.y.std())

    timed = cx.lpds(KEY, {"spline": LINES, "normal": normal}, BENT, holdout=0.2, refits=2)
    assert seen == [(79, 80, 10), (89, 90, 10)] and timed.best == "spline"
    with pytest.raises(cx.InputError, match="same responses"):
        cx.lpds(KEY, [LINES, regression.Spline("exp(y) ~ x")], BENT)


def test_responses_can_be_batched_under_one_key():
    problem = LINES.layout(BENT).problem(BENT)
    modes = jax.vmap(lambda y: LINES.estimate(KEY, dataclasses.replace(problem, y=y)).mode)
    assert_allclose(modes(problem.y[None])[0], LINES.estimate(KEY, problem).mode, atol=1e-5)


@pytest.mark.thorough
def test_knot_selection_matches_enumeration():
    fit = cx.fit_spline(
        KEY, BENT, "y ~ x", additive=3, basis="linear", knots="select", draws=20_000
    )
    models, logs = np.array([*itertools.product([False, True], repeat=3)]), np.linspace(-15, 15, 61)
    heights = [[evidence(BENT, BENT, fit.knots.x[model], k) for k in logs] for model in models]
    shares = special.softmax(special.logsumexp(heights + stats.norm.logpdf(logs, 0, 5), axis=1))
    assert_allclose(fit.summary().inclusion.filter(like="knot"), shares @ models, atol=0.02)


@pytest.mark.thorough
def test_nuts_places_a_knot_as_a_grid_does():
    fit = cx.fit_spline(KEY, BENT, "y ~ x", additive=1, basis="linear", method="nuts")
    places, logs, unit = np.linspace(5.8, 7.2, 29), np.linspace(-4, 12, 17), BENT.x.std(ddof=0)
    heights = [[evidence(BENT, BENT, [place], k) for k in logs] for place in places]
    heights += (
        stats.norm.logpdf(logs, 0, 5) + stats.norm.logpdf(places, BENT.x.median(), unit)[:, None]
    )
    shares, draws = (
        special.softmax(heights).sum(axis=1),
        BENT.x.median() + unit * fit.found.draws[..., 2],
    )
    spread = np.sqrt(shares @ (places - shares @ places) ** 2)
    assert_allclose([draws.mean(), draws.std()], [shares @ places, spread], atol=0.15 * spread)
    curve = fit.predict({"x": [2.0, 9.0]}, noise=False)
    assert np.all(np.abs(curve.mean - np.array([0, 2.5])) < 4 * curve.sd) and curve.sd.max() < 0.1
    pointwise = fit.to_arviz(log_likelihood=True).log_likelihood["y"]
    assert abs(pointwise.mean() - fit.log_prob(BENT).mean()) < 0.05


def test_an_analysis_compares_splines_of_a_users_table(tmp_path):
    BENT.to_csv(tmp_path / "own.csv", index=False)
    common = 'common={estimator="spline", formula="y ~ x", basis="linear", knots="equal"}'
    design = shipped(
        "rajan", f"data={tmp_path / 'own.csv'}", common, "models={a={additive=[0, 3]}}"
    )
    summary = run(design, tmp_path / "out")[0].set_index("model")
    assert (
        summary.difference["a-3"]
        == 0
        > summary.difference["a-0"] + 3 * summary.difference_se["a-0"]
    )
    knots = pd.read_csv(tmp_path / "out" / "knots.csv").x
    assert_allclose(knots, np.linspace(BENT.x.min(), BENT.x.max(), 5)[1:-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "y ~ I(x1 > 0.5)"}, "6 distinct values"),
        ({"surface": 10**6}, "There may be 1000"),
        ({"additive": -1}, "count knots"),
        ({"knots": "fre"}, "Did you mean 'free'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(cx.InputError, match=message):
        cx.fit_spline(KEY, FRAME, **{"formula": FORMULA} | options)
