"""Running a campaign into a folder, and taking it up again after an interruption."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rplab.cache import cache_folder, digest
from rplab.display import Displayed
from rplab.errors import RplabError
from rplab.experiments.campaigns import manifest
from rplab.experiments.campaigns.batch import Order, simulate_missing
from rplab.experiments.campaigns.sources import Source, plan_campaign
from rplab.experiments.parallel import map_jobs
from rplab.outputs import check_folder, default_folder, holds
from rplab.progress import Progress, quiet
from rplab.simulations.engines import Engine
from rplab.simulations.recording import (
    folder_name,
    is_finished,
    remove_run,
    run_settings,
)
from rplab.simulations.runs import KIND, check_capture, engine_record
from rplab.staging import clear_abandoned


@dataclass(frozen=True)
class CampaignResult(Displayed):
    """The finished run folders, how many were there already, and why any other run failed.

    After a repeat, `same_capture` says of each run whether it has the manifest's checksum.
    """

    folder: Path
    runs: list[Path]
    reused: int
    failures: dict[str, str]
    same_capture: dict[str, bool]


def run_campaign(
    campaign: Source = None,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = quiet,
    **options: Any,
) -> CampaignResult:
    """Simulate every run of a campaign that `out` doesn't hold yet, and write the manifest.

    A run that fails is listed in the result and in the manifest, and stops no other.

    Args:
        campaign: A TOML file or a mapping of the same settings, or else a campaign's folder or
            manifest.json to repeat. By default, the default campaign.
        out: The folder of runs; by default `campaigns/<the file's name>`.
        jobs: Local worker processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead.
        force: Replace runs in `out` that the campaign now sets differently, and delete those that
            it no longer has. Adding runs needs no force.
        progress: Told how many runs are done.
        **options: Override the file: `engine`, `csc`, `csc_topology`, `image` or `time_limit`.
    """
    plan = plan_campaign(campaign, **options)
    folder = Path(
        out or default_folder(Path("campaigns", folder_name(plan.name)), manifest.KIND, {})
    )
    check_folder(folder, manifest.KIND, {}, force)
    orders = [Order(folder / run.name, run.scenario) for run in plan.runs if run.scenario]
    if not orders:
        raise RplabError(f"No run of the campaign can be laid out: {plan.runs[0].error}")
    if scheduler is None:
        fingerprint = _ready(plan.engine, orders)
    else:  # Only the workers need the engine, and a wrong address shows before any writing.
        [fingerprint] = map_jobs(lambda _: _ready(plan.engine, orders), [0], scheduler=scheduler)

    with _alone_in(folder):
        if folder.resolve() == plan.origin and not force:
            _protect_original(folder, orders, fingerprint)
        _make_room(folder, orders, plan.engine, fingerprint, force)
        manifest.write_manifest(folder, plan.values, plan.engine, plan.runs, None)
        try:
            reused, failed = simulate_missing(
                orders, plan.engine, fingerprint, jobs=jobs, scheduler=scheduler, progress=progress
            )
        finally:
            clear_abandoned(folder)  # of workers that died
        errors = {run.name: run.error or failed.get(folder / run.name, "") for run in plan.runs}
        errors = {name: error for name, error in errors.items() if error}
        manifest.write_manifest(folder, plan.values, plan.engine, plan.runs, errors)
    finished = [order.folder for order in orders if order.folder not in failed]
    same_capture = {
        run.name: record["sha256"] == plan.checksums[run.name]
        for run in finished
        if run.name in plan.checksums and (record := engine_record(run))
    }
    return CampaignResult(folder, finished, reused, errors, same_capture)


def _ready(engine: Engine, orders: Sequence[Order]) -> str:
    """Return the engine's fingerprint, or raise its refusal if it accepts no run at all."""
    refusals = []
    for order in orders:
        try:
            engine.check(order.scenario)
        except RplabError as refusal:
            refusals.append(refusal)
        else:
            return engine.fingerprint()
    raise refusals[0]


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    lock = FileLock(cache_folder("locks") / digest(str(folder.resolve())))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        raise RplabError(f"Another campaign is writing to {folder} right now.") from None
    with held:
        yield


def _protect_original(folder: Path, orders: Sequence[Order], fingerprint: str) -> None:
    """Refuse to replace a published campaign's captures with those of another engine version."""
    records = (engine_record(order.folder) for order in orders)
    if any(record and record["fingerprint"] != fingerprint for record in records):
        raise RplabError(
            f"{folder} was simulated by another version of the engine. "
            "Repeat it into another folder with --out, or pass --force to replace its runs."
        )


def _make_room(
    folder: Path, orders: Sequence[Order], engine: Engine, fingerprint: str, force: bool
) -> None:
    """Refuse to mix two campaigns in one folder or, with `force`, remove what is in the way."""
    wanted = {order.folder.name for order in orders}
    dropped = [name for name in manifest.listed_runs(folder) if name not in wanted]
    dropped = [name for name in dropped if (folder / name).exists()]
    if dropped and not force:
        raise RplabError(
            f"{folder} holds runs that this campaign doesn't have, such as {dropped[0]}. "
            "Choose another folder, or pass --force to delete them."
        )
    changed = []
    for order in orders:
        settings = run_settings(order.scenario, engine)
        if not force:
            check_capture(order.folder, "Move it elsewhere, or pass --force to replace it.")
        try:
            check_folder(order.folder, KIND, settings, force)
        except RplabError:  # A finished run stays as it is, with any changes to its page.
            if not is_finished(order.folder, order.scenario, engine, fingerprint):
                raise
        if not holds(order.folder, KIND, settings):
            changed.append(order.folder.name)
    for name in dropped + changed:
        remove_run(folder / name)
