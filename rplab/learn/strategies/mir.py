"""Maximally interfered retrieval, MIR (Aljundi et al., 2019)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from rplab.learn.memory import at_random
from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy
from rplab.learn.strategies.gem import loss_gradient


@dataclass(eq=False)
class InterferedRetrieval(Strategy):
    """Replays the exemplars whose loss the next step would raise most.

    Of ``pool`` random exemplars, it takes the ``share`` with the highest ℓ(θ − α g) − ℓ(θ), where g
    is the new batch's gradient, and adds the gradient of their cross-entropy. That is the paper's
    criterion MI-1, with its share of 10 in 50. The virtual step is plain SGD at ``virtual_rate``,
    whatever the optimiser.
    """

    keeps_rows = True
    candidates = ({"share": 0.5}, {"share": 0.8})

    pool: int = 512
    share: float = 0.2
    virtual_rate: float = 0.05

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        if not len(self.memory):
            return gradient
        pool = self.memory.rows.take(at_random(self.memory.rows, self.pool, rng))
        weights, before = network.weights(), _losses(network, pool)
        network.assign(weights - self.virtual_rate * gradient)
        rise = _losses(network, pool) - before
        network.assign(weights)
        worst = np.argsort(-rise, kind="stable")[: max(round(self.share * len(pool)), 1)]
        return gradient + loss_gradient(network, pool.take(worst))


def _losses(network: Network, rows: Rows) -> NDArray[np.float64]:
    log_p = log_softmax(network.numpy(network.predict(rows)).astype(np.float64), axis=1)
    return np.asarray(-log_p[np.arange(len(rows)), network.labels(rows)])
