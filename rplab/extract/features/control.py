"""Control messages that a node has no reason to send: DIS floods, DAO floods and false poisoning.

An honest node solicits DIOs and advertises an infinite rank only while it has no parent, and
registers with a DAO when it gets a new one. Each feature sets the message against that state.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rplab.extract.features.rhythm import Rhythm
from rplab.extract.features.state import INFINITE_RANK, Batch, Columns, Table
from rplab.extract.frames import BROADCAST, Kind, Records

_MEMORY = 30.0  # seconds, of the rates
_ATTACHED_SECONDS = 15.0
_EVIDENCE_SECONDS = 120.0
_DIS, _DAO, _POISON = range(3)

_NODE = np.dtype(
    [
        ("decayed", "f8"),  # when `dios` and `switches` last decayed
        ("dios", "f8"),
        ("switches", "f8"),
        ("attached", "f8"),  # when it last showed that it has a parent
        ("solicited", "f8"),
        ("dis_attached", "f8"),
        ("poisoned", "f8"),
        ("false_poisons", "i4"),
        ("parent", "i4"),
        ("dao_parent", "i4"),
        ("dao_sequence", "i4"),
        ("detached", "?"),  # it has advertised an infinite rank, and not registered since
        ("unrefuted", "?"),  # and it has sent no data since, either
    ],
    align=True,
)


class Control:
    """The rhythms of DIS, needless DAO and poisoning, and whether the node had a parent."""

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["parent", "dao_parent", "dao_sequence"])
        self._rhythms = [Rhythm(patience=10.0), Rhythm(patience=5.0), Rhythm(patience=30.0)]

    def measure(self, batch: Batch) -> Columns:
        """Return the columns of the batch's windows."""
        out = batch.columns(5)
        acts = np.zeros((len(self._rhythms), len(batch.frames)), np.bool_)
        _watch(batch.frames, batch.context, self._nodes.holding(batch.nodes), acts, out)
        rhythms = [rhythm.measure(batch, acts[i]) for i, rhythm in enumerate(self._rhythms)]
        return np.hstack([*rhythms, out])


@njit(cache=True, boundscheck=True)
def _watch(
    frames: Records, context: Records, nodes: Records, acts: NDArray[np.bool_], out: Columns
) -> None:
    for i in range(len(frames)):
        frame, here = frames[i], context[i]
        if frame.src < 0 or frame.kind == Kind.ACK or (frame.retry and here.closes < 0):
            continue
        node = nodes[frame.src]
        second = np.floor(here.now)
        if node.decayed != second:
            kept = np.exp((node.decayed - second) / _MEMORY)
            node.dios, node.switches, node.decayed = node.dios * kept, node.switches * kept, second

        if frame.retry:
            pass
        elif frame.kind == Kind.DIS:
            acts[_DIS, i] = True
            node.solicited = here.now
            node.dis_attached = np.exp((node.attached - here.now) / _ATTACHED_SECONDS)
        elif frame.kind == Kind.DIO:
            node.dios += frame.dst == BROADCAST
            if frame.rank != INFINITE_RANK:
                node.attached = here.now
            else:
                node.attached, node.detached = 0.0, True
                if frame.dst == BROADCAST:
                    acts[_POISON, i] = node.unrefuted = True
                    node.poisoned = here.now
        elif here.upward:
            node.attached = here.now
            node.switches += node.parent >= 0 and node.parent != frame.dst
            node.parent = frame.dst
            about = frame.target if frame.target >= 0 else frame.origin
            if frame.kind == Kind.DAO and about == frame.src:
                renewed = frame.dao_sequence < 0 or frame.dao_sequence != node.dao_sequence
                acts[_DAO, i] = renewed and node.dao_parent == frame.dst and not node.detached
                node.dao_parent, node.dao_sequence = frame.dst, frame.dao_sequence
                node.false_poisons *= not node.unrefuted
                node.detached = node.unrefuted = False
            elif frame.origin == frame.src and node.unrefuted:
                node.false_poisons += 1
                node.unrefuted = False

        if here.now - node.poisoned > _EVIDENCE_SECONDS:
            node.false_poisons = 0
        if here.closes >= 0:
            recent = here.now - node.solicited < _EVIDENCE_SECONDS
            out[here.closes, 0] = node.dis_attached if recent else 0.0
            out[here.closes, 1] = np.log1p(min(node.false_poisons, 5))
            out[here.closes, 2] = node.unrefuted and here.now - node.poisoned < _EVIDENCE_SECONDS
            out[here.closes, 3] = np.log1p(node.dios)
            out[here.closes, 4] = np.log1p(node.switches)
