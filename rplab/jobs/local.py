"""Jobs on this computer's cores."""

import os
import pickle
import signal
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import Pipe, resource_tracker
from typing import Any

from rplab.interrupts import FROM_TERMINAL, uninterrupted
from rplab.jobs import worker
from rplab.jobs.launcher import LokyContext
from rplab.jobs.worker import Outcome, Outcomes

ATTEMPTS = 3
"""A job that takes this many workers down with it is reported as failed."""


@dataclass(frozen=True)
class Lane:
    """Jobs that may share a process. Those of different lanes never do."""

    name: str = ""
    most: int | None = None
    """How many local processes the lane may have."""


class Worker:
    """A process that runs one job at a time, and is replaced if it dies.

    A pool breaks as a whole when a process dies, so this is a pool of one. Loky starts the process
    without running the user's script again, which therefore needs no main guard.
    """

    def __init__(self, packed: bytes, threads: int, lane: Lane) -> None:
        self.lane = lane
        self._packed, self._threads = packed, threads
        self._lifeline, self._held = Pipe(duplex=False)
        self._pool: ProcessPoolExecutor | None = None

    @uninterrupted()  # A process that is half started prints a traceback.
    def submit(self, item: bytes) -> Future[bytes]:
        """Start a job. The result is its serialised `Outcome`, unless `has_died`."""
        while True:
            try:
                return (self._pool or self._start()).submit(worker.run, item)
            except BrokenProcessPool:
                self._shut_down()

    def stop(self) -> None:
        """Tell the process to clean up and end."""
        self._held.close()

    def close(self) -> None:
        """Stop the process, and wait for it."""
        self.stop()
        self._shut_down()
        self._lifeline.close()

    def _start(self) -> ProcessPoolExecutor:
        settings = (self._lifeline, self._threads)
        with _inheriting_no_ctrl_c():  # Starting the trackers of semaphores lifts the block.
            self._pool = ProcessPoolExecutor(1, LokyContext(), worker.start, settings)
            if os.name == "posix":
                resource_tracker.ensure_running()
        with _inheriting_no_ctrl_c():
            self._pool.submit(worker.load, self._packed)
        return self._pool

    def _shut_down(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None


@contextmanager
def _inheriting_no_ctrl_c() -> Iterator[None]:
    """Block the terminal's signals in new processes, which would end with a traceback."""
    with ExitStack() as restore:
        if os.name == "posix":
            usual = signal.pthread_sigmask(signal.SIG_BLOCK, FROM_TERMINAL)
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, usual)
        yield


def has_died(job: Future[bytes]) -> bool:
    """Whether the process of this finished job ended without an outcome."""
    return isinstance(job.exception(), BrokenProcessPool)


def deadly(remedy: str) -> Outcome:
    """The outcome of a job that has used up its attempts."""
    return Outcome(
        error=f"Worker processes died {ATTEMPTS} times on one job. If memory ran out, {remedy}."
    )


def on_local_workers(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    lanes: Sequence[Lane],
    count: int,
    threads: int,
) -> Outcomes:
    """Yield each item's index and outcome as it finishes."""
    packed, deaths = worker.pack(function), Counter[int]()
    waiting = defaultdict[Lane, deque[int]](deque)
    for index, lane in enumerate(lanes):
        waiting[lane].append(index)
    workers: list[Worker] = []
    running: dict[Future[bytes], tuple[int, Worker]] = {}

    def start_next(one: Worker) -> None:
        index = waiting[one.lane].popleft()
        running[one.submit(worker.dumps(items[index]))] = index, one

    def add_workers() -> None:
        for _ in range(count - len(running)):
            taken = Counter(one.lane for _, one in running.values())
            ready = [n for n, jobs in waiting.items() if jobs and taken[n] < (n.most or count)]
            if ready:
                workers.append(Worker(packed, threads, min(ready, key=lambda n: waiting[n][0])))
                start_next(workers[-1])

    try:
        add_workers()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, one = running.pop(future)
                deaths[index] += (died := has_died(future))
                if again := died and deaths[index] < ATTEMPTS:
                    waiting[one.lane].appendleft(index)
                if waiting[one.lane]:
                    start_next(one)
                else:
                    one.stop()
                    add_workers()
                if not again:
                    yield index, _DEADLY if died else pickle.loads(future.result())
    finally:
        for one in workers:
            one.stop()
        for one in workers:
            one.close()


_DEADLY = deadly("use fewer --jobs")
