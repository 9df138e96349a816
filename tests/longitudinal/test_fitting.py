import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import ndtri

import copulax as cx
from tests.panels import ROLES, autoregressive, gaussian_panel

FRAME = gaussian_panel(0, 24, 20, autoregressive(3, 0.6), shared=0.5)
FAMILIES = ["independence", "gaussian", "clayton"]


def fit(frame=FRAME, formula="y ~ x + block", **options):
    return cx.fit_longitudinal(frame, formula, **ROLES | {"families": FAMILIES} | options)


@pytest.mark.filterwarnings("ignore:Standard errors are clustered")
@pytest.mark.parametrize("cluster", ["subject", "block", "both"])
@pytest.mark.thorough
def test_two_stage_margins_are_least_squares_with_clustered_errors(cluster):
    frame = FRAME.sample(frac=0.8, random_state=0)
    summary = fit(frame, method="two-stage", cluster=cluster).summary()
    rows = frame[frame.time == 2]
    groups = rows[["subject", "block"] if cluster == "both" else cluster].to_numpy()
    theirs = smf.ols("y ~ x + block", rows).fit(cov_type="cluster", cov_kwds={"groups": groups})
    ours = summary.loc[["Intercept[2]", "x[2]", "block[2]"]]
    assert_allclose(ours.estimate, theirs.params, rtol=1e-9)
    # Their small-sample factor differs by 0.3%; and they do not clip, which only adds variance.
    if cluster == "both":
        assert np.all(ours.se.to_numpy() >= theirs.bse.to_numpy() * 0.99)
        assert_allclose(ours.se["block[2]"], theirs.bse["block"], rtol=0.02)
    else:
        assert_allclose(ours.se, theirs.bse, rtol=0.004)
    assert set(summary.cluster) == {cluster}


@pytest.mark.filterwarnings("ignore:Standard errors are clustered")
@pytest.mark.thorough
def test_default_intervals_cover_when_subjects_share_their_blocks():
    def covers(seed, **options):
        frame = gaussian_panel(seed, 24, 20, autoregressive(3, 0.6), shared=0.5)
        slopes = fit(frame, families="gaussian", **options).summary().query("term == 'block'")
        return ((slopes.lower < 0.1) & (slopes.upper > 0.1)).mean()

    assert np.mean([covers(seed) for seed in range(60)]) > 0.85
    assert np.mean([covers(seed, cluster="subject") for seed in range(60)]) < 0.5


@pytest.mark.thorough
def test_the_default_does_not_mistake_shared_noise_for_dependence():
    frame = gaussian_panel(1, 24, 20, np.eye(6), shared=0.9)
    default, aic = (
        fit(frame, criterion=name).edges().tau.abs().mean() for name in ("clustered", "aic")
    )
    assert default < 0.03 and aic > 0.07


@pytest.mark.thorough
def test_a_few_shared_blocks_are_allowed_for_in_selection_and_flagged():
    with pytest.warns(match="cluster='both'"):
        result = fit(gaussian_panel(1, 48, 10, np.eye(6), shared=0.9))
    assert result.cluster == "subject" and result.edges().tau.abs().mean() < 0.06


def test_the_default_finds_strong_dependence_and_leaves_it_unshrunk():
    rng = np.random.default_rng(0)
    frame = gaussian_panel(0, 500, 2, np.eye(3))
    vine = cx.Vine.from_pairs(
        cx.Structure.cvine(3),
        [cx.pair("clayton", 3, 180), cx.pair("gaussian", 0.7), cx.pair("clayton", 2, 90)],
    )

    frame["y"] = (
        2 * frame.x
        + ndtri(np.asarray(vine.inverse_rosenblatt(rng.uniform(size=(1000, 3))))).ravel()
    )
    result = fit(frame)
    assert result.edges()[["family", "rotation"]].equals(vine.summary()[["family", "rotation"]])
    edges = result.summary().tail(3)
    assert result.cluster == "subject"
    assert np.all(np.abs(edges.estimate - np.asarray(vine.params)) < 4 * edges.se)
    assert np.all(np.abs(edges.shrunk - edges.estimate) < 0.2 * edges.se)


@pytest.mark.parametrize("blocks", [9, 300])
@pytest.mark.thorough
def test_a_single_subject(blocks):
    frame = gaussian_panel(0, 1, blocks, autoregressive(10, 0.6)).drop(columns="subject")
    result = fit(frame, "y ~ x", subject=None)
    slopes = result.summary().query("term == 'x'")
    assert result.converged and result.cluster == "block"
    assert np.all(np.abs(slopes.estimate - 2) < 4 / np.sqrt(blocks))


