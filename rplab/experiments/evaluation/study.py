"""Running an evaluation: from data and models to a folder of results."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rplab.data.loading import load_data
from rplab.data.recordings import Data, Recording
from rplab.data.splits import FOLDS
from rplab.detection.schema import feature_set, load_model
from rplab.detection.shipped import model_folder
from rplab.detection.store import Model
from rplab.errors import RplabError
from rplab.experiments.evaluation.groups import groups_of
from rplab.experiments.evaluation.sides import (
    Sides,
    for_saved,
    in_folds,
    train_and_test,
)
from rplab.experiments.evaluation.tables import Tables
from rplab.experiments.evaluation.trials import Scored, Trial, Variant, run_saved, run_trial
from rplab.experiments.models import failed_models, refuse_if_all_failed
from rplab.experiments.predictions import Predictions, Shelved, shelf
from rplab.experiments.studies import PREDICTIONS, Study, StudyFolder, save
from rplab.experiments.titles import attack_titles
from rplab.extract.features import chosen_features, window_of, with_window
from rplab.learn.detectors import CONTROL, DETECTORS
from rplab.learn.detectors.base import DetectorSettings
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet
from rplab.registry import as_names
from rplab.tables import table_writer

DEFAULT_MODELS = ("xgboost", CONTROL)
MAX_FOLDS = 100


def evaluate(
    train: Paths = (),
    test: Paths = (),
    out: str | Path | None = None,
    *,
    saved: str | Path | None = None,
    models: Any = None,
    by: Sequence[str] = (),
    seeds: int = 1,
    folds: int = FOLDS,
    features: Sequence[str] = "rpl",
    window: int = 1,
    history: int | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    ablate: Sequence[str] = (),
    binary: bool = False,
    all_rows: bool = False,
    false_alarm_rate: float = 0.001,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = quiet,
) -> StudyFolder:
    """Train models on one set and test them on another, and return the folder of results.

    Args:
        train: Runs, labelled captures, feature tables and folders of them.
        test: The same. Without it, each run of ``train`` is tested in one of ``folds`` folds.
        saved: A model folder to score ``test`` with, in place of ``train``.
        models: Names, scikit-learn estimators, anomaly detectors and PyTorch modules: one, a
            list, or a dict by name. The report leads with the first.
        by: Columns of the manifest, or settings of the scenarios, to break the results down by.
        seeds: Each is another initialisation, and another deal of the folds.
        features: Sets, groups and single columns. A minus drops one, as in ``rpl,-log_dis``.
        window: The seconds in a window.
        history: How many of a node's last windows the models read.
        keep: Columns of tables to use as features, though they seem to give the label away.
        drop: Columns of tables to leave out.
        ablate: Columns or groups to drop in turn, or ``all`` for every column.
        binary: Learn one class for all attacks, and name none.
        all_rows: Train on every benign row, however far they outnumber the attack rows.
        false_alarm_rate: The share of benign windows at which recall is also given.
    """
    training, testing, by = as_paths(train), as_paths(test), as_names(by) or []
    study = Study("evaluate", seeds, jobs, scheduler, progress)
    features = with_window(features, window)
    settings = DetectorSettings(named=not binary, thin=not all_rows, device=device, memory=0)
    settings, ablate = settings.with_history(history), as_names(ablate) or []
    if not 2 <= folds <= MAX_FOLDS or not 0 <= false_alarm_rate <= 1:
        raise RplabError(
            f"--folds must be from 2 to {MAX_FOLDS}, and --false-alarm-rate from 0 to 1."
        )
    if device != "auto":
        study.device(device)
    model = None
    if saved is not None:
        learning = [training, models is not None, ablate, history, binary, all_rows, keep, drop]
        if not testing or any(learning) or seeds > 1 or features != "rpl":
            raise RplabError("--saved scores --test as it is. It takes no option of training.")
        model, names = load_model(model_folder(saved), device), [Path(saved).resolve().name]
        features = feature_set(model, saved) if model.record["feature_set"] else features
    elif not training:
        raise RplabError("Name the data to learn from with --train, or a model with --saved.")
    elif not (names := DETECTORS.names_of(DEFAULT_MODELS if models is None else models)):
        raise RplabError("Name at least one model.")
    options = {
        "models": names,
        "own_models": {} if model else DETECTORS.described(names),
        "detector": settings.model_dump(),
        "features": features,
        "columns": [keep, drop],
        "by": by,
        "folds": None if testing else folds,
        "ablate": ablate,
        "false_alarm_rate": false_alarm_rate,
    }
    asked = study.request([training, testing, as_paths(saved or ())], options)
    folder = study.folder(out, asked)
    with study.running(folder, asked, force) as staged:
        notes: list[str] = []

        def load(paths: list[Path], only: Sequence[str] = ()) -> list[Recording]:
            columns = {"keep": keep, "drop": drop, "only": only}
            data = load_data(paths, features, scheduler is not None, progress=progress, **columns)
            notes.extend(data.notes)
            return data.recordings

        if model and saved:
            sides = for_saved(model, Path(saved), load(testing, model.detector.features), notes)
        elif testing:
            sides = train_and_test(load(training), load(testing), seeds)
        else:
            sides = in_folds(load(training), folds, seeds)
        summary, tables = _results(study, asked, sides, settings, model, staged)
        save(staged, summary | {"notes": list(dict.fromkeys(notes))}, tables)
    return folder


def _results(
    study: Study,
    asked: dict[str, Any],
    sides: Sides,
    settings: DetectorSettings,
    saved: Model | None,
    folder: Path,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Run the trials, write their predictions, and return the summary and the tables."""
    names, attacks = asked["models"], sorted(Data(sides.tested).attacks)
    groups = groups_of(sides.tested, asked["by"]) if asked["by"] else None
    trained = sides.samples.take(slice(sum(len(one.samples) for one in sides.trained) or None))
    failures = {} if saved else failed_models(names, settings, trained)
    variants = _variants([name for name in names if name not in failures], asked["ablate"], sides)
    folds = max(int(fold.max()) for fold in sides.folds) + 1
    work = [
        Trial(variant, settings.changed(seed=seed), fold)
        for variant, seed, fold in product(variants, range(study.seeds), range(folds))
    ]
    window, scores = window_of(asked["features"]), dict[int, Shelved]()
    job = partial(run_trial, sides.samples, sides.folds)
    if saved:
        job = partial(run_saved, saved, sides.samples, sides.tested, window)
    tables = Tables(sides, attacks, groups, asked["false_alarm_rate"], window)
    with shelf(folder) as put:

        def keep(at: int, one: Scored) -> None:
            scores[at], one.score = put(one.score), np.empty(0, np.float32)

        scored, causes = study.attempt(job, work, settings.device, _model_of, keep=keep)
        failures |= {work[at].variant.name: cause for at, cause in causes.items()}
        refuse_if_all_failed(names, failures)
        variants = [one for one in variants if not failures.keys() & {one.name, one.model}]
        kept = [(work[at], one, scores[at]) for at, one in scored.items()]
        splits = _write_predictions(folder, tables, [k for k in kept if k[0].variant in variants])
    summary = {
        "asked": asked,
        "models": [one.name for one in variants if not one.without],
        "ablations": {one.name: [one.model, one.without] for one in variants if one.without},
        "titles": attack_titles(sides.samples.kinds),
        "failures": failures,
        "saved": saved is not None,
        "folds": folds,
        "features": len(sides.samples.features),
        "trained_attacks": saved.detector.kinds[1:] if saved else trained.attacks,
    }
    return summary, tables.frames() | {"splits": splits}


