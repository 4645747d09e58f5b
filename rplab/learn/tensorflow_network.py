"""``Network`` for Keras models on TensorFlow. ``keras_network`` chooses that backend."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow
from numpy.typing import ArrayLike, NDArray

from rplab.learn.network import Network, Tensor


class TensorflowNetwork(Network):
    """A built Keras model without dropout. ``forward`` turns rows into its logits."""

    ops = keras.ops

    def __init__(
        self, model: keras.Model, forward: Callable[[Any], Tensor], optimiser: Callable[[], Any]
    ) -> None:
        self._variables = model.trainable_variables
        self._ends = np.cumsum([math.prod(variable.shape) for variable in self._variables])
        self._forward = forward
        self._make_optimiser = optimiser

    def logits(self, rows: Any) -> Tensor:
        return self._forward(rows)

    def predict(self, rows: Any) -> Tensor:
        return self.ops.stop_gradient(self._forward(rows))

    def set_training(self, training: bool) -> None:
        """Nothing in the model depends on the mode."""

    def gradient(self, loss: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        weights = [variable.value for variable in self._variables]
        with tensorflow.GradientTape() as tape:
            value = loss()
        return value, self._flatten(tape.gradient(value, weights))

    def jacobian(self, outputs: Callable[[], Tensor]) -> Tensor:
        weights = [variable.value for variable in self._variables]
        with tensorflow.GradientTape(persistent=True) as tape:
            values = self.ops.unstack(outputs())
        return self.ops.stack([self._flatten(tape.gradient(value, weights)) for value in values])

    def restart_optimiser(self) -> None:
        self._optimiser = self._make_optimiser()
        self._rate = self.numpy(self._optimiser.learning_rate).item()

    def scale_rate(self, factor: float) -> None:
        self._optimiser.learning_rate = factor * self._rate

    def step(self, gradient: Tensor) -> None:
        self._optimiser.apply(self._split(gradient), self._variables)

    def weights(self) -> Tensor:
        return self.ops.stop_gradient(self._flatten([v.value for v in self._variables]))

    def assign(self, weights: Tensor) -> None:
        for variable, part in zip(self._variables, self._split(weights), strict=True):
            variable.assign(part)

    def tensor(self, array: ArrayLike) -> Tensor:
        return self.ops.convert_to_tensor(np.asarray(array, np.float32))

    def numpy(self, tensor: Tensor) -> NDArray[np.float32]:
        return np.asarray(self.ops.convert_to_numpy(tensor))

    def _flatten(self, parts: list[Tensor]) -> Tensor:
        return self.ops.concatenate([self.ops.reshape(part, (-1,)) for part in parts])

    def _split(self, flat: Tensor) -> list[Tensor]:
        bounds = zip([0, *self._ends], self._ends, self._variables, strict=False)
        return [self.ops.reshape(flat[start:end], v.shape) for start, end, v in bounds]
