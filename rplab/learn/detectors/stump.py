"""The control: one threshold on one feature for each attack."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn.detectors.base import Arrays, Detector

RULE = np.dtype([("feature", np.int64), ("threshold", np.float64), ("slope", np.float64)])
"""A row is flagged where slope · (x[feature] − threshold) > 0."""
_SILENT = (0, np.inf, 1.0)
_COLUMNS_AT_ONCE = 8
_JUST_BENIGN = 0.499999
"""A row that falls short of a threshold by next to nothing mustn't be rounded up to 0.5."""


class StumpDetector(Detector):
    """A row is malicious if it passes any attack's threshold.

    Each rule has the best F1 on its attack's training rows and the benign ones. An update chooses
    anew the rules of the attacks in its rows, or all rules if it brings only benign rows. The score
    rises with the distance past the threshold: it ranks rows, but is no probability.

    An attack that no feature shows has a rule that flags half the benign rows, which spoils every
    other attack's score. So a rule is dropped if its precision is below ``least_precision``.
    """

    defaults: ClassVar[Mapping[str, float]] = {"least_precision": 0}
    candidates = ({"least_precision": 0.5}, {"least_precision": 0.8})
    rules: NDArray[np.void]
    """One ``RULE`` for each attack."""

    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        rows = self.training_rows(new)
        labels = self.labels(rows)
        rules = np.array([_SILENT] * (self.classes - 1), RULE)
        if not afresh:
            rules[: len(self.rules)] = self.rules
        taught = labels if afresh or not new.y.any() else self.labels(new)
        for column in np.setdiff1d(taught, [0]):
            own = (labels == 0) | (labels == column)
            rules[column - 1] = self._rule(rows.take(own), labels[own] == column)
        self.rules = rules

    def _rule(self, rows: Samples, attack: NDArray[np.bool_]) -> tuple[int, float, float]:
        feature, threshold, slope = rule = best_rule(_columns(rows), attack)
        hits = attack[slope * (rows.table[rows.rows, feature] - threshold) > 0]
        return rule if hits.sum() >= self.options["least_precision"] * len(hits) else _SILENT

    def predict(self, samples: Samples) -> NDArray[Any]:
        rules = self.rules
        past = rules["slope"] * (samples.x[:, rules["feature"]] - rules["threshold"])
        furthest = past.max(axis=1)
        attack = 0.5 + np.arctan(furthest) / np.pi
        attack = np.where(furthest > 0, attack, np.minimum(attack, _JUST_BENIGN))
        probabilities = np.zeros((len(samples), self.classes))
        probabilities[:, 0] = 1 - attack
        probabilities[np.arange(len(samples)), 1 + past.argmax(axis=1)] = attack
        return probabilities

    def export(self) -> Arrays:
        return {name: self.rules[name] for name in RULE.names or ()}

    def restore(self, arrays: Arrays) -> None:
        self.rules = np.array(
            list(zip(*(arrays[name] for name in RULE.names or ()), strict=True)), RULE
        )


def _columns(rows: Samples) -> Iterator[NDArray[np.float32]]:
    """Those of ``rows.x``, without a copy of it all."""
    for start in range(0, len(rows.features), _COLUMNS_AT_ONCE):
        yield from rows.table[rows.rows, start : start + _COLUMNS_AT_ONCE].T.copy()


def best_rule(
    columns: Iterable[NDArray[Any]], attack: NDArray[np.bool_]
) -> tuple[int, float, float]:
    """The ``RULE`` of the highest F1, out of all features, thresholds and both directions."""
    best, rule, attacks = 0.0, _SILENT, int(attack.sum())
    for feature, column in enumerate(columns):
        values, counts = np.unique(column, return_counts=True)
        if len(values) < 2:
            continue
        cuts = (values[:-1].astype(np.float64) + values[1:]) / 2
        rows_below = counts.cumsum()[:-1]
        attacks_below = np.searchsorted(np.sort(column[attack]), cuts)
        sides = {
            1: (attacks - attacks_below, len(column) - rows_below),
            -1: (attacks_below, rows_below),
        }
        for direction, (found, flagged) in sides.items():
            f1 = 2 * found / (flagged + attacks)
            if f1.max() > best:
                slope = direction / float(column.std(dtype=np.float64))
                best, rule = f1.max(), (feature, float(cuts[f1.argmax()]), slope)
    return rule
