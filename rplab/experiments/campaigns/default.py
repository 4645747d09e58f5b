"""The default campaign, which studies train on when they are given no data."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rplab.errors import RplabError
from rplab.experiments.campaigns.batch import Order, simulate_missing
from rplab.experiments.campaigns.sweep import Campaign, expand
from rplab.progress import Progress, quiet
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.engines import choose_engine
from rplab.simulations.plans import read_settings
from rplab.simulations.recording import cache_place

DEFAULT_CAMPAIGN = Path(__file__).with_name("default.toml")
VISIBLE_ATTACKS = ("hf", "dr", "vn", "bh", "sinkhole", "ir", "daof", "lr")
"""Those that the features were made for. Learning the others too costs these their precision."""


def default_runs(
    attacks: Iterable[str] | None = None,
    *,
    limit: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
) -> list[Path]:
    """Return the default campaign's run folders from the cache, simulating only what is missing.

    Args:
        attacks: The attacks wanted, by default `VISIBLE_ATTACKS`. Benign runs are always included.
            An attack of the user's own gets the same mix of networks, with its default parameters.
        limit: At most this many runs of each attack, and as many benign ones.
        jobs: Local worker processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead.
        progress: Told how many runs are done.
    """
    names = VISIBLE_ATTACKS if attacks is None else attacks
    wanted = dict.fromkeys(["none", *(ATTACKS.resolve(name) for name in names if name != "none")])
    for name in wanted.keys() - {"none"}:
        if ATTACKS[name].needs_tsch:
            raise RplabError(
                f"Attack {name} needs TSCH, and the runs that are simulated for want of data use "
                "CSMA: give data, such as the runs of `rplab campaign`."
            )
    values = read_settings(DEFAULT_CAMPAIGN)
    values["group"] = default_groups(wanted)
    values["runs"] = min(values["runs"], limit or values["runs"])
    where = "the default campaign"
    return cached_campaign(values, where, jobs=jobs, scheduler=scheduler, progress=progress)


def default_groups(attacks: Iterable[str]) -> list[dict[str, Any]]:
    """Each attack's group in the default campaign. One that has none keeps its parameters."""
    groups = read_settings(DEFAULT_CAMPAIGN)["group"]
    known = {group["attack"]: group for group in groups if "name" not in group}
    return [known.get(name, {"attack": name}) for name in attacks]


def cached_campaign(
    values: Mapping[str, Any],
    where: str,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
) -> list[Path]:
    """Return the run folders of a campaign's settings from the cache, simulating those missing."""
    engine = choose_engine()
    fingerprint = engine.fingerprint()
    orders = []
    for run in expand(Campaign.parse(values, where), where):
        if run.scenario is None:
            raise RplabError(f"Run {run.name} of {where} failed: {run.error}")
        orders.append(Order(cache_place(run.name, run.scenario, engine, fingerprint), run.scenario))
    _, failures = simulate_missing(
        orders, engine, fingerprint, jobs=jobs, scheduler=scheduler, progress=progress
    )
    for folder, message in failures.items():
        raise RplabError(f"Run {folder.name} of {where} failed: {message}")
    return [order.folder for order in orders]
