"""Intervals for the study's mean scores and their differences, from resampling the test runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.experiments.spans import signed, span
from rplab.learn import metrics

METHOD = (
    "Intervals hold 95% of the results of resampling the test runs, the same runs for both sides "
    "of a difference. They aren't widened for the number of comparisons."
)

Draws = NDArray[np.float64]
"""A score by resample and seed. Row 0 has the runs as they are. NaN without an attack row."""


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, with its 95% interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Draws) -> "Estimate":
        """The percentile interval of the mean over seeds."""
        means = pd.DataFrame(draws).mean(axis=1)
        return cls(means[0], *means[1:].quantile([0.025, 0.975]))

    def span(self) -> str:
        """Such as ``0.951 to 0.978``."""
        return span(self.low, self.high)

    @property
    def difference(self) -> str:
        """A difference in words: higher or lower only if the interval leaves out 0."""
        side = "higher" if self.low > 0 else "lower" if self.high < 0 else "no clear difference"
        return f"{side} ({signed(self.mean)}, {span(self.low, self.high, of_difference=True)})"


class Resampling:
    """The F1 of any model and regime in ``runs.csv``, all under the same draws of the runs."""

    def __init__(self, runs: pd.DataFrame) -> None:
        groups = runs.scored.mask(runs.benign_run == 1, "").groupby(runs.run).first()
        draws = metrics.resampled_runs(groups.to_numpy(str), np.random.default_rng(0))
        self._weights = np.vstack([np.ones(len(groups)), draws])
        self._run = groups.index.get_indexer(runs.run)
        self._seed, self._seeds = runs.seed.to_numpy(), runs.seed.max() + 1
        self._counts = np.c_[2 * runs.tp, 2 * runs.tp + runs.fp + runs.fn, runs.tp + runs.fn]
        self._rows = runs.groupby(["model", "attack", "regime", "scored"]).indices

    def f1(self, model: str, attack: str, regime: str = "r3", scored: str | None = None) -> Draws:
        """In the experiment that learns ``attack``, the F1 on it, or on the ``scored`` one."""
        rows = self._rows[model, attack, regime, scored or attack]
        f1 = np.full((len(self._weights), self._seeds), np.nan)
        for seed in range(self._seeds):
            own = rows[self._seed[rows] == seed]
            twice_found, total, malicious = (self._weights[:, self._run[own]] @ self._counts[own]).T
            np.divide(twice_found, total, out=f1[:, seed], where=malicious > 0)
        return f1

    def worst_loss(self, model: str, attack: str) -> Draws:
        """The largest fall in an old attack's F1 when ``attack`` is learned."""
        old = [
            key[3] for key in self._rows if key[:3] == (model, attack, "r2") and key[3] != attack
        ]
        losses = [self.f1(model, attack, "r2", a) - self.f1(model, attack, "r3", a) for a in old]
        return np.asarray(np.fmax.reduce(losses))
