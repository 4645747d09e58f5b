"""Inputs for timing the commands, each made on first use.

Their seeds and layouts are none of those that rplab's settings were chosen on.
"""

import json
import struct
import sys
from functools import cache
from pathlib import Path

from _timing import RPLAB, process

SEED = 90_001
ATTACKS = ["none", "hf", "dr", "vn"]
_WITHOUT_FCS = 230  # pcap's link type of such 802.15.4 frames
_DIS = bytes.fromhex("7a3b3a1a9b0000000000")  # with its compressed IPv6 header


@cache
def rplab(folder: Path, name: str, *words: object) -> Path:
    """The output of a command, under this name in the folder of inputs."""
    process(*RPLAB, *words, "--out", folder / name)
    return folder / name


def run(folder: Path, nodes: int, duration: int) -> Path:
    """A grid under a hello flood."""
    settings = ("--nodes", nodes, "--duration", duration, "--seed", SEED)
    return rplab(folder, f"run-{nodes}-{duration}", "simulate", "--attack", "hf", *settings)


@cache
def capture(folder: Path, nodes: int, duration: int) -> Path:
    """That run's capture by itself, as a sniffer would have left it."""
    path = folder / f"capture-{nodes}-{duration}.pcap"
    path.hardlink_to(run(folder, nodes, duration) / "capture.pcap")
    return path


def forged(folder: Path, addresses: int) -> Path:
    """A capture of a hundred DIS a second, each from a new address."""
    path = folder / "forged.pcap"
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 127, _WITHOUT_FCS))
        for number in range(addresses):
            frame = struct.pack("<HBHHQ", 0xD841, number % 256, 0xABCD, 0xFFFF, number + 1) + _DIS
            second, hundredths = divmod(number, 100)
            file.write(struct.pack("<4I", second, 10_000 * hundredths, *[len(frame)] * 2) + frame)
    return path


def mobile(folder: Path) -> Path:
    """A scenario file in which a quarter of the nodes walk between random waypoints."""
    path = folder / "mobile.toml"
    path.write_text('mobility = { model = "waypoint", share = 0.25, speed = 1 }')
    return path


def frames_in(run: Path) -> str:
    return f"{json.loads((run / 'engine.json').read_bytes())['details']['frames']:,} frames"


def seeds(runs: int, first: int = SEED) -> list[int]:
    return list(range(first, first + runs // len(ATTACKS)))


def sweep(folder: Path, runs: int, first: int = SEED) -> Path:
    """A campaign file of so many runs, on random layouts of 25 nodes."""
    path, own = folder / f"sweep-{runs}-{first}.toml", seeds(runs, first)
    path.write_text(f"seeds = {own}\ntopology = 'random'\nsweep.attack = {ATTACKS}\n")
    return path


def test_runs(folder: Path, count: int) -> Path:
    """A campaign like that of `runs`, of other networks."""
    return rplab(folder, f"test-{count}", "campaign", sweep(folder, count, 2 * SEED))


def runs(folder: Path, count: int, *attacks: str) -> list[Path]:
    """The runs of `sweep`, or those of some attacks."""
    campaign = rplab(folder, f"runs-{count}", "campaign", sweep(folder, count))
    return [run for attack in attacks or ATTACKS for run in sorted(campaign.glob(f"{attack}-*"))]


def model(folder: Path, count: int, family: str) -> Path:
    """A model of `runs` that has yet to learn decreased rank."""
    known = runs(folder, count, "none", "hf", "vn")
    return rplab(folder, f"{family}-{count}", "train", *known, "--model", family)


@cache
def flows(folder: Path, sample: Path, rows: int) -> Path:
    """So many flows, tiled from a sample of the corrected CIC-IDS-2017 in a process of its own."""
    out = folder / f"flows-{rows}.csv"
    code = "import sys, _flows as f; f.tile(f.Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])"
    process(sys.executable, "-c", code, sample, rows, out, PYTHONPATH=str(Path(__file__).parent))
    return out
