"""The hooks of a strategy. They are called in the order they stand here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rplab.learn.memory import ExemplarMemory
from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows


@dataclass(frozen=True)
class Minibatch:
    """The rows of one step, and their positions among the task's training rows."""

    rows: Rows
    index: NDArray[np.int64]


@dataclass(eq=False)
class Strategy:
    """Changes nothing until a subclass overrides a hook. Its own fields are its settings.

    Trees learn through only ``prepare``, ``training_rows``, ``soft_targets`` and ``remember``. What
    must outlast a task belongs in ``memory`` or ``state``, which are saved with a model.
    """

    needs_gradients: ClassVar[bool] = True
    """False if the strategy also applies to trees."""
    keeps_rows: ClassVar[bool] = False
    """True if it fills ``memory``."""
    keeps_statistics: ClassVar[bool] = False
    """True if it rehearses old tasks from ``state``, and so can't join a model later."""
    restarts: ClassVar[bool] = False
    """True if each task is to be learned by a new model."""
    regrows: ClassVar[bool] = False
    """True if that holds only for models without gradients, while a network carries on."""
    candidates: ClassVar[Sequence[Mapping[str, float]]] = ()
    """Changes to its fields for the benchmark's tuning to try, the most promising first."""

    memory: ExemplarMemory = field(default_factory=lambda: ExemplarMemory(500), kw_only=True)
    state: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    @property
    def stored_rows(self) -> int:
        """How many rows of earlier tasks it holds."""
        return len(self.memory)

    def take_over(self, classes: int) -> None:
        """Join a model that has already learned so many classes under other strategies."""

    def epoch_rows(self, new: int) -> int:
        """How many rows it will draw on, with so many new ones. That sets a network's batches."""
        return new + self.stored_rows

    def prepare(self, new: Rows, rng: np.random.Generator) -> None:
        """Make any random choices that ``training_rows`` needs."""

    def training_rows(self, new: Rows) -> Rows:
        """The rows to train on."""
        return new

    def soft_targets(
        self, targets: NDArray[np.float64], old: Callable[[], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """P(benign) and P(attack) for an update's trees to fit. ``old()`` gives the old model's."""
        return targets

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        """Prepare, while the network still has its old weights."""

    def extra_loss(
        self, network: Network, batch: Minibatch, logits: Tensor, rng: np.random.Generator
    ) -> Tensor:
        """A term to add to the batch's cross-entropy."""
        return 0.0

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        """The flat gradient that the optimiser gets."""
        return gradient

    def after_step(self, network: Network, batch: Minibatch, rng: np.random.Generator) -> None:
        """Take note of the step."""

    def remember(self, new: Rows, rng: np.random.Generator) -> None:
        """Store exemplars of the task just learned."""
        if self.keeps_rows:
            self.memory.add(new, rng)

    def after_task(self, network: Network, new: Rows, rng: np.random.Generator) -> None:
        """Take note of the trained network, which is in evaluation mode."""


class WarmStart(Strategy):
    """Carry on from the old model with the new rows alone, also called fine-tuning."""

    needs_gradients = False
