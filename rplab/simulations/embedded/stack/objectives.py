"""Objective functions: the rank through a neighbour, and which of two makes the better parent."""

from __future__ import annotations

from typing import Final

from rplab.simulations.embedded.stack.firmware import INFINITE_RANK, Firmware
from rplab.simulations.embedded.stack.neighbours import ETX_UNIT, Neighbour
from rplab.simulations.embedded.stack.scheduler import MINUTE

MAX_PATH_COST: Final = 256 * ETX_UNIT
LASTING_GAIN: Final = 10 * MINUTE


def path_cost(neighbour: Neighbour) -> int:
    """Return the neighbour's rank plus the ETX of the link to it."""
    return min(neighbour.rank + neighbour.etx, INFINITE_RANK)


class Objective:
    """What RPL asks of an objective function."""

    def __init__(self, firmware: Firmware) -> None:
        self.min_increase = firmware.min_hop_rank_increase

    def rank_via(self, neighbour: Neighbour) -> int:
        """Return the rank that this parent would give."""
        raise NotImplementedError

    def link_is_usable(self, neighbour: Neighbour) -> bool:
        """Say whether the link is good enough to keep routes over it."""
        return True

    def accepts(self, neighbour: Neighbour) -> bool:
        """Say whether the neighbour may be a parent."""
        raise NotImplementedError

    def better(self, a: Neighbour, b: Neighbour, parent: Neighbour | None, now: int) -> Neighbour:
        """Choose between two acceptable neighbours, either of which may be the present parent."""
        raise NotImplementedError


class Mrhof(Objective):
    """The minimum rank with hysteresis objective function (RFC 6719), over ETX.

    RPL Lite is the stricter about links and the slower to switch, but also switches for a small
    gain that has lasted ten minutes.
    """

    def __init__(self, firmware: Firmware) -> None:
        super().__init__(firmware)
        self.max_etx = (8 if firmware.storing else 4) * ETX_UNIT
        self.switch_threshold = 96 if firmware.storing else 192

    def rank_via(self, neighbour: Neighbour) -> int:
        return min(neighbour.rank + max(neighbour.etx, self.min_increase), INFINITE_RANK)

    def link_is_usable(self, neighbour: Neighbour) -> bool:
        return neighbour.etx <= self.max_etx

    def accepts(self, neighbour: Neighbour) -> bool:
        return neighbour.etx <= self.max_etx and path_cost(neighbour) <= MAX_PATH_COST

    def better(self, a: Neighbour, b: Neighbour, parent: Neighbour | None, now: int) -> Neighbour:
        if a is parent and not self.worth_switching(a, b, now):
            return a
        if b is parent and not self.worth_switching(b, a, now):
            return b
        return a if path_cost(a) < path_cost(b) else b

    def worth_switching(self, parent: Neighbour, rival: Neighbour, now: int) -> bool:
        """Apply the hysteresis."""
        if path_cost(rival) + self.switch_threshold <= path_cost(parent):
            return True
        return rival.better_since != 0 and now - rival.better_since > LASTING_GAIN


class Of0(Objective):
    """Objective function zero (RFC 6552), with the step of rank taken from ETX as in RFC 8180."""

    def step_of_rank(self, neighbour: Neighbour) -> int:
        """Return 3 ETX - 2."""
        return 3 * neighbour.etx // ETX_UNIT - 2

    def rank_via(self, neighbour: Neighbour) -> int:
        return min(neighbour.rank + self.step_of_rank(neighbour) * self.min_increase, INFINITE_RANK)

    def accepts(self, neighbour: Neighbour) -> bool:
        return 1 <= self.step_of_rank(neighbour) <= 9

    def better(self, a: Neighbour, b: Neighbour, parent: Neighbour | None, now: int) -> Neighbour:
        if path_cost(a) != path_cost(b):
            return a if path_cost(a) < path_cost(b) else b
        if a is parent or b is parent:
            return a if a is parent else b
        return a if a.etx < b.etx else b
