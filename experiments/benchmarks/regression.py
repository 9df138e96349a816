"""Mixtures, splines and copula regression."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import copulax as cx
from benchmarks import Case, case
from benchmarks.bayes import median_size, plain_nuts
from benchmarks.copulas import key

FORMULA, BOTH = "y ~ x1 + x2", ["a ~ x1", "b ~ x1"]


def table(rows):
    chance = np.random.default_rng(7)
    x1, x2, first, second = *chance.uniform(-1, 1, (2, rows)), *chance.standard_t(7, (2, rows))
    upper = chance.uniform(size=rows) < special.expit(1.5 * x1)
    y = np.where(upper, 2 - x2 + 0.6 * first, x2 - 2 + np.exp(0.4 * x1 - 0.6) * first)
    pair = {"a": 0.4 * x1 + first, "b": second + (0.7 + 0.3 * x1) * first}
    return pd.DataFrame(
        {"x1": x1, "x2": x2, "y": y, "wave": np.sin(4 * x1 * x2) + first / 4} | pair
    )


def _config(frame, model):
    return f'kind = "regression-analysis"\nholdout = 0.2\n[models.one]\n{model}\n', frame


@case("fit", 200, 1000, "NumPyro")
def fit_mixture(rows):
    frame = table(rows)
    model = lambda: cx.regression.Mixture(FORMULA).numpyro_model(frame)  # noqa: E731
    theirs = plain_nuts(model, lambda found: found["coefficients"])
    ours = lambda: cx.fit_mixture(key(), frame, FORMULA).chains[1]  # noqa: E731
    return Case(ours, theirs, config=_config(frame, f'formula = "{FORMULA}"'), worth=median_size)


@case("prediction", 100, 1000)
def predict_mixture(rows):
    """Means and 90% intervals."""
    fit, frame = cx.fit_mixture(key(), table(300), FORMULA), table(rows)
    return Case(lambda: fit.predict(frame).summary())


@case("fit", 200, 1000)
def fit_spline(rows):
    frame, formula = table(rows), "wave ~ x1 + x2"
    config = _config(frame, f'estimator = "spline"\nformula = "{formula}"')
    return Case(partial(cx.fit_spline, key(), frame, formula), config=config)


@case("prediction", 100, 1000)
def predict_spline(rows):
    fit, frame = cx.fit_spline(key(), table(300), "wave ~ x1 + x2"), table(rows)
    return Case(lambda: fit.predict(frame).summary())


@case("fit", 200, 2000)
def fit_copula_regression(rows):
    frame = table(rows)
    config = _config(frame, f'estimator = "copula"\nformulas = {BOTH}')
    return Case(partial(cx.fit_copula_regression, key(), frame, BOTH), config=config)


@case("prediction", 100, 1000)
def predict_dependence(rows):
    """Tau and the tail dependence of each row, with intervals."""
    return Case(partial(cx.fit_copula_regression(key(), table(300), BOTH).dependence, table(rows)))


@case("fit", 200, 1000)
def lpds(rows):
    """Five folds of a mixture at its mode."""
    return Case(partial(cx.lpds, key(), cx.regression.Mixture(FORMULA, method="map"), table(rows)))
