"""The conditional density estimators that an analysis can name."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from copulax.errors import InputError
from copulax.studies.design import Section

Eta = Annotated[float, Field(gt=0, lt=1)]
_KEYS = {
    "centred": {"resolution"},
    "thesis": {"eta", "kernel", "preset"},
    "linear": {"formula"},
    "kernel": {"formula"},
    "kernel-regression": {"formula"},
    "joint-tree": {"formula", "levels"},
    "tail-free": {"formula", "degree"},
}


class DensityModel(Section):
    method: Literal[
        "centred", "thesis", "linear", "kernel", "kernel-regression", "joint-tree", "tail-free"
    ] = "centred"
    resolution: float | None = Field(default=None, ge=0)
    eta: Eta | Annotated[list[Eta], Field(min_length=1, max_length=100)] | None = None
    kernel: Literal["gaussian", "uniform"] | None = None
    preset: Literal["written", "simulation"] | None = None
    formula: str | None = None
    levels: int | None = Field(default=None, ge=1, le=10)
    degree: int | None = Field(default=None, ge=1, le=3)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for key in sorted(self._given().keys() - _KEYS[self.method]):
            raise ValueError(f"The method {self.method!r} takes no {key}.")
        return self

    def _given(self) -> dict[str, Any]:
        return self.model_dump(exclude={"method"}, exclude_none=True)

    def fit(self, key: Any, training: Any, roles: Any) -> tuple[Callable[[Any], Any], Any]:
        """A function from a frame to its laws, and the table of η's errors if there is one.

        `roles` has the columns' names as `response`, `covariates`, `categorical` and `groups`.
        """
        if self.method not in ("centred", "thesis"):
            return self._baseline(key, training, roles), None
        from copulax.polya.regression.fitting import regress

        fit = regress(
            key,
            training[roles.covariates],
            training[roles.response],
            method=self.method,
            groups=None if roles.groups is None else training[roles.groups],
            categorical=roles.categorical,
            dtype=roles.precision,
            **self._given(),
        )
        return fit.predict, fit.validation

    def _baseline(self, key: Any, training: Any, roles: Any) -> Callable[[Any], Any]:
        import functools

        from copulax.frames import formulas
        from copulax.frames.design import Design
        from copulax.studies import density_baselines, tail_free

        options = self._given()
        effects = " + ".join(f"`{name}`" for name in roles.covariates)
        response, terms = formulas.parse(options.pop("formula", f"`{roles.response}` ~ {effects}"))
        if [str(f.expr) for term in response for f in term.factors] != [roles.response]:
            raise InputError(f"The formula must have the response {roles.response!r}.")
        design, x = Design.learn(terms, training)
        varies = (x != x[0]).any(axis=0)
        if not 1 <= varies.sum() <= min(len(x) - 2, 30):
            raise InputError(
                f"This method takes 1 to 30 varying terms and two rows more than terms, but has "
                f"{varies.sum()} terms and {len(x)} rows."
            )
        estimator = {
            "linear": density_baselines.linear,
            "kernel": density_baselines.kernel,
            "kernel-regression": functools.partial(density_baselines.kernel, joint=False),
            "joint-tree": density_baselines.joint_tree,
            "tail-free": functools.partial(tail_free.tail_free, key),
        }[self.method]
        x = x[:, varies].astype(roles.precision)
        y = training[roles.response].to_numpy(roles.precision)
        return lambda frame: estimator(
            x, y, design.matrix(frame)[:, varies].astype(x.dtype), **options
        )
