"""One job: a model learns from the other folds, and scores one."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.detection.second_opinion import SecondOpinion
from rplab.detection.store import Model
from rplab.detection.verdicts import unusual, with_opinion
from rplab.errors import RplabError
from rplab.extract.classes import UNKNOWN
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import THRESHOLD, Detector, DetectorSettings
from rplab.learn.importance import importances

_ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Variant:
    """A model, and the features that an ablation takes from it."""

    model: str
    without: str = ""
    dropped: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """What the results call it."""
        return f"{self.model} without {self.without}" if self.without else self.model


@dataclass(frozen=True)
class Trial:
    """The seed is that of the settings, and of the folds."""

    variant: Variant
    settings: DetectorSettings
    fold: int


@dataclass
class Scored:
    """What a trial gives, for its test rows in order."""

    score: NDArray[np.float32]
    named: dict[tuple[str, str], int]
    """How many rows of each true class were flagged under each attack's name."""
    costs: dict[str, float]
    importance: dict[str, NDArray[np.float64]] = field(default_factory=dict)


def run_trial(
    samples: Samples, folds: Sequence[NDArray[np.int8]], saved: Model | None, trial: Trial
) -> Scored:
    """A `saved` model only scores, with its second opinion."""
    variant, seed = trial.variant, trial.settings.seed
    samples = samples.with_features([n for n in samples.features if n not in variant.dropped])
    is_tested = folds[seed] == trial.fold
    detector = saved.detector if saved else DETECTORS[variant.model](trial.settings)
    started, seconds = time.perf_counter(), math.nan
    if saved is None:
        detector.fit(samples.take(~is_tested))
        seconds = time.perf_counter() - started
    scored = _score(detector, tested := samples.take(is_tested), saved.opinion if saved else None)
    scored.costs |= {"train_seconds": seconds, "bytes": math.nan}
    with suppress(RplabError):  # A user's detector needn't be one that can be saved.
        scored.costs["bytes"] = sum(array.nbytes for array in detector.export().values())
    if not variant.dropped:
        scored.importance = importances(detector, tested, np.random.default_rng(seed))
    return scored


def _score(detector: Detector, tested: Samples, opinion: SecondOpinion | None) -> Scored:
    if detector.history_length > 1:
        tested.check_order()
    score, seconds = np.empty(len(tested), np.float32), 0.0
    named: dict[tuple[str, str], int] = {}
    for start in range(0, len(tested), _ROWS_AT_ONCE):
        part = tested.take(index := np.arange(start, min(start + _ROWS_AT_ONCE, len(tested))))
        started = time.perf_counter()
        probabilities = detector.probabilities(part)
        seconds += time.perf_counter() - started
        score[index] = (1 - probabilities[:, 0]).clip(0, 1)
        flagged = score[index] >= THRESHOLD
        probabilities[flagged, 0] = 0  # Rounding may have lifted a score to the threshold.
        names = detector.names(probabilities[flagged])
        if opinion is not None:
            names_of_all = np.full(len(part), UNKNOWN, object)
            names_of_all[flagged] = names
            score[index] = with_opinion(score[index].astype(float), unusual(opinion, part)[0])
            names = names_of_all[flagged := score[index] >= THRESHOLD]
        for name in set(names.tolist()):
            counts = np.bincount(part.kind[flagged][names == name], minlength=len(part.kinds))
            for kind, count in zip(part.kinds, counts.tolist(), strict=True):
                named[kind, name] = named.get((kind, name), 0) + count
    return Scored(score, named, {"microseconds_per_window": 1e6 * seconds / len(tested)})
