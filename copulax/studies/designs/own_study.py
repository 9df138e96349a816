"""A user's own study, from a Python file that a config names or from the caller's objects."""

import dataclasses
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, PrivateAttr

from copulax.errors import InputError, check_choice
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy, Study


class OwnStudy(SimulationDesign):
    """Reading the config runs no code. Only `load` does."""

    runs_users_code = True

    code: Path | None = None
    settings: dict[str, Any] = {}
    methods: list[str] | None = Field(default=None, min_length=1)
    level: float = Field(default=0.95, gt=0, lt=1)
    _study: Any = PrivateAttr(None)

    def of(self, study: "Study | ScoreStudy") -> Self:
        from copulax.studies.study import ScoreStudy, Study

        if not isinstance(study, Study | ScoreStudy):
            where = f"{self.code} must define `study` as" if self.code else "study must be"
            raise InputError(f"{where} a Study or a ScoreStudy, not {type(study).__name__}.")
        own = self.model_copy()
        own._study = study
        return own

    def load(self) -> Self:
        """Run the file, which may import its neighbours as a script does."""
        if self.code is None or not self.code.is_file():
            raise InputError(f"code must be the path of a Python file, but is {self.code}.")
        sys.path.insert(0, str(self.code.resolve().parent))
        return self.of(runpy.run_path(str(self.code)).get("study"))  # pyright: ignore[reportArgumentType]

    def study(self) -> "Study | ScoreStudy":
        study = self._study.at(**self.settings)
        if self.methods is None:
            return study
        if not study.outline.truth:
            raise InputError("A ScoreStudy has no methods to choose from.")
        for name in self.methods:
            check_choice("method", name, study.methods)
        return dataclasses.replace(study, methods={k: study.methods[k] for k in self.methods})

    def tables(self, summary: Any) -> dict[str, "pd.DataFrame"]:
        if "ebias" not in summary:
            return {"Mean scores": summary}
        shown = ["method", "parameter", "truth", "ebias", "ebias_mcse", "rmse", "ese", "ase"]
        return {"Estimates": summary[[*shown, "ecp", "ecp_mcse", "failed"]]}

    def _variant(self, values: dict[str, Any]) -> Self:
        own = super()._variant(values)
        own._study = self._study
        return own

    def _vary(self, values: dict[str, Any], key: str, value: Any) -> None:
        super()._vary(values, key if key in ("methods", "seed") else f"settings.{key}", value)

    def _changed(self, base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        """A scenario replaces single settings, not the whole table."""
        own = changes.get("settings", {})
        return base | changes | {"settings": base["settings"] | own if type(own) is dict else own}
