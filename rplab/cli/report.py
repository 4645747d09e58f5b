"""``rplab report``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli import common


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run, or a study's output.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. [default: into DIR]")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The benign run to compare a run with.")
    ] = None,
    force: common.Force = False,
) -> None:
    """Show what a run's attack did, or draw a study's report again."""
    from rplab.experiments.reports import redraw

    with common.show_progress() as progress:
        drawn = redraw(folder, out, baseline=baseline, force=force, progress=progress)
    common.print_report(drawn, out or folder)
