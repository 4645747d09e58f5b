"""The orders in which tasks come, and the lessons that an order makes of a stream."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rplab.cache import digest
from rplab.errors import RplabError, listed
from rplab.experiments.benchmark.streams import Flow, Index, Side, Stream
from rplab.registry import as_names

ORDERS, MAX_ORDERS = 10, 1000
SHUFFLED, LISTED = "shuffled", "listed"
_SEEDS = 2**31


@dataclass(frozen=True)
class Order:
    """One repetition. All methods get the same ones, so their results are paired."""

    name: str
    tasks: tuple[str, ...]
    seed: int
    """For the models, and for which rows are labelled."""


def shuffled(stream: Stream, *key: object) -> Order:
    """The order that this key gives. Hashes decide it, which no release of NumPy can change."""
    tasks = sorted(stream.tasks, key=lambda task: digest(repr(key), task))
    return Order(SHUFFLED, tuple(tasks), int(digest(repr(key)), 16) % _SEEDS)


def orders_of(
    stream: Stream, wanted: Sequence[str | Sequence[str]], count: int | None, seed: int
) -> list[Order]:
    """`count` shuffles, or else the `wanted` orders in turn, each time with another seed."""
    given = [_given(stream, one) for one in wanted]
    count = (len(given) or ORDERS) if count is None else count
    if not max(len(given), 1) <= count <= MAX_ORDERS:
        raise RplabError(
            f"--orders must be from {max(len(given), 1)} to {MAX_ORDERS:,}, not {count}."
        )
    drawn = [shuffled(stream, seed, number) for number in range(count)]
    if not given:
        return drawn
    return [Order(*given[number % len(given)], one.seed) for number, one in enumerate(drawn)]


def _given(stream: Stream, wanted: str | Sequence[str]) -> tuple[str, tuple[str, ...]]:
    named = {LISTED: stream.tasks, **stream.orders}
    if isinstance(wanted, str) and wanted in named:
        return wanted, tuple(named[wanted])
    tasks = [str(task) for task in as_names(wanted) or ()]
    if unknown := [task for task in tasks if task not in stream.tasks]:
        raise RplabError(
            f"--order names '{unknown[0]}', which is neither an order ({', '.join(named)}) nor a "
            f"task ({listed(stream.tasks)})."
        )
    if odd := [task for task in stream.tasks if tasks.count(task) != 1]:
        raise RplabError(f"--order must name each task once, and doesn't: {listed(odd, 8)}.")
    return "given", tuple(tasks)


def lessons_of(stream: Stream, order: Order, scored: Side) -> list[Index]:
    """The rows that a method is handed at each step. None is handed over twice."""
    rows = stream.training_rows(scored)
    by_task = [rows[stream.tasks.index(task)] for task in order.tasks]
    return by_task if stream.flow is None else _batches(stream, stream.flow, by_task, order.seed)


def _batches(stream: Stream, flow: Flow, by_task: list[Index], seed: int) -> list[Index]:
    """Each task's first run, then each one's second, and so on, cut wherever a batch is full."""
    recording = stream.recording
    runs = [np.split(own, np.flatnonzero(np.diff(recording[own])) + 1) for own in by_task]
    rounds = range(max(map(len, runs)))
    rows = np.concatenate([own[turn] for turn in rounds for own in runs if turn < len(own)])
    has_label = np.random.RandomState(seed).random_sample(len(stream.samples)) < flow.labelled
    batches = [batch[has_label[batch]] for batch in np.array_split(rows, flow.batches)]
    while len(batches) > 1 and len(set(stream.samples.y[batches[0]])) < 2:  # A model needs both.
        batches[:2] = [np.concatenate(batches[:2])]
    return batches
