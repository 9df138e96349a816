"""The simulated panels of section 2.5 of the thesis, which the longitudinal studies share.

At time l of block k the mean is link⁻¹(β₀ₗ + β₁ₗ x + β₂ₗ k), with x uniform.
"""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from copulax.studies.designs.copulas import Copula
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    from jax import Array

    from copulax.longitudinal.model import VineRegression
    from copulax.longitudinal.panel import Panel
    from copulax.vines.vine import Vine

MAX_RESPONSES = 5_000_000


class WithinCopula(Copula):
    """Without `times`, it takes the edge at its own place in the list."""

    times: tuple[int, int] | None = None


class PanelDesign(SimulationDesign):
    subjects: int = Field(ge=1)
    blocks: int = Field(ge=2)
    covariate_range: tuple[float, float] = (0.0, 5.0)
    coefficients: list[tuple[float, float, float]] = Field(min_length=2, max_length=400)
    sigma: PositiveFloat = 1.0
    link: Literal["identity", "log", "logit"] = "identity"
    errors: Literal["normal", "student"] = "normal"
    df: float = Field(8.0, gt=2)
    within: list[WithinCopula] = []
    between: list[Copula] = []

    @property
    def times(self) -> int:
        return len(self.coefficients)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        self.edges_of(self.within, "within")
        if not 10 <= self.subjects * self.blocks <= MAX_RESPONSES / self.times:
            raise ValueError(
                f"subjects and blocks must give at least 10 blocks in all, "
                f"and at most {MAX_RESPONSES} responses."
            )
        if self.covariate_range[0] >= self.covariate_range[1]:
            raise ValueError("covariate_range must be increasing.")
        return self

    def edges_of(self, copulas: list[WithinCopula], key: str) -> list[tuple[int, int]]:
        """The pair of times that each copula joins."""
        in_order, edges = list(itertools.combinations(range(1, self.times + 1), 2)), []
        if len(copulas) > len(in_order):
            raise ValueError(f"{key} lists {len(copulas)} copulas for {len(in_order)} edges.")
        for index, copula in enumerate(copulas):
            edge = copula.times or in_order[index]
            if not 1 <= edge[0] < edge[1] <= self.times or edge in edges:
                raise ValueError(
                    f"{key}.{index}.times must be a new increasing pair "
                    f"from 1 to {self.times}, but is {list(edge)}."
                )
            edges.append(edge)
        return edges

    def c_vine(self, copulas: list[WithinCopula], key: str) -> "Vine":
        import copulax as cx

        built = [copula.build(f"{key}.{index}") for index, copula in enumerate(copulas)]
        given = dict(zip(self.edges_of(copulas, key), built, strict=True))
        structure, absent = cx.Structure.cvine(self.times), cx.pair("independence")
        pairs = [given.get((e.first + 1, e.second + 1), absent) for e in structure.edges]
        return cx.Vine.from_pairs(structure, pairs)

    def model(self) -> "VineRegression":
        """The true model."""
        import numpy as np

        import copulax as cx

        coefficients = np.array(self.coefficients, self.precision)
        margins = cx.Margins.of(
            coefficients, self.sigma, self.df, link=self.link, errors=self.errors
        )
        between = [copula.build(f"between.{index}") for index, copula in enumerate(self.between)]
        return cx.VineRegression(margins, self.c_vine(self.within, "within"), between)

    def error_vine(self, model: "VineRegression") -> "Vine":
        """The vine over all of a subject's errors."""
        import copulax as cx

        return cx.block_vine(model.vine, self.blocks, model.between)

    def simulator(self) -> Callable[["Array"], "Panel"]:
        import equinox as eqx
        import numpy as np

        model, shape = self.model(), (self.subjects, self.blocks, self.times)
        ends = np.array(self.covariate_range, self.precision)
        return eqx.Partial(_simulate, model.margins, self.error_vine(model), shape, ends)


def _simulate(margins: Any, vine: "Vine", shape: Any, ends: "Array", key: "Array") -> "Panel":
    import jax
    import jax.numpy as jnp

    import copulax as cx

    x_key, y_key = jax.random.split(key)
    x = jax.random.uniform(x_key, shape, ends.dtype, *ends)
    block = jnp.arange(1, shape[1] + 1, dtype=x.dtype)[:, None]
    designs = jnp.stack(jnp.broadcast_arrays(jnp.ones_like(x), x, block), axis=-1)
    return cx.Panel.balanced(cx.simulate_longitudinal(y_key, margins, vine, designs), designs)


def blank(model: "VineRegression") -> "VineRegression":
    """The model without its true values, so that scenarios alike in form share compiled fits."""
    import jax.numpy as jnp

    return model.with_params(jnp.zeros_like(model.params))
