"""Grouping the copulas of a user's pairs of columns, as in section 4.5 of the thesis."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from copulax.studies.design import Report
from copulax.studies.designs.grouping_study import Grouping
from copulax.studies.designs.margin_analysis import PairAnalysis
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd


class GroupingAnalysis(PairAnalysis, Grouping):
    estimate: Literal["binder", "map"] = "binder"
    bootstrap: int = Field(200, ge=0, le=100_000)

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import jax
        import pandas as pd

        import copulax as cx
        from copulax.bayes.posterior import text

        data = self.transformed(report)
        labels = pd.MultiIndex.from_product(
            [list(data.raw), self.pair_names], names=["cluster", "pair"]
        )
        fit_key, bootstrap_key = jax.random.split(jax.random.key(self.seed))
        report("Grouping", None)
        clusters = data.clusters(self.pairs, labels)
        posterior = cx.group_copulas(
            fit_key, clusters, self.candidates, estimate=self.estimate, **self.arguments()
        )
        cx.save(posterior, folder.reserve("model.cx"))
        summary, groups = posterior.summary(self.level), posterior.groups()
        if self.bootstrap and clusters.caveat:
            report("Resampling subjects", None)
            summary, groups, _ = posterior.bootstrap(bootstrap_key, self.bootstrap, self.level)

        counts = {"groups": range(1, len(labels) + 1), "probability": posterior.group_counts}
        tables = {
            "margins": data.margins,
            "summary": summary.reset_index(),
            "groups": groups.reset_index(),
            "group-counts": pd.DataFrame(counts),
            "separate": posterior.separate_fits().reset_index(),
            "families": pd.DataFrame(
                posterior.family_probabilities, labels, pd.Index(posterior.families)
            ).reset_index(),
            "co-clustering": pd.DataFrame(
                posterior.co_clustering, labels, labels.map(text)
            ).reset_index(),
        }
        for name, table in tables.items():
            folder.write_table(f"{name}.csv", table)
        figures = {
            "co-clustering": cx.plot_co_clustering(posterior),
            "forest": cx.plot_forest(posterior, self.level),
        }
        for name, figure in figures.items():
            folder.write_figure(f"{name}.png", figure)

        doubt = f" (approximate: {clusters.caveat})" if clusters.caveat else ""
        shown = ["cluster", "pair", "group", "family", "mean", "sd", "bootstrap_se"]
        return {
            f"Kendall's tau{doubt}": tables["summary"].filter(shown),
            f"Groups of a partition with probability {posterior.partition_probability:.3f}": tables[
                "groups"
            ].filter(["group", "clusters", "n", "family", "theta", "se", "bootstrap_se", "tau"]),
        }
