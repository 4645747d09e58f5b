"""The experiments, as jobs: each takes one model and seed, and returns rows of results.

A row may hold, under ``runs``, the counts of each test run that its scores were made from,
and under ``predictions`` the scores of its attack's test rows in each regime.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rplab.data.samples import Samples
from rplab.data.splits import Split
from rplab.experiments.benchmark.measures import scores as task_scores
from rplab.experiments.benchmark.sequence import Exam, follow, timed
from rplab.experiments.cil.evaluation import MEASURES, Verdicts, trivial_scores
from rplab.experiments.cil.opinions import Flagged
from rplab.learn import metrics
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import Detector, DetectorSettings

Row = dict[str, Any]
WITH_OPINION = "r2_opinion"
"""The regime in which a window is flagged if the model of R2 or the second opinion flags it."""
OPINION_COLUMNS = (
    *(f"{measure}_{WITH_OPINION}" for measure in reversed(MEASURES)),
    *(
        f"{cost}_{r}"
        for cost in ("benign_flagged", "victims_flagged")
        for r in ("r2", WITH_OPINION)
    ),
)
ORDERS = 3
"""How many orders of the attacks the sequence study tries with each seed."""


@dataclass(frozen=True)
class Trial:
    """One model, with its settings, on one seed's split."""

    model: str
    settings: DetectorSettings
    split: Split
    attacks: list[str]
    unusual: Flagged | None = None
    """If given, R2 is also measured with the second opinion."""

    def detector(self) -> Detector:
        """A new, unfitted detector."""
        return DETECTORS[self.model](self.settings)

    def row(self, **values: Any) -> Row:
        """A row of results that says whose they are."""
        return {"model": self.model, "seed": self.settings.seed, **values}


def paper_experiments(trial: Trial) -> list[Row]:
    """For each attack: R1 (trained on it alone), R2 and R3, forgetting, and the time saved.

    The reference for both F1 and time is a new model of the same settings, trained on all attacks.
    """
    split, rows = trial.split, []
    for attack in trial.attacks:
        alone = Verdicts(trial.detector().fit(split.training([attack])), split, [attack])
        row = _regime("r1", alone, attack) | _unseen_then_learned(trial, attack)
        row["runs"] += _by_run("r1", alone, [attack])
        row["predictions"]["r1"] = alone.predictions(attack)
        row["gap"] = row["f1_r1"] - row["f1_r3"]
        row["recovery"] = metrics.recovery(row["f1_r1"], row["f1_r2"], row["f1_r3"])
        rows.append(row)
    times, verdicts = _retrained(trial)
    for row in rows:
        row |= times | {"f1_retrain": verdicts.scores(row["attack"])["f1"]}
        row["runs"] += _by_run("retrain", verdicts, [row["attack"]])
        row["predictions"]["retrain"] = verdicts.predictions(row["attack"])
    return rows


def updates_only(trial: Trial) -> list[Row]:
    """For each attack, R2, R3 and forgetting: all that an ablation changes."""
    return [_unseen_then_learned(trial, attack) for attack in trial.attacks]


def sequences(trial: Trial) -> list[Row]:
    """Learn the attacks one after another, and score all of them after each step.

    The orders are rotations of one seeded shuffle, so each starts with another attack. Every row
    also has the F1 and time of a new model of all attacks, to set beside the last step.
    """
    split, rows = trial.split, []
    retrain_times, retrained = _retrained(trial)
    shuffled = np.random.default_rng(trial.settings.seed).permutation(trial.attacks)
    orders = min(ORDERS, len(shuffled))
    for number in range(orders):
        order = np.roll(shuffled, -(number * len(shuffled) // orders)).tolist()
        lessons = (
            split.training([attack], unseen=order[step + 1 :], benign_runs=not step)
            for step, attack in enumerate(order)
        )
        exam = Exam(split.pool.samples, [split.test_rows(attack) for attack in order])
        references = [
            {"f1_retrain": retrained.scores(attack)["f1"], **trivial_scores(split, attack)}
            for attack in order
        ]
        for step, after in enumerate(follow(trial.detector(), lessons, exam)):
            times = {f"update_{name}": value for name, value in after.times.items()}
            rows += [
                trial.row(order=number, step=step, learned=order[step], position=position)
                | {"attack": order[position], "f1": f1, **times, **retrain_times}
                | references[position]
                for position, f1 in enumerate(task_scores(after.counts)["f1"].tolist())
            ]
    return rows


def _unseen_then_learned(trial: Trial, attack: str) -> Row:
    """R2: trained on the other attacks. R3: that model, updated with this attack's runs only."""
    split, detector = trial.split, trial.detector()
    others = split.before_learning(attack, trial.attacks)
    old = [name for name in trial.attacks if name in others.attacks]
    before = Verdicts(detector.fit(others), split, [attack, *old])
    del others
    stored_rows = sum(strategy.stored_rows for strategy in detector.strategies)
    times = _timed("update", detector.update, split.training([attack], benign_runs=False))
    after = Verdicts(detector, split, [attack, *old])

    row = trial.row(attack=attack, strategy=detector.strategy, stored_rows=stored_rows)
    row |= _regime("r2", before, attack) | _regime("r3", after, attack)
    row |= {"delta": row["f1_r3"] - row["f1_r2"], **times}
    then, now = (pd.DataFrame([v.scores(name) for name in old]) for v in (before, after))
    worst = (then - now).max()
    row |= {"forgetting": (then - now).f1.mean(), "worst_forgetting": worst.f1}
    row |= {"worst_precision_loss": worst.precision, "worst_recall_loss": worst.recall}
    for when, scores in (("before", then), ("after", now)):
        row |= {f"old_{measure}_{when}": scores[measure].mean() for measure in MEASURES}
    row["runs"] = _by_run("r2", before, [attack, *old]) + _by_run("r3", after, [attack, *old])
    row["predictions"] = {"r2": before.predictions(attack), "r3": after.predictions(attack)}
    if trial.unusual is not None:
        joined = before.also_flagging(trial.unusual[attack])
        both = {"r2": before.false_positives(attack)}
        both[WITH_OPINION] = joined.scores(attack) | joined.false_positives(attack)
        row |= {f"{name}_{r}": value for r, own in both.items() for name, value in own.items()}
        row["runs"] += _by_run(WITH_OPINION, joined, [attack])
    return row | after.in_service(attack) | trivial_scores(split, attack)


def _retrained(trial: Trial) -> tuple[Row, Verdicts]:
    detector = trial.detector()
    times = _timed("retrain", detector.fit, trial.split.training(trial.attacks))
    return times, Verdicts(detector, trial.split, trial.attacks)


def _by_run(regime: str, verdicts: Verdicts, attacks: list[str]) -> list[Row]:
    return [
        {"regime": regime, "scored": attack, **counts}
        for attack in attacks
        for counts in verdicts.by_run(attack)
    ]


def _regime(name: str, verdicts: Verdicts, attack: str) -> Row:
    scores = verdicts.scores(attack) | {"auc": verdicts.auc(attack)}
    return {f"{measure}_{name}": value for measure, value in scores.items()}


def _timed(name: str, learn: Callable[[Samples], object], samples: Samples) -> Row:
    return {f"{name}_{unit}": value for unit, value in timed(learn, samples).items()}
