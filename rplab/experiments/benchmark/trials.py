"""The benchmark's two kinds of job: tuning a method, and taking it through one order."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.errors import RplabError
from rplab.experiments.benchmark import measures
from rplab.experiments.benchmark.methods import CLOCK, JOINT, Method, Options
from rplab.experiments.benchmark.orders import Order, lessons_of
from rplab.experiments.benchmark.sequence import Exam, follow, teach
from rplab.experiments.benchmark.streams import SHARED, Side, Stream
from rplab.experiments.evaluation.measures import ALL, COUNTS, ScoredRun
from rplab.learn.detectors.base import Detector, DetectorSettings
from rplab.learn.detectors.own import made_up_rows, rehearsal
from rplab.learn.storage import stored_bytes
from rplab.learn.strategies import STRATEGIES

Row = dict[str, Any]
Tables = dict[str, list[Row]]


@dataclass(frozen=True)
class Tuning:
    """Try at most `budget` settings of a method, in an order that no result comes from."""

    method: Method
    order: Order
    budget: int


@dataclass(frozen=True)
class Trial:
    """A method with its chosen options, in the order of this number."""

    method: Method
    order: Order
    number: int
    options: Options


@dataclass(frozen=True)
class Bench:
    """What all jobs share. Each job returns rows for the saved tables, as plain values."""

    stream: Stream
    settings: DetectorSettings
    window: int

    def rehearse(self, methods: Sequence[Method]) -> dict[Method, str]:
        """Why some of these can't learn twice from a few made-up rows, before any long work."""
        causes, rows = {}, made_up_rows(self.stream.samples.features)
        for method in methods:
            try:
                settings = method.detector(self.settings, {}, 0).settings
                with warnings.catch_warnings(action="ignore"):
                    rehearsal(method.family, settings, rows).update(rows)
            except Exception as error:
                kind = "" if isinstance(error, RplabError) else f"{type(error).__name__}: "
                causes[method] = f"{kind}{error}"
        return causes

    def tune(self, job: Tuning) -> Tables:
        """Start from the defaults, and keep each change that raises the final validation F1."""
        method, samples = job.method, self.stream.samples
        changes = [{}, *candidates(method)][: job.budget]
        exam = Exam(samples, self.stream.scored_rows(Side.VALIDATION))
        lessons = self._lessons(samples, method, job.order, Side.VALIDATION)
        rows: list[Row] = []
        for change in changes:
            options = {**(best_of(rows)["options"] if rows else {}), **change}
            f1 = seconds = 0.0
            with suppress(RplabError):  # A setting under which training diverges scores 0.
                detector = method.detector(self.settings, options, job.order.seed)
                seconds = sum(teach(detector, lesson)["cpu_seconds"] for lesson in lessons)
                f1 = measures.mean_f1(exam.counts(exam.score(detector)))
            rows.append({"options": options, "validation_f1": f1, "cpu_seconds": seconds})
        return {"tuning": rows}

    def run(self, job: Trial) -> Tables:
        """One row of results, the task matrix, and each test run's counts at the end."""
        stream, method, order = self.stream, job.method, job.order
        samples = stream.clock() if method.model == CLOCK else stream.samples
        tested = stream.scored_rows(Side.TEST)
        exam = Exam(samples, [tested[stream.tasks.index(task)] for task in order.tasks])
        del tested
        detector = method.detector(self.settings, job.options, order.seed)
        lessons = self._lessons(samples, method, order, Side.TEST)
        counts, times = [], []
        for step in follow(detector, lessons, exam):
            counts.append(step.counts)
            times.append(step.times)
        learned, steps = self._first_steps(order)
        matrix = np.array(counts * steps if method.strategy == JOINT else counts)
        runs = list(self._runs(exam, step.score))
        result = measures.of_matrix(matrix, learned) | measures.in_service(runs)
        result |= {name: sum(one[name] for one in times) for name in times[0]}
        result |= _stored(detector)
        if method.strategy == JOINT:
            rows, row_bytes = len(lessons[0]), lessons[0].take(slice(1)).x.nbytes
            result |= {"forward_transfer": math.nan, "stored_rows": rows}
            result["memory_bytes"] = rows * row_bytes
        cells = measures.matrix_rows(matrix, order.tasks, learned)
        return {"results": [result], "matrix": list(cells), "runs": runs}

    def _lessons(
        self, samples: Samples, method: Method, order: Order, scored: Side
    ) -> list[Samples]:
        rows = lessons_of(self.stream, order, scored)
        if method.strategy == JOINT:
            return [samples.take(np.sort(np.concatenate(rows)))]
        return [samples.take(own) for own in rows]

    def _first_steps(self, order: Order) -> tuple[NDArray[np.int64], int]:
        """The step that first brings attack rows of each task, and the number of steps."""
        stream, lessons = self.stream, lessons_of(self.stream, order, Side.TEST)
        first, task = np.full(len(stream.tasks), len(lessons) - 1), stream.task
        for step, rows in reversed(list(enumerate(lessons))):
            first[task[rows[stream.samples.kind[rows] > 0]]] = step
        return first[[stream.tasks.index(name) for name in order.tasks]], len(lessons)

    def _runs(self, exam: Exam, score: NDArray[np.float64]) -> Iterator[Row]:
        stream, recording = self.stream, self.stream.recording
        starts = np.flatnonzero(np.diff(recording[exam.rows])) + 1
        for rows, own in zip(np.split(exam.rows, starts), np.split(score, starts), strict=True):
            number = recording[rows[0]]
            one = replace(stream.recordings[number], samples=stream.samples.take(rows))
            counts = ScoredRun(one, own, self.window).counts(ALL)
            task = stream.task_of_recording[number]
            name = measures.ALL_TASKS if task == SHARED else stream.tasks[task]
            yield {"task": name, "run": one.name, **dict(zip(COUNTS, counts.tolist(), strict=True))}


def best_of(tried: list[Row]) -> Row:
    """The first of the settings with the highest validation F1."""
    return max(tried, key=lambda row: row["validation_f1"])


def candidates(method: Method) -> list[Options]:
    """The changes that tuning tries: the model's and each strategy's own, by turns."""
    lists = [list(method.family.candidates)]
    for name in method.strategies:
        changes = STRATEGIES[name].candidates
        lists.append([{f"{name}.{key}": value for key, value in one.items()} for one in changes])
    return [change for turn in zip_longest(*lists) for change in turn if change]


def _stored(detector: Detector) -> Row:
    sizes: tuple[float, float] = math.nan, math.nan
    with suppress(RplabError):  # A user's detector needn't be one that can be saved.
        sizes = stored_bytes(detector)
    return {"stored_rows": detector.stored_rows, "model_bytes": sizes[0], "memory_bytes": sizes[1]}
