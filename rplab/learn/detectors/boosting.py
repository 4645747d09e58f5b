"""What XGBoost, LightGBM and CatBoost share: a first model, and boosting on from all of it.

No library can append a class to a trained booster, and each resets something when it continues
one. So a model is a list of stages, each a binary booster that adds to one class's margin z, and
P(benign) = softmax(z)_0.

A new model has a stage for each attack: its log-odds against benign, fitted on those two classes
alone (Begg and Gray, 1984). Were other attacks among its negative rows, a class would learn to
expect none of their symptoms, and an attacker with some of both would pass as benign.

An update is one stage on the benign margin. It starts from the whole old model's log-odds, and
boosts the loss of the verdict, so it both learns what the old trees miss and takes back their false
alarms. With one class for all attacks, that is ordinary continued boosting.

Telling attacks apart is left to naming stages, which see only attack rows and share out P(attack)
without changing it.
"""

import math
import os
import sys
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn.detectors.base import Arrays, Detector

MAX_STEP = 4.0
"""Bounds a leaf's Newton step. Where the old trees are sure and wrong the curvature is nearly 0, so
the libraries' defaults would either refuse to split or overshoot without limit."""

DEEP_TREES = {"trees": 100, "depth": 5, "rate": 0.15, "gain": 0}
"""Options for data of many independent rows, such as flows, which the defaults would underfit."""

_SURE = 0.9
"""An update defends the attack exemplars that the model has ever scored so high. The others
resemble benign rows, and would hold up the very false alarms that it is given to remove."""
_NO_SAY = -100.0  # The prior of a class that an update brings: the verdict doesn't use its margin.
_PLAINLY_BENIGN = 0.99
_ROWS_FOR_FULL_GAIN = 2000
_ROWS_PER_NAME = 400


@dataclass(frozen=True)
class Stage:
    """A booster, and the class whose margin it adds to: for the verdict, or for the name."""

    column: int
    naming: bool
    booster: Any


