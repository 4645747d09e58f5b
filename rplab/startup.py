"""Starting and ending quickly, in a process that is rplab's own. A Python session is left alone."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

from rplab.registry import REGISTERED

_is_the_program = False


def collect_rarely() -> None:
    """Frameworks make millions of objects as they load, and none is garbage before the exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def become_the_program() -> None:
    """Declare that this process runs one command, and then ends."""
    global _is_the_program
    _is_the_program = True
    collect_rarely()


@cache
def announce(delay: str) -> None:
    """Explain, once, a wait that no progress bar shows."""
    if _is_the_program:
        print(delay, file=sys.stderr)


@contextmanager
def sparing(*packages: str) -> Iterator[None]:
    """Keep a library from loading these optional packages, for features that rplab doesn't use.

    It then lacks those features for good, so nothing is spared where a user's code may run.
    """
    if REGISTERED or not _is_the_program:
        yield
        return

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> Any:
            return None if fullname in packages else super().find_spec(fullname, path, target)

    sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
    try:
        yield
    finally:
        sys.meta_path[sys.meta_path.index(Finder)] = PathFinder


def spare_arrow_pandas() -> None:
    """For a command that gives Arrow no DataFrame. Its first array would load pandas."""
    import pyarrow

    with sparing("pandas"):
        pyarrow.array([])
