"""XGBoost (Chen and Guestrin, 2016)."""

from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from rplab.interrupts import uninterrupted
from rplab.learn.detectors.boosting import MAX_STEP, BoostedDetector

_BINS, _FINE_BINS, _FEW_ROWS = 64, 256, 2000
"""Coarse bins are quick. With few rows, one of them can hold a large share of an attack's."""


class XgboostDetector(BoostedDetector):
    """Histogram trees. ``xgboost.train`` takes soft targets, which ``XGBClassifier`` refuses."""

    def grow(
        self, x: NDArray[Any], target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        bins = _BINS if len(x) > _FEW_ROWS else _FINE_BINS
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
            data = xgboost.QuantileDMatrix(
                x, target, base_margin=offset, max_bin=bins, nthread=self.threads
            )
        return xgboost.train(parameters, data, trees)

    def margin(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(booster.inplace_predict(x, predict_type="margin"))

    def contributions(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(booster.predict(xgboost.DMatrix(x), pred_contribs=True))

    def serialise(self, booster: Any) -> bytes:
        return bytes(booster.save_raw("ubj"))

    def deserialise(self, data: bytes) -> Any:
        return xgboost.Booster({"nthread": self.threads}, model_file=bytearray(data))
