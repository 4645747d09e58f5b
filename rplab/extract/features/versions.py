"""Who first announces a DODAG version. Only the root may (RFC 6550, section 8.2.2.1).

"First" is judged by what has been on the air lately, not by the counter's order: under attack the
counter wraps within minutes, and stragglers then look newer than the root.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rplab.extract.features.rhythm import Rhythm
from rplab.extract.features.state import INFINITE_RANK, Batch, Columns, Table
from rplab.extract.frames import BROADCAST, Kind, Records

_FORGOTTEN_SECONDS = 60.0
_EVIDENCE_SECONDS = 300.0
_COPIES = 8  # that may follow a lead and count as more of the same

_DODAG = np.dtype([("heard", "f8", 256), ("author", "i4", 256), ("latest", "i4")], align=True)
_NODE = np.dtype(
    [
        ("led", "f8"),
        ("lead_share", "f8"),
        ("version", "i4"),  # of its last DIO
        ("shouted_version", "i4"),  # of its last multicast DIO of finite rank
        ("shouted_rank", "i4"),
        ("copies_left", "i4"),
        ("copied", "?"),
    ],
    align=True,
)


class Versions:
    """The rhythm of a node's version announcements, and how they differ from honest ones.

    A node that truly moves to a new version chooses its parent and rank anew. One that announces
    a new version with exactly its former rank has most likely copied its last DIO.
    """

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["version"])
        self._dodags = Table(_DODAG, unset=["latest"])
        self._rhythm = Rhythm(patience=30.0)

    def measure(self, batch: Batch) -> Columns:
        """Return the columns of the batch's windows."""
        out = batch.columns(2)
        acts = np.zeros(len(batch.frames), np.bool_)
        nodes, dodags = self._nodes.holding(batch.nodes), self._dodags.holding(batch.dodags)
        _watch(batch.frames, batch.context, nodes, dodags, acts, out)
        return np.hstack([self._rhythm.measure(batch, acts), out])


@njit(cache=True, boundscheck=True)
def _watch(
    frames: Records,
    context: Records,
    nodes: Records,
    dodags: Records,
    acts: NDArray[np.bool_],
    out: Columns,
) -> None:
    for i in range(len(frames)):
        frame, here = frames[i], context[i]
        if frame.src < 0:
            continue
        node = nodes[frame.src]
        if frame.kind == Kind.DIO and frame.version >= 0 and not frame.retry:
            dodag, version = dodags[here.dodag], frame.version & 0xFF
            unheard = here.now - dodag.heard[version] > _FORGOTTEN_SECONDS
            first = unheard and version != dodag.latest and version != node.version
            leads = first and dodag.latest >= 0 and here.member
            if first:
                dodag.latest, dodag.author[version] = version, frame.src
            dodag.heard[version], node.version = here.now, version
            if frame.dst == BROADCAST and frame.rank != INFINITE_RANK:
                if here.now - node.led > _EVIDENCE_SECONDS:
                    node.copies_left, node.lead_share = 0, 0.0
                copied = frame.rank == node.shouted_rank
                its_own = dodag.author[version] == frame.src
                again = copied and (version != node.shouted_version or its_own)
                acts[i] = leads or (again and node.copies_left > 0)
                if leads:
                    node.led, node.copies_left = here.now, _COPIES
                elif acts[i]:
                    node.copies_left -= 1
                if acts[i]:
                    node.copied = copied
                node.lead_share += 0.25 * ((leads or (acts[i] and its_own)) - node.lead_share)
                node.shouted_version, node.shouted_rank = version, frame.rank
        if here.closes >= 0 and here.now - node.led <= _EVIDENCE_SECONDS:
            out[here.closes, 0] = node.lead_share
            out[here.closes, 1] = node.copied
