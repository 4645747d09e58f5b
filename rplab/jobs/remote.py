"""A Dask worker's side of a grid: each of its threads hands jobs to a process of its own.

In the Dask worker itself, jobs would have to take turns, as frameworks keep their seeds per
process. One that crashed would be blamed on all that waited there. And what a framework keeps in
memory would count against the worker's limit, and pause it for good.
"""

import multiprocessing
import pickle
import threading
from concurrent.futures import wait

import distributed

from rplab.jobs.local import ATTEMPTS, Lane, Worker, deadly, has_died

IDLE_SECONDS = 3.0
"""How long a process waits for another job of its grid."""
_POLL_SECONDS = 0.5

_lock = threading.Lock()
_idle: dict[Worker, tuple[str, threading.Timer]] = {}


def run(packed: bytes, grid: str, item: bytes, lane: Lane, threads: int) -> bytes:
    """Run one serialised job of the `grid` with this name, and return its serialised outcome."""
    multiprocessing.current_process().daemon = False  # Or Python would allow it no children.
    one = _take(grid, lane) or Worker(packed, threads, lane)
    try:
        for _ in range(ATTEMPTS):
            job = one.submit(item)
            while wait([job], _POLL_SECONDS).not_done:
                _check_wanted()
            if not has_died(job):
                outcome = job.result()
                _keep(one, grid)
                return outcome
    except BaseException:
        one.close()
        raise
    one.close()
    return pickle.dumps(deadly("give the Dask workers fewer threads"))


def _check_wanted() -> None:
    """Dask can't stop a task, so the task looks whether its client or its worker has gone."""
    host = distributed.get_worker()
    task = host.state.tasks.get(host.get_current_task())
    if task is None or task.state == "cancelled" or host.status.name in ("closing", "closed"):
        raise distributed.Reschedule


def _take(grid: str, lane: Lane) -> Worker | None:
    with _lock:
        for one, (its_grid, timer) in _idle.items():
            if (its_grid, one.lane) == (grid, lane):
                timer.cancel()
                del _idle[one]
                return one
    return None


def _keep(one: Worker, grid: str) -> None:
    def dismiss() -> None:
        with _lock:
            if _idle.get(one) != (grid, timer):  # It has just been taken.
                return
            del _idle[one]
        one.close()

    timer = threading.Timer(IDLE_SECONDS, dismiss)
    with _lock:
        _idle[one] = grid, timer
    timer.daemon = True
    timer.start()
