"""The decoder's loop: packets in, frame records out, through all the layers."""

import numpy as np

from rplab.errors import RplabError
from rplab.extract.captures import fcs, links
from rplab.extract.captures.copies import is_copy
from rplab.extract.captures.ipv6 import read_ipv6
from rplab.extract.captures.lateness import PLACE, Rewinder
from rplab.extract.captures.lowpan import read_lowpan
from rplab.extract.captures.nodes import has_room, is_retry, publish_names
from rplab.extract.captures.octets import wide
from rplab.extract.captures.state import INTERFACES, MAX_ADDRESSES, MAX_DODAGS, STATE
from rplab.extract.captures.wpan import read_wpan
from rplab.extract.frames import (
    ABSENT,
    FRAME,
    Bytes,
    Frames,
    FrameStream,
    Kind,
    Reason,
    Records,
    blank_records,
)
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record

PREVIEW_BYTES = 4096
"""Bytes looked at beforehand for how frames end, so that a corrupt first frame is known as such."""
_BLANK = blank_records(1)


class Decoder:
    """Decodes the packets of one capture, in order, and names their nodes in `stream`."""

    def __init__(self, stream: FrameStream) -> None:
        self._stream = stream
        self._states = np.zeros(1, STATE)
        self._started = False
        self._copies, self._rewinder = 0, Rewinder()

    def decode(self, data: Bytes, packets: Records) -> Frames:
        """Decode `packets` (of dtype `containers.PACKET`), whose bytes lie in `data`."""
        records, places = np.empty(len(packets), FRAME), np.empty(len(packets), PLACE)
        if len(packets) and not self._started:
            self._started = True
            preview = packets[packets["offset"] + packets["size"] + 8 <= PREVIEW_BYTES]
            scratch = np.zeros(1, STATE)
            _decode(scratch, data, preview, records, places, _BLANK)
            self._states["interfaces"] = scratch["interfaces"]
        if (count := _decode(self._states, data, packets, records, places, _BLANK)) < 0:
            raise RplabError(
                f"{self._stream.name} names more than {MAX_ADDRESSES:,} addresses or "
                f"{MAX_DODAGS:,} DODAGs, which is the limit. Split it with `editcap -c`."
            )
        self._copies += len(packets) - count
        publish_names(self._states[0], self._stream)
        merge = self._states[0]["merge"]
        places = np.concatenate([places[:count], places[len(places) - merge["corrections"] :]])
        return self._rewinder.add(records[:count], data, places, merge)

    def rest(self) -> Frames:
        """Return the frames that are still held back when the capture ends."""
        return self._rewinder.rest()

    def notes(self) -> list[str]:
        """Describe the faults that the decoder has worked around."""
        state, notes = self._states[0], []
        seen = state["interfaces"]
        unchecked = seen["invalid"] > fcs.INVALID_PER_VALID * seen["valid"]
        metadata = unchecked & (seen["flagged"] >= fcs.TI_SHARE * seen["invalid"])
        if (metadata & (seen["trailer"] > 0)).any():
            notes.append("Frames end in a TI sniffer's metadata in place of an FCS.")
        elif unchecked.any() or state["fcs_uncaptured"]:
            notes.append("The FCS is missing or was never computed, so corruption can't be seen.")
        if state["turn_ranks"]:
            notes.append("Data packets hold ranks in early Contiki's byte order, now corrected.")
        merge = state["merge"]
        if lags := ", ".join(f"{abs(lag):.3f} s" for lag in merge["lags"][: merge["lag_count"]]):
            notes.append(
                f"It was merged from sniffers whose clocks differ by {lags}. So that each frame "
                f"counts once, {self._copies:,} are left out."
            )
        if merge["rewound"]:
            notes.append(f"{merge['rewound']:,} frames of a late sniffer are moved back in time.")
        return notes


@kernel
def _decode(
    states: Records,
    data: Bytes,
    packets: Records,
    records: Records,
    places: Records,
    blank: Records,
) -> int:
    """Fill a record for each packet that is no copy. Return how many, or -1 if a table ran full."""
    state: Record = states[0]
    count = state.merge.corrections = 0
    for index in range(len(packets)):
        if not has_room(state):
            return -1
        packet: Record = packets[index]
        records[count] = blank[0]
        record: Record = records[count]
        state.time = record.time = packet.time
        state.interface = packet.interface % INTERFACES
        state.ethernet = state.relayed = state.copy = False
        state.src_key = state.dst_key = state.pan = state.late = state.corrected = 0
        record.length, record.offset, record.size = packet.length, packet.offset, packet.size
        reason = _read_packet(state, record, data, wide(packet.link_type))
        if reason != Reason.NONE:
            record.kind = Kind.UNDECODED
            record.reason = reason
        merge = state.merge
        if not state.copy:
            record.time -= state.late
            places[count].number, places[count].time = merge.kept, merge.elapsed - state.late
            merge.kept += 1
            merge.rewound += state.late > 0
            count += 1
        elif state.corrected:  # each copy leaves room for one, from the end
            merge.corrections += 1
            place = places[len(packets) - merge.corrections]
            place.number, place.time = state.corrected, state.late
            merge.rewound += 1
    return count


@step
def _read_packet(state: Record, record: Record, data: Bytes, link_type: int) -> Reason:
    packet = data[record.offset : record.offset + record.size]
    content, at, wrapping = links.unwrap(state, record, link_type, packet)
    if content == links.UNSUPPORTED:
        return Reason.UNSUPPORTED_LINK
    if content == links.CUT or at + wrapping > len(packet):
        return Reason.TRUNCATED
    end = len(packet)
    radio = content in (links.WPAN, links.WPAN_BARE)
    if radio:
        packet = packet[at : end - wrapping]
        uncaptured = record.length - record.size
        record.offset += at
        record.length = len(packet) + uncaptured + (wrapping if link_type == links.WPAN_TAP else 0)
        trailer = 0
        if content == links.WPAN and uncaptured == 0:
            trailer = fcs.trailer_size(state, packet)
        elif content == links.WPAN and uncaptured == 2:  # Cooja once said so even of a whole frame
            trailer = 2 * fcs.has_valid_fcs(packet)
            state.fcs_uncaptured += trailer == 0
        record.size = len(packet) - max(trailer, 0)
        if trailer == fcs.CORRUPT:
            return Reason.BAD_FCS
        reason, at, end = read_wpan(state, record, packet[: record.size])
    else:
        reason = Reason.NONE if content in (links.IPV6, links.LOWPAN) else Reason.NOT_IPV6

    checksum = ABSENT
    if reason == Reason.NONE and (at < end or not radio):
        ip = packet[at:end]
        if content != links.IPV6:
            reason, ip = read_lowpan(state, record, ip)
        whole = record.kind != Kind.FRAGMENT
        if len(ip) or content == links.IPV6:
            reason = read_ipv6(state, record, ip)
            if reason == Reason.NONE:
                record.payload = min(max(end - state.upper, at), 0x7FFF)
                checksum = record.packet if whole else ABSENT
    if not radio:  # where the link names no one, the IPv6 header has to
        record.src = record.origin if record.src == ABSENT else record.src
        record.dst = record.destination if record.dst == ABSENT else record.dst
    elif is_copy(state, record, checksum):
        state.copy = True
    elif record.src >= 0 and record.kind != Kind.ACK:
        record.retry |= is_retry(state, record, checksum)
    return reason
