"""Frames: one record per frame on the air, delivered in bounded chunks.

Every source (a capture, standard input, a file that is still growing, a Wireshark export) becomes
a `FrameStream`. Its records don't depend on where the chunks are cut, and each depends only on the
frames before it in time. `rplab.extract.captures.sources.open_frames` opens one.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]
Bytes = NDArray[np.uint8]

ABSENT = -1
"""Held by every signed field that a frame doesn't carry, node indices included."""
BROADCAST = -2
"""In `dst` and `destination`: a broadcast or multicast address."""

INFINITE_RANK = 0xFFFF

# The bits of `hop_flags` (RFC 6553, section 3).
DOWN = 0x80
RANK_ERROR = 0x40


class Kind(IntEnum):
    """What a frame carries. Tables spell these in lower case."""

    UNDECODED = 0  # `reason` says why; the link-layer fields are filled where they were readable
    ACK = 1
    DIS = 2
    DIO = 3
    DAO = 4
    DAO_ACK = 5
    UDP = 6
    TCP = 7
    ICMP = 8  # ICMPv6 other than RPL
    BEACON = 9
    FRAGMENT = 10  # part of a datagram; the frame that completes it takes the datagram's kind
    OTHER = 11  # understood, and none of the above: keep-alives, MAC commands, other protocols


class Reason(IntEnum):
    """Why a frame is `Kind.UNDECODED`."""

    NONE = 0
    ENCRYPTED = 1
    BAD_FCS = 2
    TRUNCATED = 3
    MALFORMED = 4
    UNSUPPORTED_LINK = 5
    UNSUPPORTED_FRAME = 6
    NOT_IPV6 = 7
    UNSUPPORTED_COMPRESSION = 8


REASONS = {
    Reason.ENCRYPTED: "encrypted",
    Reason.BAD_FCS: "corrupt (bad frame check sequence)",
    Reason.TRUNCATED: "cut short",
    Reason.MALFORMED: "malformed",
    Reason.UNSUPPORTED_LINK: "unsupported link type",
    Reason.UNSUPPORTED_FRAME: "unsupported 802.15.4 frame type",
    Reason.NOT_IPV6: "neither 6LoWPAN nor IPv6",
    Reason.UNSUPPORTED_COMPRESSION: "unsupported 6LoWPAN compression",
}

FRAME = np.dtype(
    [
        ("time", "f8"),  # seconds on the capture's own clock, as recorded: it may step backwards
        ("slot_number", "i8"),  # of an enhanced beacon, under TSCH
        ("length", "i4"),  # bytes of the frame, without the wrapping of TAP, ZEP or 0x809a
        ("kind", "u1"),
        ("reason", "u1"),
        ("retry", "u1"),  # 1 for a link-layer repeat of a frame already seen
        ("ack_request", "u1"),
        # Link layer. Nodes are indices into `FrameStream.nodes`. Most ACKs name no node.
        ("src", "i4"),
        ("dst", "i4"),
        ("sequence", "i2"),  # the MAC sequence number, which an ACK echoes
        # IPv6. A node has one index, under whatever prefix it appears.
        ("hop_limit", "i2"),
        ("origin", "i4"),
        ("destination", "i4"),  # the final one, where there is a source route
        ("packet", "i4"),  # transport checksum: with origin and destination, names a packet
        ("segments_left", "i2"),  # of the source route
        ("hop_flags", "i2"),  # of the hop-by-hop RPL option
        ("sender_rank", "i4"),  # of the hop-by-hop RPL option
        ("src_port", "i4"),
        ("dst_port", "i4"),
        # RPL.
        ("instance", "i2"),  # of a DIO, DAO, DAO-ACK or hop-by-hop option
        ("dodag", "i2"),  # index into `FrameStream.dodags`
        ("rank", "i4"),  # DIO
        ("version", "i2"),  # DIO
        ("mode", "i2"),  # DIO: 1 is non-storing, 2 and 3 are storing
        ("dtsn", "i2"),  # DIO
        ("interval_min", "i2"),  # DIO's configuration option, as are the next five
        ("interval_doublings", "i2"),
        ("redundancy", "i2"),
        ("min_hop_rank_increase", "i4"),
        ("max_rank_increase", "i4"),
        ("objective", "i4"),  # 0 is OF0, 1 is MRHOF
        ("settings", "i4"),  # DIO with that option: a digest of all that only a root may choose
        ("dao_sequence", "i2"),  # DAO and DAO-ACK
        ("status", "i2"),  # DAO-ACK: 128 and above refuse
        ("target", "i4"),  # DAO: the node of its first target
        ("parent", "i4"),  # DAO, non-storing mode only: in storing mode the parent is `dst`
        ("lifetime", "i2"),  # DAO: 0 withdraws the route
        # The frame's bytes are `Frames.data[offset : offset + size]`, without the FCS.
        ("payload", "i2"),  # from `offset` to the ICMPv6 or TCP header, or to UDP's data
        ("offset", "i4"),
        ("size", "i4"),
    ],
    align=True,
)

