"""The hierarchical model beside separate fits, as in section 3.5 and Table B.1 of the thesis."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PositiveFloat

from copulax.studies.design import Section
from copulax.studies.designs.clusters import ClusterDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy


class Comparison(Section):
    """The estimators to compare."""

    methods: list[Literal["mle", "default", "layered"]] = Field(["mle", "default"], min_length=1)
    lengths: list[PositiveFloat] = Field([4.0], min_length=1, max_length=20)
    bound: PositiveFloat = 10.0
    frank: Literal["logit", "identity"] = "logit"

    @property
    def priors(self) -> dict[str, Any]:
        """By each estimator's name its prior, or None for maximum likelihood."""
        from copulax.bayes.hierarchical.layered import LayeredPrior
        from copulax.bayes.hierarchical.prior import HierarchicalPrior

        layers = {
            f"layered-{length:g}": LayeredPrior(length, self.bound, self.frank_limit)
            for length in self.lengths
        }
        named = {
            "mle": {"mle": None},
            "default": {"default": HierarchicalPrior()},
            "layered": layers,
        }
        return {name: prior for method in self.methods for name, prior in named[method].items()}

    @property
    def frank_limit(self) -> float | None:
        return 100.0 if self.frank == "logit" else None


class HierarchicalStudy(ClusterDesign, Comparison):
    transformed: bool = False
    draws: int = Field(1000, ge=100, le=100_000)

    def _quantities(self) -> Any:
        from copulax.studies.hierarchical_estimators import Quantities

        return Quantities.of(self.truths(), self.transformed, self.frank_limit)

    def study(self) -> "ScoreStudy":
        from copulax.studies.hierarchical_estimators import scorer
        from copulax.studies.study import ScoreStudy

        quantities, simulate = self._quantities(), self.simulator()
        score = scorer(quantities, self.priors, simulate, self.draws, self.level)
        return ScoreStudy(
            simulate, score, {"method": list(self.priors), "parameter": quantities.names}
        )

    def summarise(self, outline: Any, results: Any) -> "pd.DataFrame":
        import pandas as pd

        from copulax.studies import metrics

        quantities = self._quantities()
        truth = dict(zip(quantities.names, quantities.truth.tolist(), strict=True))
        good = results[results.converged]
        good = good.assign(
            square=(good.estimate - good.parameter.map(truth)) ** 2,
            covered=good.covered.astype(float).where(good.se.notna()),
        )
        ends = good.groupby(["method", "parameter"])[["lower", "upper"]].mean()
        taus = good[good.parameter.str.startswith("tau[")].groupby(["method", "replicate"])
        overall = taus[["square", "covered"]].mean().unstack("method")
        overall = overall.reindex(
            columns=pd.MultiIndex.from_product([["square", "covered"], self.priors])
        )
        rows = [
            {"method": method, "parameter": "tau", "rmse": overall["square"][method].mean() ** 0.5}
            | metrics.rmse_ratio(overall["square"][method], overall["square"].iloc[:, 0])
            | metrics.means(overall["covered"][[method]].set_axis(["ecp"], axis=1))
            for method in self.priors
        ]
        each = metrics.summarise(results, truth).join(ends, on=["method", "parameter"])
        counts = dict.fromkeys(("replicates", "failed", "no_se"), "Int64")
        return pd.concat([each, pd.DataFrame(rows)], ignore_index=True).astype(counts)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        overall = ["method", "rmse", "rmse_ratio", "rmse_ratio_mcse", "ecp", "ecp_mcse"]
        shown = ["method", "parameter", "truth", "ebias", "ese", "ase", "ecp", "failed"]
        own = summary[~summary.parameter.str.startswith("tau")]
        tables = {
            "Kendall's tau over all clusters": summary.loc[summary.parameter == "tau", overall]
        }
        return tables | ({"Parameters": own[shown]} if len(self.sizes) <= 12 else {})
