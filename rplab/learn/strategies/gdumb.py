"""Greedy sampler and dumb learner, GDumb (Prabhu, Torr and Dokania, 2020)."""

from dataclasses import dataclass

import numpy as np

from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Strategy


@dataclass(eq=False)
class GreedyDumb(Strategy):
    """Puts a task's rows into the memory first, and trains a new model on the memory alone.

    The paper balances classes greedily, and so takes no more rows of a class that has its share.
    Ours is the balanced memory of the other strategies, in which a new domain of an old class gets
    its place too. There is no CutMix. Where the memory is too small to hold both a benign row and
    an attack row, the new model learns from the task's own rows.
    """

    needs_gradients = False
    keeps_rows = True
    restarts = True

    def epoch_rows(self, new: int) -> int:
        return min(self.memory.size, new + self.stored_rows) if self._has_room else new

    def prepare(self, new: Rows, rng: np.random.Generator) -> None:
        self.memory.add(new, rng)

    def training_rows(self, new: Rows) -> Rows:
        return self.memory.rows if self._has_room else new

    def remember(self, new: Rows, rng: np.random.Generator) -> None:
        """``prepare`` has stored the exemplars."""

    @property
    def _has_room(self) -> bool:
        return self.memory.size > 1
