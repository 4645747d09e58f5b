"""L2-SP: weight decay towards the starting point (Li, Grandvalet and Davoine, 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.network import Network
from rplab.learn.rows import Rows
from rplab.learn.strategies.penalty import Penalty


@dataclass(eq=False)
class L2sp(Penalty):
    """Ω = 1: every weight is held equally firmly, however many tasks there were."""

    candidates = ({"strength": 0.1}, {"strength": 1})

    strength: float = 0.01

    def importance(self, network: Network, rows: Rows, rng: np.random.Generator) -> NDArray[Any]:
        return np.ones(len(network.weights()), np.float32)

    def accumulate(self, earlier: NDArray[Any], latest: NDArray[Any]) -> NDArray[Any]:
        return latest
