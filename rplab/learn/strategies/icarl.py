"""Incremental classifier and representation learning, iCaRL (Rebuffi et al., 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.memory import at_random
from rplab.learn.network import Network
from rplab.learn.rows import Rows
from rplab.learn.strategies.distillation import Distillation

_POOL_PER_EXEMPLAR, _LEAST_POOL = 4, 2000


@dataclass(eq=False)
class Icarl(Distillation):
    """Trains on new ∪ M with distillation, fills M by herding, and answers by the nearest mean.

    With φ the network's last hidden layer at unit length, a row's class is argmin_c ‖φ(x) − μ_c‖,
    where μ_c is the mean φ of that class's exemplars, at unit length too.

    The paper's losses are a sigmoid's for each class, and ours the softmax's of ``Distillation``.
    It shares the memory equally between classes, and shortens an old class's list. We use the
    balanced memory, and herd an old class again among its exemplars. Until every class has an
    exemplar, the output layer answers.
    """

    needs_gradients = True
    keeps_rows = True
    candidates = ({"strength": 0.2}, {"strength": 4.0})

    strength: float = 1.0

    def training_rows(self, new: Rows) -> Rows:
        return self.memory.joined(new)

    def remember(self, new: Rows, rng: np.random.Generator) -> None:
        """Herding needs the network, and so waits for ``after_task``."""

    def after_task(self, network: Network, new: Rows, rng: np.random.Generator) -> None:
        def herded(rows: Rows, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
            points = network.embedding(rows)
            pool = at_random(rows, max(_POOL_PER_EXEMPLAR * count, _LEAST_POOL), rng)
            return pool[herd(points[pool], points.mean(axis=0), count)]

        super().after_task(network, new, rng)
        self.memory.add(new, rng, herded)
        labels, classes = network.labels(self.memory.rows), int(self.state["classes"][0])
        if len(np.unique(labels)) == classes:
            network.set_class_means(self.memory.rows)


def herd(points: NDArray[Any], mean: NDArray[Any], count: int) -> NDArray[np.int64]:
    """``count`` different points, each the one that brings the chosen ones' mean nearest ``mean``.

    With d the sum of the chosen points' offsets from ``mean``, the next offset u minimises
    ‖d + u‖², and so ½ ‖u‖² + uᵀd.
    """
    offsets = points - mean
    cost, drift = (offsets**2).sum(axis=1) / 2, np.zeros_like(mean)
    chosen = np.empty(count, np.int64)
    for turn in range(count):
        chosen[turn] = best = np.argmin(cost + offsets @ drift)
        cost[best] = np.inf
        drift += offsets[best]
    return chosen
