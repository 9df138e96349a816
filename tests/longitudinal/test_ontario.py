"""The analysis of Ontario's temperatures, where the data are at hand."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import copulax as cx
from copulax.studies import catalogue
from copulax.studies.baselines_forecast import least_squares, with_arima_errors
from copulax.studies.config import load_config


@pytest.fixture(scope="module")
def path(data_folder):
    return data_folder / "ontario" / "ontario_gen2_1978_2017.csv"


@pytest.fixture(scope="module")
def ontario(path):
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


@pytest.mark.parametrize("method", ["two-stage", "simultaneous"])
@pytest.mark.thorough
def test_the_thesis_vine_gives_its_table_2_9(ontario, path, method):
    fit, _, new = ontario
    new = new[new.year >= 1999]  # The years that the table covers.
    thesis = load_config(catalogue.locate("ontario-thesis"), [f"data={path}"]).model.arguments()
    with pytest.warns(match="too small"):
        result = fit(**thesis | {"method": method})
    errors = (new.temperature - result.forecast(new).mean).abs()
    assert result.converged and len(result.params) == 152
    assert abs(errors.groupby(new.station).mean().mean() - 1.704) <= 0.03


@pytest.mark.parametrize(
    ("name", "base"), [("ontario-comparison", "ontario"), ("ontario-tables", "ontario-thesis")]
)
def test_a_comparison_adds_only_baselines_and_horizons_to_its_analysis(name, base):
    added, plain = (
        load_config(catalogue.locate(config), [f"data={__file__}"]).model_dump()
        for config in (name, base)
    )
    assert added["horizons"] and added["baselines"]
    assert added | {"horizons": {}, "baselines": {}} == plain


def test_the_shipped_baselines_give_table_2_12(data_folder):
    path = data_folder / "ontario" / "ontario_gen3_1978_2018.csv"
    config = load_config(catalogue.locate("ontario-tables"), [f"data={path}"])
    frame = pd.read_csv(path).dropna(subset="temperature")
    frame = frame[~frame.station.isin(config.holdout.subjects)]
    rows = frame.assign(
        subject=frame.station,
        observed=frame.temperature,
        place=12 * frame.year + frame.month,
        held_out=frame.year.ge(2009).map({True: "later", False: ""}),
    )
    lrm, ar = (least_squares(config.baselines[m].formula, frame, rows, 0.9) for m in ("LRM", "AR"))
    steps = {"mid": (frame.month - 3).clip(lower=1)}
    ar = with_arima_errors(config.baselines["AR"], ar, rows, steps)[0]["mid"]
    complete = frame.groupby(["station", "year"]).month.transform("size") == 12
    scored = frame[complete & (frame.year >= 2009) & (frame.month > 3)]
    errors = [(scored.temperature - model["mean"]).abs() for model in (lrm, ar)]
    assert_allclose([e.groupby(frame.station).mean().mean() for e in errors], [2.545, 1.915], 0.01)
