"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.penalty import Penalty, sampled_chunks


@dataclass(eq=False)
class Ewc(Penalty):
    """Ω is the diagonal Fisher information of the verdict, attack or benign, taken per sample.

    F = mean_x Σ_y p(y|x) (∂ log p(y|x) / ∂θ)², which for two outcomes is mean_x p (1 − p) (∂m/∂θ)²
    with m the log-odds. Libraries that square a batch's mean gradient need another λ.
    """

    candidates = ({"strength": 1000}, {"strength": 100000})

    strength: float = 100.0
    samples: int = 512

    def importance(self, network: Network, rows: Rows, rng: np.random.Generator) -> NDArray[Any]:
        total = 0.0
        for chunk in sampled_chunks(rows, self.samples, rng):
            attack = network.score(chunk)
            slopes = network.jacobian(partial(_log_odds, network, chunk))
            total += network.ops.sum(network.tensor(attack * (1 - attack))[:, None] * slopes**2, 0)
        return network.numpy(total / min(self.samples, len(rows)))


def _log_odds(network: Network, rows: Rows) -> Tensor:
    logits = network.logits(rows)
    return network.ops.logsumexp(logits[:, 1:], 1) - logits[:, 0]
