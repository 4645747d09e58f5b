"""XGBoost (Chen and Guestrin, 2016)."""

import json
from collections.abc import Callable
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import xgboost
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.extract.frames import Records
from rplab.interrupts import uninterrupted
from rplab.learn.detectors.boosting import MAX_STEP, BoostedDetector
from rplab.learn.detectors.trees import NODE, sum_of_trees

_BINS, _FINE_BINS, _FEW_ROWS = 64, 256, 2000
"""Coarse bins are quick. With few rows, one of them can hold a large share of an attack's."""
_MANY_ROWS, _ROWS_IN_A_PART = 1 << 18, 1 << 16
_NODE_FIELDS = ("left_children", "right_children", "split_indices", "split_conditions")
_nodes_of: WeakKeyDictionary[Any, Records] = WeakKeyDictionary()


class XgboostDetector(BoostedDetector):
    """Histogram trees. ``xgboost.train`` takes soft targets, which ``XGBClassifier`` refuses."""

    def grow(
        self, x: NDArray[Any], target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        return self._trained(
            {"data": x, "label": target, "base_margin": offset}, target, trees, seed
        )

    def _grow_on(
        self, rows: Samples, target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        """Many rows are handed over in parts. That gives the same trees, and spares a copy."""
        if len(rows) < _MANY_ROWS or type(self).grow is not XgboostDetector.grow:
            return super()._grow_on(rows, target, offset, trees, seed)
        return self._trained({"data": _Parts(rows, target, offset)}, target, trees, seed)

    def _trained(self, rows: dict[str, Any], target: NDArray[Any], trees: int, seed: int) -> Any:
        bins = _BINS if len(target) > _FEW_ROWS else _FINE_BINS
        parameters = {
            "objective": "binary:logistic",
            "base_score": 0.5,
            "eta": self.options["rate"],
            "max_depth": int(self.options["depth"]),
            "max_bin": bins,
            "max_delta_step": MAX_STEP,
            "min_child_weight": 0.001,
            "gamma": self.least_gain(target),
            "nthread": self.threads,
            "seed": seed,
        }
        with uninterrupted():  # It calls back into Python, and goes on with what it didn't get.
            data = xgboost.QuantileDMatrix(**rows, max_bin=bins, nthread=self.threads)
        return xgboost.train(parameters, data, trees)

    def margin(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        if booster not in _nodes_of:
            _nodes_of[booster] = _nodes(booster)
        return sum_of_trees(_nodes_of[booster], x)

    def arranged(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asfortranarray(x)

    def contributions(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(booster.predict(xgboost.DMatrix(x), pred_contribs=True))

    def serialise(self, booster: Any) -> bytes:
        return bytes(booster.save_raw("ubj"))

    def deserialise(self, data: bytes) -> Any:
        return xgboost.Booster({"nthread": self.threads}, model_file=bytearray(data))


class _Parts(xgboost.DataIter):
    def __init__(self, rows: Samples, target: NDArray[Any], offset: NDArray[Any]) -> None:
        super().__init__()
        self._rows, self._target, self._offset, self._done = rows, target, offset, 0

    def reset(self) -> None:
        self._done = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        own = slice(self._done, self._done + _ROWS_IN_A_PART)
        if part := self._rows.take(own):
            input_data(data=part.x, label=self._target[own], base_margin=self._offset[own])
            self._done += len(part)
        return bool(part)


def _nodes(booster: Any) -> Records:
    """XGBoost numbers each node after its parent, so each tree is turned round."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    nodes = []
    for tree in trees:
        fields = (tree[name] for name in _NODE_FIELDS)
        nodes += reversed([*zip(count(), *fields)])
    return np.array(nodes, NODE)
