"""``rplab inspect``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli.common import Force, OutFolder, print_report, show_progress


def inspect(
    path: Annotated[
        Path,
        typer.Argument(help="A capture, a run, a Wireshark CSV export, or - for standard input."),
    ],
    out: OutFolder = None,
    force: Force = False,
) -> None:
    """Summarise a capture's nodes, DODAG, messages and undecoded frames, and draw it."""
    from rplab.experiments.inspection_report import report_capture

    with show_progress() as progress:
        report, folder = report_capture(path, out, force=force, progress=progress)
    print_report(report, folder)
