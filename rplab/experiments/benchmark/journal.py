"""Jobs whose results wait in the cache until the benchmark is saved, so that it can resume."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from rplab.cache import cache_folder, digest
from rplab.errors import RplabError
from rplab.experiments.benchmark.methods import Method
from rplab.experiments.benchmark.trials import Tables, Trial, Tuning
from rplab.experiments.studies import Study
from rplab.outputs import atomic_file

Job = TypeVar("Job", Tuning, Trial)


@dataclass
class Journal:
    """`key` names the stream and the settings that all jobs share."""

    study: Study
    device: str
    key: str
    failures: dict[Method, str] = field(default_factory=dict)
    _written: list[Path] = field(default_factory=list)

    def run(
        self, stage: str, function: Callable[[Job], Tables], work: Sequence[Job]
    ) -> list[tuple[Job, Tables]]:
        """The jobs with their results, in order, but for those of methods that have failed."""
        work = [job for job in work if job.method not in self.failures]
        codes = {method: method.code for method in {job.method for job in work}}
        folder = cache_folder("benchmark")
        paths = [folder / f"{digest(self.key, codes[job.method], repr(job))}.json" for job in work]
        self._written += paths
        results: dict[int, Tables] = {}
        for number, path in enumerate(paths):
            with suppress(OSError, ValueError):
                results[number] = json.loads(path.read_bytes())
        missing = [number for number in range(len(work)) if number not in results]

        def keep(position: int, result: Tables) -> None:
            results[missing[position]] = result
            with suppress(OSError, RplabError), atomic_file(paths[missing[position]], True) as file:
                file.write_text(json.dumps(result), encoding="utf-8")  # The cache may be read-only.

        if todo := [work[number] for number in missing]:
            how: dict[str, Any] = {"stage": stage, "keep": keep, "threads": 1}
            _, causes = self.study.attempt(function, todo, self.device, _model_of, **how)
            for position, cause in causes.items():
                self.failures.setdefault(todo[position].method, cause)
        return [(job, results[n]) for n, job in enumerate(work) if job.method not in self.failures]

    def refuse_if_all_failed(self, asked: Sequence[Method]) -> None:
        """The benchmark goes on as long as any method that was asked for does."""
        if asked and self.failures.keys() >= set(asked):
            raise RplabError(f"The method '{asked[0].name}' failed. {self.failures[asked[0]]}")

    def clear(self) -> None:
        """Forget the results, which are now saved."""
        for path in self._written:
            path.unlink(missing_ok=True)


def _model_of(job: Tuning | Trial) -> str:
    return job.method.model