def _model_of(trial: Trial) -> str:
    return trial.variant.model


def _variants(models: Sequence[str], ablate: Sequence[str], sides: Sides) -> list[Variant]:
    columns = sides.samples.features
    words = columns if "all" in ablate else dict.fromkeys(ablate)
    dropped = {
        word: (word,) if word in columns else chosen_features(word, columns) for word in words
    }
    for word, names in dropped.items():
        if len(names) == len(columns):
            raise RplabError(f"Without '{word}' no feature is left.")
    ablated = [Variant(model, *pair) for model in models for pair in dropped.items()]
    return [*map(Variant, models), *ablated]


def _write_predictions(
    folder: Path, tables: Tables, scored: Sequence[tuple[Trial, Scored, Shelved]]
) -> pd.DataFrame:
    """Hand each model's scores to `tables` too, and return the table of the splits."""
    sides = tables.sides
    predictions = Predictions(sides.recordings, sides.samples)
    splits = {}
    by_model = groupby(scored, lambda one: (one[0].variant.name, one[0].settings.seed))
    with table_writer(folder / PREDICTIONS) as write:
        for (model, seed), trials in by_model:
            score, folds = np.zeros(len(sides.samples), np.float32), []
            for trial, one, read in trials:
                fold = trial.fold
                rows = np.flatnonzero(tested := sides.folds[seed] == fold)
                score[rows] = own = read()
                for table in predictions.tables(rows, own, model=model, seed=seed):
                    write(table.append_column("fold", [np.full(len(table), fold, np.int8)]))
                if (seed, fold) not in splits:
                    splits[seed, fold] = predictions.split(tested, {"seed": seed, "fold": fold})
                folds.append(one)
            tables.add(model, seed, score, folds)
    return pd.concat(splits.values())
