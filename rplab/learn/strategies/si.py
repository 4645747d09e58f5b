"""Synaptic intelligence (Zenke, Poole and Ganguli, 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch
from rplab.learn.strategies.penalty import Penalty


@dataclass(eq=False)
class SynapticIntelligence(Penalty):
    """Ω = ω / ((θ_end − θ_start)² + ξ), where ω = −Σ g Δθ over the task's steps.

    g is the gradient before this penalty is added, so ω is each weight's part in lowering the loss.
    A negative ω counts as 0, since it would push the weight away. The paper's c is λ/2.
    """

    candidates = ({"strength": 10}, {"strength": 0.1})

    strength: float = 1.0
    damping: float = 0.1

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        super().before_task(network, rows, rng)
        self._start = network.weights()
        self._path = 0 * self._start

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        self._before, self._gradient = network.weights(), gradient
        return super().adjust_gradient(network, batch, gradient, rng)

    def after_step(self, network: Network, batch: Minibatch, rng: np.random.Generator) -> None:
        self._path = self._path - self._gradient * (network.weights() - self._before)

    def importance(self, network: Network, rows: Rows, rng: np.random.Generator) -> NDArray[Any]:
        travelled = (network.weights() - self._start) ** 2
        return network.numpy(self._path / (travelled + self.damping)).clip(min=0)
