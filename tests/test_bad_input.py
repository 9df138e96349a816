"""Each fault in the data, through each estimator, gives a short error that names it."""

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest

import copulax as cx
from copulax import polya

KEY = jax.random.key(0)
CHANCE = np.random.default_rng(0)
FRAME = pd.DataFrame(CHANCE.uniform(size=(60, 3)), columns=["a", "b", "c"])
PANEL = {"subject": np.arange(60) // 2, "time": np.arange(60) % 2}
VINE = cx.Vine.from_pairs(cx.Structure.dvine(2), [cx.pair("gaussian", 0.5)])


def with_panel(frame):
    return frame.assign(**{name: values[: len(frame)] for name, values in PANEL.items()})


ON_COPULA_DATA = {
    "fit_pair": lambda f: cx.fit_pair(f[["a", "b"]], "gaussian"),
    "select_pair": lambda f: cx.select_pair(f[["a", "b"]], ["gaussian"]),
    "select_vine": lambda f: cx.select_vine(f, ["gaussian"]),
    "fit_vine": lambda f: cx.fit_vine(f[["a", "b"]], VINE),
    "fit_multivariate": lambda f: cx.fit_multivariate(f, "gaussian"),
    "fit_hierarchical": lambda f: cx.fit_hierarchical(KEY, [f[["a", "b"]]] * 2, "gaussian"),
    "group_copulas": lambda f: cx.group_copulas(KEY, [f[["a", "b"]]] * 2, ["gaussian"]),
}
ON_ANY_DATA = {
    "fit_margin": lambda f: cx.fit_margin(f["a"], "normal"),
    "fit_joint": lambda f: cx.fit_joint(f),
    "fit_longitudinal": lambda f: cx.fit_longitudinal(
        with_panel(f), "a ~ b", subject="subject", time="time"
    ),
    "fit_density": lambda f: polya.fit_density(KEY, f),
    "regress": lambda f: polya.regress(KEY, f[["b", "c"]], f["a"]),
    "fit_mixture": lambda f: cx.fit_mixture(KEY, f, "a ~ b"),
    "fit_spline": lambda f: cx.fit_spline(KEY, f, "a ~ b"),
    "fit_copula_regression": lambda f: cx.fit_copula_regression(KEY, f, ["a ~ c", "b ~ c"]),
}
ESTIMATORS = ON_COPULA_DATA | ON_ANY_DATA
BAYESIAN = {"fit_hierarchical", "group_copulas"}  # Without rows, they give the prior.


def with_cell(value):
    return FRAME.assign(a=[*FRAME.a[:7], value, *FRAME.a[8:]])


FAULTS = {
    "an infinity": (with_cell(np.inf), r"inf|finite"),
    "a typing error": (with_cell("0.3x"), r"0\.3x"),
    "a constant column": (FRAME.assign(a=0.5), r"constant|every row|exactly|distinct"),
    "no rows": (FRAME[:0], r"rows|shape|distinct"),
    "a column twice": (FRAME.set_axis(["a", "b", "a"], axis=1), r"'a'|shape|'c'"),
}


@pytest.mark.parametrize(
    ("name", "fault"),
    [(n, f) for n in ESTIMATORS for f in FAULTS if n not in BAYESIAN or f != "no rows"],
)
def test_faults_are_named(name, fault):
    frame, message = FAULTS[fault]
    if fault == "a column twice" and name in ("regress", "fit_copula_regression"):
        frame = pd.concat([FRAME, FRAME.c], axis=1)
    with pytest.raises(cx.InputError, match=message) as caught:
        ESTIMATORS[name](frame)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize("name", ON_COPULA_DATA)
def test_values_beyond_the_unit_interval_are_named(name):
    with pytest.raises(cx.InputError, match=r"1\.5"):
        ESTIMATORS[name](with_cell(1.5))


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - BAYESIAN))
def test_two_rows_are_too_few(name):
    with pytest.raises(cx.InputError, match=r"rows|too few"):
        ESTIMATORS[name](FRAME[:2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.fit_pair(FRAME[["a", "b"]], "gumble"), "'gumbel'"),
        (lambda: cx.fit_multivariate(FRAME, "Student"), "'student'"),
        (lambda: cx.fit_joint(FRAME, margins={"A": "normal"}), "'a'"),
        (lambda: cx.fit_margin(FRAME.a, "lognorm"), "'lognormal'"),
        (lambda: cx.select_vine(FRAME, criterion="AIC"), "'aic'"),
        (lambda: cx.fit_hierarchical(KEY, [FRAME[["a", "b"]]] * 2, "claytn"), "'clayton'"),
        (lambda: cx.fit_mixture(KEY, FRAME, "a ~ B"), "'b'"),
        (lambda: cx.fit_spline(KEY, FRAME, "a ~ b", surfac=3), "'surface'"),
        (lambda: polya.regress(KEY, FRAME.b, FRAME.a, method="centered"), "'centred'"),
        (lambda: cx.fit_longitudinal(with_panel(FRAME), "a ~ b", time="tme"), "'time'"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(call, message):
    with pytest.raises(cx.InputError, match=f"Did you mean {message}"):
        call()


def test_polars_frames_are_read_with_their_names_and_gaps():
    from copulax.bayes.clusters import Clusters
    from copulax.polya.regression.fitting import _training
    from copulax.vines.fitting import Data

    frame = with_panel(with_cell(np.nan)).assign(site=["x", "y"] * 30)
    polar = pl.from_pandas(frame)
    ranks = cx.pseudo_observations(polar.select("a", "b", "c"))
    pd.testing.assert_frame_equal(ranks.to_pandas(), cx.pseudo_observations(frame[list("abc")]))
    assert Data.of(ranks, None, 3).names == ("a", "b", "c")
    assert list(Clusters.read(polar, "site", ["a", "b"]).sizes) == [30, 29]
    training = _training(polar.select("b", "site"), polar["a"], None, (), None)
    assert training.covariates.names == ["b", "site"] and len(training.y) == 59


@pytest.mark.thorough
def test_a_vine_regression_takes_polars_frames():
    polar = pl.from_pandas(frame := with_panel(with_cell(np.nan)))
    roles = {"subject": "subject", "time": "time", "copulas": {(0, 1): "gaussian"}}
    fits = [cx.fit_longitudinal(own, "a ~ b", **roles) for own in (frame, polar)]
    pd.testing.assert_frame_equal(fits[0].predict(frame), fits[1].predict(polar))
