"""Memory aware synapses (Aljundi et al., 2018)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.penalty import Penalty, sampled_chunks


@dataclass(eq=False)
class MemoryAwareSynapses(Penalty):
    """Ω = mean_x |∂‖logits(x)‖² / ∂θ|, per sample and without labels. The paper's λ is our λ/2.

    Tasks blend as Ω ← α Ω + (1 − α) Ω_new.
    """

    candidates = ({"strength": 0.1}, {"strength": 0.001})

    strength: float = 0.01
    alpha: float = 0.5
    samples: int = 512

    def importance(self, network: Network, rows: Rows, rng: np.random.Generator) -> NDArray[Any]:
        total = 0.0
        for chunk in sampled_chunks(rows, self.samples, rng):
            slopes = network.jacobian(partial(_squared_norm, network, chunk))
            total += network.ops.sum(network.ops.abs(slopes), 0)
        return network.numpy(total / min(self.samples, len(rows)))

    def accumulate(self, earlier: NDArray[Any], latest: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.alpha * earlier + (1 - self.alpha) * latest)


def _squared_norm(network: Network, rows: Rows) -> Tensor:
    return network.ops.sum(network.logits(rows) ** 2, 1)
