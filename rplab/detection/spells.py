"""Rows in time: which node and recording each is from, and where a node's spells begin and end."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples

FAMILIAR = 0.5
"""Rows of less novelty are all equally familiar."""
_NEIGHBOURS = 3
_NEW_SPELL_COST = 2.0  # In logarithms of novelty.


@dataclass(frozen=True, eq=False)
class Pool:
    """Unlabelled rows."""

    samples: Samples
    recording: NDArray[np.int64]
    """A number that the rows of one capture or run share."""
    track: NDArray[np.int64]
    """A number that a node's rows in one recording share. A row without a node has its own."""
    time: NDArray[np.float64]

    @cached_property
    def alone(self) -> NDArray[np.bool_]:
        """Whether each row is the only one of its track."""
        return np.asarray(np.bincount(self.track)[self.track] == 1)

    @cached_property
    def _order(self) -> NDArray[np.int64]:
        return np.lexsort((self.time, self.track))

    def around(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The few rows before and after each of these. It stands in for any beyond its track."""
        place = np.empty_like(self._order)
        place[self._order] = np.arange(len(place))
        steps = np.r_[-_NEIGHBOURS:0, 1 : _NEIGHBOURS + 1]
        places = place[rows, None] + steps
        near = self._order.take(places, mode="clip")
        on_track = (place[near] == places) & (self.track[near] == self.track[rows, None])
        return np.where(on_track, near, rows[:, None])

    def in_new_spell(self, novelty: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Whether each row is in a spell of new rows, and not a stray among known ones."""
        return self.margins(np.log(novelty.clip(min=FAMILIAR)), _NEW_SPELL_COST) > 0

    def margins(self, evidence: NDArray[Any], change_cost: float) -> NDArray[np.float64]:
        """How much better each row is explained inside a spell than outside one.

        Marking spells on a track earns the ``evidence`` of the rows in them, less ``change_cost``
        for each start or end between two rows. A row's margin is the best total with it in a
        spell, less the best without. The rows of positive margin are thus the best spells, as
        Viterbi's algorithm finds them, and the margin is small where an edge is in doubt.
        """
        own = evidence[self._order]
        costs = change_cost * (np.diff(self.track[self._order]) == 0)
        margins = np.empty(len(own))
        margins[self._order] = _carried(own, costs) + _carried(own[::-1], costs[::-1])[::-1] - own
        return margins


def _carried(evidence: NDArray[np.float64], costs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's margin if no row came after it. The past counts for at most one change."""

    def onward(before: float, step: tuple[float, float]) -> float:
        own, cost = step
        return own + (cost if before > cost else -cost if before < -cost else before)

    steps = zip(evidence[1:].tolist(), costs.tolist(), strict=True)
    return np.fromiter(accumulate(steps, onward, initial=float(evidence[0])), np.float64)
