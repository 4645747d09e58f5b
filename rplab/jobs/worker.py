"""The worker's side of a grid: load a function once, then run jobs."""

import contextlib
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, NoReturn, cast

import cloudpickle

from rplab import registry
from rplab.errors import RplabError
from rplab.interrupts import FROM_TERMINAL, insist, interrupt
from rplab.jobs.threads import THREAD_VARIABLES

_in_job = threading.Lock()
_loaded = b""


@dataclass(frozen=True)
class Outcome:
    """A job's result, or why it has none. `details` is the traceback of an unexpected error."""

    value: Any = None
    error: str | None = None
    details: str = ""


Outcomes = Generator[tuple[int, Outcome], None, None]


def attempt(function: Callable[[Any], Any], item: Any) -> Outcome:
    """Run one job in this process, turning its exception into an outcome."""
    try:
        return Outcome(function(item))
    except RplabError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}", details=traceback.format_exc())


def dumps(value: object) -> bytes:
    """Serialise something for another of our processes. Lambdas and local classes work too."""
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise RplabError(f"The work can't be sent to other processes: {error}") from error


def pack(function: Callable[[Any], Any]) -> bytes:
    """Serialise a job function with its bound input and whatever the user has registered."""
    return dumps((registry.REGISTERED, function))


@cache
def _function() -> Callable[[Any], Any]:
    global _loaded
    entries, function = pickle.loads(_loaded)
    _loaded = b""  # It is as large as the function's input.
    registry.REGISTERED.update(entries)
    return cast(Callable[[Any], Any], function)


def _run_loaded(item: bytes) -> bytes:
    """Run one serialised job and return its serialised `Outcome`.

    The result is serialised as a part of the job, so one that can't be fails only that job.
    """

    def job(item: bytes) -> bytes:
        return dumps(Outcome(_function()(pickle.loads(item))))

    outcome = attempt(job, item)
    return bytes(outcome.value) if outcome.error is None else pickle.dumps(outcome)


def start(lifeline: Connection, threads: int) -> None:
    """Set up a worker, which ends when the client finishes, is interrupted or is killed."""
    os.environ.update(dict.fromkeys((*THREAD_VARIABLES, "NUMBA_NUM_THREADS"), str(threads)))
    gc.set_threshold(100_000)  # Frameworks make millions of objects as they load.
    for number in FROM_TERMINAL:  # The client decides what follows Ctrl-C.
        signal.signal(number, lambda *_: None)
    if os.name == "posix":  # They were blocked while this process started.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, FROM_TERMINAL)
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=_watch, args=(lifeline,), daemon=True).start()


def load(packed: bytes) -> None:
    """Keep the function that `run` calls."""
    global _loaded
    _loaded = packed


def run(item: bytes) -> bytes:
    """Run one job. If the worker is stopped, the job first cleans up."""
    try:
        with _in_job:
            return _run_loaded(item)
    except (KeyboardInterrupt, SystemExit):  # The pool would raise them in the client.
        _leave()
    finally:
        sys.stdout.flush()


def _stop(_: int, frame: FrameType | None) -> None:
    if not _in_job.locked():
        _leave()
    interrupt(frame)


def _watch(lifeline: Connection) -> None:
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv()
    insist(signal.SIGTERM)


def _leave() -> NoReturn:
    os._exit(0)  # Unloading a framework takes a second or more and achieves nothing.
