"""Frames that only a late sniffer of a merged capture heard, put back on the earliest clock.

`copies` finds the lags. No frame says which sniffer heard it, but a frame and its ACK are
milliseconds apart on one clock. So a node that no copy shows to be within earshot of both sniffers
is the late one's if its frames get ACKs that are copies, if it answers copies, or if it talks with
another such node. An ACK belongs to the sniffer of the frame that it answers.
"""

import numpy as np
from numpy.typing import NDArray

from rplab.extract.captures.state import HISTORY_BITS
from rplab.extract.frames import Bytes, Frames, Kind, Records, blank_records
from rplab.extract.kernels import step
from rplab.extract.state import Record

_ACK_SECONDS = 0.008
_SHARED_FRAMES = 16  # after its last copy, for which a node counts as heard by both
_VOTE, _ENOUGH_VOTES, _MOST_VOTES = 4, 7, 16  # an exchange that shows nothing counts 1 against
_DRIFT_SECONDS = 1.0
_MOST_HELD = 2 << HISTORY_BITS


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
            sent.sniffer = sniffer
    elif 0 <= state.time - sent.time < _ACK_SECONDS:
        sender, receiver = state.nodes[sent.src], state.nodes[sent.dst]
        sniffer = sniffer or _own_sniffer(receiver)
        _vote(sender, sniffer, receiver)
        if not is_copy:
            _vote(receiver, sent.sniffer, sender)
        sniffer = sniffer or sent.sniffer
    return sniffer


class Rewinder:
    """Holds back the frames of the last lag, among which a late one may yet belong."""

    def __init__(self) -> None:
        self._held, self._places = Frames(blank_records(0), np.zeros(0, np.uint8)), np.zeros(0)

    def add(
        self, records: Records, data: Bytes, places: NDArray[np.float64], merge: Record
    ) -> Frames:
        """Take the next frames, with their places in steady time. Return those that are settled."""
        if not merge["lag_count"]:
            return Frames(records, data)
        self._held.records["offset"] += len(data)
        places = np.concatenate([self._places, places])
        order = np.argsort(places, kind="stable")
        records = np.concatenate([self._held.records, records], dtype=records.dtype)[order]
        data, places = np.concatenate([data, self._held.data]), places[order]
        reach = merge["elapsed"] - merge["lags"].max() - _DRIFT_SECONDS
        settled = max(int(np.searchsorted(places, reach)), len(places) - _MOST_HELD)
        held, sizes = records[settled:].copy(), records["size"][settled:]
        starts = np.cumsum(sizes) - sizes
        kept = data[np.repeat(held["offset"] - starts, sizes) + np.arange(sizes.sum())]
        held["offset"] = starts
        self._held, self._places = Frames(held, kept), places[settled:]
        return Frames(records[:settled], data)

    def rest(self) -> Frames:
        """Return the frames that are still held when the capture ends."""
        return self._held
