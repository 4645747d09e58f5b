"""From one model's scores to its counts for each run, and its results for each group and attack."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.attackers import AttackerRows, attackers_of
from rplab.data.recordings import Recording
from rplab.data.samples import Samples
from rplab.detection.alerts import ENOUGH, Alert, Alerts
from rplab.detection.chunks import Chunk
from rplab.detection.verdicts import Verdicts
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


def alerts_of(recording: Recording, verdicts: Verdicts, window: int) -> list[Alert]:
    """Those that `detect` raises on these verdicts. Without nodes and times there are none."""
    if not recording.is_placed:
        return []
    time, node = recording.samples.time, recording.samples.node
    rows = np.arange(len(time))
    if verdicts.conduct is None:  # Without a second opinion, no other node can raise an alert.
        flags = np.bincount(node[verdicts.malicious], minlength=len(recording.node_names))
        rows = np.flatnonzero((flags >= ENOUGH)[node])
    if recording.is_table:
        rows = rows[np.argsort(time[rows], kind="stable")]
    no_features = Samples.of((), np.empty((len(rows), 0)))  # They only explain an alert.
    chunk, alerts = Chunk(no_features, time[rows], node[rows], recording.node_names), Alerts(window)
    alerts.add("", chunk, _only(verdicts, rows), None)
    alerts.finish(None)
    return [alert for alert in alerts.ended or () if alert.node or not recording.attacks]


def _only(whole: Any, rows: NDArray[np.int64]) -> Any:
    """`Verdicts`, or one of their parts, for these rows."""
    if is_dataclass(whole) and not isinstance(whole, type):
        return replace(whole, **{name: _only(part, rows) for name, part in vars(whole).items()})
    return whole[rows] if isinstance(whole, np.ndarray) else whole


class ScoredRun:
    """One recording under one model. `scores` and `counts` are by class and by attack.

    Unless they are given, its `alerts` are those that follow from the scores alone.
    """

    def __init__(
        self,
        recording: Recording,
        score: NDArray[Any],
        window: int,
        alerts: Sequence[Alert] | None = None,
    ) -> None:
        samples, self.recording, self._window = recording.samples, recording, window
        flagged = score >= THRESHOLD
        rows = {
            name: np.flatnonzero(samples.kind == samples.kinds.index(name))
            for name in (BENIGN, *recording.attacks)
        }
        self.scores = {name: score[own] for name, own in rows.items()}
        self.attackers: list[Row] = []
        false_alerts = node_days = 0.0
        if recording.is_placed:
            if alerts is None:
                verdicts = Verdicts(score.astype(float), np.full(len(score), ""), flagged)
                alerts = alerts_of(recording, verdicts, window)
            true: set[Alert] = set()
            attackers = attackers_of(recording)
            self.attackers = [self._delays(one, flagged, alerts, true) for one in attackers]
            false_alerts = len(alerts) - len(true)
            node_days = recording.node_seconds(window) / _DAY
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

    def _delays(
        self,
        attacker: AttackerRows,
        flagged: NDArray[np.bool_],
        alerts: Sequence[Alert],
        true: set[Alert],
    ) -> Row:
        """To its first flagged window, and to its first alert. Its alerts are added to `true`."""
        attack, node, rows, start = attacker
        own = self.recording.samples.take(rows)
        times, used = own.time, np.array(self.recording.node_names)[own.node]
        raised = [
            alert
            for alert in alerts
            if ((used == alert.node) & (alert.start <= times) & (times < alert.end)).any()
        ]
        true.update(raised)
        first_flag = min(times[flagged[rows]].tolist(), default=math.nan)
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
