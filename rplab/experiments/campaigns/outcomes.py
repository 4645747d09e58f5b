"""A campaign's runs as numbers: each one's measures, and its value of each swept setting."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from rplab import forks
from rplab.errors import RplabError
from rplab.experiments.campaigns.manifest import Manifest, Row
from rplab.experiments.campaigns.sweep import Campaign, Key, columns_of, swept_values
from rplab.experiments.effects import energy
from rplab.experiments.effects.analysis import without_sniffers
from rplab.experiments.effects.measures import Measure, Period, measure_period
from rplab.experiments.effects.trace import read_trace
from rplab.experiments.parallel import map_jobs
from rplab.learn.metrics import interval
from rplab.progress import Progress, start_stage
from rplab.reporting.figures import load_matplotlib
from rplab.simulations.plans import Plan
from rplab.simulations.runs import Run, load_run
from rplab.simulations.scenario import split_attacks

MEASURES = (
    Measure("delivery_ratio", "Data", "Delivery ratio", ".1%"),
    Measure("delivered_rate", "Data", "Delivered per node and minute", ".2f"),
    Measure("delay_ms", "Data", "Median delay (ms)", ",.0f"),
    Measure("control_rate", "Cost", "Control frames per node and minute", ".2f"),
    Measure("milliwatts", "Energy", "Power for traffic (mW)", ".3f"),
    Measure("battery_days", "Energy", "Shortest battery life (days)", ",.2f"),
)
BENIGN = "none"
MARGIN = "_margin"
PARALLEL_BYTES = 40_000_000
"""For smaller captures, starting workers takes longer than they save."""
LONGEST_LABEL = 40


@dataclass(frozen=True)
class Axis:
    """A swept setting. `values` has each run's, by name: all numbers, or else all labels."""

    name: str
    values: dict[str, float | str]
    order: list[float | str]


def finished_runs(folder: Path, manifest: Manifest) -> dict[str, Run]:
    """Load them, by name."""
    names = [row.run for row in manifest.runs if row.status == "finished"]
    if not names:
        raise RplabError(f"{folder} has no finished run. `rplab campaign` resumes it.")
    if missing := [name for name in names if not (folder / name).is_dir()]:
        raise RplabError(
            f"{folder} lacks the run {missing[0]} of its manifest. "
            "`rplab campaign FOLDER --out FOLDER` simulates what is missing."
        )
    return {name: load_run(folder / name) for name in names}


def measure_runs(manifest: Manifest, runs: dict[str, Run], progress: Progress) -> pd.DataFrame:
    """Return a row for each run, by name.

    Runs of one duration, benign ones too, are measured over the same time, which takes in all
    their attacks. A `series` is an attack, with its group if it is in several. A run
    `has_control` if the series `BENIGN` is of its own group, or of a group without attacks.
    """
    periods = {name: Period.of(run.scenario) for name, run in runs.items()}
    groups = {row.run: (row.model_extra or {}).get("group") for row in manifest.runs}
    table = pd.DataFrame(
        {
            "run": name,
            "group": groups[name],
            "attack": run.scenario.attack,
            "seed": run.scenario.seed,
            "duration": run.scenario.duration,
            "start": periods[name].start if periods[name].attackers else float("nan"),
            "stop": periods[name].stop if periods[name].attackers else float("nan"),
        }
        for name, run in runs.items()
    ).set_index("run")
    alike = table.groupby("duration")
    table["start"] = alike["start"].transform("min").fillna(0.0)
    table["stop"] = alike["stop"].transform("max").fillna(table["duration"])
    several = table.groupby("attack")["group"].transform("nunique") > 1
    titled = table["attack"] + ", group " + table["group"].astype(str)
    table["series"] = table["attack"].mask(several, titled)
    group = table["group"].fillna("")
    with_benign = group.isin(group[table["series"] == BENIGN])
    table["has_control"] = with_benign | (table["series"][with_benign] == BENIGN).all()

    measure = partial(_measure, energy.is_recorded(runs.values()))
    jobs = [
        (run, Period(table["start"][name], table["stop"][name], periods[name].attackers))
        for name, run in runs.items()
    ]
    done = start_stage(progress, "Measuring", len(runs))
    is_large = sum(run.capture.stat().st_size for run in runs.values()) > PARALLEL_BYTES
    if is_large or any(run.scenario.sniffers for run in runs.values()):  # Those start an engine.
        rows = map_jobs(measure, jobs, done=done, jobs=None if is_large else 1)
    else:
        rows = forks.share_out(measure, jobs, done, load_matplotlib)
    return table.join(pd.DataFrame(rows, table.index))


