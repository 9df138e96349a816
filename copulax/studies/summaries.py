"""A study's summary, always from the chunks on disk, so that it cannot depend on their history."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from copulax.errors import InputError
from copulax.studies.chunks import Store, stored
from copulax.studies.folder import RunFolder
from copulax.studies.outline import Block, Outline
from copulax.studies.simulation import Condition, SimulationDesign

_FIGURES = {"replicate", "value", "estimate", "se", "converged", "truth", "mean", "failed"}


def stores(conditions: Sequence[Condition], folder: RunFolder) -> list[Store]:
    files, found = stored(folder.path), []
    for condition in conditions:
        entry = folder.record["conditions"].get(condition.name)
        outline = (
            Outline(entry["axes"], entry["truth"]) if entry else condition.design.study().outline
        )
        labels = _labels(condition, _FIGURES | outline.axes.keys())
        found.append(Store(folder, condition.name, labels, outline, files.get(condition.name, [])))
    return found


def summarise_folder(
    design: SimulationDesign, folder: RunFolder, source: RunFolder | None = None
) -> dict[str, pd.DataFrame]:
    """Write `summary.csv` and `replicates.csv`, and return the tables to show.

    The chunks are the folder's own, or else those of `source`. Only one condition's are in memory
    at a time.
    """
    conditions, summaries, shown, finished = design.conditions(), [], {}, 0
    with folder.writing("replicates.csv") as file:
        for condition, store in zip(conditions, stores(conditions, source or folder), strict=True):
            blocks = list(store.blocks())
            if not blocks:
                continue
            for block in blocks:
                store.write(file, block)
            whole = Block.join(blocks)
            del blocks
            finished += len(whole.indices)
            summary = condition.design.summarise(store.outline, store.outline.table(whole))
            summaries.append(labelled(summary, condition))
            for title, table in condition.design.tables(summary).items():
                parts = shown.setdefault(f"{condition.scenario} {title}".strip(), [])
                parts.append(labelled(table, condition._replace(scenario="")))
        if not finished:
            raise InputError("The run has no finished replicates yet.")
    folder.write_table("summary.csv", pd.concat(summaries))
    planned = sum(condition.design.replicates for condition in conditions)
    folder.record["replicates"] = {"finished": finished, "planned": planned}
    return {title: pd.concat(parts, ignore_index=True) for title, parts in shown.items()}


def labelled(table: Any, condition: Condition) -> pd.DataFrame:
    labels = _labels(condition, _FIGURES | set(table))
    return table.assign(**labels)[[*labels, *table]]


def _labels(condition: Condition, taken: Collection[str]) -> dict[str, Any]:
    point = {
        f"grid_{key}" if key in taken or key == "scenario" else key: value
        for key, value in condition.point.items()
    }
    return ({"scenario": condition.scenario} if condition.scenario else {}) | point
