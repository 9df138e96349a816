"""Samplers on densities whose quantiles are known, as in Setting 5.1 of the thesis."""

import contextlib
from typing import TYPE_CHECKING, Any, Literal

from copulax.errors import ConvergenceError
from copulax.studies.folder import RunFolder
from copulax.studies.samplers import Sampler, SamplerChoice
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy

_PROBABILITIES = (0.025, 0.5, 0.975)
_QUANTILES = [f"y{axis} {p:.1%}" for p in _PROBABILITIES for axis in (1, 2)]
_SCORES = ["mode error", "quantile error", *_QUANTILES, "evaluations"]


class SamplerComparison(SamplerChoice, SimulationDesign):
    target: Literal["dog-bowl", "25-normal", "5-normal", "gamma"] = "dog-bowl"
    plots: bool = True

    def study(self) -> "ScoreStudy":
        import jax
        import jax.numpy as jnp

        from copulax.polya.samplers.weights import weighted_quantiles
        from copulax.studies.study import ScoreStudy
        from copulax.studies.targets import TARGETS

        target, samplers = TARGETS[self.target], self.chosen()

        def scores(key: jax.Array, sampler: Sampler) -> jax.Array:
            run = sampler.run(key, target.log_density, target.lower, target.upper)
            quantiles = weighted_quantiles(run.points, run.weights, _PROBABILITIES)
            row = jnp.hstack([target.errors(run.points, run.weights), *quantiles, run.evaluations])
            return jnp.where(run.weights.sum() > 0, row, jnp.nan)

        def score(key: jax.Array, _: jax.Array) -> jax.Array:
            return jnp.stack([scores(key, sampler) for sampler in samplers.values()])

        axes = {"sampler": list(samplers), "score": _SCORES}
        return ScoreStudy(lambda _: jnp.zeros(1), score, axes)

    def draw(self, folder: RunFolder, name: str) -> None:
        """The points of the first replicate."""
        file = f"{name or self.target}.png"
        if not self.plots or (folder.path / file).exists():
            return
        import jax

        from copulax.plots.posteriors import plot_draws
        from copulax.studies.study import replicate_keys
        from copulax.studies.targets import TARGETS

        target, key = TARGETS[self.target], replicate_keys(self.seed, 0)[1]
        draws = {}
        for label, sampler in self.chosen().items():
            with contextlib.suppress(ConvergenceError):  # The table counts failures.
                run = sampler.run(key, target.log_density, target.lower, target.upper)
                draws[label] = jax.device_get(run.unweighted(key, 5000))
        if draws:
            figure = plot_draws(draws, target.lower, target.upper)
            folder.write_figure(file, figure)

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        means = summary.set_index(["sampler", "score"])["mean"].unstack(sort=False)
        failed = summary.groupby("sampler")["failed"].max()
        shown = means[[*_SCORES[:2], *_QUANTILES[::2]]].assign(failed=failed)
        return {"Means over the replicates": shown.reset_index()}
