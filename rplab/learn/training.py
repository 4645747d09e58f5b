"""The one training loop, and learning a task through it under continual-learning strategies."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from rplab.errors import RplabError
from rplab.learn.network import Network, Tensor
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Minibatch, Strategy

B = TypeVar("B")


@dataclass(frozen=True)
class Schedule:
    """How long to train, and in what steps."""

    epochs: int
    batch_size: int | None = None
    """Rows in a step of ``learn_task``, or None for all of them."""
    patience: int | None = None
    """Stop after this many epochs without a better validation score."""
    anneal: bool = False
    """Lower the learning rate along half a cosine."""


@dataclass
class History:
    """Each epoch's mean training loss and, if there was one, its validation score."""

    loss: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


def train(
    network: Network,
    batches: Callable[[], Iterable[B]],
    step: Callable[[B], Tensor],
    schedule: Schedule,
    validate: Callable[[], float] | None = None,
) -> History:
    """Call ``step`` on each of ``batches()``, once an epoch, with a fresh optimiser.

    ``step`` changes the weights (see ``Network.descend``) and returns the loss. A higher
    ``validate()`` is better. With ``patience``, the network ends with its best epoch's weights.
    """
    history, best, best_epoch = History(), None, 0
    network.restart_optimiser()
    for epoch in range(schedule.epochs):
        if schedule.anneal:
            network.scale_rate((1 + math.cos(math.pi * epoch / schedule.epochs)) / 2)
        network.set_training(True)
        losses = [step(batch) for batch in batches()]
        network.set_training(False)
        history.loss.append(float(sum(losses)) / len(losses))
        if not math.isfinite(history.loss[-1]):
            raise RplabError("Training diverged: its loss is no longer finite.")
        if validate is None:
            continue
        history.validation.append(validate())
        if schedule.patience is None:
            continue
        if best is None or history.validation[-1] > history.validation[best_epoch]:
            best, best_epoch = network.weights(), epoch
        elif epoch - best_epoch >= schedule.patience:
            break
    if best is not None:
        network.assign(best)
    return history


def shuffled_batches(rows: Rows, size: int | None, rng: np.random.Generator) -> Iterator[Minibatch]:
    """One pass over ``rows`` in batches of nearly equal size, at most ``size``."""
    if size is None or size >= len(rows):
        yield Minibatch(rows, np.arange(len(rows)))
        return
    for index in np.array_split(rng.permutation(len(rows)), math.ceil(len(rows) / size)):
        yield Minibatch(rows.take(index), index)


def learn_task(
    network: Network,
    new: Rows,
    strategies: Sequence[Strategy],
    schedule: Schedule,
    rng: np.random.Generator,
    validate: Callable[[], float] | None = None,
) -> History:
    """Minimise the cross-entropy on one task, plus whatever the strategies add.

    Pass the same strategies for every task, the first included: that is when they take note of it.
    """
    rows, network.class_means = new, None
    for strategy in strategies:
        strategy.prepare(new, rng)
        rows = strategy.training_rows(rows)
    network.set_training(False)
    for strategy in strategies:
        strategy.before_task(network, rows, rng)

    def step(batch: Minibatch) -> Tensor:
        def loss() -> Tensor:
            logits = network.logits(batch.rows)
            extras = (strategy.extra_loss(network, batch, logits, rng) for strategy in strategies)
            return sum(extras, network.cross_entropy(logits, batch.rows))

        value, gradient = network.gradient(loss)
        for strategy in strategies:
            gradient = strategy.adjust_gradient(network, batch, gradient, rng)
        network.step(gradient)
        for strategy in strategies:
            strategy.after_step(network, batch, rng)
        return value

    history = train(
        network, lambda: shuffled_batches(rows, schedule.batch_size, rng), step, schedule, validate
    )
    for strategy in strategies:
        strategy.remember(new, rng)
        strategy.after_task(network, new, rng)
    return history
