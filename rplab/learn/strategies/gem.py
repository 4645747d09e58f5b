"""Gradient episodic memory (Lopez-Paz and Ranzato, 2017)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy

_RIDGE = 1e-3


@dataclass(eq=False)
class Gem(Strategy):
    """Turns any gradient g that would raise an old task's loss into g + Gᵀv.

    The rows of G are the gradients on each old task's exemplars (at most `draw` of them a step),
    and v minimises ½ vᵀ(GGᵀ + 0.001 I)v + (Gg)ᵀv subject to v ≥ margin.
    """

    keeps_rows = True
    candidates = ({"margin": 0.1}, {"margin": 1})

    margin: float = 0.5
    draw: int = 256

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        if not len(self.memory):
            return gradient
        slopes = []
        for task in np.unique(self.memory.task):
            index = rng.permutation(np.flatnonzero(self.memory.task == task))[: self.draw]
            slopes.append(network.numpy(loss_gradient(network, self.memory.rows.take(index))))
        return network.tensor(project(network.numpy(gradient), np.stack(slopes), self.margin))


def loss_gradient(network: Network, rows: Rows) -> Tensor:
    """The flat gradient of the cross-entropy on `rows`."""
    return network.gradient(lambda: network.cross_entropy(network.logits(rows), rows))[1]


def project(
    gradient: NDArray[np.float32], old: NDArray[np.float32], margin: float
) -> NDArray[np.float32]:
    """Solve GEM's quadratic programme for g (weights,) and G (tasks, weights)."""
    from scipy.optimize import nnls

    agreement = old @ gradient
    if (agreement >= 0).all():
        return gradient
    # With GGᵀ + 0.001 I = LLᵀ and v = margin + u, this is least squares in u ≥ 0.
    precise = old.astype(np.float64)
    lower = np.linalg.cholesky(precise @ precise.T + _RIDGE * np.eye(len(old)))
    least = np.full(len(old), margin)
    excess, _ = nnls(lower.T, -np.linalg.solve(lower, agreement) - lower.T @ least)
    return np.asarray(gradient + (least + excess) @ precise, dtype=np.float32)
