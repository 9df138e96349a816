"""`regress` and its scikit-learn estimator on small tables, which share one compiled program."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.utils import estimator_checks

import copulax as cx
from copulax import polya
from copulax.polya.regression.sklearn import PolyaTreeRegressor

KEY, ROWS = jax.random.key(0), 250
rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 3))
MEAN = np.sin(2 * X[:, 0]) + X[:, 1]
Y = MEAN + 0.3 * rng.normal(size=1000)
# Training has 50 batches, and the rest are new.
BATCH = np.r_[np.arange(ROWS) // 5, np.arange(ROWS, 1000)]
EFFECT, READING = 1.5 * rng.normal(size=1000)[BATCH], rng.uniform(size=1000)[BATCH]


def predict(x, y, **options):
    return polya.regress(KEY, x[:ROWS], y[:ROWS], **options).predict(x[ROWS:])


def coverage(law, y):
    lower, upper = law.interval(0.9)
    return np.mean((lower <= y[ROWS:]) & (y[ROWS:] <= upper))


def error(law):
    return np.sqrt(np.mean((law.mean - MEAN[ROWS:]) ** 2))


@pytest.fixture(scope="module")
def fit():
    return polya.regress(KEY, pd.DataFrame(X[:ROWS], columns=list("abc")), Y[:ROWS])


def test_a_curve_is_recovered_with_calibrated_intervals(fit):
    law = fit.predict(X[ROWS:])
    assert error(law) < 0.2 and 0.85 < coverage(law, Y) < 0.95
    assert fit.summary()["location"].idxmax() == "a" and "250 rows" in repr(fit)


def test_the_tree_finds_two_modes():
    errors = 2.5 * np.sign(X[:, 1]) + X[:, 2]
    true = np.log(stats.norm.pdf(errors, [[-2.5], [2.5]]).mean(axis=0))
    law = predict(X[:, 0], X[:, 0] + errors)
    assert np.mean(true[ROWS:] - law.log_prob((X[:, 0] + errors)[ROWS:])) < 0.15  # Normal: 0.33.


def test_queries_are_matched_by_name_and_do_not_affect_each_other(fit):
    means = fit.predict(X[ROWS:]).mean
    frame = pd.DataFrame(X[ROWS:], columns=list("abc")).assign(other="text")
    restored = pickle.loads(pickle.dumps(fit))
    assert_allclose(restored.predict(frame.iloc[::-1, ::-1]).mean, means[::-1], rtol=1e-12)
    for row in X[ROWS], frame.iloc[0, ::-1], frame.iloc[0].to_dict():
        assert_allclose(fit.predict(row).mean, means[:1], rtol=1e-12)


def test_units_constant_columns_and_missing_responses_change_nothing(fit):
    x = np.column_stack([1e3 + X * [1e-3, -1, 1e100], np.full(1000, 0.1)])
    law = polya.regress(KEY, x[:300], np.r_[5 + 10 * Y[:ROWS], [np.nan] * 50]).predict(x[ROWS:])
    assert_allclose(law.icdf(0.8), 5 + 10 * fit.predict(X[ROWS:]).icdf(0.8), atol=0.01)


def test_one_wild_covariate_spoils_nothing():
    x = X.copy()
    x[0, 0] = 1e9
    assert error(predict(x, Y)) < 0.3


def test_gaps_widen_the_law_whether_or_not_training_had_them(fit):
    gappy = np.where(np.random.default_rng(1).uniform(size=(1000, 1)) < [0, 0.3, 0], np.nan, X)
    gap = np.isnan(gappy[ROWS:, 1])
    for law in predict(gappy, Y), fit.predict(gappy[ROWS:]):
        u = np.asarray(law.cdf(Y[ROWS:]))
        assert 0.82 < np.mean(np.abs(u[gap] - 0.5) < 0.45) < 0.97
        assert 0.82 < np.mean(np.abs(u[~gap] - 0.5) < 0.45) < 0.97


def test_levels_are_learned_and_a_gap_is_one_of_them():
    level = np.arange(1000) % 3
    frame = pd.DataFrame(X).assign(kind=np.array(["u", "v", None])[level])
    shift = np.array([0, 4, -4])[level]
    assert np.abs(predict(frame, Y + shift).mean - (MEAN + shift)[ROWS:]).mean() < 0.3


@pytest.mark.parametrize("way", ["tied", "categorical", "groups"])
def test_coverage_holds_in_new_batches(way):
    options = {"categorical": {"categorical": 3}, "groups": {"groups": BATCH[:ROWS]}}.get(way, {})
    law = predict(np.column_stack([X, READING]), Y + EFFECT, **options)
    assert 0.82 < coverage(law, Y + EFFECT) < 0.98


def test_coverage_holds_where_some_rows_were_entered_twice():
    rows = np.r_[np.arange(50), np.arange(ROWS - 50), np.arange(ROWS, 1000)]
    x = X[rows].round(1)  # Most queries are then new only as whole rows.
    assert 0.84 < coverage(predict(x, Y[rows]), Y[rows]) < 0.96


def test_coverage_holds_on_average_with_six_rows():
    def covered(rows):
        law = polya.regress(KEY, X[rows], Y[rows], steps=10).predict(X[-128:])
        return np.mean(np.abs(law.cdf(Y[-128:]) - 0.5) < 0.45)

    assert 0.82 < np.mean([covered(rows) for rows in np.arange(360).reshape(60, 6)]) < 0.96


def test_rounded_responses_get_no_spikes():
    rounded = 1 * (X[:, 0] > 0)
    law, exact = predict(X, rounded), predict(X, rounded, resolution=0)
    smooth, spiked = (np.exp(each.log_prob(rounded[ROWS:]).mean()) for each in (law, exact))
    assert 0.5 < smooth < 2 and spiked > 10  # Spread over its unit, a response has density 1.
    assert np.median(law.cdf(rounded[ROWS:] + 0.5) - law.cdf(rounded[ROWS:] - 0.5)) > 0.8


@pytest.mark.parametrize(("kernel", "preset"), [("gaussian", "written"), ("uniform", "simulation")])
def test_the_thesis_estimator_is_the_tree_of_a_weighted_box(kernel, preset):
    x, y = np.column_stack([X[:, :2], X[:, 2] > 0])[:ROWS], Y[:ROWS]
    options = {"eta": 0.4, "kernel": kernel, "preset": preset, "categorical": [2]}
    law = polya.regress(KEY, x, y, method="thesis", **options).predict([x[0], [99, 0, 0]])
    share, margin = (0.5, 0) if preset == "written" else (1, np.ptp(y) / 2)
    gaps = (x - x[0])[:, :2] / (share * np.ptp(x[:, :2], axis=0) * ROWS**-0.2)
    weights = (np.abs(gaps) <= 1).all(axis=1) & (x[:, 2] == x[0, 2])
    gaussian = kernel == "gaussian"
    weights = weights * np.exp(-gaussian * np.sum(gaps**2, axis=1) / 2)
    box = y.min() - margin, y.max() + margin
    tree = polya.posterior_tree(y, *box, weights, concentration=np.exp(-1.0 * gaussian))
    points = np.linspace(box[0] - 0.1, box[1] + 0.1, 50)
    assert_allclose(law.log_prob(points[:, None])[:, 0], tree.log_prob(points), rtol=1e-10)
    assert list(law.empty) == [False, True]
    assert_allclose(law.mean[1], np.mean(box))


def test_cross_validation_narrows_the_box_for_a_steep_curve():
    flat, steep = (
        polya.regress(KEY, X[:ROWS, 0], y[:ROWS], method="thesis", eta=[0.1, 0.5])
        for y in (X[:, 1] * np.arange(1000) % 1, np.sin(3 * X[:, 0]))
    )
    assert steep.eta == 0.5 and steep.validation[0.5] < steep.validation[0.1] / 1.5
    assert_allclose(flat.validation, 0.25, atol=0.02)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[:5], {}, "one value for each"),
        (X[:4], Y[:4], {}, "needs 5 rows"),
        (X, 0 * Y, {}, "no density"),
        (np.where(X > 3, np.inf, X), Y, {}, "infinite in row"),
        (np.zeros((9, 101)), Y[:9], {}, "1 to 100 columns"),
        ({"a": ["1", "2", "3", "4", "5,"]}, Y[:5], {}, "'a' must hold numbers"),
        ({"a": ["1 200", "5%", "$3", "4,5", "a"]}, Y[:5], {}, "'a' must hold numbers"),
        (pd.DataFrame(X), pd.Series(Y)[::-1], {}, "different orders"),
        (X, Y, {"groups": np.ones(1000)}, "only one label"),
        (X, Y, {"categorical": "a"}, "Unknown categorical column"),
        (X, Y, {"eta": 0.3}, 'method="thesis"'),
        (X, Y, {"method": "thesis", "eta": "cv"}, "between 0 and 1"),
        (X, Y, {"resolution": -1}, "at least 0"),
    ],
)
def test_bad_input_is_named(x, y, options, message):
    with pytest.raises(cx.InputError, match=message):
        polya.regress(KEY, x, y, **options)


def test_bad_queries_are_named(fit):
    with pytest.raises(cx.InputError, match="no column 'c'"):
        fit.predict({"a": [0], "b": [0]})
    with pytest.raises(cx.InputError, match="needs 3 column"):
        fit.predict(X[:, :2])
    with pytest.raises(cx.InputError, match="fit_centred"):
        jax.jit(fit.predict)(X)
    with jax.enable_x64(False), pytest.raises(cx.InputError, match="enable_x64"):
        polya.regress(KEY, X, Y)


QUICK = PolyaTreeRegressor(steps=4)


@estimator_checks.parametrize_with_checks([QUICK])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_frame_keeps_its_names_and_labels():
    estimator_checks.check_dataframe_column_names_consistency("PolyaTreeRegressor", QUICK)
    frame = pd.DataFrame({"kind": list("ab") * 50, "x": np.linspace(0, 1, 100)})
    y = 5.0 * (frame["kind"] == "a") + np.asarray(jax.random.normal(jax.random.key(0), (100,)))
    model = PolyaTreeRegressor(steps=50).fit(frame, y)
    assert model.score(frame, y) > 0.8
    assert np.array_equal(model.predict_law(frame).mean, model.predict(frame))
