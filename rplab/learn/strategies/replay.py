"""Replay: train on the new rows together with exemplars of the old ones."""

from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Strategy


class Replay(Strategy):
    """The loss is taken over new ∪ M, where M is a bounded, balanced memory."""

    needs_gradients = False
    keeps_rows = True

    def training_rows(self, new: Rows) -> Rows:
        return self.memory.joined(new)
