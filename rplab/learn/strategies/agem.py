"""Averaged gradient episodic memory, A-GEM (Chaudhry et al., 2019)."""

from dataclasses import dataclass

import numpy as np

from rplab.learn.memory import at_random
from rplab.learn.network import Network, Tensor
from rplab.learn.strategies.base import Minibatch, Strategy
from rplab.learn.strategies.gem import loss_gradient


@dataclass(eq=False)
class AveragedGem(Strategy):
    """Where gᵀr < 0, turns the gradient g into g − (gᵀr / rᵀr) r.

    r is the gradient on ``draw`` exemplars of all old tasks. The result is the nearest gradient to
    g that doesn't raise their loss, to first order. The paper steps by plain SGD. Our optimisers
    rescale each weight's step, so the guarantee holds for the gradient, and not for the step.
    """

    keeps_rows = True
    candidates = ({"draw": 64}, {"draw": 1024})

    draw: int = 256

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        if not len(self.memory):
            return gradient
        exemplars = self.memory.rows
        reference = loss_gradient(network, exemplars.take(at_random(exemplars, self.draw, rng)))
        agreement, length = (float(network.ops.sum(v * reference)) for v in (gradient, reference))
        return gradient - agreement / length * reference if agreement < 0 < length else gradient
