"""What every config of a simulation study shares: seeds, replicates and scenarios."""

import abc
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from copulax.errors import InputError, check_choice
from copulax.studies.design import Design, Report, explain
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy, Study

# A scenario's name is part of its chunks' file names.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]
_WHOLE_RUN = {"kind", "precision", "scenarios", "only"}


class SimulationDesign(Design):
    """A config that describes a study, or one for each of its scenarios.

    A scenario replaces some keys of the config, or of the earlier scenario that it is `like`.
    """

    seed: int = Field(ge=0, lt=2**32, strict=True)
    replicates: int = Field(ge=1, le=1_000_000, strict=True)
    chunk_size: int | None = Field(None, ge=1, le=100_000)
    scenarios: dict[Name, dict[str, Any]] = Field({}, max_length=1000)
    only: list[str] | None = Field(None, min_length=1)

    @abc.abstractmethod
    def study(self) -> "Study | ScoreStudy": ...

    def summarise(self, study: Any, results: "pd.DataFrame") -> "pd.DataFrame":
        """The rows of `summary.csv`."""
        from copulax.studies.metrics import average

        return average(results)

    @abc.abstractmethod
    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        """What to show of one scenario's summary, by title."""

    @model_validator(mode="after")
    def _check_scenarios(self) -> Self:
        for name in self.only or []:
            check_choice("scenario", name, self.scenarios)
        self.expand()
        return self

    def expand(self) -> dict[str, Self]:
        """The whole config of each scenario to run. Without scenarios, this one, named ""."""
        if not self.scenarios:
            return {"": self}
        top, designs = self.model_dump(exclude={"scenarios", "only"}), {}
        for name, table in self.scenarios.items():
            changes, base = dict(table), top
            try:
                if "like" in changes:
                    check_choice("earlier scenario", changes["like"], designs)
                    base = designs[changes.pop("like")].model_dump()
                for key in _WHOLE_RUN & changes.keys():
                    raise InputError(f"{key} belongs to the whole run.")
                designs[name] = self.model_validate(base | changes)
            except (InputError, ValidationError) as error:
                reason = explain(error) if isinstance(error, ValidationError) else error
                raise InputError(f"scenarios.{name}: {reason}") from None
        return {name: designs[name] for name in self.only or designs}

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        designs = self.expand()
        studies = {name: design._named_study(name) for name, design in designs.items()}
        results, summaries, shown = [], [], {}
        for name, design in designs.items():
            replicates = design._replicate(name, studies[name], folder, report)
            summary = design.summarise(studies[name], replicates)
            shown |= {f"{name} {title}".strip(): t for title, t in design.tables(summary).items()}
            results.append(_labelled(replicates, name))
            summaries.append(_labelled(summary, name))
            folder.write_table("summary.csv", pd.concat(summaries))
        folder.write_table("replicates.csv", pd.concat(results))
        return shown

    def _named_study(self, name: str) -> "Study | ScoreStudy":
        try:
            return self.study()
        except InputError as error:
            raise InputError(f"scenarios.{name}: {error}" if name else error) from None

    def _replicate(
        self, name: str, study: "Study | ScoreStudy", folder: RunFolder, report: Report
    ) -> "pd.DataFrame":
        import pandas as pd

        from copulax.studies.runner import run_chunks

        prefix, stem, chunks = name and f"{name}: ", name and f"{name}-", []
        report(f"{prefix}Compiling", None)
        for chunk in run_chunks(study, self.seed, self.replicates, self.chunk_size):
            first, last = chunk["replicate"].iloc[[0, -1]]
            folder.write_table(f"chunks/{stem}{first:07d}-{last:07d}.csv", _labelled(chunk, name))
            chunks.append(chunk)
            done = last + 1
            report(f"{prefix}{done} of {self.replicates} replicates", done / self.replicates)
        return pd.concat(chunks, ignore_index=True)


def _labelled(table: Any, scenario: str) -> "pd.DataFrame":
    return table.assign(scenario=scenario)[["scenario", *table]] if scenario else table
