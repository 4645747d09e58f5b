"""CatBoost (Prokhorenkova et al., 2018)."""

import tempfile
from pathlib import Path
from typing import Any

import catboost
import numpy as np
from numpy.typing import NDArray

from rplab.learn.detectors.boosting import BoostedDetector


class CatboostDetector(BoostedDetector):
    """Symmetric trees, under ``CrossEntropy``, the loss that takes soft targets."""

    def grow(
        self, x: NDArray[Any], target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        booster = catboost.CatBoost(
            {
                "loss_function": "CrossEntropy",
                "iterations": trees,
                "learning_rate": self.options["rate"],
                "depth": int(self.options["depth"]),
                "border_count": 63,
                "leaf_estimation_iterations": 1,
                "l2_leaf_reg": 1 + self.least_gain(target),  # It has no threshold on the gain.
                "allow_const_label": True,
                "allow_writing_files": False,
                "logging_level": "Silent",
                "random_seed": seed,
                "thread_count": self.threads or -1,
            }
        )
        return booster.fit(catboost.Pool(np.asfortranarray(x), target, baseline=offset))

    def margin(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        columns = np.asfortranarray(x)  # CatBoost copies row-major data value by value.
        return np.asarray(booster.predict(columns, thread_count=self.threads or -1))

    def contributions(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        rows, threads = catboost.Pool(x), self.threads or -1
        return np.asarray(booster.get_feature_importance(rows, "ShapValues", thread_count=threads))

    def serialise(self, booster: Any) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            try:
                booster.save_model(path := Path(folder, "model.cbm"))
            except catboost.CatBoostError as error:
                raise OSError(f"CatBoost can't write its temporary file: {error}") from error
            return path.read_bytes()

    def deserialise(self, data: bytes) -> Any:
        return catboost.CatBoost().load_model(blob=data)
