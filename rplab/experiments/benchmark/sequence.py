"""Learning lessons one after another, and scoring every task after each.

`benchmark` and `cil-eval --sequence` both run on this.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn import metrics
from rplab.learn.detectors.base import THRESHOLD, Detector

CELLS = ("tn", "fp", "fn", "tp")


class Exam:
    """The rows on which each task is scored. Tasks may share rows, which are scored once."""

    def __init__(self, samples: Samples, rows_by_task: Sequence[NDArray[np.int64]]) -> None:
        is_scored = np.zeros(len(samples), bool)
        for rows in rows_by_task:
            is_scored[rows] = True
        self.rows = np.flatnonzero(is_scored).astype(np.int32)
        self.samples, place = samples.take(is_scored), np.cumsum(is_scored, dtype=np.int32)
        self._tasks = [place[rows] - 1 for rows in rows_by_task]

    def score(self, detector: Detector) -> NDArray[np.float64]:
        """Its score for each of `rows`."""
        return np.concatenate([detector.score(part) for part in self.samples.batches()])

    def by_task(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Each task's part of a value for each of `rows`."""
        return [values[own] for own in self._tasks]

    def counts(self, score: NDArray[np.float64]) -> NDArray[np.int64]:
        """Each task's `CELLS`, from a score for each of `rows`."""
        pairs = zip(self.by_task(self.samples.y), self.by_task(score >= THRESHOLD), strict=True)
        return np.stack([metrics.confusion(*pair).ravel() for pair in pairs])


@dataclass(frozen=True)
class Step:
    """What one lesson cost, and how the model stood after it."""

    times: dict[str, float]
    score: NDArray[np.float64]
    counts: NDArray[np.int64]


def timed(learn: Callable[[Samples], object], samples: Samples) -> dict[str, float]:
    """The time on the clock, and on the processor, which other jobs disturb less."""
    clock, processor = time.perf_counter(), time.process_time()
    learn(samples)
    return {"seconds": time.perf_counter() - clock, "cpu_seconds": time.process_time() - processor}


def teach(detector: Detector, lesson: Samples) -> dict[str, float]:
    """Fit or update it, and return the times. An empty lesson changes nothing."""
    learn = detector.update if detector.tasks else detector.fit
    return timed(learn if len(lesson) else len, lesson)


def follow(detector: Detector, lessons: Iterable[Samples], exam: Exam) -> Iterator[Step]:
    """Teach a new detector each lesson in turn. The steps' counts are the task matrix."""
    for lesson in lessons:
        times = teach(detector, lesson)
        score = exam.score(detector)
        yield Step(times, score, exam.counts(score))
