"""How a config describes a mixture, a spline or a copula regression."""

import itertools
from typing import Any, Literal

from pydantic import Field

from copulax.errors import InputError
from copulax.studies.design import Section

Counts = int | list[int] | None
_COUNTED = ("components", "surface", "additive")


class Prior(Section):
    features: dict[str, tuple[float, float]] | None = None
    slope: float = 1.0
    gate: float | str = 2.5
    scaling: str = "standard"
    inclusion: float | tuple[float, float] = 0.5


class Law(Section):
    """The options of one response's law."""

    components: Counts = None
    family: str | None = None
    preset: str | None = None
    features: dict[str, str] | None = None
    links: dict[str, str] | None = None
    shared: list[str] | None = None
    min_df: float | None = None


class RegressionModel(Law):
    """The options of the `estimator`'s function. What is left out has that function's default."""

    estimator: Literal["mixture", "spline", "copula"] | None = None
    formula: str | None = None
    formulas: list[str] | None = None
    copula: str | None = None
    dependence: str | dict[str, str] | None = None
    margins: str | Law | list[str | Law] | None = None
    surface: Counts = None
    additive: Counts = None
    basis: str | None = None
    knots: str | None = None
    method: str | None = None
    select: bool | None = None
    prior: Prior | None = None
    draws: int | None = None
    chains: int | None = None
    warmup: int | None = None
    starts: int | None = None
    strict: bool | None = None


class Models(Section):
    """Named models, which take what they leave out from `common`."""

    common: RegressionModel = RegressionModel()
    models: dict[str, RegressionModel] = Field(min_length=1, max_length=100)

    def recipes(self, precision: str) -> dict[str, Any]:
        """By name. A list of numbers of components or knots makes a model for each."""
        from copulax import RegressionPrior, regression

        kinds = {
            "mixture": regression.Mixture,
            "spline": regression.Spline,
            "copula": regression.CopulaRegression,
        }
        found = {}
        for name, model in self.models.items():
            options = self.common.model_dump(exclude_defaults=True)
            options |= model.model_dump(exclude_defaults=True)
            kind = kinds[options.pop("estimator", "mixture")]
            if "prior" in options:
                options["prior"] = RegressionPrior(**options["prior"])
            lists = {key: options[key] for key in _COUNTED if isinstance(options.get(key), list)}
            wanted = "formulas" if kind is regression.CopulaRegression else "formula"
            if wanted not in options or not all(lists.values()):
                raise InputError(f"models.{name} needs the key {wanted}, and no empty list.")
            for counts in itertools.product(*lists.values()):
                own = options | dict(zip(lists, counts, strict=True))
                try:
                    found["-".join([name, *map(str, counts)])] = kind.of(**own, dtype=precision)
                except InputError as error:
                    raise InputError(f"models.{name}: {error}") from None
        return found
