"""``rplab cil-eval``."""

from pathlib import Path
from typing import Any

from rplab.cli import common
from rplab.cli.options import argument, command, flag, option
from rplab.learn.detectors import DETECTORS


@command(
    data=argument(
        list[Path] | None, "Runs, folders of runs or feature tables. [default: simulate some]"
    ),
    out=common.OutFolder,
    models=option(str | None, "A,B", f"Of {', '.join(DETECTORS)}. [default: the first five]"),
    attacks=option(str | None, "A,B", "Or 'all'. [default: the data's, or hf,dr,vn]"),
    seeds=common.seeds(3),
    strategy=common.Strategy,
    memory=common.Memory,
    features=option(
        str, "A,B", "rpl, neutral, counts, groups or columns. -NAME drops one.", "rpl,-conduct"
    ),
    window=common.Window,
    keep=common.Keep,
    drop=common.Drop,
    binary=flag("--binary", "One class for all attacks, which then have no names."),
    paper_protocol=flag("--paper-protocol", "Treat feature tables as the paper's code does."),
    ablate=option(str | None, "A,B", "Vary strategy, memory, features or all; drop columns."),
    sequence=flag("--sequence", "Also learn all attacks one after another."),
    tune=flag("--tune", "Choose tree sizes and penalties on validation runs."),
    device=common.Device,
    jobs=common.Jobs,
    scheduler=common.Scheduler,
    force=common.Force,
)
def cil_eval(**options: Any) -> None:
    """Measure how detectors learn a new attack, and what they forget."""
    from rplab.experiments.cil import study

    folder = common.call(study.cil_eval, **options)
    common.print_report(folder.report, folder)
