"""Whether flexible regressions recover a known truth, at covariates that stay fixed."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from copulax.studies.design import Section
from copulax.studies.designs.regression_models import Models
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy


class Covariates(Section):
    names: list[str] = Field(min_length=1, max_length=100)
    law: Literal["uniform", "normal"] = "uniform"
    low: float = -1.0
    high: float = 1.0

    def frame(self, seed: Any, rows: int) -> "pd.DataFrame":
        import numpy as np
        import pandas as pd

        chance, shape = np.random.default_rng(seed), (rows, len(self.names))
        uniform = self.law == "uniform"
        x = chance.uniform(self.low, self.high, shape) if uniform else chance.normal(size=shape)
        return pd.DataFrame(x, columns=pd.Index(self.names))


class _Recovery(SimulationDesign, Models):
    rows: int = Field(ge=10, le=1_000_000)
    covariates: Covariates


class RegressionStudy(_Recovery):
    truth: dict[str, float]
    level: float = Field(default=0.95, gt=0, lt=1)

    def study(self) -> "ScoreStudy":
        from copulax.studies.recovery import coefficient_study

        frame = self.covariates.frame(self.seed, self.rows)
        return coefficient_study(self.recipes(self.precision), frame, self.truth, self.level)

    def summarise(self, outline: Any, results: Any) -> "pd.DataFrame":
        import pandas as pd

        from copulax.studies import metrics

        truth = dict.fromkeys(outline.axes["parameter"], 0.0) | self.truth
        table = metrics.summarise(results, truth, self.level).filter(regex="^(?!efficiency)")
        errors = (results.estimate - results.parameter.map(truth)).abs() / results.se
        groups = results.assign(z=errors).groupby(["method", "parameter"], sort=False)
        rest = [
            metrics.means(own[["inclusion", "score_gap"]]) | {"worst_z": own.z.max()}
            for _, own in groups
        ]
        return table.join(pd.DataFrame(rest))

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        shown = ["method", "parameter", "truth", "ebias", "ese", "ase", "ecp", "inclusion"]
        scores = summary.groupby("method", sort=False)[["score_gap", "score_gap_mcse", "failed"]]
        return {
            "Coefficients": summary[shown].dropna(axis=1, how="all"),
            "Log score of new responses, less the true model's": scores.first().reset_index(),
        }


class SplineStudy(_Recovery):
    curve: str
    noise: float = Field(gt=0)

    def study(self) -> "ScoreStudy":
        from copulax.studies.recovery import curve_study

        training, test = (
            self.covariates.frame([self.seed, k], n) for k, n in enumerate((self.rows, 2000))
        )
        return curve_study(self.recipes(self.precision), training, test, self.curve, self.noise)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        return {"The curve's root mean squared error at new covariates": summary}
