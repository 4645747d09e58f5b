"""Runs, turned into the labelled Wireshark exports that they would have given.

These files are read as any other export is. So a model learns from no more than an export shows:
above all, a packet's IPv6 origin in place of each hop's sender.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv6Address
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa

from rplab.extract.captures.addresses import LOCAL_BIT
from rplab.extract.captures.sources import open_frames
from rplab.extract.finder import find_one
from rplab.extract.frame_table import texts
from rplab.extract.frames import ABSENT, Kind, Records
from rplab.extract.labels import save_labels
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


def export_runs(runs: Sequence[Path], names: Mapping[str, str], folder: Path) -> list[Path]:
    """Write an export of each run into a folder, and return them."""
    places = (folder / f"{run.name}.csv" for run in runs)
    return list(map(export_run, runs, places, cycle([names]), cycle(CLOCKS)))


def export_run(run: Path, out: Path, names: Mapping[str, str], clock: float = 1.0) -> Path:
    """Write a run's export. Only the attacks in ``names`` are labelled, and by the names there."""
    stream = open_frames(source := find_one(run))
    records = stream.records()
    records["time"] = (records["time"] * clock).round(6)
    with table_writer(out, force=True) as write:
        write(_listed(records, stream.nodes))
    sent, shown = records[records["kind"] != Kind.ACK], []
    senders = np.where(sent["origin"] != ABSENT, sent["origin"], sent["src"])
    for one in source.labels.attackers if source.labels else ():
        if one.attack in names and one.node in stream.nodes:
            seconds = np.floor(sent["time"][senders == stream.nodes.index(one.node)])
            start, stop = one.start * clock, one.stop * clock
            if ((start <= seconds) & (seconds < stop)).any():
                shown.append(replace(one, attack=names[one.attack], start=start, stop=stop))
    save_labels(out, shown, force=True)
    return out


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
