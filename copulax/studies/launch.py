"""Running a config in this process."""

import contextlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from copulax.studies.design import Design, Report
from copulax.studies.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd


def launch(
    design: Design, name: str, out: Path | None, report: Report
) -> tuple[Path, dict[str, "pd.DataFrame"]]:
    """Set JAX up as the config asks and run it. Returns the folder, and the tables to show."""
    folder = RunFolder.claim(out, name, _as_recorded(design, out), design.inputs())

    import jax

    jax.config.update("jax_enable_x64", design.precision == "float64")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(caches / "copulax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return folder.path, design.run(folder, report)


def _as_recorded(design: Design, out: Path | None) -> dict[str, Any]:
    """The resolved config, or the folder's own if that means the same without some newer keys."""
    if out is not None:
        with contextlib.suppress(OSError, ValueError):
            recorded = json.loads((out / "config.json").read_bytes())
            if design.model_validate(recorded) == design:
                return recorded
    return design.model_dump(mode="json")
