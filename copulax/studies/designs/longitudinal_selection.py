"""How often selection picks the wrong family, as in section 2.5.3 of the thesis."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from copulax.studies.designs.panels import PanelDesign, blank

if TYPE_CHECKING:
    import pandas as pd

    from copulax.longitudinal.choice import Candidates
    from copulax.studies.study import ScoreStudy

WRONG = "wrong"


class SelectingDesign(PanelDesign):
    families: list[str] = Field(min_length=1)
    rotations: bool = True
    criterion: Literal["aic", "bic"] = "aic"

    def candidates(self, *also: str) -> "Candidates":
        from copulax.longitudinal.choice import Candidates

        return Candidates.of(self.families, self.rotations, self.criterion, also)


class LongitudinalSelection(SelectingDesign):
    def study(self) -> "ScoreStudy":
        import jax
        import jax.numpy as jnp
        import numpy as np

        import copulax as cx
        from copulax.longitudinal.estimation import fit_margins
        from copulax.longitudinal.model import family_label
        from copulax.studies.study import ScoreStudy

        model, candidates = self.model(), self.candidates()
        margins, structure = blank(model).margins, model.vine.structure
        labels, choices = np.array(candidates.labels), list(dict.fromkeys(candidates.labels))
        truths = np.array([family_label(c.family, c.rotation) for c in model.vine.pairs])
        wrong, is_choice = labels != truths[:, None], labels[:, None] == np.array(choices)

        def score(_: jax.Array, panel: cx.Panel) -> jax.Array:
            first = fit_margins(margins, panel)
            chosen = candidates.select(structure, first.logits)[1]
            hits = jnp.column_stack(
                [jnp.asarray(wrong)[np.arange(len(wrong)), chosen], jnp.asarray(is_choice)[chosen]]
            )
            return jnp.where(first.status == cx.Status.CONVERGED, hits, jnp.nan)

        edges = [
            f"{truth}[{first + 1},{second + 1}]"
            for truth, (first, second) in zip(truths, structure.variables, strict=True)
        ]
        axes = {"edge": edges, "choice": [WRONG, *choices]}
        return ScoreStudy(self.simulator(), score, axes, side_by_side=False)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        wrong = summary[summary["choice"] == WRONG].set_index("edge")
        shares = summary.set_index(["edge", "choice"])["mean"].unstack(sort=False)
        chosen = shares.loc[:, shares.any()].drop(columns=WRONG, errors="ignore")
        table = wrong[["mean", "mean_mcse", "failed"]].set_axis([WRONG, "mcse", "failed"], axis=1)
        return {"Shares of replicates by choice": table.join(chosen).reset_index()}
