"""A vine regression against baselines, on the same held-out rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from copulax.errors import InputError
from copulax.longitudinal.layout import time_index
from copulax.longitudinal.result import LongitudinalFit
from copulax.plots.comparison import box_plots, run_chart
from copulax.studies.baselines import VINE, Baseline
from copulax.studies.baselines_arima import STALLED, ArimaFit
from copulax.studies.baselines_forecast import least_squares, with_arima_errors
from copulax.studies.design import Report
from copulax.studies.folder import RunFolder
from copulax.studies.longitudinal_comparison_scores import average, score_subjects


@dataclass(frozen=True)
class Comparison:
    """A vine regression and what it is to predict.

    Attributes:
        vine: The vine regression, fitted to the training rows.
        margins: The same without dependence.
        frame: The user's rows that hold a response.
        rows: Their held_out, subject, block, time, observed and place. The place counts times from
            one block into the next, and training rows have "" for held_out.
        horizons: Arguments of `predict`, by name.
    """

    vine: LongitudinalFit
    margins: LongitudinalFit
    frame: pd.DataFrame
    rows: Any
    horizons: Mapping[str, dict[str, Any]]

    @classmethod
    def of(
        cls,
        vine: LongitudinalFit,
        margins: LongitudinalFit,
        frame: pd.DataFrame,
        held_out: pd.Series,
        horizons: Mapping[str, dict[str, Any]],
    ) -> "Comparison":
        layout = vine.layout
        blocks: Any = frame[layout.block] if layout.block else pd.Series(0, frame.index)
        numbers = blocks if _is_numbered(blocks) else pd.factorize(blocks, sort=True)[0]
        within = layout.cells(frame).time
        columns = {
            "held_out": held_out,
            "subject": frame[layout.subject] if layout.subject else "",
            "block": blocks,
            "time": frame[layout.time],
            "observed": layout.responses(frame),
            "place": numbers * len(layout.times) + within,
        }
        rows = pd.DataFrame(columns).dropna(subset="observed")
        return cls(vine, margins, frame.loc[rows.index], rows, horizons)

    def run(
        self, baselines: Mapping[str, Baseline], folder: RunFolder, report: Report
    ) -> dict[str, pd.DataFrame]:
        """Write the tables and figures, and return the tables to show."""
        for name in self.horizons:
            if not self._scored(name).any():
                raise InputError(f"No held-out response is left to predict at the horizon {name}.")
        folder.write_figure("run-chart.png", self._run_chart())
        test = self.frame.loc[self.rows.held_out != ""]
        vine = {name: self.vine.predict(test, **options) for name, options in self.horizons.items()}
        predicted, fits = {VINE: vine}, []
        for name, baseline in baselines.items():
            report(f"Fitting the baseline {name}", None)
            try:
                predicted[name], fitted = self._predict(baseline)
            except InputError as error:
                raise InputError(f"baselines.{name}: {error}") from None
            _warn_of_trouble(name, list(fitted.values()))
            fits += [_fit_row(name, subject, fit) for subject, fit in fitted.items()]
        if fits:
            folder.write_table("baselines.csv", pd.DataFrame(fits))

        forecasts = self._stacked(predicted)
        by_subject = score_subjects(forecasts)
        summary = average(by_subject, forecasts)
        folder.write_table("forecasts.csv", forecasts)
        folder.write_table("comparison-by-subject.csv", by_subject)
        folder.write_table("comparison.csv", summary)
        if len(by_subject):
            label = f"MAE of each {self.vine.layout.subject or 'subject'}"
            folder.write_figure("box-plots.png", box_plots(by_subject, label))
        return {
            f"Comparison ({name}): means over subjects": table.drop(columns="horizon")
            for name, table in summary.groupby("horizon", sort=False)
        }

    def _since_origin(self, horizon: str) -> Any:
        """How many times each row lies after the horizon's origin; 1 if there is none."""
        times, origin = self.vine.layout.times, self.horizons[horizon]["origin"]
        if origin is None:
            return pd.Series(1, self.rows.index)
        return self.rows.place % len(times) - time_index("origin", origin, times)

    def _scored(self, horizon: str) -> Any:
        return (self.rows.held_out != "") & (self._since_origin(horizon) > 0)

    def _predict(self, baseline: Baseline) -> tuple[dict[str, pd.DataFrame], dict[Any, ArimaFit]]:
        """A baseline's forecasts by horizon, and its time series fits by subject."""
        layout, shared = self.vine.layout, next(iter(self.horizons.values()))
        if baseline.formula is None:
            no_history = {"ahead": len(layout.times), "method": "exact"}
            regression = self.margins.predict(self.frame, **shared | no_history)
        else:
            regression = least_squares(baseline.formula, self.frame, self.rows, shared["level"])
        if not baseline.is_serial:
            return dict.fromkeys(self.horizons, regression), {}
        if not _is_numbered(self.rows.block):
            raise InputError(
                f"A time series needs whole numbers in {layout.block!r}, such as years."
            )
        steps = {
            name: self._since_origin(name).clip(lower=options["ahead"])
            for name, options in self.horizons.items()
        }
        return with_arima_errors(baseline, regression, self.rows, steps)

    def _stacked(self, predicted: dict[str, dict[str, pd.DataFrame]]) -> pd.DataFrame:
        """A row for each horizon, model and scored response."""
        tables: Any = {
            (name, model): self.rows[self._scored(name)].drop(columns="place").join(forecasts[name])
            for name in self.horizons
            for model, forecasts in predicted.items()
        }
        return pd.concat(tables, names=["horizon", "model", "row"]).droplevel("row").reset_index()

    def _run_chart(self) -> Any:
        layout = self.vine.layout
        as_given = layout.block and _is_numbered(self.rows.block)
        across = f"{layout.block or layout.time}{'' if as_given else ', counted from 0'}"
        period = len(layout.times) if layout.block else 1
        return run_chart(self.rows, period, across, layout.response.columns[0])


def _is_numbered(blocks: Any) -> bool:
    return blocks.dtype.kind == "i"


def _fit_row(name: str, subject: Any, fit: ArimaFit) -> dict[str, Any]:
    known = {"model": name, "subject": subject, "status": fit.status}
    return known | {"largest_root": fit.largest_root} | fit.params


def _warn_of_trouble(name: str, fits: list[ArimaFit]) -> None:
    troubles = {
        "failed, and give no forecasts": sum(not fit.params for fit in fits),
        "stalled, and predict from the best point found": sum(f.status == STALLED for f in fits),
    }
    for trouble, count in troubles.items():
        if count:
            message = f"{name}: {count} of {len(fits)} fits {trouble}. See baselines.csv."
            warnings.warn(message, stacklevel=2)
