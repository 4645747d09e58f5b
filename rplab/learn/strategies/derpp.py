"""Dark experience replay, DER++ (Buzzega et al., 2020)."""

from dataclasses import dataclass

import numpy as np

from rplab.learn.memory import at_random
from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy


@dataclass(eq=False)
class DarkReplay(Strategy):
    """Adds α MSE(logits, stored logits) + β CE, each on its own draw from the memory.

    The paper fills a reservoir during training. We fill the balanced memory at the end of a task,
    so rare attacks keep their place and the stored logits are those of the trained model.
    """

    keeps_rows = True
    candidates = ({"beta": 1}, {"beta": 3})

    alpha: float = 0.3
    beta: float = 0.5
    draw: int = 256

    def extra_loss(
        self, network: Network, batch: Minibatch, logits: Tensor, rng: np.random.Generator
    ) -> Tensor:
        if not len(self.memory):
            return 0.0
        first, second = (at_random(self.memory.rows, self.draw, rng) for _ in range(2))
        stored = self.state["logits"][first]
        known = ~np.isnan(stored)
        now = network.logits(self.memory.rows.take(first))[:, : stored.shape[1]]
        drift = (now - network.tensor(np.nan_to_num(stored))) * network.tensor(known)
        rows = self.memory.rows.take(second)
        replayed = network.cross_entropy(network.logits(rows), rows)
        return self.alpha * network.ops.sum(drift**2) / int(known.sum()) + self.beta * replayed

    def remember(self, new: Rows, rng: np.random.Generator) -> None:
        self._kept = self.memory.add(new, rng)

    def after_task(self, network: Network, new: Rows, rng: np.random.Generator) -> None:
        if not len(self.memory):
            return
        logits = network.numpy(network.predict(self.memory.rows)).copy()
        old = self._kept >= len(new)
        if old.any():
            earlier = self.state["logits"][self._kept[old] - len(new)]
            logits[old] = np.nan  # An old exemplar has no logit for a class that came after it.
            logits[old, : earlier.shape[1]] = earlier
        self.state["logits"] = logits
