"""The `copulax` command."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copulax.errors import CopulaxError, InputError, check_choice
from copulax.studies import catalogue

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from copulax.studies.design import Report

app = typer.Typer(
    help="Run simulation studies and analyses of dependent data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command("list")
def list_configs() -> None:
    """Name the shipped configs."""
    shipped = catalogue.shipped()
    width = max(map(len, shipped)) + 2
    for name, path in shipped.items():
        typer.echo(f"{name:<{width}}{catalogue.description(path)}")


@app.command()
def run(
    config: Annotated[str, typer.Argument(help="A config file, or the name of a shipped one.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Replace a setting; dots reach into tables."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for results; by default a new one in results/.")
    ] = None,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Run the Python file that the config names.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(help="Compute on so many local Dask workers, one for each GPU.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Compute on a running Dask cluster.")
    ] = None,
    replicate: Annotated[
        int | None, typer.Option(help="Print this one replicate's results, and write nothing.")
    ] = None,
) -> None:
    """Run a study or an analysis, and write its results. The same command continues a study."""
    with _messages() as report:
        from copulax.studies.launch import launch
        from copulax.studies.running import prepare
        from copulax.studies.simulation import SimulationDesign

        path, remote = catalogue.locate(config), workers is not None or scheduler is not None
        design = prepare(path, overrides or [], allow_code, remote)
        if replicate is None:
            folder, tables = launch(
                design, path.stem, out, report, workers=workers, scheduler=scheduler
            )
            ending = f"The report is {folder.path / 'report.html'}\nResults are in {folder.path}"
        elif isinstance(design, SimulationDesign):
            from copulax.studies.replication import replicate_alone

            tables, ending = {f"Replicate {replicate}": replicate_alone(design, replicate)}, ""
        else:
            raise InputError("Only a simulation study has replicates.")
    _show(tables, ending)


@app.command("report")
def rebuild(folder: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Rebuild a run's summary, tables and report from whatever is finished."""
    with _messages():
        from copulax.studies.reports import rebuild_report

        page, tables = rebuild_report(folder)
    _show(tables, f"The report is {page}")


@app.command()
def dataset(
    name: Annotated[str, typer.Argument(help="vertebral, power-plant or ontario.")],
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")],
) -> None:
    """Fetch one of the thesis's data sets, as the table that its configs read."""
    with _messages():
        from copulax import datasets
        from copulax.io.writing import as_csv, atomically

        loaders = {
            "vertebral": datasets.vertebral_column,
            "power-plant": datasets.power_plant,
            "ontario": datasets.ontario_temperatures,
        }
        check_choice("data set", name, loaders)
        if file.exists():
            raise InputError(f"{file} exists already. Choose another name.")
        frame = loaders[name]()
        with atomically(file) as target:
            target.write(as_csv(frame).encode())
    typer.echo(f"{frame.attrs['credit']}. Licence: {frame.attrs['licence']}.")


def _console(stderr: bool = False) -> "Console":
    """A console that shows users' labels as they are."""
    from rich.console import Console

    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # A log file has no edge to wrap at.
    return console


@contextlib.contextmanager
def _messages() -> Iterator["Report"]:
    """Show progress and warnings, and end with a short message on an error that has one."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    messages = _console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    progress = Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    )
    task = progress.add_task("Starting", total=None)

    def report(doing: str, share: float | None) -> None:
        progress.update(task, description=doing, completed=share, total=share and 1)
        if not messages.is_terminal:
            messages.print(doing)

    try:
        with progress, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: messages.print(f"Warning: {message}")
            yield report
    except (CopulaxError, OSError) as error:
        messages.print(f"Error: {error}", soft_wrap=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        messages.print("Stopped. Finished chunks are kept, and the same command continues a study.")
        sys.stderr.flush()
        os._exit(130)  # Compiled code cannot be interrupted, and a plain exit would wait for it.


def _show(tables: dict[str, "pd.DataFrame"], ending: str) -> None:
    from rich import box
    from rich.table import Table

    from copulax.studies.reports.formats import Cells

    for title, frame in tables.items():
        table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=0)
        cells = Cells.of(frame)
        for name, numeric in zip(cells.header, cells.numeric, strict=True):
            table.add_column(name, justify="right" if numeric else "left", overflow="fold")
        for row in cells.rows:
            table.add_row(*row)
        _console().print(table)
    typer.echo(ending, nl=bool(ending))
