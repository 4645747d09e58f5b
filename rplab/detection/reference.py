"""What a model has seen, as a few thousand rows: to tell what is new, and what stands out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn.memory import ExemplarMemory
from rplab.learn.neighbours import nearest
from rplab.learn.sampling import covering

ROWS = 4000
_STANDOUTS = 3
_LEAST_SPREAD = 0.05  # In the features' own units, for one that has never varied.


@dataclass(frozen=True, eq=False)
class ReferenceSet:
    """Rows of every class and task, unusual ones first. Unlike exemplars, every model has them."""

    samples: Samples
    task: NDArray[np.int64]

    @classmethod
    def of(cls, new: Samples, rng: np.random.Generator, earlier: Self | None = None) -> Self:
        """A reference set of a task's rows, and of those in an ``earlier`` one."""
        memory = ExemplarMemory(ROWS, covering)
        if earlier is not None:
            memory.rows, memory.task = earlier.samples, earlier.task
        memory.add(replace(new, peers=new.peers[:, :0], history=1), rng)
        return cls(memory.rows, memory.task)

    @cached_property
    def _usual(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each feature's median and spread over the benign rows."""
        benign = self.samples.x[self.samples.y == 0]
        spread = np.maximum(benign.std(axis=0), self.samples.x.std(axis=0) / 4)
        return np.median(benign, axis=0), np.where(spread > 0, spread, np.float32(_LEAST_SPREAD))

    def embed(self, x: NDArray[Any]) -> NDArray[np.float32]:
        """asinh((x − median) / spread): about 0 for usual values, and never huge."""
        median, spread = self._usual
        return np.asarray(np.arcsinh((x - median) / spread), np.float32)

    @cached_property
    def points(self) -> NDArray[np.float32]:
        """Its own rows, embedded."""
        return self.embed(self.samples.x)

    def departure(self, x: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each embedded row less the nearest one of the reference set. Its norm is the novelty."""
        points = self.embed(x)
        return points - self.points[nearest(points, self.points)]

    def standouts(self, row: NDArray[Any]) -> list[str]:
        """The features in which one row is furthest from benign rows, the furthest first."""
        distance = np.abs(self.embed(row))
        order = np.argsort(-distance, kind="stable")[:_STANDOUTS]
        return [self.samples.features[column] for column in order if distance[column] > 0]
