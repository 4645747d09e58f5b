"""``rplab update`` and ``rplab rollback``: a model's next version, and the way back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.loading import open_data
from rplab.data.recordings import Catalogue
from rplab.data.samples import Samples
from rplab.detection.holdout import Change, HeldBack, compare, hold_back
from rplab.detection.labelling import UpdateData, learn_labels
from rplab.detection.reference import ReferenceSet
from rplab.detection.schema import as_known, feature_set, in_classes, in_columns, load_model
from rplab.detection.second_opinion import SecondOpinion, before_attacks
from rplab.detection.shipped import copied, model_and_data, model_folder
from rplab.detection.store import Model, ModelFolder
from rplab.display import Displayed, DisplayedList
from rplab.errors import RplabError
from rplab.experiments.loop.training import record_of
from rplab.learn.detectors.base import THRESHOLD, Detector
from rplab.learn.detectors.boosting import BoostedDetector
from rplab.learn.drawing import Drawn, draw
from rplab.learn.strategies import STRATEGIES, strategy_names
from rplab.paths import Paths
from rplab.progress import Progress, quiet

TOLERANCE = 0.02
"""How much F1 an old attack may lose on the held-back rows."""
_MOSTLY_MISSED = 0.5  # an F1


@dataclass(frozen=True)
class Update(Displayed):
    """What ``update`` did."""

    version: int
    parent: int
    rows: dict[str, int]
    """The new rows, by class. Benign rows are "none"."""
    old: list[Change]
    """The check: each attack on the rows that earlier versions held back."""
    new: list[Change]
    """Each attack on the rows held back from the new data."""
    notes: list[str]


@dataclass(frozen=True)
class Version:
    """One line of a model's history."""

    number: int
    parent: int | None
    current: bool
    record: dict[str, Any] | None
    """When and from what it was made. None if it is damaged or has been removed."""


class Forgetting(RplabError):
    """An update was refused. ``old`` says how each old attack would have fared."""

    def __init__(self, message: str, old: list[Change]) -> None:
        super().__init__(message)
        self.old = old


def update(
    model: Paths | None = None,
    data: Paths | None = None,
    *,
    out: str | Path | None = None,
    labels: str | Path | None = None,
    strategy: str | None = None,
    tolerance: float = TOLERANCE,
    device: str = "auto",
    progress: Progress = quiet,
) -> Update:
    """Teach a model from labelled ``data``, from a filled-in file of ``discover``, or from both.

    The result becomes the current version, unless an old attack loses more than ``tolerance`` of F1
    on the held-back rows: then ``Forgetting`` is raised and nothing changes. ``strategy`` replaces
    the model's own from this version on. An update waits for any other of the same model.

    With ``out``, the model stays as it is, and a copy in that new folder is taught. That is how to
    start from the shipped model: ``update("runs", out="mine")``.
    """
    folder, paths = model_and_data(model, data if out else data or ())
    if not paths and labels is None:
        raise RplabError(
            "There is nothing to learn from. Name the model, and then labelled data or "
            "--labels FILE. To teach a copy of the shipped model, give --out FOLDER for the model."
        )
    folder.index()  # refuses what is no model, before a lock file is made in it
    with (
        copied(folder, out) as folder,
        folder.locked(partial(progress, "Waiting for another update", 0, 1)),
    ):
        old = load_model(folder, device, to_update=True)
        detector = old.detector
        if strategy is not None:
            _change_strategy(detector, strategy)
        given = UpdateData(data=paths, answered=old.record.get("answered", {}))
        if labels is not None:
            given = learn_labels(Path(labels), paths, folder.path, old)
        loaded = _open(old, given.data, progress)
        (samples, weight), rows, opinion = _new_rows(old, given, loaded)
        sources, notes = [one.name for one in loaded.outlines], given.notes + loaded.notes

        progress("Updating", 0, 1)
        rng = np.random.default_rng([detector.settings.seed, detector.tasks])
        training, held = hold_back(samples, rng, old.held_back, weight)
        checks = (old.held_back, held)
        on_old, on_new = _learn(detector, training, checks)
        if isinstance(detector, BoostedDetector) and any(c.forgets(tolerance) for c in on_old):
            detector = _anchored(folder, strategy)
            on_old, on_new = _learn(detector, training, checks)
        _refuse_forgetting(on_old, tolerance, old)
        notes += [
            f"The model still misses or mistakes most of '{change.attack}': F1 {change.after:.2f}."
            for change in on_new
            if change.after < _MOSTLY_MISSED
        ]

        record = {key: old.record[key] for key in ("feature_set", "feature_version")}
        record |= record_of("update", rows, [Path(labels).name, *sources] if labels else sources)
        record["answered"] = given.answered
        if "networks" in old.record:
            record["networks"] = sorted({*old.record["networks"], *loaded.network_keys})
        held = old.held_back.extended(held, rng)
        reference = ReferenceSet.of(training, rng, old.reference)
        version = folder.commit(
            Model(old.family, detector, held, reference, record, opinion=opinion)
        )
        progress("Updating", 1, 1)
    return Update(version, old.version, record["rows"], on_old, on_new, notes)


