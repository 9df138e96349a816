"""The posterior of a normal mixture for a user's column, as in section 5.4 of the thesis."""

import itertools
from typing import TYPE_CHECKING

from pydantic import Field

from copulax.errors import InputError
from copulax.studies.design import DataDesign, Report
from copulax.studies.folder import RunFolder
from copulax.studies.samplers import SamplerChoice

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from copulax.polya import Run
    from copulax.studies.targets_likelihoods import NormalMixture

MAX_VALUES = 2000  # Distinct ones. Each costs millions of terms.
_PARTS = ("weight", "mean", "sd")


class MixturePosterior(SamplerChoice, DataDesign):
    column: str
    multiplier: float = Field(1.0, gt=0)
    components: int = Field(3, ge=2, le=4)
    seed: int = Field(ge=0, lt=2**32, strict=True)

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import jax
        import pandas as pd

        from copulax.plots.posteriors import plot_mixture
        from copulax.studies.targets_likelihoods import NormalMixture

        report("Reading the data", None)
        data = self._read()
        model, key = NormalMixture.of(data, self.components), jax.random.key(self.seed)
        summaries, modes = [], []
        for name, sampler in self.chosen().items():
            report(f"Sampling by {name}", None)
            run = sampler.run(key, model, *model.box(), model.start())
            summary, shares = _by_mode(model, run)
            summaries.append(summary.assign(sampler=name)[["sampler", *summary]])
            modes.append({"sampler": name} | shares | run.diagnostics())
            folder.write_table("summary.csv", pd.concat(summaries))
            folder.write_table("modes.csv", pd.DataFrame(modes))
            draws = jax.device_get(model.parts(run.unweighted(key, 5000)))
            figure = plot_mixture(data, self.column, *draws)
            folder.write_figure(f"{name}.png", figure)
        hidden = ["evaluations", "log_evidence", "pareto_k", "beta", "acceptance"]
        return {
            "Components in order of their means": pd.concat(summaries).iloc[:, :7],
            "Mass by order of the means": pd.DataFrame(modes).drop(columns=hidden, errors="ignore"),
        }

    def _read(self) -> "np.ndarray":
        values = self.numbers([self.column])[self.column].dropna()
        if values.nunique() > MAX_VALUES:
            raise InputError(
                f"{self.column} has {values.nunique():,} distinct values, but the limit is "
                f"{MAX_VALUES:,}. Round them."
            )
        return (self.multiplier * values).to_numpy(self.precision)


def _by_mode(model: "NormalMixture", run: "Run") -> tuple["pd.DataFrame", dict[str, float]]:
    """A summary of the components once they are sorted, and the mass of each order of them."""
    import dataclasses

    import numpy as np

    parts = np.stack(model.parts(run.points), 1)
    order = np.argsort(parts[:, 1], -1)
    points = np.take_along_axis(parts, order[:, None], -1).reshape(len(parts), -1)
    sites = tuple((f"{part}{j + 1}", ()) for part in _PARTS for j in range(model.components))
    shares = {
        "<".join(str(j + 1) for j in each): float(run.weights @ (order == each).all(1))
        for each in itertools.permutations(range(model.components))
    }
    return dataclasses.replace(run, points=points, sites=sites).summary().reset_index(), shares
