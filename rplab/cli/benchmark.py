"""``rplab benchmark``."""

from pathlib import Path
from typing import Any

from rplab.cli import common
from rplab.cli.options import argument, command, flag, option
from rplab.learn.detectors import DETECTORS
from rplab.learn.strategies import STRATEGIES


@command(
    data=argument(
        list[Path] | None, "A folder of runs or tables for each task. [default: a named stream]"
    ),
    out=option(Path | None, "DIR", "Where to write, or a benchmark to join. [default: a new one]"),
    stream=option(str | None, "NAME", "attacks, domains, variants or online. [default: attacks]"),
    by=option(str | None, "COLUMN", "A task for each value of this column of the manifest."),
    models=option(str | None, "A,B", f"Of {', '.join(DETECTORS)}. [default: dnn]"),
    strategies=option(
        str | None, "A,B", f"Of joint, {', '.join(STRATEGIES)}; or all. [default: a few]"
    ),
    memory=option(str | None, "N,N", "The rows that a strategy may store. [default: 500]"),
    orders=option(int | None, "N", "So many orders of the tasks. [default: 10]", min=1),
    order=option(list[str] | None, "A,B", "This order of the tasks, or its name. Repeatable."),
    tune=option(int, "N", "Settings that each method may try on validation runs.", 3, min=1),
    seed=option(int | None, "N", "Other runs or another split, and other orders.", min=0),
    features=option(str | None, "A,B", "rpl for all; groups or columns. [default: neutral]"),
    window=common.Window,
    history=common.History,
    inputs=option(str | None, "NAME", "raw, steps or past. [default: raw; past for Uppsala's]"),
    keep=common.Keep,
    drop=common.Drop,
    binary=flag("--binary", "One class for all attacks, which then have no names."),
    device=common.Device,
    jobs=common.Jobs,
    scheduler=common.Scheduler,
    force=common.Force,
)
def benchmark(**options: Any) -> None:
    """Rank continual learners on a stream of tasks."""
    from rplab.experiments.benchmark import study

    folder = common.call(study.benchmark, **options)
    common.print_report(folder.report, folder)
