"""What every config of a simulation study shares: seeds, replicates, scenarios and a grid."""

import abc
import itertools
import json
import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator

from copulax.errors import InputError, check_choice
from copulax.studies.design import Design, Report, assign, explain
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.outline import Outline
    from copulax.studies.study import ScoreStudy, Study

MAX_CONDITIONS = 1000
# A scenario's name is part of its chunks' file names.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]
_WHOLE_RUN = {"kind", "precision", "scenarios", "only", "grid", "code"}


class Condition(NamedTuple):
    """A scenario at a point of the grid. `name` is for files; `point` holds the grid's values."""

    name: str
    scenario: str
    point: dict[str, Any]
    design: "SimulationDesign"

    @property
    def title(self) -> str:
        values = (f"{key} = {value}" for key, value in self.point.items())
        return ", ".join(filter(None, [self.scenario, *values]))


class SimulationDesign(Design):
    """A config that describes a study for each of its conditions.

    A scenario replaces some keys of the config, or of the earlier scenario that it is `like`. The
    grid then crosses each scenario with every combination of its values.
    """

    runs_users_code: ClassVar[bool] = False

    seed: int = Field(ge=0, lt=2**32, strict=True)
    replicates: int = Field(ge=1, le=1_000_000, strict=True)
    chunk_size: int | None = Field(None, ge=1, le=100_000)
    scenarios: dict[Name, dict[str, Any]] = Field({}, max_length=MAX_CONDITIONS)
    only: list[str] | None = Field(None, min_length=1)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field({})

    @abc.abstractmethod
    def study(self) -> "Study | ScoreStudy": ...

    def summarise(self, outline: "Outline", results: "pd.DataFrame") -> "pd.DataFrame":
        """The rows of `summary.csv`."""
        from copulax.studies import metrics

        if outline.truth:
            return metrics.summarise(results, outline.truth, getattr(self, "level", 0.95))
        return metrics.average(results, list(outline.axes))

    @abc.abstractmethod
    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        """What to show of one condition's summary, by title."""

    def draw(self, folder: RunFolder, name: str) -> None:
        """Write any figures of one condition that the summary cannot give."""

    def run(self, folder: RunFolder, report: Report, **where: Any) -> dict[str, "pd.DataFrame"]:
        """Compute what the folder lacks. `where` may hold `workers` or a `scheduler`."""
        from copulax.studies.replication import replicate
        from copulax.studies.summaries import summarise_folder

        replicate(self, folder, report, **where)
        report("Summarising", None)
        return summarise_folder(self, folder)

    def identity(self) -> dict[str, Any]:
        def essential(values: dict[str, Any]) -> dict[str, Any]:
            return {k: v for k, v in values.items() if k not in ("replicates", "chunk_size")}

        values = essential(super().identity())
        scenarios = {name: essential(own) for name, own in values["scenarios"].items()}
        # The order of the grid's keys numbers its points.
        return values | {"scenarios": scenarios, "grid": list(values["grid"].items())}

    @property
    def is_template(self) -> bool:
        """Whether keys may still be missing, since the conditions fill them in."""
        return bool(self.scenarios or self.grid)

    @model_validator(mode="before")
    @classmethod
    def _start_from_the_grid(cls, values: Any) -> Any:
        """A key of the grid need not be given a second time."""
        grid = values.get("grid") if isinstance(values, dict) else None
        if not isinstance(grid, dict):
            return values
        lists = {key: own for key, own in grid.items() if isinstance(own, list) and own}
        required = {key for key, field in cls.model_fields.items() if field.is_required()}
        return {key: lists[key][0] for key in lists.keys() & required} | values

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        for name in self.only or []:
            check_choice("scenario", name, self.scenarios)
        for key in self.grid.keys() & (_WHOLE_RUN | {"replicates", "chunk_size"}):
            raise ValueError(f"grid.{key}: {key} cannot vary over a grid.")
        count = max(len(self.scenarios), 1) * math.prod(map(len, self.grid.values()))
        if count > MAX_CONDITIONS:
            raise ValueError(
                f"There are {count:,} conditions, but the limit is {MAX_CONDITIONS:,}."
            )
        self.conditions()
        return self

    def conditions(self) -> list[Condition]:
        """Each condition to run, with its whole config."""
        if not self.is_template:
            return [Condition("", "", {}, self)]
        found, points = [], list(itertools.product(*map(_alike, self.grid.values())))
        for scenario, values in self._scenario_values().items():
            for number, point in enumerate(points, 1):
                name = "-".join(filter(None, [scenario, f"c{number}" if self.grid else ""]))
                labels = dict(zip(self.grid, map(_label, point), strict=True))
                condition = Condition(name, scenario, labels, self)
                own = json.loads(json.dumps(values, default=str))
                try:
                    for key, value in zip(self.grid, point, strict=True):
                        self._vary(own, key, value)
                    found.append(condition._replace(design=self._variant(own)))
                except (InputError, ValidationError) as error:
                    raise located(condition, error) from None
        order = self.only or list(self.scenarios) or [""]
        return [each for name in dict.fromkeys(order) for each in found if each.scenario == name]

    def _variant(self, values: dict[str, Any]) -> Self:
        return self.model_validate(values)

    def _vary(self, values: dict[str, Any], key: str, value: Any) -> None:
        assign(values, key, [value] if key == "methods" and isinstance(value, str) else value)

    def _scenario_values(self) -> dict[str, dict[str, Any]]:
        top, found = self.model_dump(mode="json", exclude={"scenarios", "only", "grid"}), {}
        for name, table in self.scenarios.items():
            changes, base = dict(table), top
            try:
                if "like" in changes:
                    check_choice("earlier scenario", changes["like"], found)
                    base = found[changes.pop("like")]
                for key in _WHOLE_RUN & changes.keys():
                    raise InputError(f"{key} belongs to the whole run.")
            except InputError as error:
                raise InputError(f"scenarios.{name}: {error}") from None
            found[name] = self._changed(base, changes)
        return found or {"": top}

    def _changed(self, base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        return base | changes


def located(condition: Condition, error: Exception) -> InputError:
    """The error, with the condition that it arose in."""
    reason = explain(error) if isinstance(error, ValidationError) else error
    place = f"{'scenarios.' if condition.scenario else 'grid: '}{condition.title}: "
    return InputError(f"{place if condition.name else ''}{reason}")


def _alike(values: list[Any]) -> list[Any]:
    """In `[1, 1.5]` both are floats, and so share their compiled code."""
    mixed = {type(value) for value in values} == {int, float}
    return list(map(float, values)) if mixed else values


def _label(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value, ensure_ascii=False)
