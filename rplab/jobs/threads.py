"""Dividing the cores between jobs."""

import contextlib
import os
import sys
from collections.abc import Iterator

from rplab.jobs.launcher import cpu_count

#: What sizes the thread pools of OpenMP (so torch and the boosters), BLAS and TensorFlow.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


def cores() -> int:
    """Return how many cores this process may use, given its affinity and container limits."""
    return int(cpu_count())


def threads_each(job_count: int) -> int:
    """Divide the cores between jobs, giving none more than the user's OMP_NUM_THREADS."""
    share = cores() // job_count
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(share, int(limit)) if limit.isdecimal() else share)


@contextlib.contextmanager
def limited_threads(threads: int) -> Iterator[None]:
    """Limit the thread pools of a process that has other uses, and restore them afterwards."""
    from threadpoolctl import threadpool_limits

    before = {name: os.environ.get(name) for name in THREAD_VARIABLES}
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    with contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        restore.enter_context(threadpool_limits(threads))
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value
