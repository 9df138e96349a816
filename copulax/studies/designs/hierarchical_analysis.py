"""The hierarchical model for each pair of a user's columns, as in section 3.6 of the thesis."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from copulax.errors import CopulaxError, check_choice
from copulax.studies.design import Report
from copulax.studies.designs.hierarchical_study import Comparison
from copulax.studies.designs.margin_analysis import PairAnalysis, Transformed
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

Families = str | dict[str, str]


class HierarchicalAnalysis(PairAnalysis, Comparison):
    family: Families = "aic"
    families: dict[str, Families] = {}

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        for name in self.families:
            check_choice("pair", name, self.pair_names)
        return self

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        data, estimates, criteria = self.transformed(report), [], []
        for number, name in enumerate(self.pair_names):
            report(f"Fitting {name}", number / len(self.pairs))
            try:
                fits = self._fit(data, number, folder)
            except CopulaxError as error:
                raise type(error)(f"{name}: {error}") from None
            for method, (own, scores) in fits.items():
                estimates.append(own.assign(pair=name, method=method))
                criteria.append(scores.reset_index().assign(pair=name, method=method))
        summary, scores = (
            pd.concat(parts).set_index(["pair", "cluster", "method"]).reset_index()
            for parts in (estimates, criteria)
        )
        totals = _totals(scores, data.margins)
        for name, table in zip(
            ("margins", "summary", "criteria", "totals"),
            (data.margins, summary, scores, totals),
            strict=True,
        ):
            folder.write_table(f"{name}.csv", table)
        own = summary.loc[(summary.parameter != "tau") & (summary.method != "normal")]
        return {"Copula parameters": own, "Sums over margins and pairs, which overlap": totals}

    def _fit(self, data: Transformed, number: int, folder: RunFolder) -> dict[str, tuple[Any, Any]]:
        """By method, one pair's estimates and its criteria."""
        import jax
        import pandas as pd

        import copulax as cx
        from copulax.bayes.hierarchical.families import cluster_kinds
        from copulax.studies import hierarchical_tables as tables

        pair, name = self.pairs[number], self.pair_names[number]
        clusters = data.clusters([pair], pd.Index(list(data.raw), name="cluster"))
        kinds = cluster_kinds(clusters, self.families.get(name, self.family))
        key, fits = jax.random.fold_in(jax.random.key(self.seed), number), {}
        for method, prior in self.priors.items():
            if prior is None:
                fits[method] = tables.separate_fits(clusters, kinds, self.level)
                continue
            scheme = None if method == "default" else "layered"
            posterior = cx.fit_hierarchical(key, clusters, kinds, method=scheme, prior=prior)
            fits[method] = tables.posterior_rows(posterior, self.level), posterior.criteria
            cx.save(posterior, folder.reserve(f"model-{number + 1}-{method}.cx"))
            figure = cx.plot_forest(posterior, self.level)
            figure.suptitle(f"{name}: {method}", size=10, parse_math=False)
            folder.write_figure(f"forest-{number + 1}-{method}.png", figure)
        pairs = {label: table[list(pair)] for label, table in data.raw.items()}
        return fits | {"normal": tables.normal_fits(pairs, self.level)}


def _totals(criteria: Any, margins: Any) -> "pd.DataFrame":
    """Table 3.4's sums. A fit by maximum likelihood enters DIC by its AIC."""
    sums = criteria.groupby(["method", "cluster"], sort=False)[["log_likelihood", "dic"]].sum()
    sums, own = sums.reset_index(), margins.groupby("cluster")
    normal = sums.method == "normal"
    heights = [
        sums.cluster.map(own[name].sum()) for name in ("log_likelihood", "normal_log_likelihood")
    ]
    height = heights[0].mask(normal, heights[1])
    count = sums.cluster.map(own.parameters.sum()).mask(normal, sums.cluster.map(2 * own.size()))
    return sums[["method", "cluster"]].assign(
        composite_log_likelihood=sums.log_likelihood + height,
        composite_dic=sums.dic + 2 * (count - height),
    )
