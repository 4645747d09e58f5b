"""Run a grid of jobs on local cores or on a Dask cluster.

Campaigns and every study go through `run_jobs`. A job is `function(item)`. Bind large input that
all jobs share to the function with `functools.partial`: the function travels once per worker.
Workers may share no disk with the caller, so jobs take and return values, never paths.
"""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rplab.errors import RplabError
from rplab.jobs import worker
from rplab.jobs.cluster import on_cluster
from rplab.jobs.local import Lane, on_local_workers
from rplab.jobs.threads import cores, limited_threads, threads_each
from rplab.jobs.worker import Outcomes

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure(Generic[Item]):
    """A job that gave no result: a one-line `message`, and a traceback in `details` for a bug."""

    item: Item
    message: str
    details: str = ""


def run_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    collect: Callable[[Item, Result], object],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    lane: Callable[[Item], Lane] | None = None,
) -> list[Failure[Item]]:
    """Run `function` on every item, and return the jobs that failed, in the order of `items`.

    Args:
        function: The job. Lambdas and functions of a script or notebook work too.
        items: One for each job. Jobs start in this order, so put the slowest first.
        collect: Called here with each item and its result, as soon as that job finishes.
        jobs: How many local worker processes; by default one per core. With 1, or a single
            item, the work is done in this process.
        scheduler: The address of a Dask scheduler to use instead of local cores.
        threads: Threads for each job. By default the cores are divided by the number of items
            (1 on a cluster), and not by the number of workers: threads change the order of
            floating-point sums, and results must not depend on `jobs`.
        lane: Which jobs may share a process. With it, none is run in this one.
    """
    items = list(items)
    if jobs is not None and jobs < 1:
        raise RplabError(f"--jobs must be at least 1, not {jobs}.")
    if not items:
        return []
    lanes = list(map(lane, items)) if lane else [Lane()] * len(items)
    if scheduler is not None:
        outcomes = on_cluster(function, items, lanes, scheduler, threads or 1)
    else:
        workers = min(jobs or cores(), len(items))
        threads = threads or threads_each(len(items))
        if workers == 1 and lane is None:
            outcomes = _in_process(function, items, threads)
        else:
            outcomes = on_local_workers(function, items, lanes, workers, threads)
    failures = {}
    with contextlib.closing(outcomes):
        for index, outcome in outcomes:
            if outcome.error is None:
                collect(items[index], outcome.value)
            else:
                failures[index] = Failure(items[index], outcome.error, outcome.details)
    return [failures[index] for index in sorted(failures)]


def _in_process(function: Callable[[Any], Any], items: Sequence[Any], threads: int) -> Outcomes:
    with limited_threads(threads):
        for index, item in enumerate(items):
            yield index, worker.attempt(function, item)
