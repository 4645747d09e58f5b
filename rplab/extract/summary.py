"""What a capture holds, from one pass over it in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rplab.display import Displayed
from rplab.extract.frames import ABSENT, FrameStream, Kind, Records
from rplab.extract.labels import Labels
from rplab.extract.network import NetworkView
from rplab.extract.slots import Slots
from rplab.extract.state import Table, record_type

SETTINGS = ("mode", "objective", "min_hop_rank_increase", "interval_min", "interval_doublings")
LONG_GAP = 3600.0
"""A step of more seconds than this is a fault of the clock, and doesn't count as duration."""
MAX_BINS = 400

_SENT = record_type(kinds=("i8", len(Kind)), retries="i8", forwarded="i8", rank="i4", version="i4")


@dataclass
class Node:
    """What one node transmitted."""

    kinds: Counter[Kind] = field(default_factory=Counter)
    retries: int = 0
    forwarded: int = 0
    """Frames, retries aside, with a packet that came from another node."""
    rank: int | None = None
    """Of its latest DIO, as is `version`."""
    version: int | None = None


@dataclass
class Dodag:
    """One DODAG of one RPL instance, from its DIOs."""

    members: set[str] = field(default_factory=set)
    versions: dict[int, str] = field(default_factory=dict)
    """Each version in order of appearance, and the node that first announced it."""
    settings: dict[str, int] = field(default_factory=dict)
    """The first value announced for each field of `SETTINGS`."""


@dataclass
class Inspection(Displayed):
    """A summary of one capture. `stream` has the counts by kind and by reason, and the notes."""

    stream: FrameStream = field(repr=False)
    nodes: dict[str, Node] = field(default_factory=dict)
    dodags: dict[tuple[str, int], Dodag] = field(default_factory=dict)
    """By DODAG identifier and instance. An export may give neither: then "" and -1."""
    parents: dict[str, str] = field(default_factory=dict)
    slots: Slots = field(repr=False, default_factory=Slots)
    """What it shows of TSCH."""
    labels: Labels | None = None
    """Its attackers, where it is a run or has stored labels."""
    start: float = np.nan
    """The first frame's time, on the capture's clock."""
    duration: float = 0.0
    backward_steps: int = 0
    long_gaps: int = 0
    bin_seconds: int = 1
    timeline: np.ndarray = field(
        repr=False, default_factory=lambda: np.zeros((MAX_BINS, len(Kind)), np.int64)
    )
    """Frames by bin of `bin_seconds` since the start, and by kind."""

    @property
    def frames(self) -> int:
        return self.stream.kinds.total()


def summarise(stream: FrameStream, labels: Labels | None) -> Inspection:
    """Read a stream to its end."""
    found, network = Inspection(stream, labels=labels), NetworkView(stream)
    previous, elapsed, sent = np.nan, 0.0, Table(_SENT, unset=["rank", "version"])
    for chunk in stream:
        if len(records := chunk.records):
            elapsed = _add_times(found, records, previous, elapsed)
            previous = records["time"][-1]
            _add_sent(sent.holding(len(stream.nodes)), records)
            _add_dios(found, records[(records["kind"] == Kind.DIO) & (records["src"] >= 0)])
            found.slots.observe(chunk, stream.nodes)
            network.observe(records, records["time"])
    found.nodes = dict(sorted(_nodes(stream.nodes, sent.holding(len(stream.nodes)))))
    found.parents = network.parents()
    if fault := network.clock_fault():
        stream.notes.append(fault)
    return found


def _add_times(found: Inspection, records: Records, previous: float, before: float) -> float:
    """Take in frames that follow one at `previous`, `before` seconds in. Return how far they go."""
    if np.isnan(previous):
        found.start = previous = float(records["time"][0])
    steps = np.diff(records["time"], prepend=previous)
    found.backward_steps += int(np.count_nonzero(steps < 0))
    wild = np.abs(steps) > LONG_GAP
    found.long_gaps += int(np.count_nonzero(wild))
    elapsed = before + np.cumsum(np.where(wild, 0, steps))
    found.duration = max(found.duration, float(elapsed.max()))
    while found.duration >= found.bin_seconds * MAX_BINS:
        halved = found.timeline[::2] + found.timeline[1::2]
        found.timeline = np.concatenate([halved, np.zeros_like(halved)])
        found.bin_seconds *= 2
    cells = (np.maximum(elapsed, 0) // found.bin_seconds).astype(int) * len(Kind) + records["kind"]
    found.timeline += np.bincount(cells, minlength=found.timeline.size).reshape(MAX_BINS, -1)
    return float(elapsed[-1])


def _add_sent(sent: Records, records: Records) -> None:
    named = records["src"] >= 0
    src, kind, origin, retry = (records[name][named] for name in ("src", "kind", "origin", "retry"))
    kinds = np.bincount(src * len(Kind) + kind, minlength=sent["kinds"].size)
    sent["kinds"] += kinds.reshape(-1, len(Kind))
    forwarded = (retry == 0) & (origin >= 0) & (origin != src)
    sent["retries"] += np.bincount(src[retry == 1], minlength=len(sent))
    sent["forwarded"] += np.bincount(src[forwarded], minlength=len(sent))
    dios = np.flatnonzero(named)[kind == Kind.DIO][::-1]
    senders, latest = np.unique(records["src"][dios], return_index=True)
    for name in ("rank", "version"):
        sent[name][senders] = records[name][dios[latest]]


def _nodes(names: list[str], sent: Records) -> Iterator[tuple[str, Node]]:
    """Those that transmitted."""
    all_kinds, columns = list(Kind), (sent[name].tolist() for name in _SENT.names or ())
    for name, counts, retries, forwarded, *state in zip(names, *columns, strict=False):
        if kinds := {kind: count for kind, count in zip(all_kinds, counts, strict=True) if count}:
            rank, version = (None if value == ABSENT else value for value in state)
            yield name, Node(Counter(kinds), retries, forwarded, rank, version)


def _add_dios(found: Inspection, dios: Records) -> None:
    names, senders = found.stream.nodes, defaultdict(list)
    fields = (dios[name].tolist() for name in ("dodag", "instance", "version", *SETTINGS))
    for announced, src in zip(zip(*fields, strict=True), dios["src"].tolist(), strict=True):
        senders[announced].append(names[src])
    for (index, instance, version, *settings), members in senders.items():
        identifier = found.stream.dodags[index] if index != ABSENT else ""
        dodag = found.dodags.setdefault((identifier, instance), Dodag())
        dodag.members.update(members)
        if version != ABSENT:
            dodag.versions.setdefault(version, members[0])
        known = zip(SETTINGS, settings, strict=True)
        dodag.settings = {name: value for name, value in known if value != ABSENT} | dodag.settings
