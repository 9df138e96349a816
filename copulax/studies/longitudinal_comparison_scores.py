"""Scores of several models' forecasts, always over the rows that all of them predict."""

from typing import Any

import numpy as np
import pandas as pd

from copulax.studies.baselines import VINE

_TASK = ["horizon", "held_out"]
_ROW = [*_TASK, "subject", "block", "time"]
_TIE = 1e-4  # Of the vine's sd. Models that agree in theory still differ by rounding.


def score_subjects(forecasts: Any) -> pd.DataFrame:
    """A row for each horizon, held-out set, model and subject.

    A model with no forecast in a held-out set takes no part there. `se` is the root of the mean
    predictive variance, and `vine_wins` the share of rows where the vine's error is the smaller.
    """
    entered = forecasts[forecasts.groupby([*_TASK, "model"])["mean"].transform("count") > 0]
    shared = entered.assign(known=entered["mean"].notna()).groupby(_ROW).known.transform("all")
    rows = entered[shared].assign(mae=(entered.observed - entered["mean"])[shared].abs())
    vine = rows[_ROW].join(rows[rows.model == VINE].set_index(_ROW)[["mae", "sd"]], on=_ROW)
    lead, rival = (rows.mae - vine.mae) / vine.sd, rows.model != VINE
    terms = rows[[*_TASK, "model", "subject", "mae"]].assign(
        rmse=rows.mae**2,
        se=rows.sd**2,
        coverage=rows.observed.between(rows.lower, rows.upper),
        vine_wins=(lead > _TIE).astype(float).where(rival),
        ties=(lead.abs() <= _TIE).astype(float).where(rival),
    )
    groups = terms.groupby([*_TASK, "model", "subject"], sort=False)
    scores = groups.mean()
    scores[["rmse", "se"]] = np.sqrt(scores[["rmse", "se"]])
    scores.insert(0, "responses", groups.size())
    return _by_task(scores.reset_index())


def average(by_subject: Any, forecasts: Any) -> pd.DataFrame:
    """The mean of each score over subjects. `left_out` counts the rows that some model lacks."""
    groups = by_subject.drop(columns="subject").groupby([*_TASK, "model"], sort=False)
    table = groups.mean().assign(responses=groups.responses.sum())
    offered = forecasts.groupby([*_TASK, "model"]).size().reindex(table.index)
    table.insert(0, "subjects", groups.size())
    table.insert(2, "left_out", offered - table.responses)
    return table.reset_index()


def _by_task(table: Any) -> pd.DataFrame:
    """Gather each held-out set, keeping the config's order of horizons and models."""
    order = table.groupby(_TASK, sort=False).ngroup()
    return table.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)
