"""Vine regression on a user's table, scored on held-out subjects and blocks."""

import functools
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

from copulax.errors import InputError, suggest
from copulax.studies.baselines import VINE, Baseline, Horizon
from copulax.studies.design import DataDesign, Report, Section
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd


class GivenCopula(Section):
    times: tuple[int | str, int | str]
    family: str
    rotation: int = 0


class Model(Section):
    """Arguments of `fit_longitudinal`, which checks the names of links, laws and families."""

    link: str | dict[str, str] = "identity"
    errors: str | dict[str, str] = "normal"
    method: Literal["simultaneous", "two-stage"] = "simultaneous"
    families: list[str] | None = None
    criterion: Literal["clustered", "aic", "bic"] = "clustered"
    copulas: list[GivenCopula] | None = None
    trees: int | None = Field(default=None, ge=0)
    shrinkage: bool | None = None
    cluster: Literal["subject", "block", "both"] | None = None
    likelihood: Literal["composite", "full"] = "composite"
    between: str | list[str | tuple[str, int]] | None = None

    def arguments(self) -> dict[str, Any]:
        given = {c.times: (c.family, c.rotation) for c in self.copulas or []}
        return dict(self, copulas=None if self.copulas is None else given)


class Holdout(Section):
    subjects: list[str | int] = []
    from_block: float | None = None


class Prediction(Section):
    """Arguments of `LongitudinalFit.predict`."""

    level: float = Field(default=0.9, gt=0, lt=1)
    ahead: int = Field(default=1, ge=1)
    origin: int | str | None = None
    method: Literal["exact", "plug-in"] = "exact"
    parameter_uncertainty: bool = True


class LongitudinalAnalysis(DataDesign):
    subject: str | None = None
    block: str | None = None
    time: str
    formula: str | dict[str, str]
    model: Model = Model()
    holdout: Holdout = Holdout()
    prediction: Prediction = Prediction()
    baselines: dict[str, Baseline] = Field(default={}, max_length=20)
    horizons: dict[str, Horizon] = Field(default={}, max_length=20)

    @field_validator("baselines")
    @classmethod
    def _distinct(cls, baselines: dict[str, Baseline]) -> dict[str, Baseline]:
        if VINE in baselines:
            raise ValueError(f"{VINE!r} names the vine regression. Choose another name.")
        return baselines

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        from copulax.io.saving import save
        from copulax.longitudinal.fitting import fit_longitudinal

        report("Reading the data", None)
        frame = self._read()
        held_out = self._split(frame)
        compares = bool(self.baselines or self.horizons)
        if compares and (held_out == "").all():
            raise InputError("A comparison needs held-out rows. Check the holdout table.")
        options: Any = dict(
            self.model.arguments(), subject=self.subject, block=self.block, time=self.time
        )
        fit_to = functools.partial(
            fit_longitudinal, formula=self.formula, dtype=self.precision, **options
        )
        training = frame.loc[held_out == ""]

        report("Selecting and fitting", None)
        fit = fit_to(training)
        save(fit, folder.reserve("model.cx"))
        summary = fit.summary().reset_index()
        folder.write_table("summary.csv", summary)
        folder.write_table("vine.csv", fit.edges())
        shown = ["parameter", "estimate", "se", "lower", "upper", "shrunk"]
        tables = {
            f"Estimates, with standard errors clustered by {fit.cluster}": summary.loc[:, shown]
        }

        if (held_out != "").any():
            report("Predicting", None)
            margins_only = fit_to(
                training, trees=0, copulas={}, likelihood="composite", between=None
            )
            test = frame.loc[held_out != ""]
            rows = test.loc[:, self._roles()].assign(
                held_out=held_out, observed=fit.layout.responses(test)
            )
            predictions = rows.join(fit.predict(test, **dict(self.prediction)))
            baseline = rows.join(margins_only.predict(test, **dict(self.prediction)))
            accuracy = _accuracy({"vine": predictions, "no dependence": baseline})
            folder.write_table("predictions.csv", predictions)
            folder.write_table("accuracy.csv", accuracy)
            tables[f"Held-out accuracy, with {self.prediction.level:.0%} intervals"] = accuracy
            if compares:
                from copulax.studies.longitudinal_comparison import Comparison

                horizons = self.horizons or {"prediction": Horizon()}
                options = {
                    name: horizon.over(self.prediction) for name, horizon in horizons.items()
                }
                comparison = Comparison.of(fit, margins_only, frame, held_out, options)
                tables |= comparison.run(self.baselines, folder, report)
        return tables

    def _roles(self) -> list[str]:
        return [name for name in (self.subject, self.block, self.time) if name is not None]

    def _read(self) -> "pd.DataFrame":
        from copulax.frames import formulas

        texts = [self.formula] if isinstance(self.formula, str) else self.formula.values()
        parsed = [formulas.parse(text) for text in texts]
        used = [name for sides in parsed for side in sides for name in formulas.variables(side)]
        labels = [self.subject] if self.subject and self.subject not in used else []
        for name, baseline in self.baselines.items():
            if baseline.formula is not None:
                response, terms = formulas.parse(baseline.formula)
                if any(response != sides[0] for sides in parsed):
                    raise InputError(f"baselines.{name} must have the same response as `formula`.")
                used += formulas.variables(terms)
        return self.read(self._roles() + used, labels)

    def _split(self, frame: "pd.DataFrame") -> "pd.Series":
        """For each row, the held-out set that it belongs to, or "" for training."""
        import pandas as pd

        from copulax.frames.columns import as_numbers

        new = later = pd.Series(False, frame.index)
        if self.holdout.subjects:
            if self.subject is None:
                raise InputError("holdout.subjects needs the key 'subject'.")
            labels, wanted = frame[self.subject].astype(str), list(map(str, self.holdout.subjects))
            for name in sorted(set(wanted) - set(labels))[:1]:
                raise InputError(
                    f"holdout.subjects: the data have no {self.subject} {name!r}. "
                    + suggest(name, list(labels.unique()))
                )
            new = labels.isin(wanted)
        if self.holdout.from_block is not None:
            if self.block is None:
                raise InputError("holdout.from_block needs the key 'block'.")
            later = as_numbers(frame[self.block]) >= self.holdout.from_block
        if (new | later).to_numpy().all():
            raise InputError("No rows are left to fit to. Check the data and the holdout table.")
        names = {0: "", 1: "new subjects", 2: "later blocks", 3: "new subjects, later blocks"}
        return pd.Series(new + 2 * later).map(names.__getitem__)


def _accuracy(predictions: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        {
            "held_out": name,
            "model": model,
            "responses": len(group),
            "mae": (group["observed"] - group["mean"]).abs().mean(),
            "rmse": ((group["observed"] - group["mean"]) ** 2).mean() ** 0.5,
            "coverage": group["observed"].between(group["lower"], group["upper"]).mean(),
        }
        for model, table in predictions.items()
        for name, group in table.dropna(subset="observed").groupby("held_out")
    ]
    columns = pd.Index(["held_out", "model", "responses", "mae", "rmse", "coverage"])
    return pd.DataFrame(rows, columns=columns).sort_values("held_out", kind="stable")
