"""What every study shares: its folder, its jobs, its saved tables and its report.

A study saves `study.json` and CSV tables. Its report is drawn from those alone, and never trains.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from rplab.errors import RplabError, check_format
from rplab.experiments.lanes import lanes_for
from rplab.experiments.parallel import attempt_jobs, map_jobs
from rplab.outputs import atomic_folder, default_folder, read_provenance
from rplab.paths import fingerprint
from rplab.progress import Progress, start_stage
from rplab.registry import Registry
from rplab.reporting import Report, read_results, write_report
from rplab.tables import write_table

FORMAT = 1
SUMMARY = "study.json"
PREDICTIONS = "predictions.parquet"
_NAMES = ("group", "run", "node", "network", "feature", "task", "method", "order_name")
"""Columns of text, though it may look like numbers."""
REPORTS = Registry[Callable[[Path], Report]](
    "study",
    {
        "evaluate": "rplab.experiments.evaluation.report:draw",
        "benchmark": "rplab.experiments.benchmark.report:draw",
        "cil-eval": "rplab.experiments.cil.report:draw",
        "gnn-eval": "rplab.experiments.gnn.report:draw",
        "transfer-eval": "rplab.experiments.transfer.report:draw",
    },
)

Job = TypeVar("Job")
Result = TypeVar("Result")


class StudyFolder(type(Path())):  # type: ignore[misc]
    """The path of a finished study, which also gives its tables and findings."""

    @property
    def results(self) -> pd.DataFrame:
        """`results.csv`."""
        return self.table("results")

    def table(self, name: str) -> pd.DataFrame:
        """Any of its CSV files, by name."""
        return read_results(self / f"{name}.csv", _NAMES)

    @property
    def predictions(self) -> pd.DataFrame:
        """`predictions.parquet`, of `evaluate` and `cil-eval`."""
        return pd.read_parquet(self / PREDICTIONS)

    @property
    def report(self) -> Report:
        """The findings, tables and figures of `report.html`."""
        record = read_provenance(self)
        if record is None or record["kind"] not in REPORTS:
            raise RplabError(f"{self} is neither a run nor the output of {', '.join(REPORTS)}.")
        try:
            return REPORTS[record["kind"]](self)
        except (KeyError, AttributeError, TypeError, ValueError) as error:
            raise RplabError(
                f"The results in {self} aren't as the study wrote them ({error!r}). Run it again."
            ) from error

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_() if (self / SUMMARY).is_file() else None


def read_summary(folder: Path) -> dict[str, Any]:
    """What a study saved about its data and method."""
    summary = dict(json.loads((folder / SUMMARY).read_bytes()))
    check_format(folder, summary["format"], FORMAT)
    return summary


def read_optional(folder: Path, *names: str) -> list[pd.DataFrame]:
    """The CSV files of these names, which not every study saves. One that is absent is empty."""
    paths = (folder / f"{name}.csv" for name in names)
    return [read_results(path) if path.is_file() else pd.DataFrame() for path in paths]


@dataclass(frozen=True)
class Study:
    """A study that is being run. `running` stages its folder."""

    kind: str
    seeds: int
    jobs: int | None
    scheduler: str | None
    progress: Progress

    def __post_init__(self) -> None:
        if self.seeds < 1:
            raise RplabError(f"--seeds must be at least 1, not {self.seeds}.")

    def device(self, wanted: str) -> str:
        """The device that jobs will use. Only a cluster's workers know theirs."""
        if self.scheduler is not None or wanted == "cpu":
            return wanted
        from rplab.learn.torch_network import pick_device

        return str(pick_device(wanted))

    def request(self, data: Sequence[Sequence[Path]], options: Mapping[str, Any]) -> dict[str, Any]:
        """What makes two calls the same study: each group of input files, and the options."""
        return {
            "data": [str(path.resolve()) for group in data for path in group],
            "fingerprints": [fingerprint(group, self.kind) for group in data],
            "seeds": self.seeds,
            **options,
        }

    def folder(self, out: str | Path | None, request: Mapping[str, Any]) -> StudyFolder:
        """`out`, or else a folder under `results` that is free or holds this same study."""
        return StudyFolder(out or default_folder(Path("results", self.kind), self.kind, request))

    @contextmanager
    def running(self, folder: Path, request: Mapping[str, Any], force: bool) -> Iterator[Path]:
        """Yield a folder to `save` into. On success, it gets its report and its place."""
        with atomic_folder(Path(folder), self.kind, request, force) as staged:
            yield staged
            write_report(REPORTS[self.kind](staged), staged)

    def map(
        self, function: Callable[[Job], Result], work: Sequence[Job], device: str
    ) -> list[Result]:
        """The results, in order, of jobs that train networks on `device`, with one thread each."""
        where = self._where(len(work), device, lambda _: None, "Training")
        return map_jobs(function, work, threads=1, **where)

    def attempt(
        self,
        function: Callable[[Job], Result],
        work: Sequence[Job],
        device: str = "cpu",
        model_of: Callable[[Job], str | None] = lambda _: None,
        stage: str = "Training",
        **how: Any,
    ) -> tuple[dict[int, Result], dict[int, str]]:
        """The results of the jobs that succeed, and why the others fail, each by its position.

        `model_of` names a job's detector, which with the `device` decides where it may run.
        `how` is `keep` and `threads`, as in `attempt_jobs`.
        """
        where = self._where(len(work), device, model_of, stage)
        results, failures = attempt_jobs(function, work, **where, **how)
        return results, {failure.item[0]: failure.message for failure in failures}

    def _where(
        self, count: int, device: str, model_of: Callable[[Job], str | None], stage: str
    ) -> dict[str, Any]:
        lanes = lanes_for(device if self.scheduler is None else "cpu", self.jobs)
        return {
            "done": start_stage(self.progress, stage, count),
            "jobs": self.jobs,
            "scheduler": self.scheduler,
            "lane": (lambda job: lanes(model_of(job))) if lanes else None,
        }


def save(folder: Path, summary: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> None:
    """Write what the report is drawn from."""
    text = json.dumps({"format": FORMAT, **summary}, indent=2)
    (folder / SUMMARY).write_text(text + "\n", encoding="utf-8")
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
