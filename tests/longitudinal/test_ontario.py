"""The analysis of Ontario's temperatures, where the data are at hand."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import copulax as cx
from copulax.copulas.families import FAMILIES
from copulax.studies import catalogue
from copulax.studies.config import load_config

THESIS = {"criterion": "aic", "families": FAMILIES.keys() - {"tawn"}, "standard_errors": False}


@pytest.fixture(scope="module")
def ontario(data_folder):
    path = data_folder / "ontario" / "ontario_gen2_1978_2017.csv"
    config, frame = load_config(catalogue.locate("ontario"), [f"data={path}"]), pd.read_csv(path)
    new, later = frame.station.isin(config.holdout.subjects), frame.year >= 2009
    complete = frame.groupby(["station", "year"]).temperature.transform("count") == 12

    def fit(**options):
        roles = {"subject": "station", "block": "year", "time": "month"}
        return cx.fit_longitudinal(frame[~new & ~later], config.formula, **roles, **options)

    return fit, frame[~new & later & complete], frame[new & ~later & complete]


def test_default_predictions_and_standard_errors(ontario):
    fit, later, _ = ontario
    result = fit()
    prediction = result.predict(later, level=0.9)
    assert len(later) == 273 * 12
    assert (later.temperature - prediction["mean"]).abs().mean() <= 1.88
    assert later.temperature.between(prediction.lower, prediction.upper).mean() >= 0.84
    assert_allclose(
        result.summary().loc["year[1]", ["estimate", "se"]].tolist(), [0.101, 0.055], atol=0.003
    )


def test_the_thesis_settings_give_its_table_2_9(ontario):
    fit, _, new = ontario
    result = fit(**THESIS, method="two-stage")
    errors = (new.temperature - result.forecast(new, parameter_uncertainty=False).mean).abs()
    assert abs(errors.groupby(new.station).mean().mean() - 1.704) <= 0.03


def test_the_simultaneous_fit_of_the_thesis_vine_converges(ontario):
    result = ontario[0](**THESIS)
    assert result.converged and len(result.params) > 150
