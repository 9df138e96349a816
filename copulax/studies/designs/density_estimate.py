"""The density of one or several of a user's columns, by Pólya trees."""

from typing import TYPE_CHECKING

from pydantic import Field

from copulax.errors import check_choice
from copulax.studies.design import DataDesign, Report
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

_LEVELS, _DRAWS = (0.025, 0.25, 0.5, 0.75, 0.975), 100_000


class DensityEstimate(DataDesign):
    columns: list[str] = Field(min_length=1, max_length=12)
    lower: dict[str, float] = {}
    upper: dict[str, float] = {}
    seed: int = Field(default=0, ge=0, lt=2**32, strict=True)

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import jax
        import numpy as np
        import pandas as pd

        import copulax as cx
        from copulax import polya
        from copulax.frames.columns import require_values
        from copulax.plots.marginals import plot_marginals

        for name in [*self.lower, *self.upper]:
            check_choice("column", name, self.columns)
        report("Fitting", None)
        x, keys = self.numbers(self.columns), jax.random.split(jax.random.key(self.seed))
        require_values(x, self.columns)
        lower = np.array([self.lower.get(name, -np.inf) for name in x], self.precision)
        upper = np.array([self.upper.get(name, np.inf) for name in x], self.precision)
        density = polya.fit_density(keys[0], x, lower, upper)
        cx.save(density, folder.reserve("model.cx"))

        draws = pd.DataFrame(np.asarray(density.sample(keys[1], _DRAWS)), columns=x.columns)
        quantiles = draws.quantile(list(_LEVELS)).T.rename(columns="{:.1%}".format)
        summary = quantiles.rename_axis("column").reset_index()
        folder.write_table("summary.csv", summary)
        folder.write_table("densities.csv", x.assign(log_density=density.log_prob(x)).reset_index())
        folder.write_figure("density.png", plot_marginals(x, draws))
        return {f"Quantiles of {_DRAWS:,} draws from the estimate": summary}
