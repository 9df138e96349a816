"""Running a config into a folder that it then owns."""

import contextlib
import datetime
import hashlib
import json
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from copulax.errors import InputError
from copulax.studies.design import Design, Report
from copulax.studies.environment import versions
from copulax.studies.folder import INTERIM, RunFolder, locked
from copulax.studies.simulation import SimulationDesign

if TYPE_CHECKING:
    import pandas as pd


def launch(
    design: Design, name: str, out: Path | None, report: Report, **where: Any
) -> tuple[RunFolder, dict[str, "pd.DataFrame"]]:
    """Returns the folder, and the tables to show. `where` may hold `workers` or a `scheduler`."""
    from copulax.studies.reports import write_report

    where = {key: value for key, value in where.items() if value is not None}
    if where and not isinstance(design, SimulationDesign):
        raise InputError("Only simulation studies run on workers. An analysis runs in one process.")
    inputs = design.inputs()
    path = out or _default_path(design, name, inputs)
    with locked(path):
        folder, began = _claim(path, name, design, inputs), time.perf_counter()
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        run = {"started": now, "versions": versions(), "devices": []}
        folder.record["runs"].append(run)
        try:
            tables = design.run(folder, report, **where)
        except BaseException:
            if folder.claimed:
                run["seconds"] = time.perf_counter() - began
                with contextlib.suppress(OSError):  # The disk may be full.
                    folder.save_record()
            raise
        if not isinstance(design, SimulationDesign):
            import jax

            run["devices"] = [f"1 × {jax.local_devices()[0].device_kind}"]
        run["seconds"] = time.perf_counter() - began
        folder.save_record()
        write_report(folder, tables)
        shutil.rmtree(path / INTERIM, ignore_errors=True)
    return folder, tables


def _default_path(design: Design, name: str, inputs: dict[str, str]) -> Path:
    """The same for more replicates. Fewer get their own, since they would replace a summary."""
    text = json.dumps([design.identity(), inputs], sort_keys=True)
    path = Path("results") / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    if isinstance(design, SimulationDesign) and _surplus(path, design):
        return path.with_name(f"{path.name}-{design.replicates}")
    return path


def _claim(path: Path, name: str, design: Design, inputs: dict[str, str]) -> RunFolder:
    config = design.model_dump(mode="json")
    if not (path / "run.json").exists():
        return RunFolder(
            path, config, {"name": name, "inputs": inputs, "conditions": {}, "runs": []}
        )
    earlier = RunFolder.read(path)
    if earlier.record["inputs"] != inputs or not _same_run(design, earlier.config):
        raise InputError(
            f"{path} holds results of another config, or of other data or code. "
            "Choose another --out."
        )
    if isinstance(design, SimulationDesign) and (held := _surplus(path, design)):
        raise InputError(
            f"{path} holds {held} replicates already. Ask for at least as many, or choose "
            "another --out."
        )
    return RunFolder(path, config, earlier.record)


def _same_run(design: Design, recorded: dict[str, Any]) -> bool:
    """An earlier release recorded fewer keys, and the files may have moved."""
    try:
        return design.model_validate(recorded | design.files()).identity() == design.identity()
    except ValidationError:
        return False


def _surplus(path: Path, design: SimulationDesign) -> int:
    """How many replicates a condition has, if that is more than is asked for."""
    from copulax.studies.chunks import stored

    held = {name: max(span.stop for span, _ in own) for name, own in stored(path).items()}
    counts = ((held.get(each.name, 0), each.design.replicates) for each in design.conditions())
    return max((count for count, wanted in counts if count > wanted), default=0)
