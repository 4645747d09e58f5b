"""``rplab detect``."""

from functools import partial
from pathlib import Path
from typing import Any

from rplab.cli.common import Device, Force, call, print_notes, print_table, say
from rplab.cli.options import argument, command, flag, option
from rplab.errors import counted

_ALERTS_SHOWN = 50


@command(
    paths=argument(
        list[Path],
        "Captures, Wireshark exports, runs, tables, folders, or - for standard input. Before them, "
        "a model folder of train or transfer-eval, or else the shipped model is used.",
        "[MODEL] PATH...",
    ),
    out=option(Path | None, "FILE", "Write each window's verdict: .csv or .parquet."),
    alerts=option(
        list[Path] | None,
        "FILE",
        "Write the alerts too: a .csv or .parquet table, or JSON Lines to a .jsonl file "
        "or to - for standard output. Can be repeated.",
    ),
    report=option(Path | None, "DIR", "Draw a page: the DODAG, a timeline and the evidence."),
    follow=flag("--follow", "Keep reading as the capture grows, until Ctrl-C."),
    device=Device,
    force=Force,
)
def detect(paths: list[Path], **options: Any) -> None:
    """Score each window of a capture, and group the malicious ones into alerts."""
    from rplab.detection.shipped import split_model
    from rplab.detection.wording import alert_columns
    from rplab.detection.writers import STANDARD_OUTPUT
    from rplab.experiments.loop import detection

    model, paths = split_model(paths)
    out, alerts, tell = options["out"], options["alerts"] or [], partial(say, err=True)
    result = call(detection.detect, model, paths, keep_windows=False, tell=tell, **options)
    print_notes(result.notes)
    piped, found = STANDARD_OUTPUT in alerts, result.alerts
    if found and not piped:
        columns = alert_columns(found[:_ALERTS_SHOWN])
        print_table(list(columns), zip(*columns.values(), strict=True))
    rows = counted(result.rows, "row")
    summary = f"Wrote {rows} to {out}." if out else f"Scored {rows}."
    summary += " The model is the shipped one." * (model is None)
    summary += f" Malicious: {result.malicious:,}."
    if found is not None:
        summary += f" Alerts: {len(found) or 'none'}."
        if len(found) > _ALERTS_SHOWN and not alerts:
            summary += " --alerts FILE lists them all."
    say(summary, err=piped)
    if result.report:
        say(f"Report: {result.report}", err=piped)
