"""A stream: rows divided into tasks, and each task's into training, validation and test rows."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rplab.cache import digest_of_checksums
from rplab.data import splits
from rplab.data.recordings import Recording
from rplab.data.samples import Samples
from rplab.data.stored import StoredSamples, StoredTable, pooled
from rplab.errors import RplabError, counted, listed
from rplab.experiments.benchmark.measures import ALL_TASKS
from rplab.extract.classes import BENIGN, UNNAMED
from rplab.learn.detectors.base import MAX_ATTACKS

MAX_TASKS = 200
"""The task matrix grows with the square of their number."""
MAX_ROWS = 5_000_000
"""Of those that can't stay in the cache."""
SHARED = -1
"""The task of runs from a group without any attack. They serve all tasks."""
_PARTS = 16

Index = NDArray[np.signedinteger[Any]]


class Side(IntEnum):
    """What a row is for. Validation rows are trained on too, once the tuning is over."""

    TRAINING = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True)
class Flow:
    """How a stream without task boundaries arrives."""

    batches: int
    labelled: float
    """The share of the rows whose labels a method gets."""


@dataclass(frozen=True, eq=False)
class Stream:
    """Make one with `Stream.of`."""

    name: str
    tasks: list[str]
    samples: Samples
    recordings: list[Recording]
    """Without their rows. `samples` has those of each in turn, and `sizes` counts them."""
    sizes: list[int]
    task_of_recording: Index
    side: NDArray[np.int8]
    """Each row's `Side`."""
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Orders of the tasks that `--order` can name."""
    flow: Flow | None = None
    notes: Sequence[str] = ()
    """What the report says about the data."""

    @classmethod
    def of(
        cls,
        name: str,
        groups: Mapping[str, Sequence[Recording]],
        sides: Mapping[Recording, Side] | None = None,
        seed: int = 0,
        **details: Any,
    ) -> Self:
        """A task for each group that holds an attack. `details` are `orders`, `flow` and `notes`.

        Without `sides`, the `seed` sets aside a third of each group's networks for testing, and a
        third of the others for validation.
        """
        tasks = [task for task, own in groups.items() if any(one.attacks for one in own)]
        if not 2 <= len(tasks) <= MAX_TASKS:
            raise RplabError(
                f"A stream needs from 2 to {MAX_TASKS} tasks with attacks, and {name} has "
                f"{counted(len(tasks), 'task')}. Give a folder with a folder of runs or tables for "
                "each task, or name a column of the manifest with --by."
            )
        recordings = [one for own in groups.values() for one in own]
        numbers = [tasks.index(task) if task in tasks else SHARED for task in groups]
        task_of_recording = np.repeat(numbers, [len(own) for own in groups.values()])
        sizes = [len(one.samples) for one in recordings]
        if sides is None:
            side = _drawn_sides(recordings, task_of_recording, seed)
        else:
            side = np.array([sides[one] for one in recordings], np.int8).repeat(sizes)
        samples = pooled([one.samples for one in recordings])
        if len(samples.attacks) > MAX_ATTACKS:  # So many are the names of domains.
            samples = replace(samples, kind=samples.y, kinds=(BENIGN, UNNAMED))
        bare = [replace(one, samples=samples.take(slice(0))) for one in recordings]
        stream = cls(name, tasks, samples, bare, sizes, task_of_recording, side, **details)
        stream._check()
        return stream

    @property
    def recording(self) -> NDArray[np.int32]:
        """Each row's number in `recordings`."""
        return np.arange(len(self.sizes), dtype=np.int32).repeat(self.sizes)

    @property
    def task(self) -> NDArray[np.int16]:
        """Each row's number in `tasks`, or `SHARED`."""
        return self.task_of_recording.astype(np.int16).repeat(self.sizes)

    @cached_property
    def checksum(self) -> str:
        """Two streams with the same checksum give every method the same rows."""
        samples = self.samples
        names = repr([self.tasks, samples.features, samples.kinds, self.flow])
        numbers = samples.rows, samples.kind, self.recording, self.task
        wide = ((part.astype(np.int64) for part in np.array_split(n, _PARTS)) for n in numbers)
        contents = [names.encode()], samples.pieces(), *wide, [self.side]
        return digest_of_checksums(map(_checksum, contents))

    @property
    def can_validate(self) -> bool:
        """Whether settings can be tuned: all tasks still train, and some have attacks to score."""
        y = self.samples.y
        trainable = (y[rows] for rows in self.training_rows(Side.VALIDATION))
        scored = y[self.side == Side.VALIDATION]
        return bool(scored.any()) and all(own.any() and not own.all() for own in trainable)

    def training_rows(self, scored: Side) -> list[Index]:
        """Each task's rows to learn from, with an equal part of the shared ones."""
        usable, task = self.side < scored, self.task
        shared = np.array_split(np.flatnonzero(usable & (task == SHARED)), len(self.tasks))
        return [
            np.concatenate([np.flatnonzero(usable & (task == own)), part], dtype=np.int32)
            for own, part in enumerate(shared)
        ]

    def scored_rows(self, scored: Side) -> list[Index]:
        """Each task's rows of this side, with all the shared ones."""
        rows = np.flatnonzero(self.side == scored)
        task = self.task[rows]
        return [rows[(task == own) | (task == SHARED)] for own in range(len(self.tasks))]

    def clock(self) -> Samples:
        """The rows with one feature: the time since their run began, or else their place in it."""
        runs = [self.samples.take(slice(*ends)) for ends in pairwise(np.cumsum([0, *self.sizes]))]
        if isinstance(self.samples, StoredSamples):
            reads = tuple(partial(_clock_of, run) for run in runs)
            table: Any = StoredTable(reads, self.samples.table.sizes, ((0,),) * len(runs))
        else:
            table = np.zeros((len(self.samples.table), 1), np.float32)
            for run in runs:
                table[run.rows] = _clock_of(run).table
        return replace(self.samples, features=("clock",), table=table)

    def census(self) -> list[dict[str, Any]]:
        """A row for each task, on what it holds."""
        rows, y, task, recording = [], self.samples.y, self.task, self.recording
        for number, name in [*enumerate(self.tasks), (SHARED, ALL_TASKS)]:
            row: dict[str, Any] = {"task": name}
            for side in Side:
                own = (task == number) & (self.side == side)
                row[f"{side.name.lower()}_runs"] = len(np.unique(recording[own]))
                row[f"{side.name.lower()}_rows"] = int(own.sum())
                row[f"{side.name.lower()}_attack_rows"] = int(y[own].sum())
            rows += [row] if number in self.task_of_recording else []
        return rows

    def _check(self) -> None:
        y, runs = self.samples.y, Counter(self.task_of_recording.tolist())
        sides = zip(self.training_rows(Side.TEST), self.scored_rows(Side.TEST), strict=True)
        for number, (trained, tested) in enumerate(sides):
            task = self.tasks[number]
            if not (y[trained].any() and y[tested].any()):
                raise RplabError(
                    f"The task '{task}' has {counted(runs[number], 'run')}, too few to have attack "
                    "rows both for training and for testing. Give each task at least two runs with "
                    "an attack, of different seeds."
                )
            if y[trained].all():
                raise RplabError(f"The task '{task}' has no benign rows to learn from.")
        for name, order in self.orders.items():
            if sorted(order) != sorted(self.tasks):
                raise RplabError(f"The order '{name}' isn't one of {listed(self.tasks, 8)}.")


def _clock_of(run: Samples) -> Samples:
    time = run.time
    since = np.arange(len(time)) if np.isnan(time).any() else time - time.min()
    return Samples.of(["clock"], since[:, None])


def _drawn_sides(recordings: Sequence[Recording], tasks: Index, seed: int) -> NDArray[np.int8]:
    task_of = {(one.source, one.name): task for one, task in zip(recordings, tasks, strict=True)}
    divide = partial(
        splits.tested_rows, group=lambda one: (task_of[one.source, one.name], bool(one.attacks))
    )
    tested, validated = divide(recordings, seed), splits.validation_rows(recordings, seed, divide)
    side = np.full(len(tested), Side.TRAINING, np.int8)
    side[validated], side[tested] = Side.VALIDATION, Side.TEST
    return side


def _checksum(pieces: Iterable[Any]) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece)
    return total.hexdigest()