FIELDS = frozenset(FRAME.names or ())
NODE_FIELDS = ("src", "dst", "origin", "destination", "target", "parent")


def blank_records(count: int) -> Records:
    """Return `count` undecoded records, with every optional field `ABSENT`."""
    blank = np.full(FRAME.itemsize, 0xFF, np.uint8)
    for name in ("time", "length", "kind", "reason", "retry", "ack_request", "offset", "size"):
        blank.view(FRAME)[name] = 0
    return np.tile(blank, count).view(FRAME)


@dataclass(frozen=True)
class Frames:
    """Consecutive frames of one capture."""

    records: Records
    """Shape (frames,), of dtype `FRAME`."""
    data: Bytes
    """The bytes that `offset` points into. Empty for a Wireshark export."""

    def __len__(self) -> int:
        return len(self.records)


@dataclass
class FrameStream:
    """The frames of one source. Iterate once; the lists and counts grow as chunks are delivered."""

    name: str
    """The source, for messages."""
    format: str = ""
    """The container and link layer, in words."""
    fields: frozenset[str] = FIELDS
    """The fields of `FRAME` that this source can supply. The others stay `ABSENT`."""
    nodes: list[str] = field(default_factory=list)
    """Link-layer addresses as Wireshark prints them, in order of first mention."""
    dodags: list[str] = field(default_factory=list)
    """DODAG identifiers, in order of first mention."""
    kinds: Counter[Kind] = field(default_factory=Counter)
    undecoded: Counter[Reason] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    """Faults of the file that were worked around, as sentences for the user."""
    is_stored: bool = False
    """All frames are there already, so work on them may go `ahead` of its consumer."""
    chunks: Iterator[Frames] = field(default_factory=lambda: iter(()))

    def __iter__(self) -> Iterator[Frames]:
        for chunk in self.chunks:
            for kind, count in enumerate(np.bincount(chunk.records["kind"]).tolist()):
                self.kinds += Counter({Kind(kind): count})
            for reason, count in enumerate(np.bincount(chunk.records["reason"])[1:].tolist(), 1):
                self.undecoded += Counter({Reason(reason): count})
            yield chunk

    def records(self) -> Records:
        """Read to the end and return all records, for captures that fit in memory."""
        return np.concatenate([blank_records(0), *(chunk.records for chunk in self)], dtype=FRAME)

    def undecoded_summary(self) -> str:
        """Say how many frames were undecoded and why: "850 encrypted, 2 cut short"."""
        return ", ".join(f"{n:,} {REASONS[reason]}" for reason, n in self.undecoded.most_common())

    def why_no_rpl(self) -> str | None:
        """Explain why the frames so far hold no readable RPL message. None if they hold one."""
        if any(self.kinds[kind] for kind in (Kind.DIS, Kind.DIO, Kind.DAO, Kind.DAO_ACK)):
            return None
        if not self.kinds:
            return f"{self.name} holds no frames."
        parts = [f"{n:,} {kind.name.lower()}" for kind, n in self.kinds.most_common() if kind]
        if self.undecoded:
            parts.insert(0, self.undecoded_summary())
        return (
            f"{self.name} holds no readable RPL message. "
            f"Its {self.kinds.total():,} frames are: {', '.join(parts)}."
        )

    def remarks(self) -> list[str]:
        """What a user should know about the frames so far, as sentences."""
        if why := self.why_no_rpl():
            return [*self.notes, f"{why} Most attacks can't be seen without such messages."]
        if not self.undecoded:
            return list(self.notes)
        counts = f"{self.undecoded.total():,} of {self.kinds.total():,}"
        return [*self.notes, f"{counts} frames are undecoded: {self.undecoded_summary()}."]
