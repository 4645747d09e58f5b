"""Options and terminal output that commands share."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from rplab.cli.options import flag, option
from rplab.progress import Progress

if TYPE_CHECKING:
    from rplab.reporting import Report

Result = TypeVar("Result")

Force = flag("--force", "Replace what the output already holds.")
Jobs = option(int | None, "N", "Parallel jobs. [default: one per core]", min=1)
Scheduler = option(str | None, "ADDRESS", "Run the jobs on this Dask cluster.")
Device = option(str, "NAME", "cpu, cuda, cuda:N, or auto for CUDA where present.", "auto")
Strategy = option(
    str | None, "NAME", "How to update, such as replay+ewc. [default: the model's own]"
)
Memory = option(int, "N", "The most old rows that a model may keep.", 5000, min=0)
Features = option(str, "A,B", "rpl, neutral, counts, groups or columns. -NAME drops one.", "rpl")
Window = option(int, "SECONDS", "The length of a window.", 1, min=1)
History = option(
    int | None,
    "N",
    "Read each node's last N windows: lstm as they are, others as summaries.",
    min=1,
)
Keep = option(list[str] | None, "COLUMN", "Use this column of a table as a feature. Repeatable.")
Drop = option(list[str] | None, "COLUMN", "Leave this column of a table out. Repeatable.")
OutFolder = option(Path | None, "DIR", "Where to write. [default: a new folder]")
OutFile = option(Path, "FILE", "A .csv or .parquet file to write.")


def seeds(default: int) -> Any:
    """``--seeds``, whose default differs between studies."""
    return option(int, "N", "Repeat it with so many seeds.", default, min=1, max=1000)


def _visible(text: object) -> str:
    """Control characters, as in a file's name, spelt out so that no terminal obeys them."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda c: ascii(c[0])[1:-1], str(text))


def say(message: object, err: bool = False) -> None:
    """Print a message, which stays text."""
    typer.echo(_visible(message), err=err)


def print_notes(notes: Iterable[str]) -> None:
    """Print what the user should know about the input."""
    for note in notes:
        say(f"Note: {note}", err=True)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Progress bars on a terminal. In a log, a line for every quarter of each stage."""
    if not sys.stderr.isatty():
        quarters: dict[str, int] = {}

        def log(stage: str, done: float, total: float) -> None:
            quarter = int(4 * done / total) if total else 0
            if quarters.get(stage) != quarter:
                quarters[stage] = quarter
                say(f"{stage}: {done:.0f} of {total:.0f}", err=True)

        yield log
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(stderr=True)) as bars:

        def draw(stage: str, done: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total or None)

        yield draw


def call(function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
    """Call a command's function, and show its progress. It has defaults for what wasn't given."""
    given = {name: value for name, value in options.items() if value is not None}
    with show_progress() as progress:
        return function(*arguments, progress=progress, **given)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose cells stay text, and are never cut short in a log."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(_visible, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_report(report: "Report", folder: Path) -> None:
    """Print a report's main table and findings, and say where its page is."""
    if table := report.main_table():
        print_table(*table.text())
    for finding in report.findings:
        say(f"- {finding}")
    say(f"\nReport: {folder / 'report.html'}")
