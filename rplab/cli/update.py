"""``rplab update``."""

import shlex
from pathlib import Path
from typing import Any

from rplab.cli.common import Device, Strategy, call, print_notes, print_table, say
from rplab.cli.options import argument, command, option


@command(
    data=argument(
        list[Path] | None,
        "Runs, labelled captures, feature tables and folders of them. Before them, a model folder "
        "of train. [default: the shipped model, with --out]",
        "[MODEL] [DATA]...",
    ),
    out=option(Path | None, "FOLDER", "Teach a copy of the model, in this new folder."),
    labels=option(Path | None, "FILE", "A file of discover, filled in."),
    strategy=Strategy,
    tolerance=option(float, "F1", "How much an old attack may lose.", 0.02, min=0, max=1),
    device=Device,
)
def update(data: list[Path] | None, **options: Any) -> None:
    """Teach a model from new labelled data. An update that forgets is refused."""
    from rplab.detection.shipped import split_model
    from rplab.experiments.loop import updating

    words, out = data or [], options["out"]
    model, data = split_model(words) if out or not words else (words[0], words[1:])
    result = call(updating.update, model, data, **options)
    print_notes(result.notes)
    print_table(
        ("Attack", "Checked on", "Rows", "F1 before", "F1 after"),
        (
            (change.attack, which, change.rows, f"{change.before:.3f}", f"{change.after:.3f}")
            for which, changes in (("old data", result.old), ("new data", result.new))
            for change in changes
        ),
    )
    rows = sum(result.rows.values())
    say(
        f"{out or model} is now at version {result.version}, from {rows:,} new rows. "
        f"To return to version {result.parent}:\n  rplab rollback {shlex.quote(str(out or model))}"
    )
