"""Knowledge distillation from the model as it was before the update (Hinton et al., 2015)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy


@dataclass(eq=False)
class Distillation(Strategy):
    """Adds λ T² KL(softmax(z_old / T) ‖ softmax(z_new / T)), over the old model's classes.

    Rows that the old model gets wrong are left out, a new attack's among them. They are what the
    update is for, and imitating the old answer there would only cancel their cross-entropy.

    Trees have no second loss to add. They fit (y + λ p_old) / (1 + λ) on the rows that the old
    model gets right, which has the same gradient at T = 1.
    """

    needs_gradients = False

    candidates = ({"strength": 8.0}, {"strength": 1.0})

    strength: float = 0.5
    temperature: float = 2.0

    def take_over(self, classes: int) -> None:
        self.state["classes"] = np.array([classes])

    def soft_targets(
        self, targets: NDArray[np.float64], old: Callable[[], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        teacher = old()
        teacher = np.pad(teacher, ((0, 0), (0, targets.shape[1] - teacher.shape[1])))
        right = teacher.argmax(axis=1) == targets.argmax(axis=1)
        blend = (targets + self.strength * teacher) / (1 + self.strength)
        return np.where(right[:, None], blend, targets)

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        if "classes" not in self.state:
            return
        classes, labels = int(self.state["classes"][0]), network.labels(rows)
        old = network.numpy(network.predict(rows))[:, :classes]
        taught = old.argmax(axis=1) == labels
        self._log_teacher = log_softmax(old / self.temperature, axis=1)
        self._teacher = np.exp(self._log_teacher) * taught[:, None]

    def extra_loss(
        self, network: Network, batch: Minibatch, logits: Tensor, rng: np.random.Generator
    ) -> Tensor:
        if "classes" not in self.state:
            return 0.0
        teacher = network.tensor(self._teacher[batch.index])
        student = network.ops.log_softmax(logits[:, : teacher.shape[1]] / self.temperature, 1)
        log_ratio = network.tensor(self._log_teacher[batch.index]) - student
        divergence = network.ops.sum(teacher * log_ratio) / len(batch.rows)
        return self.strength * self.temperature**2 * divergence

    def after_task(self, network: Network, new: Rows, rng: np.random.Generator) -> None:
        self.take_over(network.predict(new.take(np.arange(1))).shape[1])