class BoostedDetector(Detector):
    """A library supplies ``grow``, ``margin``, ``serialise`` and ``deserialise``.

    The trees are shallow. One attacker's windows are nearly copies of each other, so a dozen runs
    are a dozen examples, and deeper trees learn those attackers' surroundings by heart.
    """

    defaults: ClassVar[Mapping[str, float]] = {
        "trees": 30,  # For each attack among the rows being learned.
        "update_share": 2 / 3,  # An update grows this share of them.
        "small_trees": 15,  # For naming.
        "depth": 2,
        "rate": 0.3,
        "gain": 20,  # The least that a split must gain, given 2,000 rows of each class or more.
    }
    candidates = ({"trees": 60, "depth": 4, "gain": 5}, {"depth": 3})
    stages: list[Stage]
    priors: NDArray[np.float64]
    """Each class's margin before any trees: in a new model, its log-odds against benign."""
    anchored = False
    """True if an update holds the exemplars at their old scores, rather than fit their labels.

    Where the model is unsure of many, fitting the benign ones while it leaves out those of attacks
    tilts it towards benign, whatever the new rows are.
    """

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

    def arranged(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        """The same rows, laid out as ``margin`` reads them fastest."""
        return x

    def contributions(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        """The library's SHAP values of ``margin``, and a last column for its mean. Or else NaN."""
        return np.full((len(x), x.shape[1] + 1), np.nan)

    def shap_values(self, samples: Samples) -> NDArray[np.float64]:
        """What each feature, with its summaries, adds to each margin: (rows, classes, features)."""
        x = self._as_read(samples).x
        values = np.zeros((len(x), self.classes, x.shape[1]))
        for stage in self.stages:
            if not stage.naming:
                values[:, stage.column] += self.contributions(stage.booster, x)[:, :-1]
        return np.asarray(values.reshape(*values.shape[:2], -1, len(self.features)).sum(axis=2))

    @property
    def threads(self) -> int:
        """The limit that parallel jobs set, which CatBoost wouldn't look for. 0 means none."""
        if sys.platform == "darwin" and "torch" in sys.modules:
            return 1  # A second thread would crash between PyTorch's OpenMP library and ours.
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return int(limit) if limit.isdecimal() else 0

    def least_gain(self, target: NDArray[Any]) -> float:
        """The ``gain`` option, lowered for a stage with few rows of a class to gain it from."""
        fewer = float(min(target.sum(), len(target) - target.sum()))
        return self.options["gain"] * min(1.0, fewer / _ROWS_FOR_FULL_GAIN)

    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        rows = self.training_rows(new)
        labels = self.labels(rows)
        attacks = np.setdiff1d(labels if afresh else labels[: len(new)], [0]).tolist()
        if afresh:
            self._start(rows, labels, attacks, rng)
        else:
            trees = math.ceil(self.options["trees"] * self.options["update_share"])
            trees *= max(1, len(attacks))
            self._correct(rows, len(new), trees, rng)
        self._learn_names(rows, labels, attacks, rng)

    def predict(self, samples: Samples) -> NDArray[Any]:
        x = samples.x
        probabilities = _softmax(self._margins(x, naming=False))
        if self.classes > 2:
            # Naming costs time, and is beside the point for a row that is plainly benign.
            suspect = np.flatnonzero(probabilities[:, 0] < _PLAINLY_BENIGN)
            shares = _softmax(self._margins(x[suspect], naming=True)[:, 1:])
            probabilities[suspect, 1:] = (1 - probabilities[suspect, :1]) * shares
        return probabilities

    def export(self) -> Arrays:
        return {
            "priors": self.priors,
            "roles": np.array([(stage.column, stage.naming) for stage in self.stages]),
            **{
                f"stage{number}": np.frombuffer(self.serialise(stage.booster), np.uint8)
                for number, stage in enumerate(self.stages)
            },
        }

    def restore(self, arrays: Arrays) -> None:
        self.priors = arrays["priors"]
        self.stages = [
            Stage(column, bool(naming), self.deserialise(arrays[f"stage{number}"].tobytes()))
            for number, (column, naming) in enumerate(arrays["roles"].tolist())
        ]

    def _grow_on(
        self, rows: Samples, target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        return self.grow(rows.x, target, offset, trees, seed)

    def _start(
        self, rows: Samples, labels: NDArray[Any], attacks: list[int], rng: np.random.Generator
    ) -> None:
        counts = np.bincount(labels, minlength=self.classes).clip(min=1)
        self.stages, self.priors = [], np.log(counts / counts[0])
        for column in attacks:
            own = (labels == 0) | (labels == column)
            target = (labels[own] == column).astype(float)
            offset, seed = np.full(len(target), self.priors[column]), int(rng.integers(2**31))
            booster = self._grow_on(
                rows.take(own), target, offset, int(self.options["trees"]), seed
            )
            self.stages.append(Stage(column, False, booster))

    def _correct(self, rows: Samples, new: int, trees: int, rng: np.random.Generator) -> None:
        """Boost on from the old verdict. The first ``new`` rows are new, and the rest exemplars."""
        benign_odds, lowest_odds = np.hstack([self._benign_odds(x) for x in rows.pieces()])
        old, targets = _softmax(np.c_[benign_odds, np.zeros(len(rows))]), np.eye(2)[rows.y]
        for strategy in self.strategies:
            targets = strategy.soft_targets(targets, lambda: old)
        if self.anchored:
            targets = np.r_[targets[:new], old[new:]]
        kept = (rows.y == 0) | (lowest_odds <= math.log(1 / _SURE - 1))
        kept[:new] = True
        seed = int(rng.integers(2**31))
        booster = self._grow_on(rows.take(kept), targets[kept, 0], benign_odds[kept], trees, seed)
        self.stages.append(Stage(0, False, booster))
        self.priors = np.r_[self.priors, np.full(self.classes - len(self.priors), _NO_SAY)]

    def _benign_odds(self, x: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The log-odds of benign now, and the lowest that they were before or after any update."""
        margins, lowest = np.tile(self.priors, (len(x), 1)), np.full(len(x), np.inf)
        x = self.arranged(x)

        def odds() -> NDArray[np.float64]:
            return np.asarray(margins[:, 0] - np.logaddexp.reduce(margins[:, 1:], axis=1))

        for stage in self.stages:
            if not stage.naming:
                if stage.column == 0:
                    lowest = np.minimum(lowest, odds())
                margins[:, stage.column] += self.margin(stage.booster, x)
        now = odds()
        return now, np.minimum(lowest, now)

    def _learn_names(
        self, rows: Samples, labels: NDArray[Any], attacks: list[int], rng: np.random.Generator
    ) -> None:
        """Descend the cross-entropy of the names: p_c = σ(n_c − log Σ_{k≠c} e^n_k), by class."""
        groups = [np.flatnonzero(labels == column) for column in np.setdiff1d(labels, [0])]
        if len(groups) < 2:
            return
        some = np.concatenate([rng.permutation(group)[:_ROWS_PER_NAME] for group in groups])
        x, labels = rows.take(some).x, labels[some]
        margins, trees = self._margins(x, naming=True), int(self.options["small_trees"])
        for column in attacks:
            others = np.logaddexp.reduce(np.delete(margins, [0, column], axis=1), axis=1)
            target, offset = (labels == column).astype(float), margins[:, column] - others
            booster = self.grow(x, target, offset, trees, int(rng.integers(2**31)))
            self.stages.append(Stage(column, True, booster))
            margins[:, column] += self.margin(booster, x)

    def _margins(self, x: NDArray[np.float32], naming: bool) -> NDArray[np.float64]:
        margins = np.tile(0 * self.priors if naming else self.priors, (len(x), 1))
        x, margins = self.arranged(x), np.asfortranarray(margins)
        for stage in self.stages:
            if stage.naming == naming and len(x):
                margins[:, stage.column] += self.margin(stage.booster, x)
        return margins


def _softmax(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    odds = np.exp(margins - margins.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
