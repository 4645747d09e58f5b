"""One job: a model learns from the other folds and scores one, or a saved one scores all."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.recordings import Recording
from rplab.data.samples import Samples
from rplab.detection.alerts import Alert
from rplab.detection.store import Model
from rplab.detection.verdicts import judge
from rplab.errors import RplabError
from rplab.experiments.evaluation.measures import alerts_of
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import THRESHOLD, Detector, DetectorSettings
from rplab.learn.importance import importances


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
    named: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many rows of each true class were flagged under each attack's name."""
    costs: dict[str, float] = field(default_factory=dict)
    importance: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    alerts: Sequence[list[Alert]] = ()
    """Those of a saved model in each recording. Other models' follow from their scores."""


def run_trial(samples: Samples, folds: Sequence[NDArray[np.int8]], trial: Trial) -> Scored:
    """Train on the other folds, and score this one."""
    variant, seed = trial.variant, trial.settings.seed
    samples = samples.with_features([n for n in samples.features if n not in variant.dropped])
    is_tested = folds[seed] == trial.fold
    detector, started = DETECTORS[variant.model](trial.settings), time.perf_counter()
    detector.fit(samples.take(~is_tested))
    seconds = time.perf_counter() - started
    scoring = _Scoring(detector, samples.take(is_tested))
    for part in scoring.tested.batches():
        started = time.perf_counter()
        probabilities = detector.probabilities(part)
        scoring.seconds += time.perf_counter() - started
        score = (1 - probabilities[:, 0]).clip(0, 1).astype(np.float32)
        flagged = score >= THRESHOLD
        probabilities[flagged, 0] = 0  # Rounding may have lifted a score to the threshold.
        scoring.add(part, score, detector.names(probabilities[flagged]))
    return scoring.result(seconds, None if variant.dropped else seed)


def run_saved(
    model: Model, samples: Samples, recordings: Sequence[Recording], window: int, _: Trial
) -> Scored:
    """Judge each recording as `detect` does, with the model's second opinion."""
    scoring, alerts = _Scoring(model.detector, samples), []
    for one in recordings:
        started = time.perf_counter()
        verdicts = judge(model.detector, one.samples, model.opinion)
        scoring.seconds += time.perf_counter() - started
        score = np.clip(verdicts.scores, verdicts.unrounded, 1)
        scoring.add(one.samples, score, verdicts.attacks[verdicts.malicious])
        alerts.append(alerts_of(one, verdicts, window))
    return replace(scoring.result(math.nan, seed=0), alerts=alerts)


class _Scoring:
    """Gathers a detector's answers on the `tested` rows, which come in parts and in order."""

    def __init__(self, detector: Detector, tested: Samples) -> None:
        if detector.history_length > 1:
            tested.check_order()
        self._detector, self.tested = detector, tested
        self._scored, self._done = Scored(np.empty(len(tested), np.float32)), 0
        self.seconds = 0.0

    def add(self, part: Samples, score: NDArray[Any], names: NDArray[np.str_]) -> None:
        """`names` are those of the rows that are flagged."""
        self._scored.score[self._done : self._done + len(part)] = score
        self._done += len(part)
        truth = np.take(part.kinds, part.kind[score >= THRESHOLD])
        self._scored.named.update(zip(truth.tolist(), names.tolist(), strict=True))

    def result(self, train_seconds: float, seed: int | None) -> Scored:
        """With a `seed`, it has the features' importances too."""
        scored, detector, size = self._scored, self._detector, math.nan
        with suppress(RplabError):  # A user's detector needn't be one that can be saved.
            size = sum(array.nbytes for array in detector.export().values())
        scored.costs["microseconds_per_window"] = 1e6 * self.seconds / len(self.tested)
        scored.costs |= {"train_seconds": train_seconds, "bytes": size}
        if seed is not None:
            scored.importance = importances(detector, self.tested, np.random.default_rng(seed))
        return scored
