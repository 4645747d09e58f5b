"""From one model's scores to its counts for each run, and its results for each group and attack."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.attackers import AttackerRows, attackers_of
from rplab.data.recordings import Recording
from rplab.detection.alerts import ENOUGH, Alert, Alerts
from rplab.detection.chunks import Chunk
from rplab.detection.store import Model
from rplab.detection.verdicts import Verdicts, judge
from rplab.experiments.evaluation.groups import in_order
from rplab.extract.classes import BENIGN
from rplab.learn.detectors.base import THRESHOLD
from rplab.learn.ranking import Ranking

ALL = "all"
COUNTS = ("tp", "fp", "fn", "tn", "attackers", "found", "alerted", "false_alerts", "node_days")
FALSE_RATES = np.geomspace(1e-5, 1, 101)
RECALLS = np.linspace(0.01, 1, 100)
_DAY = 86_400

Row = dict[str, Any]


def rates(counts: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """The measures that follow from `COUNTS` in the last axis. They may be NaN."""
    tp, fp, fn, tn, attackers, found, alerted, false_alerts, node_days = np.moveaxis(counts, -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        has_attacks = (tp + fn) / (tp + fn)
        return {
            "f1": has_attacks * 2 * tp / (2 * tp + fp + fn),
            "precision": has_attacks * tp / np.maximum(tp + fp, 1),
            "recall": tp / (tp + fn),
            "false_alarm_rate": fp / (fp + tn),
            "attackers_found": found / attackers,
            "attackers_alerted": alerted / attackers,
            "false_alerts_per_node_day": false_alerts / node_days,
        }


class ScoredRun:
    """One recording under one model. `scores` and `counts` are by class and by attack."""

    def __init__(
        self,
        recording: Recording,
        score: NDArray[np.float32],
        window: int,
        saved: Model | None = None,
    ) -> None:
        samples, self.recording, self._window = recording.samples, recording, window
        self._saved = saved
        self._time, self._node, self._flagged = samples.time, samples.node, score >= THRESHOLD
        rows = {
            name: np.flatnonzero(samples.kind == samples.kinds.index(name))
            for name in (BENIGN, *recording.attacks)
        }
        self.scores = {name: score[own] for name, own in rows.items()}
        self.attackers: list[Row] = []
        false_alerts = node_days = 0.0
        if recording.is_placed:
            alerts, nodes = self._alerts(score), np.count_nonzero(np.bincount(self._node))
            true: set[Alert] = set()
            self.attackers = [self._delays(one, alerts, true) for one in attackers_of(recording)]
            false_alerts = len(alerts) - len(true)
            node_days = nodes * (np.ptp(self._time) + window) / _DAY
        fp = np.count_nonzero(self.scores[BENIGN] >= THRESHOLD)
        self._benign = np.array(
            [0, fp, 0, len(rows[BENIGN]) - fp, 0, 0, 0, false_alerts, node_days]
        )

    def counts_for(self, attack: str) -> bool:
        """A run bears on an attack if it holds that attack, or none at all."""
        return attack == ALL or attack in self.scores or not self.recording.attacks

    def of_attack(self, attack: str) -> tuple[list[NDArray[np.float32]], list[Row]]:
        """The scores of an attack's rows, and its attackers."""
        names = [name for name in self.recording.attacks if attack in (name, ALL)]
        attackers = [row for row in self.attackers if row["attack"] in names]
        return [self.scores[name] for name in names], attackers

    def counts(self, attack: str) -> NDArray[np.float64]:
        """`COUNTS`, of the benign rows and of this attack's."""
        scores, attackers = self.of_attack(attack)
        tp = sum(np.count_nonzero(own >= THRESHOLD) for own in scores)
        found = [sum(not math.isnan(a[key]) for a in attackers) for key in ("delay", "alert_delay")]
        own = [tp, 0, sum(map(len, scores)) - tp, 0, len(attackers), *found, 0, 0]
        return np.asarray(self._benign + own)

    def _alerts(self, score: NDArray[np.float32]) -> list[Alert]:
        """Those that `detect` raises: with a saved model's second opinion, and else without one."""
        names, samples, saved = self.recording.node_names, self.recording.samples, self._saved
        suspect = np.bincount(self._node[self._flagged], minlength=len(names)) >= ENOUGH
        rows = np.flatnonzero(suspect[self._node] | (saved is not None))
        if self.recording.is_table:
            rows = rows[np.argsort(self._time[rows], kind="stable")]
        chunk = Chunk(samples.take(rows).in_memory(), self._time[rows], self._node[rows], names)
        verdicts = Verdicts(score[rows].astype(float), np.full(len(rows), ""), self._flagged[rows])
        if saved is not None:
            read = chunk.samples.with_features(saved.detector.features)
            verdicts = judge(saved.detector, read, saved.opinion)
        alerts = Alerts(self._window)
        alerts.add("", chunk, verdicts, None)
        alerts.finish(None)
        return [alert for alert in alerts.ended or () if alert.node or not self.recording.attacks]

    def _delays(self, attacker: AttackerRows, alerts: Sequence[Alert], true: set[Alert]) -> Row:
        """To its first flagged window, and to its first alert. Its alerts are added to `true`."""
        attack, node, rows, start = attacker
        times, used = self._time[rows], np.array(self.recording.node_names)[self._node[rows]]
        raised = [
            alert
            for alert in alerts
            if ((used == alert.node) & (alert.start <= times) & (times < alert.end)).any()
        ]
        true.update(raised)
        first_flag = min(times[self._flagged[rows]].tolist(), default=math.nan)
        return {"run": self.recording.name, "node": node, "attack": attack, "start": start} | {
            "delay": first_flag + self._window - start,
            "alert_delay": max(raised[0].raised - start, 0) if raised else math.nan,
        }


def results_of(
    runs: Sequence[ScoredRun], groups: Sequence[str] | None, attacks: Sequence[str], rate: float
) -> Iterator[tuple[Row, Ranking]]:
    """A row for each group and attack, the totals first, with the ranking of its scores."""
    members: dict[str, list[ScoredRun]] = {ALL: list(runs)} | {
        group: [] for group in in_order(groups or ())
    }
    for run, group in zip(runs, groups or (), strict=False):
        members[group].append(run)
    for group, own in members.items():
        for attack in (ALL, *attacks):
            if attack != ALL and not any(attack in run.scores for run in own):
                continue
            chosen = [run for run in own if run.counts_for(attack)]
            parts = [run.of_attack(attack) for run in chosen]
            attack_scores = np.concatenate([[], *(one for scores, _ in parts for one in scores)])
            benign_scores = np.concatenate([run.scores[BENIGN] for run in chosen])
            ranking = Ranking(attack_scores.astype(np.float32), benign_scores)
            counts = np.sum([run.counts(attack) for run in chosen], axis=0)
            measures = {name: float(value) for name, value in rates(counts).items()}
            row: Row = {"group": group, "attack": attack}
            row |= {name: measures.pop(name) for name in ("f1", "precision", "recall")}
            row |= {"pr_auc": ranking.pr_auc, "roc_auc": ranking.roc_auc}
            row |= {"recall_at_far": float(ranking.recall_at(rate)), **measures}
            for key in ("delay", "alert_delay"):
                delays = [a[key] for _, found in parts for a in found if not math.isnan(a[key])]
                row[f"{key}_seconds"] = float(np.median(delays)) if delays else math.nan
            row |= {"runs": len(chosen), "windows": len(attack_scores) + len(benign_scores)}
            yield row | {"attack_windows": len(attack_scores)}, ranking
