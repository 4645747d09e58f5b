"""The odds that a node keeps repeating a message without cause, at a slow, middling or fast rate.

An attacker's messages come on top of the honest ones, as a Poisson process of which the sniffer
hears its usual share. A message multiplies the odds by 1 + the attack's rate / the honest rate, and
silence by exp(-the attack's rate * time).
"""

import numpy as np
from numpy.typing import NDArray

from rplab.extract.features import belief
from rplab.extract.features.batch import FrameBatch
from rplab.extract.frames import Records
from rplab.extract.kernels import kernel
from rplab.extract.state import Table, record_type

_STEP = 5.0  # from each rate to the next
_LONGEST_SILENCE = 600.0  # seconds

SIGN = record_type(honest_rate="f4", support="f4")
"""What a frame shows. For such a message: how many a second an honest node would send in its
place. For a frame that bears on the last one: the factor for the odds. Otherwise both are 0."""


class Pace:
    """One column for one kind of message, of which the `slowest` attack sends so many a second."""

    def __init__(self, slowest: float) -> None:
        self._slowest, self._nodes = slowest, Table(belief.BELIEF)

    def measure(self, batch: FrameBatch, signs: Records, windows: int) -> NDArray[np.float32]:
        """Return the column, given each frame's `SIGN`."""
        column, signs = np.zeros(windows, np.float32), np.ascontiguousarray(signs)
        _measure(batch, signs, self._slowest, self._nodes.holding(batch.nodes), column)
        return column


@kernel
def _measure(
    batch: FrameBatch, signs: Records, slowest: float, nodes: Records, column: NDArray[np.float32]
) -> None:
    for i in range(len(batch.frames)):
        sign, here, window = signs[i], batch.context[i], batch.ends[i]
        signed = sign.honest_rate > 0 or sign.support > 0
        if not signed and window < 0:
            continue
        node = nodes[batch.frames[i].src]
        if not (signed or node.time):
            continue
        silence, rate = min(here.now - node.time, _LONGEST_SILENCE), slowest
        belief.wait(node, here.now)
        for way in range(belief.WAYS):
            heard = rate * (1 - here.missed_share)
            # An attack that began in the silence has had less time to show.
            begun = belief.PRIOR * min(silence, 1 / heard) / belief.ATTACK_SECONDS
            node.odds[way] = max(node.odds[way] * np.exp(-heard * silence), begun)
            if sign.honest_rate:
                belief.weigh(node, way, 1 + rate / sign.honest_rate)
            elif sign.support:
                belief.weigh(node, way, sign.support)
            rate *= _STEP
        if window >= 0:
            column[window] = belief.shown(belief.total(node))