def _measure(recorded: bool, job: tuple[Run, Period]) -> dict[str, Any]:
    run, period = without_sniffers(job[0]), job[1]
    trace = read_trace(run, period.attackers)
    values, minutes = measure_period(trace, period), (period.stop - period.start) / 60
    senders = max(run.scenario.nodes - 1 - len(period.attackers), 1)
    return {
        "delivery_ratio": values["delivery_ratio"],
        "delivered_rate": values["delivered"] / senders / minutes,
        "delay_ms": values["delay_ms"],
        "control_rate": values["control"] / run.scenario.nodes / minutes,
        **energy.energy_measures(energy.node_energy(run, trace, recorded), period.attackers),
        "only_sniffed": bool(run.scenario.sniffers),
    }


def means(outcomes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return the `runs`, and each measure's mean and the `MARGIN` of its 95% interval.

    Runs of one seed aren't independent, so they count as one, by their mean.
    """
    names = [what.name for what in MEASURES]
    seeds = outcomes.groupby([*by, "seed"], sort=False)[names].mean().groupby(by, sort=False)
    runs = outcomes.groupby(by, sort=False).size().rename("runs")
    return pd.concat([runs, seeds.mean(), seeds.agg(interval).add_suffix(MARGIN)], axis=1)


def swept_axes(manifest: Manifest, where: str) -> Iterator[Axis]:
    """Yield each setting that has several values among the runs."""
    listed: dict[Key, dict[str | None, list[Any]]] = {}
    for group, key, values in swept_values(Campaign.parse(manifest.campaign, where), where):
        listed.setdefault(key, {}).setdefault(group, []).extend(values)
    for key, by_group in listed.items():
        every = [value for values in by_group.values() for value in values]
        is_numeric = all(type(value) in (int, float) for value in every)
        labels = [value if is_numeric else _label(key, value, every) for value in every]
        found = {}
        for row in manifest.runs:
            group = (row.model_extra or {}).get("group")
            own = by_group.get(group, []) if group else every
            if row.status == "finished" and (at := _position(row, key, own)) is not None:
                found[row.run] = labels[every.index(own[at])]
        order = [label for label in dict.fromkeys(labels) if label in found.values()]
        if len(order) > 1:
            name = "nodes" if key == ("topology", "nodes") else ".".join(key)
            yield Axis(name, found, sorted(order) if is_numeric else order)


def _position(row: Row, key: Key, values: list[Any]) -> int | None:
    """Which of the values a run has. Of two tables that fit its row, it has the fuller."""
    attacks = [name.casefold() for name in split_attacks(row.attack)]
    if key[0] not in (*Plan.model_fields, *attacks, "attacker" * bool(attacks)):
        return None
    if key == ("attackers",):  # That column holds their nodes, but the run's name tells.
        words = row.run.split("-")
        return next((at for at in range(len(values)) if f"attackers{at + 1}" in words), None)
    columns = dict(row.model_extra or {})
    columns["topology.nodes"] = columns.get("nodes")
    wanted = (columns_of(key, value) for value in values)
    fits = {at: len(own) for at, own in enumerate(wanted) if own.items() <= columns.items()}
    return max(fits, key=fits.__getitem__, default=None)


def _label(key: Key, value: Any, every: list[Any]) -> str:
    """A name as it is, a table by its content, and anything long by its place in the list."""
    if isinstance(value, str):
        return value
    text = json.dumps(value).replace('"', "").replace(":", "")
    text = (text[1:-1] or "default") if isinstance(value, dict) else text
    return text if len(text) <= LONGEST_LABEL else f"{key[-1]}{every.index(value) + 1}"
