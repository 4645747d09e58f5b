"""The control that knows only how long a run has lasted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn.detectors.base import Arrays, Detector

_SPANS = 64


class ClockDetector(Detector):
    """Cuts its one feature, the time, into spans of equally many rows, and flags some of them.

    It takes the set with the best F1 on its training rows, which is a number of the spans with the
    highest share of attack rows. A method that is no better may have learned when attacks happen.
    """

    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        time = new.x[:, 0]
        self._edges = np.unique(np.quantile(time, np.linspace(0, 1, _SPANS + 1)[1:-1]))
        span, count = np.searchsorted(self._edges, time), len(self._edges) + 1
        rows, attacks = np.bincount(span, minlength=count), np.bincount(span, new.y, count)
        ranked = np.argsort(-attacks / np.maximum(rows, 1), kind="stable")
        f1 = 2 * attacks[ranked].cumsum() / (rows[ranked].cumsum() + attacks.sum())
        self._flagged = np.isin(np.arange(count), ranked[: f1.argmax() + 1])

    def predict(self, samples: Samples) -> NDArray[Any]:
        flagged = self._flagged[np.searchsorted(self._edges, samples.x[:, 0])]
        return np.eye(self.classes).take(flagged.astype(int), axis=0)

    def export(self) -> Arrays:
        return {"edges": self._edges, "flagged": self._flagged}
