"""``rplab discover``."""

import shlex
from pathlib import Path
from typing import Any

from rplab.cli.common import Device, Force, OutFile, call, print_notes, print_table, say
from rplab.cli.options import argument, command, option


@command(
    paths=argument(
        list[Path],
        "Captures, runs, feature tables and folders, which need no labels. Before them, a model "
        "folder of train, or else the shipped model is used.",
        "[MODEL] PATH...",
    ),
    out=OutFile,
    count=option(int, "N", "The most rows to ask about.", 50, min=1, max=1000),
    seed=option(int, "N", "The same seed gives the same rows.", 0, min=0),
    device=Device,
    force=Force,
)
def discover(paths: list[Path], out: Path, **options: Any) -> None:
    """Find windows unlike anything the model knows, and write the few most worth labelling."""
    from rplab.detection.schema import in_words
    from rplab.detection.shipped import model_folder, split_model
    from rplab.experiments.loop import discovery

    model, paths = split_model(paths)
    whose = ["--out", "MODEL"] if model_folder(model).is_shipped else [str(model)]
    result = call(discovery.discover, model, paths, out=out, **options)
    print_notes(result.notes)
    if not result.questions:
        say(f"Nothing among {result.rows:,} rows is new to the model. {out} has no rows.")
        return
    rows = (
        (
            c.number,
            c.rows,
            c.nodes,
            f"{c.novelty:.1f}",
            c.questions,
            c.reason or in_words(c.features),
        )
        for c in result.clusters
    )
    print_table(("Cluster", "Rows", "Nodes", "Novelty", "Asked", "What stands out"), rows)
    say(
        f"Wrote {result.questions} of {result.rows:,} rows to {out}. Fill in 'label' with 1 for an "
        "attacker's window and 0 for any other, and 'attack' if you can name it. Then run:\n"
        f"  rplab update {shlex.join([*whose, '--labels', str(out)])}"
    )
