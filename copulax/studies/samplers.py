"""A sampler in a config: one of `polya.sample`'s methods, or a baseline of the thesis."""

import inspect
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from copulax.errors import check_choice
from copulax.studies.design import Section
from copulax.studies.simulation import Name

if TYPE_CHECKING:
    from copulax.polya import Run

Method = Literal[
    "auto",
    "importance",
    "line",
    "ptmc",
    "ptmc-marginals",
    "approximate-gibbs",
    "approximate-lines",
    "random-walk",
    "langevin",
]


class Sampler(Section):
    """A method and its options, which the method checks. Those left out take its defaults."""

    method: Method = "auto"
    evaluations: int | None = None
    always_adapt: bool | None = None
    draws: int | None = None
    thin: int | None = None
    jumps: int | None = None
    burn_in: int | None = None
    levels: int | None = None
    concentration: float | None = None
    raw_weights: bool | None = None
    step: float | None = Field(default=None, gt=0)
    inner: int | None = Field(default=None, ge=1, le=100_000)
    cycles: int | None = Field(default=None, ge=1)

    def run(self, key: Any, log_density: Any, lower: Any, upper: Any, start: Any = None) -> "Run":
        """Sample. A method with a single chain begins at `start`, or else at a uniform point."""
        from copulax import polya
        from copulax.studies import samplers_baselines

        options = self.model_dump(exclude={"method"}, exclude_none=True)
        baseline = samplers_baselines.BY_NAME.get(self.method)
        if baseline or self.method.startswith("approximate"):
            options["start"] = start
        if baseline is None:
            return polya.sample(key, log_density, lower, upper, method=self.method, **options)
        known = [*inspect.signature(baseline).parameters][4:]
        for option in options:
            check_choice(f"option of {self.method!r}", option, known)
        return baseline(key, log_density, lower, upper, **options)


class SamplerChoice(Section):
    """The keys that name some samplers, and say which of them to run."""

    samplers: dict[Name, Sampler] = Field(
        default={"default": Sampler()}, min_length=1, max_length=50
    )
    methods: list[str] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _check_methods(self) -> Self:
        for name in self.methods or []:
            check_choice("sampler", name, self.samplers)
        return self

    def chosen(self) -> dict[str, Sampler]:
        return {name: self.samplers[name] for name in self.methods or self.samplers}
