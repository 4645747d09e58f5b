"""A function's results for many items, computed in parallel."""

from collections.abc import Callable, Iterable
from typing import Any

from rplab.errors import RplabError
from rplab.jobs.grid import Failure, Item, Result, run_jobs
from rplab.jobs.local import Lane


def map_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    done: Callable[[], object] = lambda: None,
    jobs: int | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    lane: Callable[[Item], Lane] | None = None,
) -> list[Result]:
    """Return every item's result in order, or raise the first failure once the rest have run.

    `done` is called as each job finishes. See `run_jobs` for the other arguments.
    """
    results, failures = attempt_jobs(
        function, items, done=done, jobs=jobs, scheduler=scheduler, threads=threads, lane=lane
    )
    if failures:
        first = failures[0]
        raise RuntimeError(first.details) if first.details else RplabError(first.message)
    return list(results.values())


def attempt_jobs(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    done: Callable[[], object],
    keep: Callable[[int, Result], object] = lambda position, result: None,
    lane: Callable[[Item], Lane] | None = None,
    **where: Any,
) -> tuple[dict[int, Result], list[Failure[tuple[int, Item]]]]:
    """Return the results by their items' positions, in order, and the failures.

    `keep` is handed each position and result as soon as that job finishes.
    """
    results: dict[int, Result] = {}

    def collect(numbered: tuple[int, Item], result: Result) -> None:
        results[numbered[0]] = result
        keep(numbered[0], result)
        done()

    failures = run_jobs(
        lambda numbered: function(numbered[1]),
        enumerate(items),
        collect,
        lane=(lambda numbered: lane(numbered[1])) if lane else None,
        **where,
    )
    return dict(sorted(results.items())), failures
