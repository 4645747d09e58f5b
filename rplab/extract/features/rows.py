"""Which windows there are, and which earlier windows are their peers."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rplab.extract.features import PEERS
from rplab.extract.features.state import Record, Table
from rplab.extract.frames import Kind, Records
from rplab.extract.kernels import kernel, step

PEER_SECONDS = 60
_PARTNERS = 8  # more than PEERS, since some will have been silent for too long

_NODE = np.dtype(
    [
        ("second", "f8"),  # of the latest window, in steady time
        ("row", "i8"),
        ("last_frame", "i8"),
        ("partners", "i4", _PARTNERS),  # the latest first
    ],
    align=True,
)


class Rows:
    """Numbers the windows: by second, and within one by each node's first frame."""

    def __init__(self) -> None:
        self.count = 0
        self._nodes = Table(_NODE, unset=["partners"])

    def add(
        self, frames: Records, context: Records, nodes: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Set `closes` in the context. Return a frame of each new window, and its peers."""
        first_frame = np.empty(len(frames), np.int64)
        peers = np.empty((len(frames), PEERS), np.int64)
        rows = _number(frames, context, self._nodes.holding(nodes), self.count, first_frame, peers)
        self.count += rows
        return first_frame[:rows], peers[:rows].copy()


@step
def _meet(node: Record, partner: int) -> None:
    """Move `partner` to the front."""
    moved = partner
    for slot in range(_PARTNERS):
        node.partners[slot], moved = moved, node.partners[slot]
        if moved == partner:
            break


@kernel
def _number(
    frames: Records,
    context: Records,
    nodes: Records,
    first_row: int,
    first_frame: NDArray[np.int64],
    peers: NDArray[np.int64],
) -> int:
    rows = closed = 0
    for i in range(len(frames)):
        frame = frames[i]
        second = np.floor(context[i].now)
        context[i].closes = -1
        if frame.src >= 0 and frame.kind != Kind.ACK:
            node = nodes[frame.src]
            if node.second != second:
                node.second, node.row = second, first_row + rows
                first_frame[rows] = i
                rows += 1
            node.last_frame = i
            if frame.dst >= 0 and frame.dst != frame.src:
                _meet(node, frame.dst)
                _meet(nodes[frame.dst], frame.src)
        if i + 1 < len(frames) and context[i + 1].now < second + 1:
            continue
        for row in range(closed, rows):
            node = nodes[frames[first_frame[row]].src]
            context[node.last_frame].closes = row
            found = 0
            for slot in range(_PARTNERS):
                partner = node.partners[slot]
                if found < PEERS and partner >= 0:
                    peers[row, found] = nodes[partner].row
                    found += second - nodes[partner].second <= PEER_SECONDS
            for slot in range(found, PEERS):
                peers[row, slot] = -1
        closed = rows
    return rows
