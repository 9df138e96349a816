"""Writing a run's report, and rebuilding it from the folder alone."""

import base64
import dataclasses
import itertools
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from copulax.io.writing import as_csv
from copulax.studies.config import design_of
from copulax.studies.designs import DESIGNS
from copulax.studies.environment import set_up_jax
from copulax.studies.folder import INTERIM, BusyError, RunFolder, as_json, locked, read_json
from copulax.studies.reports.charts import MAX_CHARTS, charts
from copulax.studies.reports.formats import Cells, as_latex, as_markdown, number
from copulax.studies.simulation import SimulationDesign
from copulax.studies.summaries import summarise_folder

_MAX_ROWS = 2000  # Of a table on the page. Its files are whole.
_STORED = "tables/tables.json"


def write_report(folder: RunFolder, tables: dict[str, pd.DataFrame]) -> Path:
    """Write `report.html`, and each table to `tables/`."""
    shown = []
    for place, (title, table) in enumerate(tables.items(), 1):
        stem = f"tables/{place:02d}-{'-'.join(re.findall('[a-z0-9]+', title.lower()))[:50]}"
        stem, cells = stem.rstrip("-"), Cells.of(table)
        texts = {
            "csv": as_csv(table),
            "md": as_markdown(title, cells),
            "tex": as_latex(title, cells),
        }
        for suffix, text in texts.items():
            folder.write(f"{stem}.{suffix}", text.encode())
        shown.append((title, stem, cells))
    _remove_outdated(folder, [stem for _, stem, _ in shown])
    stored = {title: table.to_dict("split", index=False) for title, table in tables.items()}
    folder.write(_STORED, as_json(stored))

    drawn = list(itertools.islice(_charts(folder), MAX_CHARTS + 1))
    images = sorted(folder.path.glob("*.png"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        record=folder.record,
        config=folder.config,
        config_text=as_json(folder.config).decode(),
        tables=shown,
        max_rows=_MAX_ROWS,
        charts=drawn[:MAX_CHARTS],
        more_charts=len(drawn) > MAX_CHARTS,
        images={file.stem: base64.b64encode(file.read_bytes()).decode() for file in images},
        number=number,
    )
    folder.write("report.html", page.encode())
    return folder.path / "report.html"


def rebuild_report(path: Path) -> tuple[Path, dict[str, pd.DataFrame]]:
    """From whatever is finished. It runs none of a user's code."""
    source = RunFolder.read(path)
    try:
        with locked(path):
            return _rebuild(source, source)
    except BusyError:  # Keep clear of what the live run is about to write.
        return _rebuild(source, dataclasses.replace(source, path=path / INTERIM))


def _rebuild(source: RunFolder, folder: RunFolder) -> tuple[Path, dict[str, pd.DataFrame]]:
    path = source.path
    kind = DESIGNS.get(str(folder.config.get("kind")), SimulationDesign)
    if issubclass(kind, SimulationDesign):
        design: Any = design_of(folder.config, "config.json")
        set_up_jax(design.precision, host_only=True)
        tables = summarise_folder(design, folder, source)
    elif (path / _STORED).exists():
        stored = read_json(path / _STORED)
        tables = {title: pd.DataFrame(**table) for title, table in stored.items()}
    else:
        files = sorted(path.glob("*.csv"), key=lambda file: (file.stem != "summary", file.stem))
        tables = {f.stem: pd.read_csv(f, keep_default_na=False, na_values=[""]) for f in files}
    return write_report(folder, tables), tables


def _charts(folder: RunFolder) -> Any:
    if "replicates" not in folder.record:
        return []
    summary = folder.tables["summary.csv"].reset_index(drop=True)
    count = bool(folder.config.get("scenarios")) + len(folder.config.get("grid", ()))
    return charts(summary, list(summary.columns[:count]), folder.config.get("level", 0.95))


def _remove_outdated(folder: RunFolder, stems: list[str]) -> None:
    """A partial run's tables may have had other numbers."""
    names = {stem.partition("-")[2] for stem in stems}
    for file in folder.path.glob("tables/[0-9][0-9]*-*.*"):
        if file.stem.partition("-")[2] in names and f"tables/{file.stem}" not in stems:
            file.unlink()
