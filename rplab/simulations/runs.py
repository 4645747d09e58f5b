"""Run folders: a capture, and the scenario.json that says what happened in it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rplab.cache import checksum
from rplab.display import Displayed
from rplab.errors import RplabError, check_format
from rplab.outputs import read_provenance
from rplab.paths import walk
from rplab.simulations import CAPTURE_FILE as CAPTURE_FILE
from rplab.simulations import CAPTURE_FILES, MONITORS_FOLDER
from rplab.simulations import SCENARIO_FILE as SCENARIO_FILE
from rplab.simulations.attackers import Attacker
from rplab.simulations.plans import read_settings
from rplab.simulations.scenario import Scenario
from rplab.simulations.truth import MAX_TRUTH_BYTES, TRUTH_FILE, CaptureTruth, Truth

KIND = "simulation"
FORMAT = 1
ENGINE_FILE = "engine.json"
SENDERS_FILE = "senders.txt"
CHANNELS_FILE = "channels.bin"  # from an engine, and gone once the sniffers have been applied


def node_address(node: int) -> str:
    """Return a Cooja mote's link-layer address as Wireshark prints it."""
    return ":".join([f"{node >> 8:02x}:{node & 0xFF:02x}"] * 4)


def monitor_file(name: str) -> str:
    """Return the path of a monitor's capture within its run folder."""
    return f"{MONITORS_FOLDER}/{name}.pcap"


def node_number(address: str) -> int | None:
    """Return the mote that has this link-layer address, or None if it isn't a Cooja mote's."""
    try:
        node = int(address[:5].replace(":", ""), 16)
    except ValueError:
        return None
    return node if node > 0 and node_address(node) == address.lower() else None


@dataclass(frozen=True)
class Run(Displayed):
    """A run folder. Its attacks needn't be registered: labels need only names, nodes and times."""

    folder: Path
    capture: Path
    scenario: Scenario = field(repr=False)

    @property
    def name(self) -> str:
        """The folder's name."""
        return self.folder.resolve().name

    @cached_property
    def truth(self) -> Truth | None:
        """What the attackers really did. None for a run whose engine didn't record that."""
        return read_truth(self.folder)

    def capture_truth(self, monitor: Path | None = None) -> CaptureTruth | None:
        """Return who sent what in the run's capture, or in a monitor's, which must be unchanged."""
        captures = self.truth.captures if self.truth else {}
        if monitor is None:
            return captures.get(CAPTURE_FILE)
        truth = captures.get(monitor_file(_monitor_name(monitor)))
        if truth is None or truth.sha256 != checksum(monitor, gunzip=monitor.suffix == ".gz"):
            raise RplabError(
                f"{monitor} isn't a capture that the run's monitors wrote, so the run's labels "
                "don't fit it: move it out of the run's folder"
            )
        return truth

    def clock_offset(self, monitor: Path | None = None) -> float:
        """Return the seconds by which a monitor's clock is ahead of the run's."""
        offsets = {sniffer.name: sniffer.clock_offset for sniffer in self.scenario.sniffers}
        return offsets[_monitor_name(monitor)] if monitor else 0.0

    def active_intervals(self) -> dict[str, list[Attacker]]:
        """Return, by link-layer address, each attacker's `attack`, `start` and `stop`, in order.

        An attacker that is known never to have acted is left out.
        """
        records = self.truth.attackers if self.truth else ()
        idle = {(record.node, record.attack) for record in records if record.is_idle}
        intervals: dict[str, list[Attacker]] = {}
        for attacker in sorted(self.scenario.attackers, key=lambda entry: entry.start):
            if (attacker.node, attacker.attack) not in idle:
                intervals.setdefault(node_address(attacker.node), []).append(attacker)
        return intervals


def is_run(folder: Path) -> bool:
    """Say whether `folder` holds a scenario.json."""
    return (folder / SCENARIO_FILE).is_file()


def load_run(folder: str | Path, verified: bool = False) -> Run:
    """Load a run folder, or raise an `RplabError` that says what it lacks.

    `verified` says that its capture has just been written or checked, and needn't be read again.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise RplabError(f"there is no folder {folder}")
    if not is_run(folder):
        raise RplabError(f"{folder} isn't a run folder: it has no {SCENARIO_FILE}")
    if (capture := _capture_in(folder)) is None:
        raise RplabError(f"the run {folder} has no {' or '.join(CAPTURE_FILES)}")
    if not verified:
        check_capture(
            folder,
            "The run's labels were made for another capture: move this one out of the folder, or "
            f"delete {ENGINE_FILE} if you know that they still fit.",
        )
    path = folder / SCENARIO_FILE
    return Run(folder, capture, Scenario.parse(read_settings(path), str(path)))


def find_runs(path: str | Path) -> list[Path]:
    """Return the run folders at or below `path`, sorted. Hidden folders are skipped."""
    if not Path(path).is_dir():
        raise RplabError(f"there is no folder {path}")
    return [folder for folder, _ in walk(Path(path)) if is_run(folder)]


def engine_record(folder: Path) -> dict[str, Any] | None:
    """What a run's engine recorded, or None for a run that rplab didn't write."""
    provenance = read_provenance(folder)
    if provenance is None or provenance["kind"] != KIND:
        return None
    try:
        record = dict(json.loads((folder / ENGINE_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    check_format(folder / ENGINE_FILE, record.get("format", FORMAT), FORMAT)
    return record if record.keys() >= {"engine", "fingerprint", "sha256", "details"} else None


def read_truth(folder: Path) -> Truth | None:
    """Read a run's truth.json. Refuses a run that has lost or changed the one it was given."""
    path, expected = folder / TRUTH_FILE, (engine_record(folder) or {}).get("truth")
    if expected and not (path.is_file() and checksum(path) == expected):
        raise RplabError(
            f"{path} is missing or has changed, and the run's labels depend on it: "
            "restore it, or repeat the run by giving its folder to `rplab simulate`"
        )
    return Truth.parse(read_settings(path, MAX_TRUTH_BYTES), str(path)) if path.is_file() else None


def check_capture(folder: Path, remedy: str) -> None:
    """Refuse a run whose capture, gzipped or not, isn't the one that its engine wrote."""
    record, capture = engine_record(folder), _capture_in(folder)
    if record and capture and record["sha256"] != checksum(capture, gunzip=capture.suffix == ".gz"):
        raise RplabError(f"{capture} has changed since it was simulated. {remedy}")


def _monitor_name(capture: Path) -> str:
    return capture.name.removesuffix(".gz").removesuffix(".pcap")


def _capture_in(folder: Path) -> Path | None:
    return next((folder / name for name in CAPTURE_FILES if (folder / name).is_file()), None)
