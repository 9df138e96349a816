import dataclasses

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import copulax as cx
from tests.panels import ROLES, autoregressive, gaussian_panel

TRAINING = gaussian_panel(0, 60, 2, autoregressive(6, 0.85))
NEW = gaussian_panel(1, 12, 1, autoregressive(6, 0.85)).assign(block=2)
HOLED = NEW.assign(y=NEW.y.mask(np.random.default_rng(0).uniform(size=len(NEW)) < 0.35))


@pytest.fixture(scope="module")
def fit():
    return cx.fit_longitudinal(TRAINING, "y ~ x", **ROLES, families="gaussian")


def normal_prediction(fit, frame, usable):
    """The conditional mean and sd by the multivariate normal's formulas."""
    margins, inverse = fit.model.margins, fit.model.vine.inverse_rosenblatt
    factor = (
        special.ndtri(np.asarray(inverse(special.ndtr(np.eye(6))))).T
        * np.asarray(margins.scale)[:, None]
    )
    covariance, beta, result = factor @ factor.T, np.asarray(margins.coefficients), []
    for _, block in frame.groupby("subject"):
        mean = beta[:, 0] + beta[:, 1] * block.x.to_numpy()
        residuals = block.y.to_numpy() - mean
        for time in range(6):
            known = np.flatnonzero(~np.isnan(residuals[: max(usable(time), 0)]))
            weights = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, time])
            variance = covariance[time, time] - weights @ covariance[known, time]
            result.append((mean[time] + weights @ residuals[known], np.sqrt(variance)))
    return stats.norm(*np.transpose(result))


@pytest.mark.parametrize(
    ("frame", "options", "usable", "tolerance"),
    [
        (NEW, {}, lambda time: time, 1e-9),
        (NEW, {"ahead": 3}, lambda time: time - 2, 1e-9),
        (NEW, {"origin": 2}, lambda time: min(time, 2), 1e-9),
        (HOLED, {}, lambda time: time, 5e-3),
    ],
)
def test_gaussian_vine_predicts_as_the_normal_law(fit, frame, options, usable, tolerance):
    law, truth = (
        fit.forecast(frame, parameter_uncertainty=False, **options),
        normal_prediction(fit, frame, usable),
    )
    levels, y = np.array([[0.05], [0.5], [0.9]]), truth.ppf(0.8)
    assert_allclose([law.mean, law.sd], [truth.mean(), truth.std()], atol=tolerance)
    assert_allclose(law.icdf(levels), truth.ppf(levels), atol=tolerance)
    assert_allclose(
        [law.cdf(y), law.log_prob(y)], [truth.cdf(y), truth.logpdf(y)], atol=2 * tolerance
    )


def test_plug_in_keeps_the_gaussian_mean_but_understates_the_spread(fit):
    exact, plugged = (
        fit.predict(NEW, origin=1, method=name, parameter_uncertainty=False)
        for name in ("exact", "plug-in")
    )
    assert_allclose(plugged["mean"], exact["mean"], atol=1e-9)
    assert np.all(plugged.sd[NEW.time > 2] < exact.sd[NEW.time > 2])


def test_a_rows_own_and_later_responses_are_not_used(fit):
    changed = NEW.assign(y=NEW.y + 100 * (NEW.time >= 4))
    assert_array_equal(fit.predict(changed)[NEW.time <= 4], fit.predict(NEW)[NEW.time <= 4])


def test_rows_keep_their_index_and_absent_rows_are_gaps(fit):
    shuffled = HOLED.dropna().sample(frac=1, random_state=0)
    result = fit.predict(shuffled)
    assert list(result) == ["mean", "sd", "lower", "upper"] and result.index.equals(shuffled.index)
    assert_allclose(result, fit.predict(HOLED).loc[shuffled.index], atol=1e-9)
    assert fit.predict(NEW[:0]).shape == (0, 4)


def test_training_responses_of_the_same_block_are_used(fit):
    late = TRAINING.time == 5
    assert_allclose(
        fit.predict(TRAINING[late].drop(columns="y")), fit.predict(TRAINING)[late], atol=1e-9
    )


