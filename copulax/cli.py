"""The `copulax` command."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from copulax.errors import CopulaxError
from copulax.studies import catalogue

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Run simulation studies and analyses of dependent data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _console(stderr: bool = False) -> Console:
    """A console that shows users' labels as they are."""
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # A log file has no edge to wrap at.
    return console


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
) -> None:
    """Run a study or an analysis, and write its results."""
    from copulax.studies.config import load_config
    from copulax.studies.launch import launch

    messages = _console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn())
    progress = Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    )
    task = progress.add_task("Starting", total=None)

    def report(doing: str, share: float | None) -> None:
        progress.update(task, description=doing, completed=share, total=share and 1)
        if not messages.is_terminal:
            messages.print(doing)

    try:
        path = catalogue.locate(config)
        design = load_config(path, overrides or [])
        with progress, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: messages.print(f"Warning: {message}")
            folder, tables = launch(design, path.stem, out, report)
    except (CopulaxError, OSError) as error:
        messages.print(f"Error: {error}", soft_wrap=True)
        raise typer.Exit(1) from None
    for title, table in tables.items():
        _console().print(_rendered(title, table))
    typer.echo(f"Results are in {folder}")


def _rendered(title: str, frame: "pd.DataFrame") -> Table:
    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:.4f}" if abs(value) < 1e5 and not 0 < abs(value) < 5e-5 else f"{value:.1e}"

    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=0)
    for name, dtype in frame.dtypes.items():
        table.add_column(
            str(name), justify="right" if dtype.kind in "if" else "left", overflow="fold"
        )
    for row in frame.itertuples(index=False):
        table.add_row(*map(cell, row))
    return table
