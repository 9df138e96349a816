"""Conditional densities on a user's table, scored on held-out rows (section 6.6 of the thesis)."""

import textwrap
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from copulax.errors import InputError, check_choice
from copulax.studies.design import DataDesign, Report, Section
from copulax.studies.designs.density_models import DensityModel
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


class Holdout(Section):
    """The rows after the first so many, or else a random share of the rows or of `by`'s values."""

    after_row: int | None = Field(default=None, ge=1)
    share: float = Field(default=0.25, ge=0, lt=1)
    by: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.after_row is not None and self.by is not None:
            raise ValueError("Give after_row or by, but not both.")
        return self

    def rows(self, frame: Any, seed: int, groups: str | None) -> "np.ndarray":
        import numpy as np

        if self.after_row is not None:
            if self.after_row >= len(frame):
                raise InputError(f"holdout.after_row must be below the table's {len(frame)} rows.")
            return np.arange(len(frame)) >= self.after_row
        by = self.by or groups
        units = (
            np.arange(len(frame)) if by is None else frame[by].factorize(use_na_sentinel=False)[0]
        )
        count = len(np.unique(units))
        return np.random.default_rng(seed).permutation(count)[units] < round(self.share * count)


class Figure(Section):
    at: list[dict[str, int | float | str]] = Field(default=[], max_length=24)
    models: list[str] | None = Field(default=None, min_length=1)


class DensityAnalysis(DataDesign):
    seed: int = Field(default=0, ge=0, lt=2**32, strict=True)
    response: str
    covariates: list[str] = Field(min_length=1)
    categorical: list[str] = []
    groups: str | None = None
    level: float = Field(default=0.9, gt=0, lt=1)
    holdout: Holdout = Holdout()
    models: dict[str, DensityModel] = Field(
        default={"centred": DensityModel()}, min_length=1, max_length=20
    )
    figure: Figure = Figure()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len({self.response, *self.covariates}) <= len(self.covariates):
            raise ValueError("The response and the covariates must all be different columns.")
        for name in self.categorical:
            check_choice("covariate", name, self.covariates)
        for name in self.figure.models or []:
            check_choice("model", name, self.models)
        if any(point.keys() != set(self.covariates) for point in self.figure.at):
            raise ValueError("Each point of figure.at needs every covariate, and nothing else.")
        return self

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import jax
        import pandas as pd

        report("Reading the data", None)
        frame = self._read()
        unknown = frame[self.response].isna().to_numpy()
        predicted = self.holdout.rows(frame, self.seed, self.groups) | unknown
        training, test = frame.loc[~predicted], frame.loc[predicted]
        if training.empty or test.empty:
            raise InputError("There must be rows to fit to, and rows to predict. Check holdout.")
        points = pd.DataFrame(self.figure.at) if self.figure.at else test.iloc[:6]
        queries = test[self.covariates]
        if self.figure.at:
            queries = pd.concat([queries, points.astype(dict.fromkeys(self.categorical, str))])

        predictions, validations, drawn = {}, {}, {}
        for done, (name, model) in enumerate(self.models.items()):
            report(f"Fitting {name}", done / len(self.models))
            try:
                predict, validations[name] = model.fit(jax.random.key(self.seed), training, self)
                law = predict(queries)
            except InputError as error:
                raise InputError(f"models.{name}: {error}") from None
            predictions[name] = self._predictions(law[: len(test)], test[self.response])
            drawn[name] = law[-len(points) :] if self.figure.at else law[: len(points)]

        table = pd.concat(predictions, names=["model"]).reset_index()
        summary = pd.DataFrame([{"model": name} | _scores(t) for name, t in predictions.items()])
        folder.write_table("summary.csv", summary)
        folder.write_table("predictions.csv", table)
        if errors := {name: each for name, each in validations.items() if each is not None}:
            folder.write_table("validation.csv", pd.concat(errors, names=["model"]).reset_index())
        self._draw(folder, {name: drawn[name] for name in self.figure.models or drawn}, points)
        return {f"Held-out accuracy, with {self.level:.0%} intervals": summary}

    def _read(self) -> Any:
        import pandas as pd

        from copulax.frames.columns import as_numbers
        from copulax.polya.regression.covariates import holds_labels, numbers_of

        labels = [name for name in (self.groups, self.holdout.by) if name is not None]
        columns = [self.response, *self.covariates]
        text = [*self.categorical, *(name for name in labels if name not in columns)]
        frame = self.read(columns + labels, text)
        frame = frame.astype(dict.fromkeys(self.categorical, "category"))
        numeric = [self.response, *(n for n in self.covariates if not holds_labels(frame[n]))]
        numbers = pd.DataFrame({name: as_numbers(frame[name]) for name in numeric})
        frame[numeric] = numbers_of(numbers, self.precision)
        return frame

    def _predictions(self, law: Any, observed: Any) -> "pd.DataFrame":
        import numpy as np

        y = observed.to_numpy(self.precision)
        return law.summary(self.level, observed.index).assign(
            observed=observed,
            log_prob=np.asarray(law.log_prob(y)),
            crps=np.asarray(law.crps(y)),
            empty=np.asarray(getattr(law, "empty", False)),
        )

    def _draw(self, folder: RunFolder, laws: dict[str, Any], points: Any) -> None:

        from copulax.plots.predictive import plot_densities

        def title(point: dict[str, Any]) -> str:
            text = ", ".join(f"{k}={v:{'g' * isinstance(v, float)}}" for k, v in point.items())
            return textwrap.fill(text, 52, max_lines=3, placeholder=" …")

        titles = [title(point) for point in points[self.covariates].to_dict("records")]
        observed = points.get(self.response)
        figure = plot_densities(laws, titles, observed=observed, response=self.response)
        folder.write_figure("densities.png", figure)


def _scores(predictions: Any) -> dict[str, Any]:
    """A response outside a law's support is counted, and left out of the NLL alone."""
    rows = predictions.dropna(subset="observed")
    errors, outside = rows["observed"] - rows["mean"], rows["log_prob"] == -float("inf")
    return {
        "responses": len(rows),
        "mae": errors.abs().mean(),
        "rmse": (errors**2).mean() ** 0.5,
        "nll": -rows["log_prob"][~outside].mean(),
        "crps": rows["crps"].mean(),
        "coverage": rows["observed"].between(rows["lower"], rows["upper"]).mean(),
        "width": (rows["upper"] - rows["lower"]).mean(),
        "outside": outside.sum(),
        "empty": rows["empty"].sum(),
    }
