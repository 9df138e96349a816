import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from copulax.studies.baselines import Baseline
from copulax.studies.baselines_arima import ArimaFit, fit_arima, forecast_arima
from copulax.studies.baselines_forecast import least_squares
from copulax.studies.longitudinal_comparison_scores import average, score_subjects


def arma(seed, shape, ar, ma=(1,)):
    return lfilter(ma, ar, np.random.default_rng(seed).normal(size=shape))


@pytest.mark.parametrize(
    ("order", "seasonal", "params"),
    [
        ((2, 0, 0), (0, 0, 0, 0), [0.5, 0.3, 0.7]),
        ((0, 1, 0), (0, 0, 0, 0), [1.3]),
        ((1, 1, 1), (1, 0, 1, 4), [0.4, -0.6, 0.99, -0.5, 1.3]),
        ((1, 0, 0), (0, 1, 1, 4), [0.4, -0.5, 2.0]),
    ],
)
def test_forecasts_are_those_of_statsmodels_on_the_truncated_series(order, seasonal, params):
    series = arma(0, 40, [1, -0.8])
    series[[9, 20, 21]] = np.nan
    places, steps = np.array([15, 22, 23, 39, 39]), np.array([1, 1, 3, 2, 9])
    fit = ArimaFit(dict(zip([*"abcd"[: len(params) - 1], "sigma2"], params, strict=True)), "")
    found = forecast_arima(
        Baseline(order=order, seasonal_order=seasonal), fit, series, places, steps
    )
    for place, step, *moments in zip(places, steps, *found, strict=True):
        model = SARIMAX(series[: place - step + 1], order=order, seasonal_order=seasonal)
        law = model.filter(params, cov_type="none").get_forecast(int(step))
        assert_allclose(moments, [law.predicted_mean[-1], law.se_mean[-1]], rtol=1e-6)


def test_only_a_stationary_series_has_a_forecast_before_its_first_value():
    series, places = np.array([3.0, 1.0, 2.0]), np.arange(3)
    walk = Baseline(order=(0, 1, 0)), ArimaFit({"sigma2": 1.0}, "")
    assert_allclose(forecast_arima(*walk, series, places, 1)[0], [np.nan, 3, 1], rtol=1e-5)
    stationary = Baseline(order=(1, 0, 0)), ArimaFit({"ar": 0.6, "sigma2": 0.64}, "")
    mean, sd = forecast_arima(*stationary, series, places, 2)
    assert_allclose([mean, sd], [[0, 0, 3 * 0.36], [1, 1, (1 - 0.36**2) ** 0.5]])


def test_one_series_gets_the_estimate_of_statsmodels():
    series = arma(1, 300, [1, -0.7], [1, 0.4])
    series[::17] = np.nan
    fit = fit_arima(Baseline(order=(1, 0, 1)), [series])
    assert fit.status == "converged"
    assert_allclose(
        list(fit.params.values()), SARIMAX(series, order=(1, 0, 1)).fit(disp=0).params, 2e-3
    )
    assert_allclose(fit.largest_root, fit.params["ar.L1"])


def test_short_series_share_their_parameters_but_not_their_history():
    series = arma(2, (150, 60), [1, -0.8])[:, -3:]
    fit = fit_arima(Baseline(order=(1, 0, 0)), list(series))
    assert_allclose(fit.params["ar.L1"], 0.8, atol=0.06)


def test_a_fit_that_cannot_be_made_says_why():
    fit = fit_arima(Baseline(order=(2, 0, 0)), [np.array([1.0, np.nan, 0.5])])
    assert not fit.params and fit.status == "failed: 2 training responses, of the 8 needed"
    assert fit_arima(Baseline(order=(1, 0, 0)), [np.zeros(30)]).status != "converged"


def test_least_squares_uses_the_training_rows_alone():
    frame = pd.DataFrame({"year": np.arange(1980, 2020), "y": arma(3, 40, [1])})
    rows = pd.DataFrame({"observed": frame.y, "held_out": np.where(frame.year < 2010, "", "later")})
    found = least_squares("y ~ year + I(year**2)", frame, rows, 0.9)
    peer = smf.ols("y ~ center(year) + I(center(year)**2)", frame[:30]).fit()
    assert_allclose(found["mean"], peer.predict(frame), atol=1e-8)
    assert_allclose(found.sd, peer.scale**0.5)


def test_scores_are_over_the_rows_that_every_entrant_predicts():
    means = {
        "vine": [1, 2, 1, 5, 9],
        "rival": [-1, 1, 4, 1, np.nan],
        "absent": [np.nan] * 5,
    }
    rows = {"horizon": "h", "held_out": "later", "subject": list("aaabb"), "block": 0}
    rows |= {"time": [1, 2, 3, 1, 2], "observed": 0.0, "sd": [1, 1, 5, 2, 2]}
    forecasts = pd.concat(
        [pd.DataFrame(rows | {"model": name, "mean": mean}) for name, mean in means.items()],
        ignore_index=True,
    ).assign(lower=lambda f: f["mean"] - 1.5, upper=lambda f: f["mean"] + 1.5)
    by_subject = score_subjects(forecasts)
    columns = ["responses", "mae", "rmse", "se", "coverage", "vine_wins", "ties"]
    rival = by_subject.set_index(["model", "subject"]).loc[("rival", "a"), columns]
    assert_allclose(rival.tolist(), [3, 2, 6**0.5, 3, 2 / 3, 1 / 3, 1 / 3])
    summary = average(by_subject, forecasts)
    assert summary.model.tolist() == ["vine", "rival"]
    assert_allclose(summary[["subjects", "responses", "left_out"]], [[2, 4, 1]] * 2)
    assert_allclose(summary.mae, [(4 / 3 + 5) / 2, 1.5])
