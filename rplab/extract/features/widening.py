"""Windows of several seconds, which start at multiples of their length on the capture's clock.

Their `counts` and peers are those of all their frames. Every other feature says what a listener
knows of a node by then, and is that of the node's last second in the window. A window is malicious
if any of its seconds is.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rplab.extract.classes import BENIGN
from rplab.extract.features import feature_names
from rplab.extract.features.batch import FrameBatch, Numbering
from rplab.extract.features.clock import Seconds
from rplab.extract.features.counts import Counts
from rplab.extract.frames import Kind
from rplab.extract.network import CONTEXT
from rplab.extract.state import record_type

if TYPE_CHECKING:
    from rplab.extract.windows import Windows


def window_rows(seconds: Seconds, length: int) -> NDArray[np.int64]:
    """The row of each frame's window, or -1 for an ACK and a frame without a sender."""
    senders = seconds.frames["src"]
    sent = (senders >= 0) & (seconds.frames["kind"] != Kind.ACK)
    keys = (seconds.window_starts(length) << 32 | senders)[sent]
    _, first, window = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.full(len(senders), -1)
    rows[sent] = first.argsort().argsort()[window]
    return rows


class Widening:
    """Joins the one-second windows of a capture, chunk by chunk."""

    def __init__(self, length: int) -> None:
        self._length, self._numbering, self._rows = length, Numbering(), 0

    def __call__(self, seconds: Seconds, narrow: Windows) -> Windows:
        frames, length = seconds.frames, self._length
        context = np.zeros(len(frames), CONTEXT)
        context["now"] = seconds.now[seconds.window_starts(length)]  # A clock that ticks by window.
        ends = np.full(len(frames), -1, "i4")
        batch = FrameBatch(frames, context, ends, len(narrow.node_names), 1)
        peers = self._numbering.add(batch)["peers"].copy()

        own, joined = window_rows(seconds, 1), np.empty(len(narrow), np.int64)
        joined[own[own >= 0]] = window_rows(seconds, length)[own >= 0]
        last = np.zeros(len(peers), np.int64)
        np.maximum.at(last, joined, np.arange(len(narrow)))
        features, attack = narrow.features[last], None
        if (counted := feature_names("counts"))[0] in narrow.feature_names:
            counts = np.zeros(len(peers), record_type(**dict.fromkeys(counted, "f4")))
            Counts().measure(batch, counts)
            for name in counted:
                features[:, narrow.feature_names.index(name)] = counts[name]
        if narrow.attack is not None:
            attack, malicious = narrow.attack[last], narrow.attack != BENIGN
            attack[joined[malicious]] = narrow.attack[malicious]
        first_row, self._rows = self._rows, self._rows + len(peers)
        time, node = narrow.time[last] // length * length, narrow.node[last]
        return replace(
            narrow, time=time, node=node, features=features, peers=peers, attack=attack,
            first_row=first_row, sender=None if narrow.sender is None else narrow.sender[last],
        )  # fmt: skip
