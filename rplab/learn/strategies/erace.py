"""Experience replay with an asymmetric cross-entropy, ER-ACE (Caccia et al., 2022)."""

from dataclasses import dataclass

import numpy as np

from rplab.learn.memory import at_random
from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy

_MASKED = -1e9


@dataclass(eq=False)
class AsymmetricReplay(Strategy):
    """The loss is CE(new rows, over the task's classes C) + β CE(exemplars, over all classes).

    So new rows never push down the logit of an old attack. Restricting the softmax to C adds
    log Σ_{c ∈ C} softmax(z)_c to the usual cross-entropy.

    The paper has β = 1, and takes C from each batch. We take it from the task, as a rare attack is
    missing from many batches. A task of one class isn't masked, since its loss would be 0.
    """

    keeps_rows = True
    candidates = ({"beta": 0.3}, {"beta": 3})

    beta: float = 1.0
    draw: int = 256

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        self._present = np.unique(network.labels(rows))

    def extra_loss(
        self, network: Network, batch: Minibatch, logits: Tensor, rng: np.random.Generator
    ) -> Tensor:
        loss, ops, classes = 0.0, network.ops, logits.shape[1]
        if 1 < len(self._present) < classes:
            mask = np.where(np.isin(np.arange(classes), self._present), 0, _MASKED)
            within = ops.logsumexp(logits + network.tensor(mask), 1)
            loss = ops.mean(within - ops.logsumexp(logits, 1))
        if not len(self.memory):
            return loss
        rows = self.memory.rows.take(at_random(self.memory.rows, self.draw, rng))
        return loss + self.beta * network.cross_entropy(network.logits(rows), rows)
