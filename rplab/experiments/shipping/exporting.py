"""Runs, turned into the labelled Wireshark exports that they would have given.

These files are read as any other export is. So a model learns from no more than an export shows:
above all, a packet's IPv6 origin in place of each hop's sender.
"""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv6Address
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from rplab.detection.visibility import NAMED_AS
from rplab.extract.captures.addresses import LOCAL_BIT
from rplab.extract.captures.sources import open_frames
from rplab.extract.frame_table import texts
from rplab.extract.frames import ABSENT, Kind, Records
from rplab.extract.labels import Attacker, run_labels, save_labels
from rplab.extract.windows import read_windows
from rplab.simulations.runs import load_run
from rplab.tables import table_writer

CLOCKS = (1.0, 1.0, 1.0, 1.0, 0.3)
"""Recorded seconds for each true one, in turn. Old Coojas stamp frames with the real time."""
_LINK_LOCAL, _GLOBAL = 0xFE80 << 112, 0xFD00 << 112
_RPL, _LINK = "RPL Control ({})", "IEEE 802.15.4"
_WORDS = dict.fromkeys(Kind, (_LINK, "Data")) | {
    Kind.ACK: (_LINK, "Ack"),
    Kind.DIS: ("ICMPv6", _RPL.format("DODAG Information Solicitation")),
    Kind.DIO: ("ICMPv6", _RPL.format("DODAG Information Object")),
    Kind.DAO: ("ICMPv6", _RPL.format("Destination Advertisement Object")),
    Kind.DAO_ACK: ("ICMPv6", _RPL.format("Destination Advertisement Object Acknowledgment")),
    Kind.UDP: ("UDP", "Data"),
    Kind.TCP: ("TCP", "Data"),
    Kind.ICMP: ("ICMPv6", "Echo"),
    Kind.BEACON: (_LINK, "Beacon"),
    Kind.FRAGMENT: ("6LoWPAN", "Data"),
}
"""The columns Protocol and Info of each kind of frame."""


def export_runs(runs: Sequence[Path], signs: Mapping[str, str], folder: Path) -> list[Path]:
    """Write a labelled export of each run into a folder, and return them.

    ``signs`` gives the feature in which each attack shows. An attacker is labelled only while it
    does, or a model would learn side effects that honest nodes have too.
    """
    exports = []
    for run, clock in zip(runs, cycle(CLOCKS), strict=False):
        exports.append(out := export_run(run, folder / f"{run.name}.csv", clock))
        attackers = (one for one in run_labels(load_run(run)).attackers if one.attack in signs)
        shown = (part for one in attackers for part in _shown(one, out, signs[one.attack], clock))
        save_labels(out, list(shown), force=True)
    return exports


def export_run(run: Path, out: Path, clock: float = 1.0) -> Path:
    """Write a run's export, with so many recorded seconds for each true one."""
    stream = open_frames(run)
    records = stream.records()
    records["time"] = (records["time"] * clock).round(6)
    with table_writer(out, force=True) as write:
        write(_listed(records, stream.nodes))
    return out


def _shown(attacker: Attacker, export: Path, sign: str, clock: float) -> Iterator[Attacker]:
    """The spells of an attack in which its sign shows."""
    windows = read_windows(export, sign)
    own = np.array(windows.node_names)[windows.node] == attacker.node
    own &= (attacker.start * clock <= windows.time) & (windows.time < attacker.stop * clock)
    rows = zip(windows.time[own].tolist(), windows.features[own, 0].tolist(), strict=True)
    for shows, spell in groupby(rows, lambda row: row[1] > 0):
        if shows:
            times = [time for time, _ in spell]
            name = NAMED_AS.get(attacker.attack, attacker.attack)
            yield Attacker(attacker.node, name, times[0], times[-1] + 1)


def _listed(records: Records, nodes: Sequence[str]) -> pa.Table:
    """The frames in Wireshark's default columns, with each DIO's rank and version."""
    keys = [int(node.replace(":", "").removeprefix("0x"), 16) ^ LOCAL_BIT for node in nodes]
    spelt = [["Broadcast", "", *nodes]] + [  # BROADCAST is -2, and ABSENT is -1
        ["ff02::1a", "", *(str(IPv6Address(prefix | key)) for key in keys)]
        for prefix in (_LINK_LOCAL, _GLOBAL)
    ]
    kind, has_ip = records["kind"], records["origin"] != ABSENT
    is_local = np.isin(kind, (Kind.DIS, Kind.DIO, Kind.DAO)) & (records["parent"] == ABSENT)
    first = np.select([~has_ip, is_local], [0, 1], 2) * len(spelt[0]) + 2
    columns = {"Time": pa.array(records["time"].copy())}
    for title, network, link in (
        ("Source", "origin", "src"),
        ("Destination", "destination", "dst"),
    ):
        node = np.where(has_ip, records[network], records[link])
        columns[title] = texts(first + node, [name for names in spelt for name in names])
    for at, title in enumerate(("Protocol", "Info")):
        columns[title] = texts(kind, [_WORDS[one][at] for one in Kind])
    for name in ("length", "rank", "version"):
        columns[name.title()] = pa.array(records[name].copy(), mask=records[name] < 0)
    return pa.table(columns)
