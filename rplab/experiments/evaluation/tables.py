"""The tables that an evaluation saves, from which alone its report is drawn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.experiments.evaluation.groups import UNSET
from rplab.experiments.evaluation.measures import (
    ALL,
    COUNTS,
    FALSE_RATES,
    RECALLS,
    Row,
    ScoredRun,
    results_of,
)
from rplab.experiments.evaluation.sides import Sides
from rplab.experiments.evaluation.trials import Scored
from rplab.experiments.predictions import UNKNOWN_NETWORK
from rplab.extract.classes import BENIGN


@dataclass
class Tables:
    """Gathers rows for each model and seed."""

    sides: Sides
    attacks: Sequence[str]
    groups: Sequence[str] | None
    """The group of each tested recording, if there are groups."""
    false_alarm_rate: float
    window: int
    _rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))

    def add(
        self, model: str, seed: int, score: NDArray[np.float32], folds: Sequence[Scored]
    ) -> None:
        """`score` has an entry for each of all rows, tested or not."""

        def note(table: str, rows: Sequence[Row]) -> None:
            self._rows[table] += [{"model": model, "seed": seed, **row} for row in rows]

        runs = [
            ScoredRun(one, score[one.samples.rows], self.window, alerts)
            for one, alerts in zip_longest(self.sides.tested, folds[0].alerts)
        ]
        costs = pd.DataFrame([fold.costs for fold in folds]).mean().to_dict()
        found = results_of(runs, self.groups, self.attacks, self.false_alarm_rate)
        for row, ranking in found:
            note("results", [row | costs])
            if row["group"] == row["attack"] == ALL:
                for curve, x, y in (
                    ("roc", FALSE_RATES, ranking.recall_at(FALSE_RATES)),
                    ("pr", RECALLS, ranking.precision_at(RECALLS)),
                ):
                    note(
                        "curves",
                        [{"curve": curve, "x": a, "y": b} for a, b in zip(x, y, strict=True)],
                    )
        for run, group in zip(runs, self.groups or [UNSET] * len(runs), strict=True):
            about = {"run": run.recording.name, "network": run.recording.network or UNKNOWN_NETWORK}
            for attack in filter(run.counts_for, (ALL, *self.attacks)):
                counts = dict(zip(COUNTS, run.counts(attack).tolist(), strict=True))
                note("runs", [about | {"group": group, "attack": attack} | counts])
            note("attackers", run.attackers)
        note("confusion", _confusion(runs, folds))
        for method in folds[0].importance:
            values = pd.DataFrame([fold.importance[method] for fold in folds]).mean()
            pairs = zip(self.sides.samples.features, values, strict=True)
            note("importance", [{"method": method, "feature": f, "value": v} for f, v in pairs])

    def frames(self) -> dict[str, pd.DataFrame]:
        """Each table that has any rows, by its file's name."""
        return {name: pd.DataFrame(rows) for name, rows in self._rows.items() if rows}


def _confusion(runs: Sequence[ScoredRun], folds: Sequence[Scored]) -> list[Row]:
    """How many rows of each class got each verdict."""
    cells: Counter[tuple[str, str]] = Counter()
    for run in runs:
        cells.update({(name, BENIGN): len(scores) for name, scores in run.scores.items()})
    for fold in folds:
        for (name, verdict), count in fold.named.items():
            cells.update({(name, verdict): count, (name, BENIGN): -count})
    return [{"attack": a, "verdict": v, "windows": n} for (a, v), n in sorted(cells.items()) if n]
