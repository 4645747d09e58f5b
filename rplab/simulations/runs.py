"""Run folders: a capture, and the scenario.json that says what happened in it."""

import os
from dataclasses import dataclass
from pathlib import Path

from rplab.errors import RplabError
from rplab.simulations.plans import read_settings
from rplab.simulations.scenario import Attacker, Scenario

SCENARIO_FILE = "scenario.json"
CAPTURE_FILE = "capture.pcap"
CAPTURE_FILES = (CAPTURE_FILE, "capture.pcap.gz")


def node_address(node: int) -> str:
    """Return a Cooja mote's link-layer address as Wireshark prints it."""
    return ":".join([f"{node >> 8:02x}:{node & 0xFF:02x}"] * 4)


def node_number(address: str) -> int | None:
    """Return the mote that has this link-layer address, or None if it isn't a Cooja mote's."""
    try:
        node = int(address[:5].replace(":", ""), 16)
    except ValueError:
        return None
    return node if node > 0 and node_address(node) == address.lower() else None


@dataclass(frozen=True)
class Run:
    """A run folder. Its attacks needn't be registered: labels need only names, nodes and times."""

    folder: Path
    capture: Path
    scenario: Scenario

    @property
    def name(self) -> str:
        """The folder's name."""
        return self.folder.resolve().name

    def active_intervals(self) -> dict[str, list[Attacker]]:
        """Return, by link-layer address, each attacker's `attack`, `start` and `stop`, in order."""
        intervals: dict[str, list[Attacker]] = {}
        for attacker in sorted(self.scenario.attackers, key=lambda entry: entry.start):
            intervals.setdefault(node_address(attacker.node), []).append(attacker)
        return intervals


def is_run(folder: Path) -> bool:
    """Say whether `folder` holds a scenario.json."""
    return (folder / SCENARIO_FILE).is_file()


def load_run(folder: str | Path) -> Run:
    """Load a run folder, or raise an `RplabError` that says what it lacks."""
    folder = Path(folder)
    if not folder.is_dir():
        raise RplabError(f"there is no folder {folder}")
    if not is_run(folder):
        raise RplabError(f"{folder} isn't a run folder: it has no {SCENARIO_FILE}")
    captures = [folder / name for name in CAPTURE_FILES if (folder / name).is_file()]
    if not captures:
        raise RplabError(f"the run {folder} has no {' or '.join(CAPTURE_FILES)}")
    path = folder / SCENARIO_FILE
    return Run(folder, captures[0], Scenario.parse(read_settings(path), str(path)))


def find_runs(path: str | Path) -> list[Path]:
    """Return the run folders at or below `path`, sorted. Hidden folders are skipped."""
    if not Path(path).is_dir():
        raise RplabError(f"there is no folder {path}")
    found, seen = [], set()
    for name, subfolders, _ in os.walk(path, followlinks=True):
        folder = Path(name)
        subfolders[:] = sorted(sub for sub in subfolders if not sub.startswith("."))
        if folder.resolve() in seen:
            subfolders.clear()
        elif is_run(folder):
            found.append(folder)
            subfolders.clear()
        seen.add(folder.resolve())
    return found
