"""Ctrl-C and SIGTERM, which may come at any moment.

Python raises `KeyboardInterrupt` in whatever code happens to be running, and some code can't take
that. A destructor swallows it, a callback from C returns rubbish to its caller, an extension module
that is loading aborts the process, and a clean-up is left half done.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

STATUS = 130
"""The exit status of an interrupted command."""
GRACE_SECONDS = 10.0
"""How long an interrupted process has for cleaning up, such as removing a container."""
FROM_TERMINAL = [s for s in signal.Signals if s.name in ("SIGINT", "SIGHUP")]
"""The signals that a terminal sends to a command's workers too."""

_REPEAT_SECONDS = 0.05
_SIGNALS = [*FROM_TERMINAL, signal.SIGTERM]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the signals that Python handles until a short block has ended."""
    held: list[int] = []
    usual = {number: handler for number, handler in _handlers().items() if callable(handler)}
    try:
        _install(dict.fromkeys(usual, lambda number, _: held.append(number)))
        yield
    finally:
        _install(usual)
        for number in dict.fromkeys(held):
            signal.raise_signal(number)


@contextmanager
def interruptible(work_ends_process: bool) -> Iterator[None]:
    """End a command on a signal: unwind it, and exit with `STATUS` whatever it raised instead.

    In a process that goes on afterwards, such as a Python session, the signal is raised just once.
    """
    received, working = list[int](), True

    def handle(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if not work_ends_process:
            raise KeyboardInterrupt
        if len(received) == 1:
            threading.Thread(target=insist, args=(number,), daemon=True).start()
        if working:
            interrupt(frame)

    usual = {n: now for n, now in _handlers().items() if now not in (signal.SIG_IGN, None)}
    try:
        _install(dict.fromkeys(usual, handle))
        yield
    finally:
        working = False
        if work_ends_process:  # Nothing is left to clean up, and Python would print a traceback.
            usual = dict.fromkeys(usual, signal.SIG_IGN if received else signal.SIG_DFL)
        _install(usual)
        if received:
            sys.exit(STATUS)


def interrupt(frame: FrameType | None) -> None:
    """Raise `KeyboardInterrupt` in a signal's handler, unless this is a bad moment for it.

    That is during an import, or the clean-up after an earlier one. `insist` brings another moment.
    """
    sys.unraisablehook = lambda _: None  # Objects that are left half made complain as they go.
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    while frame and frame.f_code.co_filename != "<frozen importlib._bootstrap>":
        frame = frame.f_back
    if error is None and frame is None:
        raise KeyboardInterrupt


def insist(number: int) -> None:
    """Repeat a signal until the process has ended, and end it by force after `GRACE_SECONDS`."""
    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(_REPEAT_SECONDS)
        if os.name == "posix":
            os.kill(os.getpid(), number)
        else:  # There `kill` runs no handler.
            signal.raise_signal(number)
    os._exit(STATUS)


def _handlers() -> dict[int, Any]:
    """The present handlers. Only the main thread is interrupted, and only it may change them."""
    is_main = threading.current_thread() is threading.main_thread()
    return {number: signal.getsignal(number) for number in _SIGNALS if is_main}


def _install(handlers: dict[int, Callable[[int, FrameType | None], object] | Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)