def test_added_variance_is_that_of_the_estimated_conditional_mean(fit):
    def mean(params):

        model = cx.VineRegression(fit.model.margins.with_params(params), fit.model.vine)
        return dataclasses.replace(fit, model=model).forecast(NEW, parameter_uncertainty=False).mean

    params, coefficients = np.asarray(fit.model.margins.params), [i for i in range(18) if i % 3 < 2]
    gradient = np.array([mean(params + np.eye(18)[i]) - mean(params) for i in coefficients])
    expected = np.einsum(
        "ir,ij,jr->r", gradient, fit.covariance[np.ix_(coefficients, coefficients)], gradient
    )
    added = fit.forecast(NEW).sd ** 2 - fit.forecast(NEW, parameter_uncertainty=False).sd ** 2
    assert_allclose(added, expected, rtol=1e-6)


def test_draws_follow_the_law(fit):
    law = fit.forecast(NEW[:6])
    draws = law.sample(jax.random.key(0), 2000)
    assert stats.kstest(law.cdf(draws).ravel(), "uniform").pvalue > 1e-3
    assert_allclose(draws.mean(axis=0), law.mean, atol=4 * law.sd.max() / np.sqrt(2000))


@pytest.mark.parametrize("second", [0.5, -9.0, 6.0])
@pytest.mark.parametrize("first", [np.nan, -0.3])
@pytest.mark.thorough
def test_skewed_strong_dependence_against_quadrature(first, second):
    """With the first time missing and the second far out, few values of the first are plausible."""
    pairs = [cx.pair("clayton", 6.0), cx.pair("gumbel", 3.0), cx.pair("clayton", 1.0, 90)]
    vine = cx.Vine.from_pairs(cx.Structure.cvine(3), pairs)
    model = cx.VineRegression(cx.Margins.of(np.zeros((3, 1)), df=5.0, errors="student"), vine)
    second = second if np.isnan(first) else first + second / 40
    law = cx.conditional_law(
        model, 2, np.array([[first, second, np.nan]]), gaps=bool(np.isnan(first))
    )

    grid = np.sinh(np.linspace(-5, 5, 2001))
    firsts = grid if np.isnan(first) else np.array([first])
    u = np.broadcast_arrays(
        stats.t.cdf(firsts, 5)[:, None], stats.t.cdf(second, 5), stats.t.cdf(grid, 5)
    )
    joint = np.exp(vine.log_prob(np.stack(u, axis=-1))) * stats.t.pdf(grid, 5)
    density = (stats.t.pdf(firsts, 5) * np.hypot(1, firsts)) @ np.asarray(joint)
    density /= integrate.simpson(density, x=grid)
    mean = integrate.simpson(grid * density, x=grid)
    sd = np.sqrt(integrate.simpson((grid - mean) ** 2 * density, x=grid))
    lower = np.interp(0.1, integrate.cumulative_simpson(density, x=grid, initial=0), grid)
    assert_allclose(
        [law.mean[0], law.sd[0], law.icdf(np.array([0.1]))[0]], [mean, sd, lower], atol=0.02 * sd
    )


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (NEW.assign(time=NEW.time + 1), {}, "time 7 in row 5"),
        (NEW.drop(columns="x"), {}, "no column 'x'"),
        (NEW.assign(x="high"), {}, "should hold numbers"),
        (NEW, {"level": 90}, "between 0 and 1"),
        (NEW, {"ahead": 0}, "at least 1"),
    ],
)
def test_mistakes_are_named(fit, frame, options, message):
    with pytest.raises(cx.InputError, match=message):
        fit.predict(frame, **options)


def test_an_unseen_category_is_named():
    frame = TRAINING.assign(kind=np.where(TRAINING.subject % 2, "a", "b"))
    fit = cx.fit_longitudinal(frame, "y ~ kind", **ROLES, families="gaussian")
    with pytest.raises(cx.InputError, match="'zebra'"):
        fit.predict(NEW.assign(kind="zebra"))
