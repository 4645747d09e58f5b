"""LightGBM (Ke et al., 2017)."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.detectors.base import DetectorSettings
from rplab.learn.detectors.boosting import MAX_STEP, BoostedDetector


class LightgbmDetector(BoostedDetector):
    """Leaf-wise trees, under ``cross_entropy``: ``binary`` would read any soft target as 1."""

    def __init__(self, settings: DetectorSettings | None = None) -> None:
        """Load the library only now: on macOS, it mustn't join PyTorch in a study's own process."""
        super().__init__(settings)
        import_module("lightgbm")

    def grow(
        self, x: NDArray[Any], target: NDArray[Any], offset: NDArray[Any], trees: int, seed: int
    ) -> Any:
        import lightgbm

        parameters = {
            "objective": "cross_entropy",
            "boost_from_average": False,
            "learning_rate": self.options["rate"],
            "max_depth": int(self.options["depth"]),
            "max_bin": 63,
            "min_gain_to_split": self.least_gain(target),
            "lambda_l2": 1.0,
            "min_data_in_leaf": 0,  # It would be estimated from the curvature.
            "max_delta_step": MAX_STEP,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": self.threads,
            "seed": seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(x, target, init_score=offset)
        return lightgbm.train(parameters, data, trees)

    def margin(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(booster.predict(x, raw_score=True, num_threads=self.threads))

    def contributions(self, booster: Any, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(booster.predict(x, pred_contrib=True, num_threads=self.threads))

    def serialise(self, booster: Any) -> bytes:
        return str(booster.model_to_string()).encode()

    def deserialise(self, data: bytes) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=data.decode())
