"""The study's jobs: which there are, how one is run, and the tables that their rows make."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.data.splits import Split, StudyRows
from rplab.experiments.cil import regimes, tuning
from rplab.experiments.cil.opinions import Flagged
from rplab.experiments.cil.regimes import Row, Trial
from rplab.experiments.predictions import Predictions, Shelved
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import DetectorSettings
from rplab.learn.strategies import STRATEGIES, strategy_names
from rplab.tables import table_writer

MEMORY_SIZES = (100, 500, 2000, 20000)
_FIRST_COLUMNS = (
    *("model", "attack", "seed", "f1_r1", "f1_r2", "f1_r3", "delta", "gap", "recovery"),
    *("forgetting", "update_seconds", "retrain_seconds"),
)

Files = dict[str, list[Row]]


@dataclass(frozen=True)
class Job:
    """One experiment on one model and seed, whose rows go to ``file`` with these ``tags``."""

    model: str
    settings: DetectorSettings
    features: str
    file: str = "results"
    experiment: Callable[[Trial], list[Row]] = regimes.paper_experiments
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Inputs:
    """What all jobs share: the rows under each feature set, and each seed's division of them."""

    pools: Mapping[str, StudyRows]
    attacks: list[str]
    tested: Sequence[NDArray[np.bool_]]
    validated: Sequence[NDArray[np.bool_]]
    """Empty unless settings are to be tuned."""
    unusual: Sequence[Flagged]
    """What the second opinion flags, for each seed."""

    def run(self, job: Job) -> Files:
        """The job's rows, by the file that they belong in."""
        pool, seed = self.pools[job.features], job.settings.seed
        if job.tags.get("factor") == "columns":
            kept = [name for name in pool.samples.features if name != job.tags["value"]]
            pool = replace(pool, samples=pool.samples.with_features(kept))
        trial = Trial(job.model, job.settings, Split(pool, self.tested[seed]), self.attacks)
        files: Files = {}
        if self.validated:
            validation = Split(pool, self.validated[seed], withheld=self.tested[seed])
            options, tried = tuning.tune(replace(trial, split=validation))
            trial = replace(trial, settings=job.settings.changed(options=options))
            label = " ".join([job.file, *job.tags.values()])
            files["tuning"] = [{"experiment": label, **row} for row in tried]
        if job.experiment is regimes.paper_experiments:
            trial = replace(trial, unusual=self.unusual[seed])
        for row in job.experiment(trial):
            runs, predictions = row.pop("runs", ()), row.pop("predictions", {})
            files.setdefault(job.file, []).append({**job.tags, **row})
            if job.experiment is regimes.paper_experiments:
                counts = (trial.row(attack=row["attack"], **run) for run in runs)
                files.setdefault("runs", []).extend(counts)
                files.setdefault("predictions", []).extend(
                    trial.row(learned=row["attack"], regime=regime, score=score)
                    for regime, score in sorted(predictions.items())
                )
        return files

    def write_predictions(self, done: Sequence[Files], rows: Predictions, path: Path) -> None:
        """Move the jobs' predictions, which are on the shelf, from ``done`` into a file."""
        pool = next(iter(self.pools.values()))
        with table_writer(path) as write:
            for tags in (row for files in done for row in files.pop("predictions", ())):
                tested = Split(pool, self.tested[tags["seed"]]).test_rows(tags["learned"])
                for table in rows.tables(tested, tags.pop("score")(), **tags):
                    write(table)


def shelve(put: Callable[[NDArray[Any]], Shelved], _: int, files: Files) -> None:
    """Take a finished job's scores out of memory."""
    for row in files.get("predictions", ()):
        row["score"] = put(row["score"])


def ablations(
    main: Job, factors: Sequence[str], feature_sets: Sequence[str], columns: Sequence[str]
) -> Iterator[Job]:
    """The main job again, with one setting changed, or one of the ``columns`` dropped."""

    def varied(factor: str, value: object, **changes: Any) -> Job:
        tags = {"factor": factor, "value": str(value)}
        return replace(main, file="ablation", experiment=regimes.updates_only, tags=tags, **changes)

    if not factors:
        return
    family, settings = DETECTORS[main.model], main.settings
    usual = strategy_names(settings.strategy or family.default_strategy)
    for name in STRATEGIES if "strategy" in factors else ():
        if family.supports(name) and [name] != usual:
            yield varied("strategy", name, settings=settings.changed(strategy=name))
    for size in MEMORY_SIZES if "memory" in factors else ():
        if size != settings.memory:
            yield varied("memory", size, settings=settings.changed(memory=size))
    for features in feature_sets[1:]:
        yield varied("features", features, features=features)
    for column in columns:
        yield varied("columns", column)


def tables(done: Sequence[Files], models: list[str], attacks: list[str]) -> dict[str, pd.DataFrame]:
    """All jobs' rows, as one table for each file, in the order of ``models``."""
    files: Files = {}
    for one in done:
        for name, rows in one.items():
            files.setdefault(name, []).extend(rows)
    for name in files.keys() & {"results", "control"}:
        files[name].sort(key=lambda row: attacks.index(row["attack"]))
    result = {}
    for name, rows in files.items():
        table = pd.DataFrame(sorted(rows, key=lambda row: models.index(row["model"])))
        first = [column for column in _FIRST_COLUMNS if column in table]
        last = [column for column in regimes.OPINION_COLUMNS if column in table]
        result[name] = table[[*first, *table.columns.drop(first + last), *last]]
    return result
