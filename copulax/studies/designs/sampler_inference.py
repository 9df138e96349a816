"""Posterior means and deviations from each sampler, as in Setting 5.2 of the thesis."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from copulax.errors import InputError
from copulax.studies.samplers import Sampler, SamplerChoice
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import Study


class SamplerInference(SamplerChoice, SimulationDesign):
    """The prior is flat on the box, and single chains start at the truth."""

    family: str | list[str] = "poisson"
    truth: list[float] = [3.0]
    lower: list[float] = [0.0]
    upper: list[float] = [10.0]
    observations: int = Field(400, ge=1, le=100_000)
    level: float = Field(0.95, gt=0, lt=1)

    def study(self) -> "Study":
        import equinox as eqx
        import jax
        import jax.numpy as jnp

        from copulax.numerics.precision import matmul
        from copulax.studies.study import Estimate, Study
        from copulax.studies.targets_likelihoods import likelihood

        model = likelihood(self.family)
        if {len(self.truth), len(self.lower), len(self.upper)} != {len(model.names)}:
            raise InputError(f"truth, lower and upper each need {', '.join(model.names)}.")
        truth = jnp.array(self.truth)
        if not ((jnp.array(self.lower) < truth) & (truth < jnp.array(self.upper))).all():
            raise InputError("truth must lie between lower and upper.")

        def fitter(sampler: Sampler) -> Any:
            def fit(truth: jax.Array, key: jax.Array, data: jax.Array) -> Estimate:
                log_density = lambda beta: model.log_prob(beta, data).sum()  # noqa: E731
                run = sampler.run(key, log_density, self.lower, self.upper, truth)
                mean = matmul(run.weights, run.points)
                sd = jnp.sqrt(matmul(run.weights, (run.points - mean) ** 2))
                return Estimate(mean, sd, run.weights.sum() > 0)

            return eqx.Partial(fit, truth)

        return Study(
            eqx.Partial(lambda truth, key: model.simulate(key, truth, self.observations), truth),
            {name: fitter(sampler) for name, sampler in self.chosen().items()},
            dict(zip(model.names, self.truth, strict=True)),
        )

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        shown = ["method", "parameter", "truth", "ebias", "ese", "ase", "ecp", "failed"]
        return {"Posterior means and deviations": summary[shown]}
