"""The efficiency and robustness of estimators, as in sections 2.5.1 and 2.5.2 of the thesis."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from copulax.studies.designs.panels import PanelDesign, blank

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import Estimate, Study

Method = Literal["simultaneous", "two-stage", "full-simultaneous", "full-two-stage"]


class LongitudinalStudy(PanelDesign):
    methods: list[Method] = Field(["simultaneous", "two-stage"], min_length=1)
    assumed_between: str | None = None
    cluster: Literal["subject", "block", "both"] | None = None
    level: float = Field(0.95, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_methods(self) -> Self:
        full = any(name.startswith("full-") for name in self.methods)
        if full and not self.between and not self.is_template:
            raise ValueError("The full likelihood needs a copula in `between`.")
        return self

    def study(self) -> "Study":
        import equinox as eqx
        import numpy as np

        import copulax as cx
        from copulax.longitudinal.clusters import resolve_cluster
        from copulax.longitudinal.given import unfitted
        from copulax.studies.study import Study

        true = self.model()
        block, between = true.without_between(), true.between
        if self.assumed_between:
            between = [unfitted(self.assumed_between)] * len(between)
        assumed = blank(cx.VineRegression(block.margins, block.vine, between))
        cluster, _ = resolve_cluster(self.cluster, self.subjects, self.blocks)
        labels = block.labels(range(1, self.times + 1), [("beta0", "beta1", "beta2")] * self.times)

        truth = dict(zip(map(str, labels), block.params.tolist(), strict=True))

        def method(name: str) -> Any:
            model = assumed if name.startswith("full-") else assumed.without_between()
            # As an array, the choice of stages leaves both with one compiled program.
            return eqx.Partial(_fit, model, np.array(name.endswith("two-stage")), cluster)

        fits = {name: method(name) for name in self.methods}
        return Study(self.simulator(), fits, truth)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        shown = ["parameter", "truth", "ebias", "ese", "ase", "ecp", "ecp_mcse"]
        shown += ["efficiency"] * (len(self.methods) > 1) + ["failed"]
        shown += ["no_se"] * bool(summary["no_se"].any())
        return {name: table[shown] for name, table in summary.groupby("method", sort=False)}


def _fit(assumed: Any, two_stage: Any, cluster: Any, _: Any, panel: Any) -> "Estimate":
    import copulax as cx
    from copulax.longitudinal.estimation import estimate

    result = estimate(assumed, panel, two_stage, cluster)
    block = slice(len(assumed.without_between().params))
    converged = result.status == cx.Status.CONVERGED
    return cx.Estimate(result.params[block], result.standard_errors[block], converged)
