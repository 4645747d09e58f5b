"""A bounded, balanced store of exemplars from earlier tasks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.learn.rows import Rows

Choose = Callable[[Any, int, np.random.Generator], NDArray[np.int64]]
"""Picks so many of these rows, all of one class, and returns their positions."""


def at_random(rows: Rows, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The positions of ``count`` different rows, or of all if there are fewer."""
    return rng.choice(len(rows), min(count, len(rows)), replace=False)


def fair_shares(sizes: NDArray[np.int64], total: int) -> NDArray[np.int64]:
    """Divide ``total`` equally between groups. What a small group can't use goes to the others."""
    shares = np.zeros_like(sizes)
    for served, group in enumerate(np.argsort(sizes, kind="stable")):
        shares[group] = min(sizes[group], (total - shares.sum()) // (len(sizes) - served))
    return shares


class ExemplarMemory:
    """At most ``size`` rows: half benign and half attacks, as far as there are enough of each.

    Attacks share their half equally, and tasks share each class's part equally. So the benign rows
    of an old task, which include its attack's victims, are never crowded out by newer ones.
    """

    def __init__(self, size: int, choose: Choose = at_random) -> None:
        self.size = size
        self.choose = choose
        self.rows: Any = None
        """The exemplars, of the same type as the rows that were added. None until then."""
        self.task: NDArray[np.int64] = np.empty(0, np.int64)
        """The number of the task that each exemplar came from."""

    def __len__(self) -> int:
        return len(self.task)

    def joined(self, rows: Rows) -> Rows:
        """``rows``, followed by the exemplars."""
        return type(rows).concat([rows, self.rows]) if len(self) else rows

    def add(
        self, new: Rows, rng: np.random.Generator, choose: Choose | None = None
    ) -> NDArray[np.int64]:
        """Make room for a new task. Returns the positions kept, in ``joined(new)`` as it was."""
        rows, choose = self.joined(new), choose or self.choose
        task = np.concatenate([np.full(len(new), self.task.max(initial=-1) + 1), self.task])
        groups = [(np.arange(len(rows)), self.size)]
        for level in (rows.y, rows.kind, task):
            groups = [part for group in groups for part in _divide(*group, level)]
        picks = [
            index if share == len(index) else index[choose(rows.take(index), share, rng)]
            for index, share in groups
        ]
        kept = np.sort(np.concatenate(picks))
        self.rows, self.task = rows.take(kept).detach(), task[kept]
        return kept


def _divide(
    index: NDArray[np.int64], share: int, level: NDArray[np.int64]
) -> list[tuple[NDArray[np.int64], int]]:
    """Split a group of rows, and its share of the memory, by their value of ``level``."""
    values, sizes = np.unique(level[index], return_counts=True)
    shares = fair_shares(sizes, share)
    return [(index[level[index] == v], int(s)) for v, s in zip(values, shares, strict=True)]
