"""Sharing a second or two of work between the cores, in forks of this process.

A worker of `rplab.jobs` takes about that long to load its libraries, and a fork has them at once.
But forking is safe only on Linux, and only where we know what all threads are doing. So it is left
to the program to `allow` it, and a Python session does the work by itself.
"""

import mmap
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TypeVar

from rplab.interrupts import uninterrupted

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_PROCESSES = 8
_processes = 1


def allow() -> None:
    """Let `share_out` use the cores from now on."""
    global _processes
    if sys.platform == "linux":
        _processes = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)


def is_parallel() -> bool:
    """Whether `share_out` uses several cores."""
    return _processes > 1


def share_out(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    done: Callable[[], object] = lambda: None,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Result]:
    """Return each item's result, and call `done` for each. This process first does `meanwhile`.

    The function may be cut off or repeated, and must use neither OpenMP nor a GPU. What a fork
    fails to do is done again here, which is how an error comes to be raised.
    """
    owner, taken = os.getpid(), mmap.mmap(-1, len(items) + 1)  # Forks share this memory.

    def work() -> Iterator[tuple[int, Result]]:
        for place, item in enumerate(items):
            if not taken[place] and owner in (os.getpid(), os.getppid()):
                taken[place] = True
                yield place, function(item)

    results = {}
    with ExitStack() as forks:
        answers = [_forked(work(), forks) for _ in range(min(_processes, len(items)) - 1)]
        meanwhile()
        redone = ((place, function(one)) for place, one in enumerate(items) if place not in results)
        for part in (work(), *answers, redone):
            for place, result in part:
                if place not in results:
                    results[place] = result
                    done()
    return [results[place] for place in range(len(items))]


def _forked(work: Iterator[Item], cleanup: ExitStack) -> Iterator[Item]:
    """Start going through `work` in a fork. The result waits for it, and is empty if it failed."""
    import multiprocessing
    import pickle
    import tempfile

    def run() -> None:
        try:
            sys.stdout = sys.stderr = None  # A progress bar's thread may have held their locks.
            pickle.dump(list(work), answer)
            answer.flush()
            os._exit(0)
        finally:
            os._exit(1)

    def wait() -> Iterator[Item]:
        fork.join()
        if fork.exitcode == 0:
            answer.seek(0)
            yield from pickle.load(answer)

    fork = multiprocessing.get_context("fork").Process(target=run)
    with suppress(OSError), uninterrupted():  # A fork never leaves this block: it takes no Ctrl-C.
        answer = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        fork.start()
        cleanup.callback(fork.join)
        cleanup.callback(fork.kill)
        return wait()
    return iter(())