def test_the_form_of_the_frame_does_not_matter():
    holed = FRAME.assign(y=FRAME.y.mask(np.arange(len(FRAME)) % 7 == 0))
    expected = fit(holed)
    months = dict(zip((1, 2, 3), ("Jan", "February", "MAR"), strict=True))
    for frame in (
        holed.dropna().sample(frac=1, random_state=0),
        holed.assign(time=holed.time.map(months), subject="s" + holed.subject.astype(str)),
        holed.assign(
            time=pd.Categorical.from_codes(holed.time - 1, ["low", "mid", "high"], ordered=True)
        ),
        holed.assign(y=holed.y.astype("Float64"), x=holed.x.mask(holed.y.isna())).set_index(
            holed.time.to_numpy()
        ),
    ):
        assert_allclose(fit(frame).params, expected.params, rtol=1e-5)
    assert_allclose(
        pickle.loads(pickle.dumps(expected)).predict(holed[:9]), expected.predict(holed[:9])
    )


def test_units_do_not_matter():
    plain, scaled = fit(), fit(FRAME.assign(y=FRAME.y * 1e-9, x=FRAME.x * 1e6 + 1e9))
    rows, factors = ["x[2]", "sigma[2]", "gaussian.rho[1,2]"], np.array([[1e-15], [1e-9], [1]])
    columns = ["estimate", "se"]
    assert_allclose(
        scaled.summary().loc[rows, columns], plain.summary().loc[rows, columns] * factors, rtol=2e-3
    )


@pytest.mark.thorough
def test_single_precision_is_within_a_tenth_of_a_standard_error():
    double, single = fit(), fit(dtype="float32")
    assert single.params.dtype == np.float32
    assert np.max(np.abs(single.params - double.params) / double.standard_errors) < 0.1
    assert_allclose(single.standard_errors, double.standard_errors, rtol=0.02)
    holed = FRAME[:30].drop(index=[0, 4]).assign(block=lambda f: f.block + 20)
    assert_allclose(single.predict(holed), double.predict(holed), atol=0.02)


@pytest.mark.thorough
def test_settings_by_time_and_given_copulas():
    result = fit(
        FRAME.assign(group=FRAME.subject % 2),
        {1: "exp(y / 20) ~ x", 2: "exp(y / 20) ~ C(group) + center(x)", 3: "exp(y / 20) ~ 1"},
        link={1: "log"},
        errors=["normal", "normal", "student"],
        copulas={(1, 2): ("clayton", 180)},
    )
    terms = result.summary().groupby("time").term.agg(list).to_dict()
    assert terms == {
        "1": ["Intercept", "x", "sigma"],
        "2": ["Intercept", "C(group)[T.1]", "center(x)", "sigma"],
        "3": ["Intercept", "sigma", "df"],
        "1,2": ["clayton_180.theta"],
    }
    assert_allclose(result.summary().estimate["x[1]"], 0.1, atol=0.01)


def changed(column, value):
    frame = FRAME.astype({column: object if isinstance(value, str) else float})
    frame.loc[5, column] = value
    return frame


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"frame": pd.concat([FRAME, FRAME[4:5]], ignore_index=True)},
            "twice: in row 4 and row 1440",
        ),
        ({"frame": changed("x", np.nan)}, "'x' is empty in row 5"),
        ({"frame": changed("x", "1.o")}, "row 5 has '1.o'"),
        ({"frame": changed("y", np.inf)}, "y is not finite in row 5"),
        ({"frame": changed("subject", np.nan)}, "'subject' is empty in row 5"),
        ({"frame": FRAME.assign(time=FRAME.time.map({1: "b", 2: "a", 3: "c"}))}, "in order"),
        ({"frame": FRAME.assign(y=1.0)}, "exactly"),
        ({"frame": FRAME[:9]}, "too few"),
        ({"frame": FRAME[:0]}, "no rows"),
        ({"formula": "y ~ blok"}, "Did you mean 'block'"),
        ({"formula": "y ~ x + I(2 * x)"}, "combination"),
        ({"formula": "y ~ log(x)"}, r"log\(x\) is not finite"),
        ({"formula": "x + block"}, "response ~ terms"),
        ({"formula": "y ~ (x"}, "Cannot read"),
        ({"formula": "y ~ x.__class__()"}, "not allowed"),
        ({"formula": "y ~ np.load(x)"}, "not allowed"),
        ({"formula": "y ~ print(x)"}, "not allowed"),
        ({"formula": {1: "y ~ x"}}, "no formula for time 2"),
        ({"link": "logg"}, "Did you mean 'log'"),
        ({"errors": {4: "student"}}, "time 4"),
        ({"method": "twostage"}, "Did you mean 'two-stage'"),
        ({"copulas": {(2, 1): "frank"}}, "earlier time first"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(cx.InputError, match=message):
        fit(**options)
