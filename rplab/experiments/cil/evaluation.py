"""Scoring a detector on a split's test rows."""

import copy
import math
import time
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.data.splits import Split
from rplab.learn import metrics
from rplab.learn.detectors.base import THRESHOLD, Detector

MEASURES = ("accuracy", "precision", "recall", "f1")


class Verdicts:
    """A detector's answers, as it is now, on the test rows of some attacks."""

    def __init__(self, detector: Detector, split: Split, attacks: list[str]) -> None:
        self.pool = pool = split.pool
        self._rows = {attack: split.test_rows(attack) for attack in attacks}
        rows = np.unique(np.concatenate(list(self._rows.values())))
        started = time.perf_counter()
        probabilities = detector.probabilities(pool.samples.take(rows))
        self.microseconds_per_window = 1e6 * (time.perf_counter() - started) / len(rows)
        self._score = np.zeros(len(pool.samples))
        self._score[rows] = 1 - probabilities[:, 0]
        self._flagged = self._score >= THRESHOLD
        self._well_named = np.full(len(pool.samples), math.nan)
        if detector.settings.named:
            truth = np.array(pool.samples.kinds)[pool.samples.kind[rows]]
            self._well_named[rows] = detector.names(probabilities) == truth

    def also_flagging(self, rows: NDArray[np.int64]) -> Self:
        """These verdicts, with some more rows of the pool flagged. The scores stay."""
        joined = copy.copy(self)
        joined._flagged = self._flagged.copy()
        joined._flagged[rows] = True
        return joined

    def false_positives(self, attack: str) -> dict[str, float]:
        """The share of the benign windows that are flagged: in benign runs, and in the attack's."""
        rows = self._rows[attack]
        benign = rows[self.pool.samples.y[rows] == 0]
        flagged, calm = pd.Series(self._flagged[benign]), self.pool.benign_run[benign]
        return {"benign_flagged": flagged[calm].mean(), "victims_flagged": flagged[~calm].mean()}

    def scores(self, attack: str) -> dict[str, float]:
        """The paper's four measures."""
        rows = self._rows[attack]
        scores = metrics.scores(self.pool.samples.y[rows], self._flagged[rows])
        return {name: scores[name] for name in MEASURES}

    def predictions(self, attack: str) -> NDArray[np.float32]:
        """The score of each of the attack's test rows."""
        return self._score[self._rows[attack]].astype(np.float32)

    def auc(self, attack: str) -> float:
        """The area under the ROC curve."""
        rows = self._rows[attack]
        return metrics.roc_auc(self.pool.samples.y[rows], self._score[rows])

    def by_run(self, attack: str) -> list[dict[str, int]]:
        """Each test run's true positives, false positives and false negatives."""
        pool, rows = self.pool, self._rows[attack]
        runs, run_of_row = np.unique(pool.recording[rows], return_inverse=True)
        cells = 4 * run_of_row + 2 * pool.samples.y[rows] + self._flagged[rows]
        counts = np.bincount(cells, minlength=4 * len(runs)).reshape(-1, 4).tolist()
        return [
            {"run": run, "benign_run": int(not pool.attacks[run]), "tp": tp, "fp": fp, "fn": fn}
            for run, (_, fp, fn, tp) in zip(runs.tolist(), counts, strict=True)
        ]

    def in_service(self, attack: str) -> dict[str, float]:
        """What an operator would ask. A figure that the data can't give is NaN."""
        pool, rows = self.pool, self._rows[attack]
        windows = pd.DataFrame(
            {n: getattr(pool, n)[rows] for n in ("recording", "node", "time", "attack_start")}
            | {"flagged": self._flagged[rows], "well_named": self._well_named[rows]}
        )
        benign, malicious = windows[pool.benign_run[rows]], windows[pool.samples.y[rows] == 1]
        attackers = _attackers(malicious[malicious.node >= 0], pool.window)
        return {
            "benign_flagged": benign.flagged.mean(),
            "false_alarms_per_node_hour": _per_node_hour(benign[benign.node >= 0]),
            "attackers_found": attackers.first_verdict.notna().mean(),
            "seconds_to_detection": (attackers.first_verdict - attackers.start).dropna().median(),
            "named_correctly": malicious.well_named[malicious.flagged].mean(),
            "microseconds_per_window": self.microseconds_per_window,
        }


def _per_node_hour(benign: pd.DataFrame) -> float:
    """Flagged windows, divided by each run's nodes times its length."""
    runs = benign.groupby("recording")
    hours = (runs.node.nunique() * (runs.time.max() - runs.time.min() + 1)).sum() / 3600
    return float(benign.flagged.sum() / hours) if hours else math.nan


def _attackers(malicious: pd.DataFrame, window: int) -> pd.DataFrame:
    """When each attacker began, and when its first flagged window ended and could be scored."""
    windows = malicious.assign(verdict=(malicious.time + window).where(malicious.flagged))
    return windows.groupby(["recording", "node"]).agg(
        start=("attack_start", "min"), first_verdict=("verdict", "min")
    )


def trivial_scores(split: Split, attack: str) -> dict[str, float]:
    """The F1 of always answering "attack", and the accuracy of the commoner answer."""
    truth = split.pool.samples.y[split.test_rows(attack)]
    always = metrics.scores(truth, np.ones_like(truth))
    return {
        "f1_trivial": always["f1"],
        "accuracy_trivial": max(always["accuracy"], 1 - always["accuracy"]),
    }
