"""``rplab extract``."""

from pathlib import Path
from typing import Any

from rplab.cli.common import Features, Force, Window, call, print_notes, say
from rplab.cli.options import argument, command, flag, option
from rplab.errors import RplabError, counted


@command(
    paths=argument(
        list[Path], "Captures, Wireshark CSV exports, runs, folders, or - for standard input."
    ),
    out=option(Path | None, "FILE", "A .csv or .parquet file to write. --save-labels needs none."),
    frames=flag("--frames", "One row for each frame, not for each window."),
    features=Features,
    window=Window,
    attacker=option(
        list[str] | None,
        "NODE[:ATTACK][:START-STOP]",
        "Label a node as an attacker, as in 7:hf:300-600. NODE is an address or a Cooja "
        "number, and +START-STOP counts from the first frame. Can be repeated.",
    ),
    benign=flag("--benign", "Label every window benign."),
    keep_labels=flag(
        "--save-labels", "Store the labels beside the capture, for the other commands."
    ),
    force=Force,
)
def extract(paths: list[Path], attacker: list[str] | None, benign: bool, **options: Any) -> None:
    """Turn captures into a table of windows, or of frames."""
    if benign and attacker:
        raise RplabError("A capture with an attacker isn't benign. Give --attacker or --benign.")
    if options["keep_labels"] and not (benign or attacker):
        raise RplabError("There are no labels to save. Give --attacker or --benign.")
    if options["out"] is None:
        if not options["keep_labels"]:
            raise RplabError("Name the table to write, as in --out windows.csv.")
        from rplab.extract.labels import save_labels

        say(f"Wrote {save_labels(paths, attacker or [], options['force'])}.")
        return
    from rplab.experiments import extraction

    result = call(
        extraction.extract, paths, attackers=[] if benign else attacker or None, **options
    )
    print_notes(result.notes)
    rows = counted(result.frames, "frame")
    if not options["frames"]:
        rows = f"{counted(result.rows, 'window')} from {rows}"
    malicious = "" if result.malicious is None else f" Malicious: {result.malicious:,}."
    say(f"Wrote {rows} to {options['out']}.{malicious}")
