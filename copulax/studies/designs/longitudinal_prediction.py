"""Prediction for new subjects and for a new block, as in section 2.5.4 of the thesis."""

from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from copulax.studies.designs.copulas import Copula
from copulax.studies.designs.longitudinal_selection import SelectingDesign
from copulax.studies.designs.panels import WithinCopula, blank

if TYPE_CHECKING:
    import pandas as pd

    from copulax.longitudinal.model import VineRegression
    from copulax.studies.contest import Contest
    from copulax.studies.study import ScoreStudy
    from copulax.vines.vine import Vine

ModelName = Literal["VINE1", "VINE2", "VINE3", "VINE4", "MRM", "LRM", "AR", "AR-long"]
MODELS = get_args(ModelName)


class LongitudinalPrediction(SelectingDesign):
    # The slope on the block's number needs two blocks besides the one held out.
    blocks: int = Field(ge=3)
    within_block: dict[int, list[WithinCopula]] = {}
    serial: Copula | None = None
    new_subjects: float = Field(0.1, gt=0, lt=1)
    assumed_within: str | None = None
    time_effect: Literal["linear", "free"] = "linear"
    max_lag: int = Field(4, ge=1, le=100)
    reference: ModelName = "VINE4"

    @property
    def trained_subjects(self) -> int:
        return self.subjects - max(round(self.new_subjects * self.subjects), 1)

    @model_validator(mode="after")
    def _check_errors(self) -> Self:
        for block, copulas in self.within_block.items():
            if not 1 <= block <= self.blocks:
                raise ValueError(f"within_block.{block} is not a block from 1 to {self.blocks}.")
            self.edges_of(copulas, f"within_block.{block}")
        if self.serial and (self.within or self.between or self.within_block):
            raise ValueError("serial replaces within, within_block and between; leave those out.")
        if self.serial and not self.assumed_within:
            raise ValueError("serial needs assumed_within, the family of VINE1 and VINE2.")
        if self.trained_subjects * self.blocks < 10:
            raise ValueError("subjects and new_subjects must leave at least 10 blocks to fit to.")
        return self

    def error_vine(self, model: "VineRegression") -> "Vine":
        import copulax as cx

        if self.serial:
            chain = cx.Structure.dvine(self.blocks * self.times, trees=1)
            return cx.Vine.from_pairs(chain, [self.serial.build("serial")] * chain.size)
        own = {k: self.c_vine(row, f"within_block.{k}") for k, row in self.within_block.items()}
        vines = [own.get(block + 1, model.vine) for block in range(self.blocks)]
        return cx.block_vine(vines, self.blocks, model.between)

    def contest(self) -> "Contest":
        import numpy as np

        import copulax as cx
        from copulax.longitudinal.given import unfitted
        from copulax.studies.contest import Contest

        true = self.model()
        pairs = true.vine.pairs
        if self.assumed_within:
            pairs = [unfitted(self.assumed_within)] * len(pairs)
        candidates = self.candidates("independence", *(copula.family for copula in pairs))
        vine = cx.Vine.from_pairs(true.vine.structure, pairs, candidates.menu.names)
        terms = {"linear": np.arange(self.times)[:, None], "free": np.eye(self.times)[:, 1:]}
        model = blank(cx.VineRegression(true.margins, vine))
        return Contest(model, candidates, terms[self.time_effect], self.subjects, self.max_lag)

    def study(self) -> "ScoreStudy":
        import jax
        import numpy as np

        import copulax as cx
        from copulax.studies.contest import METRICS, score
        from copulax.studies.study import ScoreStudy

        subject, block = np.indices((self.subjects, self.blocks)).reshape(2, -1)
        held_out = np.stack([subject >= self.trained_subjects, block == self.blocks - 1])
        # Both splits predict equally many rows, so that they share their compiled code.
        rows = np.argsort(~held_out, axis=1, kind="stable")[:, : held_out.sum(axis=1).max()]
        contest, reference = self.contest(), MODELS.index(self.reference)

        def scores(_: jax.Array, panel: cx.Panel) -> jax.Array:
            def of_split(split: tuple[jax.Array, jax.Array]) -> jax.Array:
                held_out, rows = split
                prediction = contest.predict(panel, held_out, rows)
                return score(prediction, panel.y[rows], held_out[rows], reference)

            return jax.lax.map(of_split, (held_out, rows))

        axes = {"extrapolation": ["subject", "time"], "model": MODELS, "metric": METRICS}
        return ScoreStudy(self.simulator(), scores, axes, side_by_side=False)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        keys = ["extrapolation", "model"]
        mae = summary[summary["metric"] == "mae"].set_index(keys)
        table = mae[["mean", "mean_mcse"]].set_axis(["mae", "mae_mcse"], axis=1)
        for metric in ("rmse", "se", "outperformed"):
            table[metric] = summary[summary["metric"] == metric].set_index(keys)["mean"]
        title = f"Errors of prediction, and the share outperformed by {self.reference}"
        return {title: table.assign(failed=mae["failed"]).reset_index()}
