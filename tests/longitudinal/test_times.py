import numpy as np
import pandas as pd
import pytest

import copulax as cx
from copulax.longitudinal.layout import Layout
from copulax.longitudinal.times import ordered_labels


@pytest.mark.parametrize(
    "labels",
    [
        ["2", "10", "11.5"],
        ["Feb", "march", "Sept."],
        ["Mon", "Friday", "SUN"],
        ["week 2", "week 10", "week 11"],
        ["2019Q4", "2020Q1", "2020Q2"],
        ["9:30", "10:00", "14:15"],
        ["2019-12-31", "2020-01-02", "2020-01-10 08:00"],
        ["31/12/2019", "02/01/2020", "01/02/2020"],
        ["12/31/19", "1/2/20", "2/1/20"],
        ["Dec 2019", "Jan 2020", "Apr 2020"],
        ["5 March 2020", "12 March 2020", "1 April 2020"],
    ],
)
def test_labels_are_ordered_as_a_person_would(labels):
    assert list(ordered_labels(pd.Series([labels[k] for k in (2, 0, 1, 0)]), "times")) == labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["01/02/2020", "02/01/2020"], "day-first"), (["before", "after"], "Cannot put")],
)
def test_doubt_is_named(labels, message):
    with pytest.raises(cx.InputError, match=message):
        ordered_labels(pd.Series(labels), "times")


@pytest.mark.parametrize(
    ("starts", "step", "times"),
    [
        (
            pd.date_range("2001-11-15", periods=8, freq=pd.DateOffset(years=1)),
            "months",
            [11, 12, 1],
        ),
        (
            pd.date_range("2021-01-02", periods=8, freq="7D"),
            "days",
            ["Saturday", "Sunday", "Monday"],
        ),
        (
            pd.date_range("2021-01-02 09:00", periods=8),
            "hours",
            ["09:00:00", "10:00:00", "11:00:00"],
        ),
    ],
)
@pytest.mark.parametrize("form", [None, "%d %b %Y %H:%M"])
def test_dates_that_name_their_block_become_places_in_it(starts, step, times, form):
    rows = [
        (k, t, at + pd.DateOffset(**{step: t})) for k, at in enumerate(starts) for t in range(3)
    ]
    frame = pd.DataFrame(rows, columns=["block", "place", "date"]).drop(index=[3, 7])
    frame["y"] = np.random.default_rng(0).normal(size=len(frame))
    frame["date"] = frame.date.dt.strftime(form) if form else frame.date
    layout, cells = Layout.learn(frame := frame[::-1], "y ~ 1", None, "block", "date")
    assert list(layout.times) == times and list(cells.time) == list(frame.place)
    assert list(layout.cells(frame[:2]).time) == [2, 1]
