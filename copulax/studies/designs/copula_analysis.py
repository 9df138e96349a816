"""A pair copula, a vine or a multivariate copula for a user's columns, with their margins."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from copulax.studies.design import DataDesign, Report
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

_MAX_PLOTTED = 12


class CopulaAnalysis(DataDesign):
    columns: list[str] = Field(min_length=2, max_length=1000)
    weights: str | None = None
    copula: str = "vine"
    margins: str | dict[str, str] = "empirical"
    method: Literal["two-stage", "joint"] = "two-stage"
    structure: str | None = None
    families: list[str] | None = None
    criterion: Literal["aic", "bic", "mbicv"] | None = None
    trees: int | Literal["auto"] | None = None
    standard_errors: bool = False

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if len({*self.columns, self.weights}) <= len(self.columns):
            raise ValueError("The columns and the weights must all be different.")
        return self

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        import copulax as cx

        report("Reading the data", None)
        table = self.numbers([*self.columns, *filter(None, [self.weights])])
        x, weights = table[self.columns], self.weights and table[self.weights].to_numpy()
        given = self.model_dump(include={"structure", "families", "criterion", "trees"})
        options = {key: value for key, value in given.items() if value is not None}

        report("Fitting", None)
        fit = cx.fit_joint(x, self.copula, self.margins, self.method, weights=weights, **options)
        cx.save(fit, folder.reserve("model.cx"))
        estimates = pd.DataFrame({"estimate": fit.estimates}, pd.Index(fit.names, name="parameter"))
        summary = (fit.summary() if self.standard_errors else estimates).reset_index()
        folder.write_table("summary.csv", summary)
        criteria = {"rows": fit.size, "log_likelihood": fit.log_likelihood}
        tables: dict[str, Any] = {
            "Fit": pd.DataFrame([criteria | {"aic": fit.aic, "bic": fit.bic}])
        }
        folder.write_table("criteria.csv", tables["Fit"])
        if isinstance(vine := fit.model.copula, cx.Vine):
            tables["Edges"] = vine.summary(self.columns)
            folder.write_table("vine.csv", tables["Edges"])
        if len(self.columns) <= _MAX_PLOTTED:
            folder.write_figure("pairs.png", cx.plot_pairs(cx.pseudo_observations(x)))
            if isinstance(vine, cx.Vine) and vine.structure.trees:
                folder.write_figure("trees.png", cx.plot_trees(fit))
        return tables | {"Estimates": summary}
