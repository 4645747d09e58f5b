"""What a command costs, as a whole process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RPLAB = (sys.executable, "-m", "rplab")


class Cost(NamedTuple):
    wall: float
    cpu: float
    """Seconds of all its threads, and of the processes that it waited for."""
    megabytes: float


def measure(*command: object, repeats: int = 1, out: Path | None = None, **variables: str) -> Cost:
    """The median cost of a command with these environment variables. Its output goes to `out`."""
    words, costs = [str(word) for word in command], []
    for _ in range(repeats):
        with Path(out or os.devnull).open("wb") as output, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                words, env=os.environ | variables, stdout=output, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - start
            if status:
                errors.seek(0)
                sys.exit(f"Failed: {' '.join(words)}\n{errors.read().decode(errors='replace')}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        costs.append((wall, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))
