"""What the DNN and GraphSAGE share: scaling, the growing output layer, and the update.

The default update is Eq. 2 of the RPL paper: L = CE(new ∪ M) + λ L_KD + γ L_EWC.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn.detectors.base import MAX_ATTACKS, Arrays, Detector
from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy
from rplab.learn.training import Schedule, learn_task

OUTPUTS = MAX_ATTACKS + 1
"""Output units in a network. Only the first ``classes`` are read, and the others stay at zero. So
a new class adds a unit without changing the shape of what the strategies remember."""

_MIN_STEPS = 16  # In an epoch. Small data gets small batches.
_MIN_UPDATE_STEPS = 96  # In all. Small data gets more epochs, or a new attack may go unlearned.
_FEW_ROWS = 2000


@dataclass(eq=False)
class _InputLasso(Strategy):
    """Adds Σ λ |θ| over the first layer, whose weights lead the flat vector.

    Like shallow trees, a network that reads few features can't learn an attacker's surroundings.
    """

    strengths: NDArray[np.float64]

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        rest = len(network.weights()) - len(self.strengths)
        self._pull = network.tensor(np.pad(self.strengths, (0, rest)))

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        return gradient + self._pull * network.ops.sign(network.weights())


@dataclass(eq=False)
class _FallingRate(Strategy):
    """Starts at ``peak`` times the learning rate, and lowers it along half a cosine at every step.

    An update is short. It needs large steps to wake the inputs that the lasso has silenced, and
    small ones at the end to settle.
    """

    peak: float
    epochs: int
    batch_size: int

    def before_task(self, network: Network, rows: Rows, rng: np.random.Generator) -> None:
        steps = self.epochs * math.ceil(len(rows) / self.batch_size)
        self._factors = iter(self.peak * (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2)

    def adjust_gradient(
        self, network: Network, batch: Minibatch, gradient: Tensor, rng: np.random.Generator
    ) -> Tensor:
        network.scale_rate(float(next(self._factors)))
        return gradient


class NeuralDetector(Detector):
    """A family supplies ``build``, and may learn something in ``pretrain``."""

    default_strategy = "replay+distillation+ewc"
    uses_gradients = True
    defaults: ClassVar[Mapping[str, float]] = {
        "width": 50,
        "epochs": 6,
        "update_epochs": 2,
        "few_rows_epochs": 24,  # For an update whose small batches make little headway each.
        "batch": 512,
        "rate": 0.01,
        "update_peak": 3,  # An update's first step, as a multiple of the rate.
        "decay": 0.1,
        "lasso": 0.003,
        "replay.attack_weight": 0.25,
        "replay.benign_weight": 0.5,
        "distillation.strength": 2,
        "ewc.strength": 10,
        "ewc.samples": 256,
    }
    candidates = ({"lasso": 0.0003, "epochs": 12}, {"rate": 0.003})
    network: Network
    lasso_factors: NDArray[np.float64] = np.empty(0)
    """One for each weight of the first layer. ``build`` sets them."""

    @property
    def input_count(self) -> int:
        """The number of inputs: one for each feature, or for each of their summaries too."""
        return len(self._mean)

    @abstractmethod
    def build(self, seed: int) -> Network:
        """A new network, whose logits are the first ``classes`` of ``OUTPUTS``."""

    def pretrain(self, rows: Samples, rng: np.random.Generator) -> None:
        """Learn from the first task's rows before their labels are used."""

    def inputs(self, samples: Samples) -> Tensor:
        """All of ``samples.table``, scaled and on the network's device, where it stays.

        Features are compressed by asinh, centred, and scaled to the first task's range: scaling by
        deviation would inflate the rare ones. A second asinh tames those that a new attack sends
        far outside that range.
        """
        key = id(samples.table)
        if key not in self._tables:
            scaled = np.arcsinh((np.arcsinh(samples.table) - self._mean) / self._scale)
            self._tables[key] = samples.table, self.network.tensor(scaled)
        return self._tables[key][1]

    def learn(self, new: Samples, rng: np.random.Generator, afresh: bool) -> None:
        if not self.tasks:
            x = np.arcsinh(new.x)
            self._mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
            reach = abs(x - self._mean).max(axis=0)
            self._scale = np.where(reach > 1e-6, reach, np.float32(1)) / 4
        if afresh:
            self._start(int(rng.integers(2**31)))
            self.pretrain(new, rng)
        rows = max(strategy.epoch_rows(len(new)) for strategy in self.strategies)
        batch = min(int(self.options["batch"]), max(rows // _MIN_STEPS, 8))
        extras: list[Strategy] = [_InputLasso(self.options["lasso"] * self.lasso_factors)]
        if afresh:
            schedule = Schedule(int(self.options["epochs"]), batch, anneal=True)
        else:
            enough = math.ceil(_MIN_UPDATE_STEPS / math.ceil(rows / batch))
            epochs = self.options["few_rows_epochs" if rows < _FEW_ROWS else "update_epochs"]
            schedule = Schedule(max(int(epochs), enough), batch)
            extras.append(_FallingRate(self.options["update_peak"], schedule.epochs, batch))
        learn_task(self.network, new, [*self.strategies, *extras], schedule, rng)
        self._tables.clear()

    def predict(self, samples: Samples) -> NDArray[Any]:
        probabilities = self.network.probabilities(samples.detach())
        self._tables.clear()
        return probabilities

    def export(self) -> Arrays:
        arrays = {"mean": self._mean, "scale": self._scale, **self.export_weights()}
        means = self.network.class_means
        return arrays if means is None else {**arrays, "class_means": means}

    def restore(self, arrays: Arrays) -> None:
        self._mean, self._scale = arrays["mean"], arrays["scale"]
        self._start(seed=0)
        self.network.class_means = arrays.get("class_means")
        self.restore_weights(arrays)

    def export_weights(self) -> Arrays:
        """The network's part of ``export``."""
        return {"weights": self.network.numpy(self.network.weights())}

    def restore_weights(self, arrays: Arrays) -> None:
        """The reverse of ``export_weights``, for a network that has just been built."""
        self.network.assign(self.network.tensor(arrays["weights"]))

    def _start(self, seed: int) -> None:
        self.network = self.build(seed)
        self.network.named = self.settings.named
        self._tables: dict[int, tuple[NDArray[np.float32], Tensor]] = {}
