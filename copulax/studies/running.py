"""Studies and configs, run from Python."""

import contextlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from copulax.errors import InputError
from copulax.studies.config import load_config
from copulax.studies.design import Design, explain
from copulax.studies.designs.own_study import OwnStudy
from copulax.studies.environment import set_up_jax
from copulax.studies.launch import launch

if TYPE_CHECKING:
    import pandas as pd

    from copulax.studies.study import ScoreStudy, Study


def run_study(
    study: "Study | ScoreStudy",
    *,
    seed: int,
    replicates: int,
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    out: str | Path | None = None,
    level: float = 0.95,
    chunk_size: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> "pd.DataFrame":
    """Run a study under every combination of the grid's values, and return its summary.

    Args:
        settings: Values that every condition shares: numbers, text, and lists of them.
        grid: By name, the values that a setting takes.
        out: A folder for the chunks, tables and report. The same call continues there after an
            interruption. Without one, nothing is kept.
        level: Of the Wald intervals whose coverage is reported.
        chunk_size: Replicates in each saved chunk. By default it follows their pace.
        workers: So many local Dask workers, in place of this process's devices.
        scheduler: Or the address of a running Dask scheduler.
    """
    import jax

    values = {
        "kind": "own-study",
        "precision": "float64" if jax.enable_x64.value else "float32",
        "seed": seed,
        "replicates": replicates,
        "settings": settings or {},
        "grid": grid or {},
        "level": level,
        "chunk_size": chunk_size,
    }
    try:
        design = OwnStudy.model_validate_json(json.dumps(values, default=_plain)).of(study)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as path:
        where = {"workers": workers, "scheduler": scheduler}
        folder, _ = launch(design, Path(path).resolve().name, Path(path), lambda *_: None, **where)
    return folder.tables["summary.csv"].reset_index(drop=True)


def prepare(path: Path, overrides: Sequence[str], allow_code: bool, remote: bool) -> Design:
    """Read a config, set JAX up as it asks, and run its code if that is allowed."""
    design = load_config(path, overrides)
    if isinstance(design, OwnStudy) and not allow_code:
        raise InputError(
            f"{path.name} runs the Python code in {design.code}. If you trust it, add --allow-code."
        )
    set_up_jax(design.precision, host_only=remote)
    return design.load() if isinstance(design, OwnStudy) else design


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise InputError(f"A setting must be a number, text or a list, not {type(value).__name__}.")
