"""``rplab update``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli.common import Device, Strategy, print_notes, print_table, say, show_progress


def update(
    model: Annotated[Path, typer.Argument(help="A model folder of train.")],
    data: Annotated[
        list[Path] | None,
        typer.Argument(help="Runs, labelled captures, feature tables and folders of them."),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of discover, filled in.")
    ] = None,
    strategy: Strategy = None,
    tolerance: Annotated[
        float, typer.Option(min=0, max=1, metavar="F1", help="How much an old attack may lose.")
    ] = 0.02,
    device: Device = "auto",
) -> None:
    """Teach a model from new labelled data. An update that forgets is refused."""
    from rplab.experiments.loop import updating

    with show_progress() as progress:
        result = updating.update(
            model,
            data or [],
            labels=labels,
            strategy=strategy,
            tolerance=tolerance,
            device=device,
            progress=progress,
        )
    print_notes(result.notes)
    print_table(
        ("Attack", "Checked on", "Rows", "F1 before", "F1 after"),
        (
            (change.attack, which, change.rows, f"{change.before:.3f}", f"{change.after:.3f}")
            for which, changes in (("old data", result.old), ("new data", result.new))
            for change in changes
        ),
    )
    say(
        f"{model} is now at version {result.version}, from {sum(result.rows.values()):,} new rows. "
        f"'rplab rollback' returns to version {result.parent}."
    )
