"""Computing the replicates that a study's folder lacks."""

import contextlib
import warnings
from typing import Any

import pandas as pd

from copulax.errors import InputError
from copulax.studies.design import Report
from copulax.studies.folder import RunFolder
from copulax.studies.programs import fingerprint
from copulax.studies.runner import Job, Threads, Workers, run_jobs
from copulax.studies.simulation import Condition, SimulationDesign, located
from copulax.studies.summaries import labelled, stores


def replicate(
    design: SimulationDesign,
    folder: RunFolder,
    report: Report,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Every condition is checked before any is run."""
    conditions, remote = design.conditions(), workers is not None or scheduler is not None
    studies = [_study(condition) for condition in conditions]
    seen = {}
    for condition, study in zip(conditions, studies, strict=True):
        functions = [study.simulate, *study.methods.values()]
        code = fingerprint(functions, seen) if design.runs_users_code else None
        _register(folder, condition.name, study.outline._asdict(), code)
    owners, todo = {}, {}
    for condition, study, store in zip(
        conditions, studies, stores(conditions, folder), strict=True
    ):
        own = condition.design
        build = own.study if remote else lambda study=study: study
        job = Job(build, own.seed, own.replicates, own.chunk_size)
        owners[job], todo[job] = (condition, store), store.missing(own.replicates)
    done = {job: job.replicates - sum(map(len, spans)) for job, spans in todo.items()}
    total, run = sum(job.replicates for job in todo), folder.record["runs"][-1]
    if kept := sum(done.values()):
        report(f"{kept} of {total} replicates are in the folder already", kept / total)
    if kept < total:
        report("Waiting for the workers to compile" if remote else "Compiling", None)
        _warn_of_other_versions(folder)
        with contextlib.closing(_workers(design, workers, scheduler)) as pool:
            for job, chunk in run_jobs(pool, todo):
                condition, store = owners[job]
                run["devices"] = sorted({*run["devices"], chunk.devices})
                run["computing"] = run.get("computing", 0) + chunk.seconds
                run["compiling"] = run.get("compiling", 0) + chunk.compiling
                run["replicates"] = run.get("replicates", 0) + len(chunk.block.indices)
                store.add(chunk.block)
                done[job] += len(chunk.block.indices)
                prefix = condition.title and f"{condition.title}: "
                share = sum(done.values()) / total
                report(f"{prefix}{done[job]} of {job.replicates} replicates", share)
    for condition in conditions:
        condition.design.draw(folder, condition.name)


def replicate_alone(design: SimulationDesign, index: int) -> pd.DataFrame:
    """One replicate's results under each condition, as a whole run computes them."""
    if not 0 <= index < 1_000_000:
        raise InputError(f"Replicates are numbered from 0 to 999,999, not {index}.")
    tables = []
    with contextlib.closing(Threads()) as pool:
        for condition in design.conditions():
            study = _study(condition)
            job = Job(lambda study=study: study, condition.design.seed, 1)
            block = pool.submit(job, range(index, index + 1)).result().block
            tables.append(labelled(study.outline.table(block), condition))
    return pd.concat(tables, ignore_index=True)


def _study(condition: Condition) -> Any:
    try:
        return condition.design.study()
    except InputError as error:
        raise located(condition, error) from None


def _register(folder: RunFolder, name: str, outline: dict[str, Any], code: str | None) -> None:
    """Note a condition's outline and code, which must be those of any earlier results."""
    versions = folder.record["runs"][-1]["versions"]
    release = f"copulax {versions['copulax']}, jax {versions['jax']}"
    entry = folder.record["conditions"].setdefault(name, outline)
    same = list(entry["axes"].items()) == list(outline["axes"].items())
    if code:
        same &= entry["truth"] == outline["truth"]
        same &= entry.setdefault("code", {}).setdefault(release, code) == code
    if not same:
        raise InputError(
            f"{folder.path} holds results of other code: the study has changed since. "
            "Choose another --out."
        )


def _warn_of_other_versions(folder: RunFolder) -> None:
    *earlier, latest = (run["versions"] for run in folder.record["runs"])
    for name in ("copulax", "jax"):
        if earlier and earlier[-1][name] != latest[name]:
            message = f"The folder's earlier replicates are from {name} {earlier[-1][name]}."
            warnings.warn(message, stacklevel=1)


def _workers(design: SimulationDesign, workers: int | None, scheduler: str | None) -> Workers:
    if workers is None and scheduler is None:
        return Threads()
    from copulax.studies.cluster import Cluster

    return Cluster(workers, scheduler, design.precision)
