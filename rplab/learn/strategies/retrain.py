"""Full retraining, the reference that incremental strategies are measured against."""

import sys
from dataclasses import dataclass

from rplab.learn.memory import ExemplarMemory
from rplab.learn.strategies.replay import Replay


@dataclass(eq=False)
class Retrain(Replay):
    """Keep every row, and train a new model on all of them. Also called joint training."""

    restarts = True

    def __post_init__(self) -> None:
        self.memory = ExemplarMemory(sys.maxsize)
