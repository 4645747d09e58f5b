"""What XGBoost, LightGBM and CatBoost share: boosting on from the old trees, one class at a time.

No library can append a class to a trained booster, and each resets something when it continues
one. So a model is a list of stages, each a binary booster that adds to one class's margin z_c, with
z_benign = 0 and p = softmax(z). Since p_c = σ(z_c − log Σ_{k≠c} e^z_k), fitting a stage from that
offset descends the multi-class cross-entropy exactly. With one attack class this is ordinary binary
boosting, continued from the old trees.
"""

import os
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from rplab.extract.samples import Samples
from rplab.learn.detectors.base import Arrays, Detector

MAX_STEP = 4.0
"""Bounds a leaf's Newton step. Where the old trees are sure and wrong the curvature is nearly 0, so
the libraries' defaults would either refuse to split or overshoot without limit."""

_FALSE_ALARMS_TO_CORRECT = 5


@dataclass(frozen=True)
class Stage:
    """A booster, and the class whose margin it adds to."""

    column: int
    booster: Any


class BoostedDetector(Detector):
    """A library supplies ``grow``, ``margin``, ``serialise`` and ``deserialise``."""

    defaults: ClassVar[Mapping[str, float]] = {
        "trees": 100,
        "update_trees": 100,
        "correction_trees": 20,
        "depth": 5,
        "rate": 0.15,
        "columns": 0.5,
    }
    """Trees in a stage, their depth, the learning rate, and the share of features for a split."""
    stages: list[Stage]
    priors: NDArray[np.float64]
    """Each class's margin before any trees: its log-odds against benign when it was first seen."""

    @abstractmethod
    def grow(
        self, x: NDArray[Any], target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        """Boost the logistic loss of ``offset`` + the trees' sum, for targets in [0, 1]."""

    @abstractmethod
    def margin(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        """The trees' sum for each row."""

    @abstractmethod
    def serialise(self, booster: Any) -> bytes:
        """The booster in its library's own format."""

    @abstractmethod
    def deserialise(self, data: bytes) -> Any:
        """The reverse of ``serialise``."""

    @property
    def threads(self) -> int:
        """The limit that parallel jobs set, which CatBoost wouldn't look for. 0 means none."""
        return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)

    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        rows = new
        for strategy in self.strategies:
            rows = cast(Samples, strategy.training_rows(rows))
        if afresh:
            self.stages, self.priors = [], np.zeros(1)
        x, labels = rows.x, rows.kind if self.settings.named else rows.y
        known, counts = len(self.priors), np.bincount(labels, minlength=self.classes).clip(min=1)
        self.priors = np.concatenate([self.priors, np.log(counts[known:] / counts[0])])
        margins, targets = self._margins(x), np.eye(self.classes)[labels]
        if afresh:
            plan = dict.fromkeys(np.unique(labels).tolist(), self.options["trees"])
        else:
            old = _softmax(margins[:, :known])
            plan = self._update_plan(labels[: len(new)], old[: len(new)].argmax(axis=1))
            for strategy in self.strategies:
                targets = strategy.soft_targets(targets, old)
        plan.pop(0, None)
        for column, trees in plan.items():
            others = np.logaddexp.reduce(np.delete(margins, column, axis=1), axis=1)
            offset, seed = margins[:, column] - others, int(rng.integers(2**31))
            booster = self.grow(x, targets[:, column], offset, int(trees), seed)
            self.stages.append(Stage(column, booster))
            if column != next(reversed(plan)):
                margins[:, column] += self.margin(booster, x)
        for strategy in self.strategies:
            strategy.remember(new, rng)

    def predict(self, samples: Samples) -> NDArray[Any]:
        return _softmax(self._margins(samples.x))

    def export(self) -> Arrays:
        return {
            "priors": self.priors,
            "columns": np.array([stage.column for stage in self.stages]),
            **{
                f"stage{number}": np.frombuffer(self.serialise(stage.booster), np.uint8)
                for number, stage in enumerate(self.stages)
            },
        }

    def restore(self, arrays: Arrays) -> None:
        self.priors = arrays["priors"]
        self.stages = [
            Stage(int(column), self.deserialise(arrays[f"stage{number}"].tobytes()))
            for number, column in enumerate(arrays["columns"])
        ]

    def _update_plan(self, labels: NDArray[Any], verdicts: NDArray[Any]) -> dict[int, float]:
        """Trees for each class of the new rows, and a few for old ones that misfire on them."""
        noisy = np.flatnonzero(np.bincount(verdicts[labels == 0]) >= _FALSE_ALARMS_TO_CORRECT)
        return dict.fromkeys(noisy.tolist(), self.options["correction_trees"]) | dict.fromkeys(
            np.unique(labels).tolist(), self.options["update_trees"]
        )

    def _margins(self, x: NDArray[np.float32]) -> NDArray[np.float64]:
        margins = np.tile(self.priors, (len(x), 1))
        for stage in self.stages:
            margins[:, stage.column] += self.margin(stage.booster, x)
        return margins


def _softmax(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
