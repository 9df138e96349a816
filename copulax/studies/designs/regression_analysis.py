"""Flexible regressions of a user's table, compared by their held-out scores."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from copulax.studies.design import DataDesign, Report
from copulax.studies.designs.regression_models import Models
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd


class RegressionAnalysis(DataDesign, Models):
    seed: int = Field(default=0, ge=0, lt=2**32, strict=True)
    categorical: list[str] = []
    folds: int | str = 5
    holdout: float | None = Field(default=None, gt=0, lt=1)
    refits: int = Field(default=1, ge=1)
    level: float = Field(default=0.9, gt=0, lt=1)

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import jax

        import copulax as cx

        recipes = self.recipes(self.precision)
        frame, (score_key, fit_key) = (
            self.frame(recipes),
            jax.random.split(jax.random.key(self.seed)),
        )
        report(f"Scoring {len(recipes)} model(s)", None)
        splits: Any = {"folds": self.folds, "holdout": self.holdout, "refits": self.refits}
        scores = cx.lpds(score_key, recipes, frame, **splits)
        folder.write_table("summary.csv", scores.table.reset_index())
        folder.write_table("scores.csv", scores.rows.reset_index())

        report(f"Fitting {scores.best} to all rows", None)
        fit = recipes[scores.best].fit(fit_key, frame)
        cx.save(fit, folder.reserve("model.cx"))
        coefficients = fit.summary(self.level).reset_index()
        folder.write_table("coefficients.csv", coefficients)
        figures = {}
        if hasattr(fit, "knots"):
            folder.write_table("knots.csv", fit.knots.rename_axis("knot").reset_index())
        if hasattr(fit, "dependence"):
            folder.write_table("dependence.csv", fit.dependence(level=self.level).reset_index())
            figures["dependence"] = cx.plot_dependence(fit, level=self.level)
        elif any(frame[name].dtype.kind in "iuf" for name in fit.layout.variables):
            figures["fit"] = cx.plot_regression(fit)
        if fit.sampled:
            figures["traces"] = cx.plot_traces(fit)
        for name, figure in figures.items():
            folder.write_figure(f"{name}.png", figure)
        shown = coefficients.filter(["parameter", "mean", "sd", "inclusion", "r_hat"])
        return {"Held-out log scores": scores.table.reset_index(), f"{scores.best}": shown}

    def frame(self, recipes: dict[str, Any]) -> "pd.DataFrame":

        labels = [*self.categorical, *([self.folds] if isinstance(self.folds, str) else [])]
        used = (name for recipe in recipes.values() for name in recipe.columns)
        columns = list(dict.fromkeys([*used, *labels]))
        frame = self.read(columns, labels)
        return frame.astype(dict.fromkeys(self.categorical, "category"))
