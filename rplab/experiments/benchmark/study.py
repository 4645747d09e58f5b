"""Running the benchmark: from a stream and methods to a folder of results."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from rplab.data.loading import open_data
from rplab.data.past import RAW, as_input
from rplab.data.recordings import Data
from rplab.errors import RplabError
from rplab.experiments.benchmark import saving, uppsala
from rplab.experiments.benchmark.folders import folder_stream
from rplab.experiments.benchmark.journal import Journal
from rplab.experiments.benchmark.methods import Method, methods_of
from rplab.experiments.benchmark.named import STREAMS, recipe_of
from rplab.experiments.benchmark.orders import Order, orders_of, shuffled
from rplab.experiments.benchmark.streams import MAX_ROWS, Stream
from rplab.experiments.benchmark.trials import (
    Bench,
    Tables,
    Trial,
    Tuning,
    best_of,
    candidates,
)
from rplab.experiments.studies import Study, StudyFolder, save
from rplab.extract.features import with_window
from rplab.learn.detectors.base import DetectorSettings
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet
from rplab.registry import as_names

FEATURES = "neutral"
BUDGET = 3
_REPEATED_OPTIONS = ("order", "keep", "drop")
_SHARED_OPTIONS = (
    *("stream", "by", "orders", "tune", "seed", "features", "window", "history", "inputs"),
    *("binary", *_REPEATED_OPTIONS),
)


def benchmark(
    data: Paths = (),
    out: str | Path | None = None,
    *,
    stream: str | None = None,
    by: Sequence[str] = (),
    models: Any = None,
    strategies: Any = None,
    memory: int | str | Sequence[int] | None = None,
    orders: int | None = None,
    order: str | Sequence[str | Sequence[str]] = (),
    tune: int = BUDGET,
    seed: int = 0,
    features: Sequence[str] = FEATURES,
    window: int = 1,
    history: int | None = None,
    inputs: str | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    binary: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = quiet,
) -> StudyFolder:
    """Rank continual learners on a stream of tasks, and return the folder of the results.

    Args:
        data: A folder with a folder of runs or tables for each task, such folders themselves, or
            a campaign. Without any, a named stream is simulated.
        out: The folder to write. If it holds a benchmark of the same stream and orders, the
            methods join it, and those that are there aren't run again.
        stream: ``attacks``, which is the default, ``domains``, ``variants`` or ``online``.
        by: Make a task of each value of these columns of the manifest, or settings of the runs.
        models: Names, estimators and modules, as in ``evaluate``.
        strategies: Names, combinations such as ``replay+ewc``, ``all``, or classes of your own.
            The controls always run: ``joint`` and ``warm-start`` on each model, ``stump`` and the
            clock.
        memory: The numbers of rows that a strategy may store. It is run with each.
        orders: How many orders of the tasks; by default ten, or as many as ``order`` gives.
            Without either, a stream that has orders of its own is run in those.
        order: Orders to use in place of shuffles: names, or lists of all tasks.
        tune: How many settings each method may try on validation runs. 1 is its defaults.
        seed: Another one gives other runs of a named stream, or another split, and other orders.
        features: Sets, groups and single columns. ``rpl`` is all, those made for attacks too.
        window: The seconds in a window.
        history: Let the models read each node's last so many windows.
        inputs: ``raw`` rows, their last ten ``steps``, or summaries of their ``past``. The default
            is ``past`` for Uppsala's domains, and else ``raw``.
        keep: Columns of tables to use as features, though they seem to give the label away.
        drop: Columns of tables to leave out.
        binary: Learn one class for all attacks.
    """
    given = dict(locals())
    study = Study(saving.KIND, 1, jobs, scheduler, progress)
    if tune < 1 or seed < 0:
        raise RplabError("--tune must be at least 1, and --seed at least 0.")
    if device != "auto":
        study.device(device)
    asked, controls = methods_of(models, strategies, memory)
    settings = DetectorSettings(named=not binary, device=device).with_history(history)
    reading = {"features": with_window(features, window), "keep": keep, "drop": drop}
    tasks = _stream(study, as_paths(data), stream, as_names(by) or (), seed, reading, inputs)
    wanted = _listed_orders(tasks, order) if order or orders is not None else list(tasks.orders)
    chosen = orders_of(tasks, wanted, orders, seed)
    command = _command(given | {"order": wanted if order else ()})
    budget = tune if tasks.can_validate else 1
    request = {
        "stream": tasks.name,
        "checksum": tasks.checksum,
        "orders": [asdict(one) for one in chosen],
        "tune": budget,
        "seed": seed,
        "detector": settings.changed(device="auto").model_dump(),
    }
    folder = study.folder(out, request)
    journal = Journal(study, device, json.dumps([tasks.checksum, request["detector"], window]))
    codes = {} if force else saving.saved_methods(folder, request)
    saved = folder if codes else None
    with study.running(folder, request, force) as staged:
        methods = [one for one in asked if one.own_parts or codes.get(one.name) != one.code]
        methods += [one for one in controls if one.name not in codes]
        bench = Bench(tasks, settings, window)
        journal.failures |= bench.rehearse([one for one in methods if one.own_parts])
        journal.refuse_if_all_failed(asked)
        new = _run(journal, bench, methods, chosen, budget, seed)
        journal.refuse_if_all_failed(asked)
        failures = {one.name: cause for one, cause in journal.failures.items()}
        codes |= {one.name: one.code for one in methods if one.name not in failures}
        tables = saving.joined(saved, new) | {"tasks": pd.DataFrame(tasks.census())}
        summary = {"asked": request, "methods": codes, "failures": failures, "notes": tasks.notes}
        summary |= {"features": reading["features"], "columns": len(tasks.samples.features)}
        save(staged, summary | {"command": command}, tables)
    journal.clear()
    return folder


def _command(given: Mapping[str, Any]) -> str:
    """The command line that gives the same stream and orders, without any method."""
    words = ["rplab", "benchmark", *map(str, as_paths(given["data"]))]
    for name in _SHARED_OPTIONS:
        value = given[name]
        if value == signature(benchmark).parameters[name].default or value == []:
            continue
        is_list = isinstance(value, list | tuple)
        for one in value if is_list and name in _REPEATED_OPTIONS else [value]:
            text = ",".join(map(str, one)) if isinstance(one, list | tuple) else str(one)
            words += [f"--{name}"] if one is True else [f"--{name}", text]
    return shlex.join(words)


def _stream(
    study: Study,
    paths: Sequence[Path],
    name: str | None,
    by: Sequence[str],
    seed: int,
    reading: Mapping[str, Any],
    inputs: str | None,
) -> Stream:
    def load(paths: Sequence[Path]) -> Data:
        catalogue = open_data(paths, progress=study.progress, **reading)
        in_memory = study.scheduler is not None or inputs not in (None, RAW)
        held = (one for one in catalogue.outlines if in_memory or one.is_table)
        if (rows := sum(one.rows.total() for one in held)) > MAX_ROWS:
            raise RplabError(
                f"Every job would hold {rows:,} rows, and may hold {MAX_ROWS:,}. Only captures can "
                "stay on disk, and only without --scheduler and --inputs. Give fewer runs."
            )
        data = catalogue.data(in_memory)
        return as_input(data, inputs or (uppsala.INPUT if uppsala.is_uppsala(data) else RAW))

    if paths and name:
        raise RplabError("Give data or --stream, and not both.")
    if paths:
        data = load(paths)
        if uppsala.is_uppsala(data) and not by:
            return uppsala.uppsala_stream(data)
        return folder_stream(paths, data, by, seed)
    if by:
        raise RplabError("--by divides runs of your own into tasks. Name their folder too.")
    where = {"jobs": study.jobs, "scheduler": study.scheduler}
    return recipe_of(name or STREAMS[0], seed).stream(load, study.progress, **where)


def _listed_orders(
    stream: Stream, order: str | Sequence[str | Sequence[str]]
) -> Sequence[str | Sequence[str]]:
    """One order may be given by itself, as a text or as a list of tasks."""
    if isinstance(order, str):
        return [order]
    is_one = len(order) > 1 and any(isinstance(one, str) and one in stream.tasks for one in order)
    return [[str(task) for task in order]] if is_one else order


def _run(
    journal: Journal,
    bench: Bench,
    methods: Sequence[Method],
    orders: Sequence[Order],
    budget: int,
    seed: int,
) -> Tables:
    """Tune the methods, take each through every order, and return the rows of each table."""
    tables: Tables = {name: [] for name in saving.TABLES}
    tunable = [one for one in methods if budget > 1 and candidates(one)]
    tunings = [Tuning(one, shuffled(bench.stream, seed, "tuning"), budget) for one in tunable]
    options = {}
    for tuning, result in journal.run("Tuning", bench.tune, tunings):
        best = best_of(result["tuning"])
        options[tuning.method] = best["options"]
        for row in result["tuning"]:
            changes = ", ".join(f"{name} = {value:g}" for name, value in row["options"].items())
            own = {"options": changes or "the defaults", "chosen": int(row is best)}
            tables["tuning"].append(saving.whose(tuning.method) | row | own)
    trials = [
        Trial(one, order, number, options.get(one, {}))
        for one in methods
        for number, order in enumerate(orders)
    ]
    for trial, result in journal.run("Training", bench.run, trials):
        own = saving.whose(trial.method) | {"order": trial.number}
        result["results"][0]["order_name"] = trial.order.name
        for name, rows in result.items():
            tables[name] += [own | row for row in rows]
    failed = {one.name for one in journal.failures}
    return tables | {"tuning": [row for row in tables["tuning"] if row["method"] not in failed]}
