"""Running a campaign into a folder, and taking it up again after an interruption."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rplab.cache import cache_folder, digest
from rplab.errors import RplabError, check_format
from rplab.experiments.campaigns import manifest
from rplab.experiments.campaigns.batch import Order, simulate_missing
from rplab.experiments.campaigns.default import DEFAULT_CAMPAIGN
from rplab.experiments.campaigns.sweep import Campaign, PlannedRun, expand
from rplab.experiments.engines import Engine
from rplab.experiments.parallel import map_jobs
from rplab.experiments.simulation import KIND, folder_name, remove_run, run_settings
from rplab.outputs import check_folder, default_folder, holds
from rplab.progress import Progress, quiet
from rplab.simulations.plans import read_settings

Source = str | Path | Mapping[str, Any] | None


@dataclass(frozen=True)
class CampaignPlan:
    """A campaign that has been read and checked, but not run."""

    name: str
    values: Mapping[str, Any]
    engine: Engine
    runs: list[PlannedRun]


@dataclass(frozen=True)
class CampaignResult:
    """The finished run folders, how many were there already, and why any other run failed."""

    folder: Path
    runs: list[Path]
    reused: int
    failures: dict[str, str]


def plan_campaign(campaign: Source = None, **options: Any) -> CampaignPlan:
    """Read a campaign and lay out its runs. `options` override its top-level settings."""
    if isinstance(campaign, Mapping):
        name, where, values = "campaign", "campaign", dict(campaign)
    else:
        path = Path(campaign or DEFAULT_CAMPAIGN)
        name, where, values = path.stem, str(path), read_settings(path)
        if path.name == manifest.MANIFEST:
            check_format(path, values.get("format", manifest.FORMAT), manifest.FORMAT)
            name, values = path.resolve().parent.name, dict(values.get("campaign", values))
        if isinstance(values.get("csc"), str):
            values["csc"] = str(path.parent.resolve() / values["csc"])
    for option, value in options.items():
        if value is not None:
            values[option] = str(value.resolve()) if isinstance(value, Path) else value
    parsed = Campaign.parse(values, where)
    engine = Engine.choose(parsed.engine, parsed.csc, parsed.image, parsed.time_limit)
    runs = expand(parsed, where, engine.csc_layout() if parsed.csc_topology else None)
    return CampaignPlan(name, values, engine, runs)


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
        campaign: A TOML file, another campaign's manifest.json, or a mapping of the same settings.
            By default, the default campaign.
        out: The folder of runs; by default `campaigns/<the file's name>`.
        jobs: Local worker processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead.
        force: Replace runs in `out` that the campaign now sets differently, and delete those that
            it no longer has. Adding runs needs no force.
        progress: Told how many runs are done.
        **options: Override the file: `engine`, `csc`, `image`, `time_limit`, or any other setting.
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
        _make_room(folder, orders, plan.engine, force)
        manifest.write_manifest(folder, plan.values, plan.engine, plan.runs, None)
        try:
            reused, failed = simulate_missing(
                orders, plan.engine, fingerprint, jobs=jobs, scheduler=scheduler, progress=progress
            )
        finally:
            for unfinished in folder.glob(".partial-*"):
                shutil.rmtree(unfinished, ignore_errors=True)
        errors = {run.name: run.error or failed.get(folder / run.name, "") for run in plan.runs}
        errors = {name: error for name, error in errors.items() if error}
        manifest.write_manifest(folder, plan.values, plan.engine, plan.runs, errors)
    finished = [order.folder for order in orders if order.folder not in failed]
    return CampaignResult(folder, finished, reused, errors)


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


def _make_room(folder: Path, orders: Sequence[Order], engine: Engine, force: bool) -> None:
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
        check_folder(order.folder, KIND, settings, force)
        if not holds(order.folder, KIND, settings):
            changed.append(order.folder.name)
    for name in dropped + changed:
        remove_run(folder / name)
