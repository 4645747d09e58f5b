"""Frames that only a late sniffer of a merged capture heard, put back on the earliest clock.

`copies` finds the lags. No frame says which sniffer heard it, but a frame and its ACK are
milliseconds apart on one clock. So a node that no copy shows to be within earshot of both sniffers
is the late one's if its frames get ACKs that are copies, if it answers copies, or if it talks with
another such node. An ACK belongs to the sniffer of the frame that it answers, and a frame that is
answered by a copy to that copy's.
"""

import numpy as np

from rplab.extract.captures.nodes import UNICAST_REPEAT_SECONDS, is_retry
from rplab.extract.captures.state import HISTORY_BITS, STATE
from rplab.extract.frames import Bytes, Frames, Kind, Records, blank_records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, record_type

_ACK_SECONDS = 0.008
_SHARED_FRAMES = 16  # after its last copy, for which a node counts as heard by both
_VOTE, _ENOUGH_VOTES, _MOST_VOTES = 4, 7, 16  # an exchange that shows nothing counts 1 against
_DRIFT_SECONDS = 1.0
_MOST_HELD = 2 << HISTORY_BITS

PLACE = record_type(number="i8", time="f8")
"""A frame's number among those kept, and its steady time or, in a correction, how late it is."""


@step
def _is_shared(node: Record) -> bool:
    return bool(node.frames < node.shared_until)


@step
def _own_sniffer(node: Record) -> int:
    """Return 1 + the index of the lag of the only sniffer that hears the node, if that is late."""
    return int(node.sniffer) if node.votes >= _ENOUGH_VOTES and not _is_shared(node) else 0


@step
def _vote(node: Record, sniffer: int, partner: Record) -> None:
    """Count an exchange of a frame and its ACK, whose other half this sniffer heard."""
    if sniffer and (sniffer == node.sniffer or not node.votes):
        node.sniffer, node.votes = sniffer, min(node.votes + _VOTE, _MOST_VOTES)
    else:
        node.votes = max(node.votes - (_VOTE if _is_shared(partner) else 1), 0)


@step
def is_held(merge: Record, sniffer: int, ago: float) -> bool:
    """Whether a late sniffer's frame of a moment `ago` belongs among those that are held back."""
    return bool(merge.elapsed - ago - merge.lags[sniffer - 1] >= merge.believed[sniffer - 1])


@step
def heard_by(state: Record, record: Record, sniffer: int, is_copy: bool) -> int:
    """Return a frame's sniffer: 0 for the earliest, or 1 + the index of its lag.

    Give the `sniffer` if it is known already.
    """
    sent = state.merge.sent[record.sequence & 0xFF]
    if record.kind != Kind.ACK:
        node = state.nodes[record.src]
        if is_copy:
            node.shared_until = node.frames + _SHARED_FRAMES
        sniffer = sniffer or _own_sniffer(node)
        if record.dst >= 0:
            sent.time, sent.src, sent.dst = state.time, record.src, record.dst
            sent.sniffer, sent.number = sniffer, state.merge.kept
    elif 0 <= state.time - sent.time < _ACK_SECONDS:
        sender, receiver = state.nodes[sent.src], state.nodes[sent.dst]
        if is_copy and not sent.sniffer and is_held(state.merge, sniffer, _ACK_SECONDS):
            state.corrected, state.late = sent.number, state.merge.lags[sniffer - 1]
            sent.sniffer = sniffer
        sniffer = sniffer or _own_sniffer(receiver)
        _vote(sender, sniffer, receiver)
        if not is_copy:
            _vote(receiver, sent.sniffer, sender)
        sniffer = sniffer or sent.sniffer
    return sniffer


class Rewinder:
    """Holds back the frames of the last lag, among which a late one may yet belong."""

    def __init__(self) -> None:
        self._held = Frames(blank_records(0), np.zeros(0, np.uint8))
        self._places, self._states, self._since = np.zeros(0, PLACE), np.zeros(0, STATE), 0.0

    def add(self, records: Records, data: Bytes, places: Records, merge: Record) -> Frames:
        """Take the next frames, with a `PLACE` for each and then any that are corrections.

        Return the frames whose order is settled.
        """
        if not merge["lag_count"]:
            return Frames(records, data)
        if not len(self._states):
            self._states, self._since = np.zeros(1, STATE), float(merge["believed"][0])
        self._held.records["offset"] += len(data)
        corrections = places[len(records) :]
        places = np.concatenate([self._places, places[: len(records)]])
        records = np.concatenate([self._held.records, records], dtype=records.dtype)
        data = np.concatenate([data, self._held.data])
        corrections = corrections[np.isin(corrections["number"], places["number"])]
        at = np.searchsorted(places["number"], corrections["number"])
        records["time"][at] -= corrections["time"]
        places["time"][at] -= corrections["time"]

        settled = places["time"] < merge["elapsed"] - merge["lags"].max() - _DRIFT_SECONDS
        settled[:-_MOST_HELD] = True
        held = records[~settled]
        starts = np.cumsum(held["size"]) - held["size"]
        spans = np.repeat(held["offset"] - starts, held["size"])
        self._held = Frames(held, data[spans + np.arange(len(spans))])
        self._places, held["offset"] = places[~settled], starts
        return self._in_order(Frames(records[settled], data), places[settled])

    def rest(self) -> Frames:
        """Return the frames that are still held when the capture ends."""
        return self._in_order(self._held, self._places)

    def _in_order(self, frames: Frames, places: Records) -> Frames:
        order = np.argsort(places["time"], kind="stable")
        records = frames.records[order]
        if len(records):
            _mark_retries(self._states, records, places[order], self._since)
        return Frames(records, frames.data)


@kernel
def _mark_retries(states: Records, records: Records, places: Records, since: float) -> None:
    """Tell first attempts from retries anew: the late sniffer alone may have heard the first."""
    state = states[0]
    for index in range(len(records)):
        record, state.time = records[index], places[index].time
        if record.src >= 0 and record.kind != Kind.ACK and state.time >= since:
            repeated = is_retry(state, record, record.packet)
            if record.sequence >= 0 and state.time > since + UNICAST_REPEAT_SECONDS:
                record.retry = repeated
