"""``rplab train``: the first version of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from rplab.cache import digest
from rplab.data.loading import open_data
from rplab.detection.holdout import hold_back
from rplab.detection.reference import ReferenceSet
from rplab.detection.schema import schema_of
from rplab.detection.second_opinion import Extremes, SecondOpinion
from rplab.detection.store import Model, ModelFolder
from rplab.display import Displayed
from rplab.errors import RplabError
from rplab.experiments.models import failed_models
from rplab.extract.classes import BENIGN
from rplab.extract.features import feature_names, with_window
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import MEMORY, DetectorSettings
from rplab.learn.detectors.own import made_up_rows
from rplab.learn.drawing import draw
from rplab.outputs import atomic_folder, check_folder
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet


@dataclass(frozen=True)
class Training(Displayed):
    """What ``train`` made."""

    folder: Path
    version: int
    family: str
    rows: dict[str, int]
    """The rows given, by class. Benign rows are "none"."""
    held_back: int
    notes: list[str]


def train(
    data: Paths = (),
    out: str | Path = "model",
    *,
    model: Any = "xgboost",
    history: int | None = None,
    features: Sequence[str] = "rpl",
    window: int = 1,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    strategy: str | None = None,
    memory: int = MEMORY,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    progress: Progress = quiet,
) -> Training:
    """Train a detector and save it as a model folder.

    Args:
        data: Runs, labelled captures, feature tables and folders of them. An empty list stands
            for the default campaign's runs of the attacks that the features were made for.
        out: The model folder. With ``force`` it may hold another model, which stays as an earlier
            version.
        model: The detector family, or your own estimator or module, or ``{name: your own}``.
        history: How many of a node's last windows it reads.
        features: Sets, groups and single columns. A minus drops one, as in ``rpl,-log_dis``.
        window: The seconds in a window.
        keep: Columns of tables to use as features, though they seem to give the label away.
        drop: Columns of tables to leave out.
        strategy: How later updates keep old attacks, by default the family's own way.
        memory: The most exemplars that the strategy keeps.
    """
    folder, paths = ModelFolder(out), as_paths(data)
    if len(families := DETECTORS.names_of(model)) != 1:
        raise RplabError("Name one model to train. 'rplab evaluate' compares several.")
    family = families[0]
    features = with_window(features, window)
    settings = DetectorSettings(seed=seed, strategy=strategy, memory=memory, device=device)
    settings = settings.with_history(history)
    request = {"data": [str(path.resolve()) for path in paths], "model": family}
    request |= {"features": features, **settings.changed(device="auto").model_dump()}
    request |= {name: columns for name, columns in (("keep", keep), ("drop", drop)) if columns}
    request |= DETECTORS.described(families)
    _holds_model(folder, request, force)
    detector = DETECTORS[family](settings)
    if not paths:
        from rplab.experiments.campaigns.default import default_runs

        failed_models(families, settings, made_up_rows(feature_names(features)), to_save=True)
        paths = default_runs(progress=progress)
    loaded = open_data(paths, features, keep=keep, drop=drop, progress=progress)
    extremes = Extremes()
    samples, weight = draw(extremes.passing(one.samples for one in loaded), loaded.rows, detector)
    failed_models(families, settings, samples, to_save=True)

    progress("Training", 0, 1)
    rng = np.random.default_rng(seed)
    training, held = hold_back(samples, rng, weight=weight)
    detector.fit(training)
    record = record_of("train", loaded.rows, [one.name for one in loaded.outlines])
    record |= {**schema_of(samples.features, window), "request": digest(repr(request))}
    record["networks"] = sorted(loaded.network_keys)
    opinion = SecondOpinion.of(extremes)
    trained = Model(family, detector, held, ReferenceSet.of(training, rng), record, opinion=opinion)
    if _holds_model(folder, request, force) or any(folder.path.glob("[!.]*")):
        with folder.locked():  # Another command may have come first, so it is asked again.
            version = folder.commit(trained, first=not _holds_model(folder, request, force))
    else:
        with atomic_folder(folder.path, "model", request, force) as staged:
            version = ModelFolder(staged).commit(trained, first=True)
    progress("Training", 1, 1)
    unused = len(samples) - len(training)
    return Training(folder.path, version, family, record["rows"], unused, loaded.notes)


def record_of(command: str, rows: Mapping[str, int], sources: Sequence[str]) -> dict[str, Any]:
    """When and from what a version was made."""
    return {
        "command": command,
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "rows": dict(sorted(rows.items(), key=lambda item: item[0] != BENIGN)),
        "data": list(sources),
    }


def _holds_model(folder: ModelFolder, request: dict[str, Any], force: bool) -> bool:
    """Whether the new model joins one that is there. Refuses to displace anything unasked."""
    try:
        current, _ = folder.index()
    except RplabError:
        check_folder(folder.path, "model", request, force)
        return False
    if not force and folder.record(current).get("request") != digest(repr(request)):
        raise RplabError(
            f"{folder.path} already holds another model. Choose another folder, teach this one "
            "with 'rplab update', or pass --force to put the new model in front of it."
        )
    return True
