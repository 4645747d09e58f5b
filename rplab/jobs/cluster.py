"""Jobs on a Dask cluster."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, cast

from rplab.errors import RplabError, listed, missing_extra
from rplab.jobs import worker
from rplab.jobs.local import Lane
from rplab.jobs.worker import Outcome, Outcomes

CONNECT_SECONDS = 10
WAIT_FOR_WORKER_SECONDS = 300
PAUSE_SECONDS = 20.0
"""How long a worker may be paused for memory before it is given up."""
POLL_SECONDS = 2.0


def on_cluster(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    lanes: Sequence[Lane],
    scheduler: str,
    threads: int,
) -> Outcomes:
    """Yield each item's index and outcome as it finishes."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("cluster", "--scheduler") from None
    from rplab.jobs import remote

    try:
        distributed.comm.resolve_address(scheduler)  # A client that fails at this can't be closed.
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RplabError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with _closing(client), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        grid = _Grid(client, scheduler)
        grid.wait_for_worker()
        # A task, unlike scattered data, is computed again if every worker that held it is lost.
        packed = client.submit(bytes, worker.pack(function), pure=False)

        def submit(index: int) -> Any:
            job = (packed, f"of {packed.key}", worker.dumps(items[index]), lanes[index], threads)
            return client.submit(remote.run, *job, pure=False, priority=-index)

        # Dask blames a worker's death on every job that it was given, so each gets a turn alone.
        suspects = []
        for index, future in grid.finish(submit, range(len(items))):
            cause = future.status == "error" and future.exception()
            if isinstance(cause, distributed.KilledWorker):
                suspects.append(index)
            else:
                yield index, grid.outcome(future)
        for suspect in sorted(suspects):
            for index, future in grid.finish(submit, [suspect]):
                yield index, grid.outcome(future)


@contextmanager
def _closing(client: Any) -> Iterator[None]:
    """A client that is closed while it looks for a lost scheduler would log three tracebacks."""
    try:
        yield
    finally:
        log = logging.getLogger("distributed.client")
        usual, log.disabled = log.disabled, True
        try:
            client.close()
        finally:
            log.disabled = usual


class _Grid:
    """Waits for jobs, and watches the workers meanwhile, since Dask itself would wait for ever."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._paused_since: dict[str, float] = {}
        self._has_workers = True

    def wait_for_worker(self) -> None:
        """Return once the scheduler has a worker, even a paused one."""
        deadline = time.monotonic() + WAIT_FOR_WORKER_SECONDS
        while not self._workers():
            if time.monotonic() > deadline:
                raise RplabError(f"The Dask scheduler at {self._address} has no workers.")
            time.sleep(POLL_SECONDS / 10)

    def finish(
        self, submit: Callable[[int], Any], indices: Iterable[int]
    ) -> Iterator[tuple[int, Any]]:
        """Submit these jobs, and yield each one's index and future once it is done."""
        running: dict[str, tuple[int, Any]] = {}
        done = SimpleQueue[Any]()

        def start(index: int) -> None:
            future = submit(index)
            running[future.key] = index, future
            future.add_done_callback(done.put)

        for index in indices:
            start(index)
        while running:
            try:
                key = done.get(timeout=POLL_SECONDS).key
            except Empty:
                for key in self._stranded() & running.keys():
                    index, future = running.pop(key)
                    future.cancel()
                    start(index)
            else:
                if key in running:
                    index, future = running.pop(key)
                    yield index, future
                    future.release()

    def outcome(self, future: Any) -> Outcome:
        """Fetch what a finished job gave."""
        try:
            return cast(Outcome, pickle.loads(future.result()))
        except CancelledError:
            raise self._gone() from None
        except Exception as error:
            return Outcome(error=f"The cluster could not run it: {error}")

    def _stranded(self) -> set[str]:
        """The jobs of workers that have long been paused. It is an error if all of them are."""
        workers, now = self._workers(), time.monotonic()
        paused = (name for name, (status, _) in workers.items() if status == "paused")
        self._paused_since = {name: self._paused_since.get(name, now) for name in paused}
        stuck = [name for name, since in self._paused_since.items() if now - since >= PAUSE_SECONDS]
        if stuck and len(stuck) == len(workers):
            raise RplabError(
                f"Every Dask worker is paused for lack of memory ({listed(stuck, 3)}). "
                "Start them with a higher --memory-limit, or with 0 for none."
            )
        return {key for name in stuck for key in workers[name][1]}

    def _workers(self) -> dict[str, tuple[str, list[str]]]:
        """Each worker's status, and the tasks that it has been given."""
        try:
            workers = self._client.run_on_scheduler(  # A lambda needs no rplab over there.
                lambda dask_scheduler: {
                    name: (state.status.name, [task.key for task in state.processing])
                    for name, state in dask_scheduler.workers.items()
                }
            )
        except (OSError, RuntimeError, AttributeError, CancelledError):
            raise self._gone() from None
        if self._has_workers and not workers:
            logging.getLogger("rplab").warning("Waiting for a Dask worker at %s.", self._address)
        self._has_workers = bool(workers)
        return dict(workers)

    def _gone(self) -> RplabError:
        return RplabError(f"The Dask scheduler at {self._address} went away.")
