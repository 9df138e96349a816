"""What a kind of config provides: validated settings, and a way to run them."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from copulax.errors import check_choice
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import Study

Report = Callable[[str, float | None], None]
"""Takes what is being done, and the share finished if that is known."""


class Section(BaseModel):
    """A table of a config."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                check_choice("key", key, cls.model_fields)
        return values


class Design(Section, abc.ABC):
    """A whole config. Subclasses import JAX only to run, so that mistakes are reported at once."""

    kind: str
    precision: Literal["float64", "float32"] = "float64"

    @abc.abstractmethod
    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        """Write the results, `summary.csv` among them, and return the tables to show by title."""

    def inputs(self) -> dict[str, str]:
        """Checksums of the files that the results depend on."""
        return {}


class SimulationDesign(Design):
    """A config that describes a `Study`."""

    seed: int = Field(ge=0, lt=2**32, strict=True)
    replicates: int = Field(ge=1, le=1_000_000, strict=True)
    chunk_size: int | None = Field(None, ge=1, le=100_000)
    level: float = Field(0.95, gt=0, lt=1)

    @abc.abstractmethod
    def study(self) -> "Study": ...

    def run(self, folder: RunFolder, report: Report) -> dict[str, "pd.DataFrame"]:
        import pandas as pd

        from copulax.studies.metrics import summarise
        from copulax.studies.runner import run_chunks

        report("Compiling", None)
        study, chunks = self.study(), []
        for chunk in run_chunks(study, self.seed, self.replicates, self.chunk_size):
            first, last = chunk["replicate"].iloc[[0, -1]]
            folder.write_table(f"chunks/{first:07d}-{last:07d}.csv", chunk)
            chunks.append(chunk)
            report(f"{last + 1} of {self.replicates} replicates", (last + 1) / self.replicates)

        results = pd.concat(chunks)
        summary = summarise(results, study.truth, self.level)
        folder.write_table("replicates.csv", results)
        folder.write_table("summary.csv", summary)
        shown = ["parameter", "truth", "ebias", "ese", "ase", "ecp", "ecp_mcse", "failed"]
        shown += ["no_se"] * bool(summary["no_se"].to_numpy().any())
        return {
            str(name): table.loc[:, shown] for name, table in summary.groupby("method", sort=False)
        }
