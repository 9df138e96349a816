"""A baseline's fit and forecasts. `rows` are those of a `Comparison`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t

from copulax.errors import InputError
from copulax.frames import formulas
from copulax.frames.design import Design
from copulax.studies.baselines import Baseline
from copulax.studies.baselines_arima import ArimaFit, fit_arima, forecast_arima

MAX_SERIES = 10_000


def least_squares(formula: str, frame: pd.DataFrame, rows: Any, level: float) -> pd.DataFrame:
    """The mean, sd and interval of every row, from a regression on the training rows."""
    training = (rows.held_out == "").to_numpy()
    design, x = Design.learn(formulas.parse(formula)[1], frame.loc[training])
    y = rows.observed.to_numpy()[training]
    # Columns such as the year and its square would otherwise look collinear.
    sizes = np.maximum(np.linalg.norm(x, axis=0), np.finfo(float).tiny)
    coefficients, _, rank, _ = np.linalg.lstsq(x / sizes, y)
    if rank < x.shape[1] or rank >= len(y):
        raise InputError(f"The training rows cannot tell the terms of {formula!r} apart.")
    mean, freedom = design.matrix(frame) / sizes @ coefficients, len(y) - rank
    sd = np.linalg.norm(y - mean[training]) / np.sqrt(freedom)
    reach = sd * t.ppf((1 + level) / 2, freedom)
    columns = {"mean": mean, "sd": sd, "lower": mean - reach, "upper": mean + reach}
    return pd.DataFrame(columns, frame.index)


def with_arima_errors(
    baseline: Baseline, regression: Any, rows: Any, steps: Mapping[str, Any]
) -> tuple[dict[str, pd.DataFrame], dict[Any, ArimaFit]]:
    """Model the standardised errors of a regression, and update its forecasts by their history.

    `steps` gives, for each horizon, how many places before each row its history ends. Returns
    the forecasts by horizon, and the fits by subject, or under None if subjects share one.
    """
    errors = rows.assign(error=(rows.observed - regression["mean"]) / regression.sd)
    training = dict(_series(errors[errors.held_out == ""]))
    wanted = errors[errors.subject.isin(errors.subject[errors.held_out != ""])]
    if baseline.per_subject:
        subjects = [subject for subject in wanted.subject.unique() if subject in training]
        fits = {subject: fit_arima(baseline, [training[subject]]) for subject in subjects}
    else:
        fits = {None: fit_arima(baseline, list(training.values()))}

    moments = {
        name: pd.DataFrame(np.nan, rows.index, pd.Index(["shift", "scale"])) for name in steps
    }
    for (subject, series), (_, own) in zip(_series(wanted), wanted.groupby("subject"), strict=True):
        fit = fits.get(subject if baseline.per_subject else None)
        if fit is not None and fit.params:
            places = (own.place - own.place.min()).to_numpy()
            for name, table in moments.items():
                law = forecast_arima(
                    baseline, fit, series, places, steps[name][own.index].to_numpy()
                )
                table.loc[own.index] = np.column_stack(law)
    return {name: _updated(regression, table) for name, table in moments.items()}, fits


def _series(errors: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Each subject's errors, from its first response to its last."""
    for subject, own in errors.groupby("subject"):
        places = own.place - own.place.min()
        if places.max() >= MAX_SERIES:
            raise InputError(
                f"Subject {subject} spans {places.max() + 1} times, over the limit of "
                f"{MAX_SERIES}. Blocks that follow each other must differ by 1."
            )
        yield subject, own.error.set_axis(places).reindex(range(places.max() + 1)).to_numpy()


def _updated(regression: Any, moments: Any) -> pd.DataFrame:
    mean, scale = regression["mean"] + regression.sd * moments["shift"], moments["scale"]
    bounds = {
        end: mean + scale * (regression[end] - regression["mean"]) for end in ("lower", "upper")
    }
    return pd.DataFrame({"mean": mean, "sd": scale * regression.sd, **bounds})
