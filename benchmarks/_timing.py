"""What a command costs as a whole process, and what its function costs in a Python session."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

RPLAB = (sys.executable, "-m", "rplab")
REPEATED_BELOW = 15
"""Work of fewer seconds is repeated, and the median counts."""


class Cost(NamedTuple):
    wall: float
    cpu: float = 0.0
    """Seconds of all its threads, and of the processes that it waited for."""
    megabytes: float = 0.0
    """The peak of its largest process. A child starts from its parent's, so keep that small."""


def process(*command: object, **variables: str) -> Cost:
    """Run a command with these environment variables."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        files = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        child = subprocess.Popen(words, env=os.environ | variables, **files)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        if status:
            errors.seek(0)
            sys.exit(f"Failed: {' '.join(words)}\n{errors.read().decode(errors='replace')}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def call(work: Callable[[], object]) -> Cost:
    """Run a function in this process."""
    start = time.perf_counter()
    work()
    return Cost(time.perf_counter() - start)


def median(once: Callable[[], Cost], repeats: int = 3) -> Cost:
    """Take a cost, each time in an empty folder and with an empty cache."""
    costs: list[Cost] = []
    while len(costs) < repeats and all(cost.wall < REPEATED_BELOW for cost in costs[:1]):
        with empty_folder():
            costs.append(once())
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


@contextmanager
def empty_folder() -> Iterator[Path]:
    """Work in a temporary folder, which holds rplab's cache too."""
    with (
        tempfile.TemporaryDirectory() as name,
        chdir(name),
        patch.dict(os.environ, RPLAB_CACHE=str(Path(name, "cache"))),
    ):
        yield Path(name)
