"""Scoring a detector on a split's test rows."""

import copy
import math
import time
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.data.splits import Split
from rplab.experiments.benchmark.sequence import CELLS, Exam
from rplab.learn import metrics
from rplab.learn.detectors.base import THRESHOLD, Detector

MEASURES = ("accuracy", "precision", "recall", "f1")


class Verdicts:
    """A detector's answers, as it is now, on the test rows of some attacks."""

    def __init__(self, detector: Detector, split: Split, attacks: list[str]) -> None:
        self.pool = pool = split.pool
        self._rows = {attack: split.test_rows(attack) for attack in attacks}
        exam, seconds = Exam(pool.samples, list(self._rows.values())), 0.0
        scores, well_named = [], []
        for part in exam.samples.batches():
            started = time.perf_counter()
            probabilities = detector.probabilities(part)
            seconds += time.perf_counter() - started
            scores.append(1 - probabilities[:, 0])
            well_named.append(detector.names(probabilities) == np.take(part.kinds, part.kind))
        self.microseconds_per_window = 1e6 * seconds / len(exam.samples)
        self._score = dict(zip(attacks, exam.by_task(np.concatenate(scores)), strict=True))
        self._well_named = dict(zip(attacks, exam.by_task(np.concatenate(well_named)), strict=True))
        self._flagged = {attack: score >= THRESHOLD for attack, score in self._score.items()}
        self._is_named = detector.settings.named

    def also_flagging(self, rows: NDArray[np.int64]) -> Self:
        """These verdicts, with some more rows of the pool flagged. The scores stay."""
        joined = copy.copy(self)
        joined._flagged = {
            attack: flagged | np.isin(self._rows[attack], rows)
            for attack, flagged in self._flagged.items()
        }
        return joined

    def false_positives(self, attack: str) -> dict[str, float]:
        """The share of the benign windows that are flagged: in benign runs, and in the attack's."""
        counts = self._counts(attack)
        calm = self.pool.is_benign[counts.index]
        shares = {}
        for name, own in (("benign_flagged", counts[calm]), ("victims_flagged", counts[~calm])):
            shares[name] = _share(own.fp.sum(), own.fp.sum() + own.tn.sum())
        return shares

    def scores(self, attack: str) -> dict[str, float]:
        """The paper's four measures."""
        scores = metrics.scores(self._truth(attack), self._flagged[attack])
        return {name: scores[name] for name in MEASURES}

    def predictions(self, attack: str) -> NDArray[np.float32]:
        """The score of each of the attack's test rows."""
        return self._score[attack].astype(np.float32)

    def auc(self, attack: str) -> float:
        """The area under the ROC curve."""
        return metrics.roc_auc(self._truth(attack), self._score[attack])

    def by_run(self, attack: str) -> list[dict[str, int]]:
        """Each test run's true positives, false positives and false negatives."""
        return [
            {"run": run, "benign_run": int(self.pool.is_benign[run]), "tp": tp, "fp": fp, "fn": fn}
            for run, tp, fp, fn in self._counts(attack)[["tp", "fp", "fn"]].itertuples()
        ]

    def in_service(self, attack: str) -> dict[str, float]:
        """What an operator would ask. A figure that the data can't give is NaN."""
        pool, counts = self.pool, self._counts(attack)
        hours = pool.node_hours[counts.index] * pool.is_benign[counts.index]
        delays = pd.Series(list(self._delays(attack)), dtype=float)
        named = self._well_named[attack][self._flagged[attack] & self._truth(attack)]
        return {
            "benign_flagged": self.false_positives(attack)["benign_flagged"],
            "false_alarms_per_node_hour": _share(counts.fp[hours > 0].sum(), hours.sum()),
            "attackers_found": _share(delays.count(), len(delays)),
            "seconds_to_detection": delays.dropna().median(),
            "named_correctly": _share(named.sum(), len(named)) if self._is_named else math.nan,
            "microseconds_per_window": self.microseconds_per_window,
        }

    def _truth(self, attack: str) -> NDArray[np.bool_]:
        return self.pool.samples.kind[self._rows[attack]] > 0

    def _counts(self, attack: str) -> pd.DataFrame:
        """The `CELLS` of each test run, by its number."""
        cell = 2 * self._truth(attack) + self._flagged[attack]
        cell += len(CELLS) * self.pool.recording_of(self._rows[attack])
        counts = np.bincount(cell, minlength=len(CELLS) * len(self.pool.sizes))
        table = pd.DataFrame(counts.reshape(-1, len(CELLS)), columns=list(CELLS))
        return table[table.any(axis=1)]

    def _delays(self, attack: str) -> Iterator[float]:
        """From each tested attacker's start to the end of its first flagged window, or NaN."""
        pool, rows = self.pool, self._rows[attack]
        for one in pool.attackers:
            places = np.searchsorted(rows, one.rows).clip(max=len(rows) - 1)
            if one.attack == attack and (rows[places] == one.rows).all():
                times = pool.samples.take(one.rows[self._flagged[attack][places]]).time
                yield min(times.tolist(), default=math.nan) + pool.window - one.start


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def trivial_scores(split: Split, attack: str) -> dict[str, float]:
    """The F1 of always answering "attack", and the accuracy of the commoner answer."""
    truth = split.pool.samples.take(split.test_rows(attack)).y
    always = metrics.scores(truth, np.ones_like(truth))
    return {
        "f1_trivial": always["f1"],
        "accuracy_trivial": max(always["accuracy"], 1 - always["accuracy"]),
    }
