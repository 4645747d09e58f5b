"""How often a node repeats an act, and whether it is still at it.

A rate averaged over a fixed time lags behind a fast attacker and forgets a slow one. Here silence
is measured against the node's own recent gaps, so the features stay on between the acts of a slow
attacker and go off one gap after the last.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rplab.extract.captures.compiled import step
from rplab.extract.features.state import Batch, Columns, Record, Table
from rplab.extract.frames import Records

_GAPS = 16
_LONGEST_GAP = 300.0
_STREAK_ENDS = 4.0  # after this many usual gaps of silence
_LONGEST_STREAK = 12  # longer ones look alike, or the count would tell the time

_NODE = np.dtype(
    [("last", "f8"), ("usual", "f8"), ("acts", "i8"), ("gaps", "f8", _GAPS)], align=True
)


class Rhythm:
    """Three columns for one kind of act: streak, rate and ongoing.

    - streak: log(1 + acts in a row), 0 once the streak has ended.
    - rate: log(1 + acts a minute), by the usual gap. 0 for a single act.
    - ongoing: 1 while the silence is no longer than the usual gap, falling to 0 at 1.5 times that.

    `patience` stands in for the usual gap after a single act, in seconds.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._nodes = Table(_NODE)

    def measure(self, batch: Batch, acts: NDArray[np.bool_]) -> Columns:
        """Return the columns, given which frames are acts."""
        out = batch.columns(3)
        nodes = self._nodes.holding(batch.nodes)
        _follow(batch.frames, batch.context, acts, self._patience, nodes, out)
        return out


@step
def _usual_gap(node: Record) -> float:
    """The longest recent gap, passing over one that is so long that an act went unheard."""
    count = min(node.acts - 1, _GAPS)
    longest = second = 0.0
    for slot in range(count):
        second = max(second, min(longest, node.gaps[slot]))
        longest = max(longest, node.gaps[slot])
    if count > 3 and longest > 1.4 * second:
        longest = second
    return max(longest * (1 + 0.6 / count), 0.01)  # few gaps say little about the longest


@njit(cache=True, boundscheck=True)
def _follow(
    frames: Records,
    context: Records,
    acts: NDArray[np.bool_],
    patience: float,
    nodes: Records,
    out: Columns,
) -> None:
    for i in range(len(frames)):
        here = context[i]
        if not acts[i] and here.closes < 0:
            continue
        node = nodes[frames[i].src]
        lasts = min(_STREAK_ENDS * max(node.usual, 1.0), _LONGEST_GAP)
        if node.acts < 4:
            lasts = max(lasts, _STREAK_ENDS * patience)
        if acts[i]:
            if here.now - node.last > lasts:
                node.acts, node.usual = 1, patience
            else:
                node.gaps[(node.acts - 1) % _GAPS] = here.now - node.last
                node.acts += 1
                node.usual = _usual_gap(node)
            node.last = here.now
        silence = np.floor(here.now) + 1 - node.last
        if here.closes >= 0 and silence <= lasts:
            out[here.closes, 0] = np.log1p(min(node.acts, _LONGEST_STREAK))
            out[here.closes, 1] = np.log1p(60 / node.usual) if node.acts > 1 else 0.0
            # An act inside the window counts for all of it.
            overdue = silence / node.usual - 1 if silence > 1 else 0.0
            out[here.closes, 2] = min(max(1 - 2 * overdue, 0.0), 1.0)
