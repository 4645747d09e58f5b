"""A differentiable classifier, as the training loop and the strategies see it.

Weights and gradients are flat vectors, and ``ops`` is ``torch`` or ``keras.ops``, which agree on
the few functions that we call. So each strategy is written once, for PyTorch and TensorFlow.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rplab.learn.rows import Rows

Tensor = Any
"""An array of the network's own framework, on its device."""
_SHARPNESS = 10  # Log-odds for each unit of cosine by which one class mean is nearer than another.


class Network(ABC):
    """A model with its optimiser. Column 0 of its logits is benign, and the others are attacks."""

    ops: Any
    named: bool = False
    """Whether there is a column for each ``Rows.kind``, or just one for all attacks."""
    class_weights: NDArray[np.float32] | None = None
    """The weight of each class in the cross-entropy, if they aren't equal."""
    last_hidden: Callable[[Any], Tensor] | None = None
    """Turns rows into what the output layer reads, where the model's builder knows that."""
    class_means: NDArray[np.float32] | None = None
    """Each class's mean ``embedding``, if the nearest of them answers in place of the logits."""

    @abstractmethod
    def logits(self, rows: Any) -> Tensor:
        """The differentiable outputs, of shape (rows, classes)."""

    @abstractmethod
    def predict(self, rows: Any) -> Tensor:
        """The logits in evaluation mode, with no gradient."""

    @abstractmethod
    def set_training(self, training: bool) -> None:
        """Switch dropout and the like on or off."""

    @abstractmethod
    def gradient(self, loss: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
        """Evaluate ``loss``, and return its value and its flat gradient."""

    @abstractmethod
    def jacobian(self, outputs: Callable[[], Tensor]) -> Tensor:
        """The flat gradient of each of n outputs, of shape (n, weights)."""

    @abstractmethod
    def restart_optimiser(self) -> None:
        """Forget the optimiser's moments, as before a new task."""

    @abstractmethod
    def scale_rate(self, factor: float) -> None:
        """Set the learning rate to ``factor`` times the optimiser's initial one."""

    @abstractmethod
    def step(self, gradient: Tensor) -> None:
        """Take one optimiser step against this flat gradient."""

    @abstractmethod
    def weights(self) -> Tensor:
        """A flat copy of the trainable weights."""

    @abstractmethod
    def assign(self, weights: Tensor) -> None:
        """Set the trainable weights from a flat vector."""

    @abstractmethod
    def tensor(self, array: ArrayLike) -> Tensor:
        """``array`` as 32-bit floats on the network's device."""

    @abstractmethod
    def numpy(self, tensor: Tensor) -> NDArray[np.float32]:
        """``tensor`` as a NumPy array."""

    def hidden(self, rows: Any) -> Tensor:
        """What the output layer reads, in evaluation mode. If that isn't known, the logits."""
        return (self.last_hidden or self.predict)(rows)

    def embedding(self, rows: Rows) -> NDArray[np.float32]:
        """``hidden`` at unit length."""
        return _unit(self.numpy(self.hidden(rows)))

    def set_class_means(self, rows: Rows) -> None:
        """Answer by the nearest of these rows' class means, until the next task."""
        points, labels = self.embedding(rows), self.labels(rows)
        means = [points[labels == label].mean(axis=0) for label in np.unique(labels)]
        self.class_means = _unit(np.stack(means))

    def labels(self, rows: Rows) -> NDArray[np.int64]:
        """The column of the logits that is right for each row."""
        return rows.kind if self.named else rows.y

    def cross_entropy(self, logits: Tensor, rows: Rows) -> Tensor:
        """The mean of -log softmax(logits)[label], weighted by ``class_weights``.

        With two columns this is the binary cross-entropy. With more, it is the binary cross-entropy
        of the verdict plus, on attack rows, the cross-entropy of the attack's name.
        """
        target = np.eye(logits.shape[1], dtype=np.float32)[self.labels(rows)]
        if self.class_weights is not None:
            target *= self.class_weights
        return -self.ops.sum(self.tensor(target / target.sum()) * self.ops.log_softmax(logits, 1))

    def descend(self, loss: Callable[[], Tensor]) -> Tensor:
        """Take one step down ``loss``, and return its value before the step."""
        value, gradient = self.gradient(loss)
        self.step(gradient)
        return value

    def probabilities(self, rows: Rows) -> NDArray[np.float32]:
        """Each class's. With ``class_means``, P(benign) > 1/2 where the benign one is nearest."""
        if self.class_means is None:
            return self.numpy(self.ops.softmax(self.predict(rows), 1))
        from scipy.special import expit, softmax  # It would slow the start of every `detect`.

        nearness = _SHARPNESS * self.embedding(rows) @ self.class_means.T
        attack = expit(nearness[:, 1:].max(axis=1, keepdims=True) - nearness[:, :1])
        return np.hstack([1 - attack, attack * softmax(nearness[:, 1:], axis=1)])

    def score(self, rows: Rows) -> NDArray[np.float32]:
        """The probability that each row is an attack."""
        return 1 - self.probabilities(rows)[:, 0]


def _unit(points: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12))
