"""Writing run folders that record where they came from, and reusing finished ones."""

import json
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rplab.cache import cache_folder, checksum, digest
from rplab.errors import RplabError
from rplab.outputs import PROVENANCE, atomic_folder, holds, read_provenance
from rplab.progress import Progress, quiet
from rplab.simulations.energy import ENERGY_FILE, Energy, write_energy
from rplab.simulations.engines import Engine
from rplab.simulations.monitors import listen
from rplab.simulations.runs import (
    CAPTURE_FILE,
    ENGINE_FILE,
    FORMAT,
    KIND,
    SCENARIO_FILE,
    SENDERS_FILE,
    Run,
    engine_record,
    load_run,
    read_truth,
)
from rplab.simulations.scenario import Scenario
from rplab.simulations.truth import TRUTH_FILE, CaptureTruth, Conduct, Transmissions, Truth


def cached_run(scenario: Scenario, engine: Engine, progress: Progress = quiet) -> Run:
    """Return this run from the cache, simulating it if it isn't there."""
    engine.check(scenario)
    fingerprint = engine.fingerprint()
    folder = cache_place(scenario.attack, scenario, engine, fingerprint)
    if not is_finished(folder, scenario, engine, fingerprint):
        with run_folder(folder, scenario, engine, force=True) as staged:
            fill_run(staged, scenario, engine, progress)
    return load_run(folder, verified=True)


def cache_place(name: str, scenario: Scenario, engine: Engine, fingerprint: str) -> Path:
    """The folder that this run has in the cache."""
    key = digest(json.dumps(run_settings(scenario, engine)), fingerprint)
    return cache_folder("runs") / key / folder_name(name)


def folder_name(text: str) -> str:
    """Make a user's text safe as the name of a folder that isn't hidden."""
    return re.sub(r"[^\w.+-]+", "_", text).lstrip(".-") or "run"


def run_settings(scenario: Scenario, engine: Engine) -> dict[str, Any]:
    """What makes two requests the same run."""
    return {"scenario": digest(scenario.to_json()), "engine": engine.settings()}


def run_folder(
    folder: Path, scenario: Scenario, engine: Engine, force: bool
) -> AbstractContextManager[Path]:
    """Stage a run. The page of an earlier one goes with its capture."""
    return atomic_folder(folder, KIND, run_settings(scenario, engine), force)


def fill_run(folder: Path, scenario: Scenario, engine: Engine, progress: Progress = quiet) -> None:
    """Simulate into an empty folder. No time or host is recorded, so repeats are identical."""
    details = dict(engine.run(scenario, folder, progress))
    if usage := details.pop("usage", None):
        write_energy(folder, scenario.energy or Energy(), usage)
    acts = details.pop("acts", None)
    truth = None if acts is None else _truth(folder, scenario, acts)
    if truth and "frames" in details and scenario.sniffers:
        details["frames"] = (folder / SENDERS_FILE).read_bytes().count(b"\n")
    record = {
        "format": FORMAT,
        "engine": engine.settings(),
        "fingerprint": engine.fingerprint(),
        "sha256": truth.captures[CAPTURE_FILE].sha256 if truth else checksum(folder / CAPTURE_FILE),
        "details": details,
    }
    others = (name for name in (SENDERS_FILE, ENERGY_FILE) if (folder / name).is_file())
    record["others"] = {name: checksum(folder / name) for name in others}
    if truth:
        (folder / TRUTH_FILE).write_bytes(truth.model_dump_json().encode() + b"\n")
        record["truth"] = checksum(folder / TRUTH_FILE)
    (folder / ENGINE_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    (folder / SCENARIO_FILE).write_bytes(engine.as_run(scenario, details).to_json().encode())


def _truth(folder: Path, scenario: Scenario, acts: list[int | None]) -> Truth:
    """Write the sniffers' captures, and sum up what the engine reported."""
    heard = listen(folder, scenario)
    counts: dict[tuple[int, str], list[int | None]] = {}
    for entry, count in zip(scenario.attackers, acts, strict=True):
        counts.setdefault((entry.node, entry.attack), []).append(count)
    attackers = [
        Conduct(
            node=node,
            attack=attack,
            acts=None if None in bursts else sum(filter(None, bursts)),
            heard=(node, attack) in heard[CAPTURE_FILE].attackers,
        )
        for (node, attack), bursts in counts.items()
    ]
    captures = {
        name: CaptureTruth(
            sha256=checksum(folder / name),
            forged=_transmissions(found.forged),
            own=None if name == CAPTURE_FILE else _transmissions(found.own),
        )
        for name, found in heard.items()
    }
    return Truth(attackers=tuple(attackers), captures=captures)


def _transmissions(seconds: dict[tuple[int, str, str], set[int]]) -> tuple[Transmissions, ...]:
    return tuple(
        Transmissions(node=node, attack=attack, address=address, seconds=tuple(sorted(found)))
        for (node, attack, address), found in sorted(seconds.items())
    )


def is_finished(folder: Path, scenario: Scenario, engine: Engine, fingerprint: str) -> bool:
    """Whether `folder` holds this run, undamaged and made by the engine as it is now."""
    if not holds(folder, KIND, run_settings(scenario, engine)):
        return False
    try:
        record = engine_record(folder)
        if record is None or record["fingerprint"] != fingerprint:
            return False
        text = engine.as_run(scenario, record["details"]).to_json()
        truth = read_truth(folder)
        sums = {name: one.sha256 for name, one in truth.captures.items()} if truth else {}
        sums |= {**record["others"], CAPTURE_FILE: record["sha256"]}
        return (folder / SCENARIO_FILE).read_bytes() == text.encode() and all(
            checksum(folder / name) == expected for name, expected in sums.items()
        )
    except (OSError, RplabError, KeyError, TypeError, ValueError):
        return False


def remove_run(folder: Path) -> None:
    """Delete what rplab wrote in a run folder, and the folder if that leaves it empty."""
    provenance = read_provenance(folder)
    if provenance is None or provenance["kind"] != KIND:
        return
    ours = {*provenance["files"], PROVENANCE}
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.relative_to(folder).as_posix() in ours:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    if not any(folder.iterdir()):
        folder.rmdir()
