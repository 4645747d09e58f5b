"""``rplab evaluate``."""

from pathlib import Path
from typing import Any

from rplab.cli import common
from rplab.cli.options import argument, command, flag, option
from rplab.errors import RplabError
from rplab.learn.detectors import DETECTORS

_DATA = "Runs, labelled captures, feature tables or a folder of them. Repeatable."


@command(
    paths=argument(list[Path] | None, "Short for --train, if no other data is named.", "[DATA]..."),
    train=option(list[Path] | None, "DATA", _DATA),
    test=option(list[Path] | None, "DATA", "The same. [default: each run of --train, in folds]"),
    saved=option(Path | None, "MODEL", "Score this model folder, in place of --train."),
    out=common.OutFolder,
    models=option(str | None, "A,B", f"Of {', '.join(DETECTORS)}. [default: xgboost,stump]"),
    by=option(str | None, "COLUMN", "Break the results down by a manifest's columns, as nodes."),
    seeds=common.seeds(1),
    folds=option(int, "N", "The number of folds, without --test.", 3),
    features=common.Features,
    window=common.Window,
    history=common.History,
    keep=common.Keep,
    drop=common.Drop,
    ablate=option(str | None, "A,B", "Also drop these features or groups in turn, or 'all'."),
    binary=flag("--binary", "One class for all attacks, which then have no names."),
    all_rows=flag("--all-rows", "Train on every benign row, however many there are."),
    false_alarm_rate=option(float, "SHARE", "Also give the recall at this rate.", 0.001),
    device=common.Device,
    jobs=common.Jobs,
    scheduler=common.Scheduler,
    force=common.Force,
)
def evaluate(paths: list[Path] | None, **options: Any) -> None:
    """Train any models on one set of runs, and test them on another."""
    from rplab.experiments.evaluation import study

    if paths and any(options[side] for side in ("train", "test", "saved")):
        raise RplabError(f"Is {paths[0]} to train or to test on? Put --train or --test before it.")
    folder = common.call(study.evaluate, **options | {"train": paths or options["train"]})
    common.print_report(folder.report, folder)
