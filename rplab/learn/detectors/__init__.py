"""The detector families. Each loads its framework only when it is asked for."""

from typing import TYPE_CHECKING

from rplab.registry import Registry

if TYPE_CHECKING:
    from rplab.learn.detectors.base import Detector

DETECTORS: "Registry[type[Detector]]" = Registry(
    "model",
    {
        "xgboost": "rplab.learn.detectors.xgboost:XgboostDetector",
        "lightgbm": "rplab.learn.detectors.lightgbm:LightgbmDetector",
        "catboost": "rplab.learn.detectors.catboost:CatboostDetector",
        "dnn": "rplab.learn.detectors.dnn:DnnDetector",
        "gnn": "rplab.learn.detectors.graphsage:GraphSageDetector",
    },
)
