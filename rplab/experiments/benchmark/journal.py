"""Jobs whose results wait in the cache until the benchmark is saved, so that it can resume."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from rplab.cache import cache_folder, digest
from rplab.experiments.benchmark.methods import Method
from rplab.experiments.benchmark.trials import Tables, Trial, Tuning
from rplab.experiments.studies import Study
from rplab.jobs.grid import run_jobs
from rplab.outputs import atomic_file
from rplab.progress import start_stage

Job = TypeVar("Job", Tuning, Trial)


@dataclass
class Journal:
    """`key` names the stream and the settings that all jobs share."""

    study: Study
    key: str
    failures: dict[Method, str] = field(default_factory=dict)
    _written: list[Path] = field(default_factory=list)

    def run(
        self, stage: str, function: Callable[[Job], Tables], work: Sequence[Job]
    ) -> list[tuple[Job, Tables]]:
        """The jobs with their results, in order, but for those of methods that have failed."""
        codes = {method: method.code for method in {job.method for job in work}}
        folder = cache_folder("benchmark")
        paths = [folder / f"{digest(self.key, codes[job.method], repr(job))}.json" for job in work]
        self._written += paths
        results: dict[int, Tables] = {}
        for number, path in enumerate(paths):
            with suppress(OSError, ValueError):
                results[number] = json.loads(path.read_bytes())
        missing = [(number, job) for number, job in enumerate(work) if number not in results]
        if not missing:
            return [(job, results[number]) for number, job in enumerate(work)]
        done = start_stage(self.study.progress, stage, len(missing))

        def collect(numbered: tuple[int, Job], result: Tables) -> None:
            with atomic_file(paths[numbered[0]], force=True) as staged:
                staged.write_text(json.dumps(result), encoding="utf-8")
            results[numbered[0]] = result
            done()

        where = {"jobs": self.study.jobs, "scheduler": self.study.scheduler, "threads": 1}
        for failure in run_jobs(lambda pair: function(pair[1]), missing, collect, **where):  # type: ignore[arg-type]
            self.failures.setdefault(failure.item[1].method, failure.message)
        return [(job, results[n]) for n, job in enumerate(work) if job.method not in self.failures]

    def clear(self) -> None:
        """Forget the results, which are now saved."""
        for path in self._written:
            path.unlink(missing_ok=True)
