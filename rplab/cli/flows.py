"""``rplab flows``."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal

from rplab.cli.common import Force, OutFile, call, print_notes, print_table, say
from rplab.cli.options import argument, command, option
from rplab.errors import counted


@command(
    paths=argument(list[Path], "CSV, gzip, zip or Parquet files, or folders.", "PATH..."),
    out=OutFile,
    own=option(bool, None, "Keep the files' own columns after the common ones.", True),
    attempted=option(
        Literal["benign", "attack"],
        None,
        "What the corrected CIC's 'Attempted' flows count as.",
        "benign",
    ),
    force=Force,
)
def flows(out: Path, **options: Any) -> None:
    """Read CIC-IDS-2017 and UNSW-NB15 files into one table with one set of units."""
    from rplab.experiments.flows import convert_flows

    found = call(convert_flows, out=out, **options)
    print_notes(found.notes)
    print_table(
        ("File", "Layout", "Rows", "Empty rows dropped"),
        ((f.name, f.layout, f"{f.rows:,}", f"{f.empty_rows:,}") for f in found.files),
    )
    say("Classes: " + ", ".join(f"{name} {rows:,}" for name, rows in found.classes.items()))
    for repair, cells in sum((Counter(f.repairs) for f in found.files), Counter[str]()).items():
        say(f"Repaired: {repair}: {cells:,}")
    for layout in dict.fromkeys(f.layout for f in found.files if f.rows and not f.has_addresses):
        say(f"The {layout} rows have no addresses, so they can't make a graph.")
    say(f"Wrote {counted(sum(found.classes.values()), 'flow')} to {out}")