def rollback(model: str | Path, to: int | None = None) -> int:
    """Make current the version that the current one came from, or version ``to``. Returns it.

    No version is deleted, so ``to`` also undoes a rollback. The current version may be damaged.
    """
    folder = model_folder(model)
    folder.index()
    with folder.locked():
        current, entries = folder.index()
        version = entries[current].parent if to is None else to
        if version is None:
            raise RplabError(f"{folder.path} is at version {current}, which has none before it.")
        folder.switch(version)
    return version


def history(model: str | Path) -> list[Version]:
    """Every version that a model has had, the oldest first."""
    folder, versions = model_folder(model), DisplayedList[Version]()
    current, entries = folder.index()
    for number, entry in entries.items():
        try:
            record = folder.record(number)
        except RplabError:
            record = None
        versions.append(Version(number, entry.parent, number == current, record))
    return versions


def _open(model: Model, paths: list[Path], progress: Progress) -> Catalogue:
    """The labelled data, with the model's features."""
    if not paths:
        return Catalogue()
    features = feature_set(model, paths[0]) if model.record["feature_set"] else "rpl"
    loaded = open_data(paths, features, only=model.detector.features, progress=progress)
    for capture in (one for one in loaded.outlines if not one.is_table):
        feature_set(model, capture.name)  # A model of other tables refuses it.
    return loaded


def _new_rows(
    model: Model, given: UpdateData, loaded: Catalogue
) -> tuple[Drawn, Counter[str], SecondOpinion | None]:
    """The rows to learn from, how many each class was given, and the widened second opinion."""
    detector, rows = model.detector, Counter[str]()
    for counts in [*(part.counts for part in given.samples), loaded.rows]:
        for name, count in zip(as_known(counts, detector.kinds), counts.values(), strict=True):
            rows[name] += count
    opinion = model.opinion and reduce(SecondOpinion.widened, given.cleared, model.opinion)

    def runs() -> Iterator[Samples]:
        nonlocal opinion
        for recording in loaded:
            run = in_columns(recording.samples, detector.features, recording.name)
            opinion = opinion and opinion.widened(before_attacks(run))
            yield run

    parts = (in_classes(part, detector.kinds) for part in chain(given.samples, runs()))
    drawn = draw(parts, rows, detector)
    return drawn, rows, opinion


def _change_strategy(detector: Detector, strategy: str) -> None:
    """A strategy can be dropped at any time, but added only if it needs nothing from the past."""
    own = dict(zip(strategy_names(detector.strategy), detector.strategies, strict=True))
    names = strategy_names(strategy)
    for name in names:
        kind = STRATEGIES[name]
        if name not in own and (kind.keeps_rows or kind.keeps_statistics or kind.needs_gradients):
            raise RplabError(
                f"This model was trained for '{detector.strategy}', and has kept nothing for "
                f"'{name}'. Choose that with 'rplab train --strategy'."
            )
        if name not in own:
            own[name] = detector.new_strategy(name)
            own[name].take_over(detector.classes)
    detector.strategies = [own[name] for name in names]
    detector.strategy = "+".join(names)


def _learn(detector: Detector, new: Samples, checks: Sequence[HeldBack]) -> list[list[Change]]:
    """Update the detector, and say how that changes each set of held-back rows."""
    before = [_verdicts(detector, rows) for rows in checks]
    detector.update(new)
    return [
        compare(rows, verdicts, _verdicts(detector, rows))
        for rows, verdicts in zip(checks, before, strict=True)
    ]


def _anchored(folder: ModelFolder, strategy: str | None) -> BoostedDetector:
    """The current version's trees again, for an update that changes only what the new rows ask."""
    detector = load_model(folder, "cpu", to_update=True).detector
    assert isinstance(detector, BoostedDetector)
    if strategy is not None:
        _change_strategy(detector, strategy)
    detector.anchored = True
    return detector


def _verdicts(detector: Detector, held: HeldBack) -> NDArray[np.bool_]:
    return detector.score(held.samples) >= THRESHOLD


def _refuse_forgetting(changes: list[Change], tolerance: float, old: Model) -> None:
    if lost := [change for change in changes if change.forgets(tolerance)]:
        losses = ", ".join(f"{c.attack} from {c.before:.3f} to {c.after:.3f}" for c in lost)
        raise Forgetting(
            f"The update is refused, because it forgets. On held-back rows F1 would fall: "
            f"{losses}. The model stays at version {old.version}. Check the new labels, add some "
            "old runs to the data, or allow the loss with --tolerance.",
            changes,
        )
