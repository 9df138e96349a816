"""Vine regression on simulated panels, as in section 2.5.1 of the thesis.

At time l of block k the mean is link⁻¹(β₀ₗ + β₁ₗ x + β₂ₗ k), with x uniform.
"""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from copulax.errors import InputError
from copulax.studies.design import Section, SimulationDesign

if TYPE_CHECKING:
    from copulax.copulas.pair import PairCopula
    from copulax.longitudinal.model import VineRegression
    from copulax.studies.study import Study

MAX_RESPONSES = 5_000_000


class Copula(Section):
    family: str
    params: list[float] = []
    rotation: int = 0

    def build(self, key: str) -> "PairCopula":
        from copulax.copulas.pair import pair

        try:
            return pair(self.family, self.params, self.rotation)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None


class WithinCopula(Copula):
    times: tuple[int, int]


class LongitudinalStudy(SimulationDesign):
    subjects: int = Field(ge=1)
    blocks: int = Field(ge=2)
    methods: list[Literal["simultaneous", "two-stage"]] = Field(
        ["simultaneous", "two-stage"], min_length=1
    )
    cluster: Literal["subject", "block", "both"] | None = None
    covariate_range: tuple[float, float] = (0.0, 5.0)
    coefficients: list[tuple[float, float, float]] = Field(min_length=2)
    sigma: PositiveFloat = 1.0
    link: Literal["identity", "log", "logit"] = "identity"
    errors: Literal["normal", "student"] = "normal"
    df: float = Field(8.0, gt=2)
    within: list[WithinCopula] = []
    between: list[Copula] = []

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        times, edges = len(self.coefficients), [copula.times for copula in self.within]
        for index, edge in enumerate(edges):
            if not 1 <= edge[0] < edge[1] <= times or edge in edges[:index]:
                raise ValueError(
                    f"within.{index}.times must be a new increasing pair "
                    f"from 1 to {times}, but is {list(edge)}."
                )
        if not 10 * times <= self.subjects * self.blocks * times <= MAX_RESPONSES:
            raise ValueError(
                f"subjects and blocks must give at least 10 blocks in all, "
                f"and at most {MAX_RESPONSES} responses."
            )
        if self.covariate_range[0] >= self.covariate_range[1]:
            raise ValueError("covariate_range must be increasing.")
        return self

    def model(self) -> "VineRegression":
        """The true model of one block."""
        import numpy as np

        import copulax as cx

        given = {c.times: c.build(f"within.{index}") for index, c in enumerate(self.within)}
        structure = cx.Structure.cvine(len(self.coefficients))
        pairs = [
            given.get((e.first + 1, e.second + 1), cx.pair("independence")) for e in structure.edges
        ]
        coefficients = np.array(self.coefficients, self.precision)
        margins = cx.Margins.of(
            coefficients, self.sigma, self.df, link=self.link, errors=self.errors
        )
        return cx.VineRegression(margins, cx.Vine.from_pairs(structure, pairs))

    def study(self) -> "Study":
        import jax
        import jax.numpy as jnp

        import copulax as cx
        from copulax.longitudinal.clusters import resolve_cluster
        from copulax.studies.study import Estimate, Study

        model, times = self.model(), range(1, len(self.coefficients) + 1)
        between = [copula.build(f"between.{index}") for index, copula in enumerate(self.between)]
        vine = cx.block_vine(model.vine, self.blocks, between)
        cluster, _ = resolve_cluster(self.cluster, self.subjects, self.blocks)

        def simulate(key: jax.Array) -> cx.Panel:
            x_key, y_key = jax.random.split(key)
            x = jax.random.uniform(
                x_key,
                (self.subjects, self.blocks, len(times)),
                self.precision,
                *self.covariate_range,
            )
            block = jnp.arange(1, self.blocks + 1, dtype=x.dtype)[:, None]
            designs = jnp.stack(jnp.broadcast_arrays(jnp.ones_like(x), x, block), axis=-1)
            return cx.Panel.balanced(
                cx.simulate_longitudinal(y_key, model.margins, vine, designs), designs
            )

        def fitter(method: str) -> Any:
            def fit(_: jax.Array, panel: cx.Panel) -> Estimate:
                result = cx.fit_composite(model, panel, method, cluster)
                return Estimate(
                    result.params, result.standard_errors, result.status == cx.Status.CONVERGED
                )

            return fit

        labels = model.labels(times, [("beta0", "beta1", "beta2")] * len(times))
        truth = dict(zip(map(str, labels), model.params.tolist(), strict=True))
        return Study(simulate, {method: fitter(method) for method in self.methods}, truth)
