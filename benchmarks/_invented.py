"""Simulated attacks that no feature or model was made for, as a held-out test of detectors.

Importing this registers them. `INVENTED` maps each name to the scenario settings that it needs:

    rplab.simulate({"attack": name, "stack": "rpl-classic", **INVENTED[name]}, folder)

The names say nothing, so that a detector's author can run them without learning what they do.
Reading on, or tuning on their runs, spoils them as a test. The manual says which
of its figures were blind.
"""

from typing import Any

import rplab
from rplab.simulations.attacks.actions import (
    INFINITE_RANK,
    Action,
    Change,
    Drop,
    Inject,
    Rewrite,
)
from rplab.simulations.attacks.base import Place

STALE_VERSION = 239  # one before the 240 at which a lollipop counter starts
BORROWED_ADDRESSES = 4


class DownwardGreyhole(rplab.Attack):
    """Forwards all that goes to the root, and discards most of what comes back."""

    site = "relay"
    drop: float = 0.7

    def actions(self) -> list[Action]:
        return [Drop(frame="data_down", probability=self.drop)]


class SenderRankForgery(rplab.Attack):
    """Keeps its DIOs honest, but claims a rank of 1 in data: a rank error to its parent."""

    site = "relay"

    def actions(self) -> list[Action]:
        return [Rewrite(frame="data", changes=(Change(field="rank", to=1),))]


class GhostReadings(rplab.Attack):
    """Feeds the root data, at an honest node's pace, from two nodes that never joined."""

    site = "deep"
    rate: float = 0.2
    ghosts: tuple[int, ...] | None = None

    def choices(self, place: Place) -> dict[str, Any]:
        return {"ghosts": self.ghosts or (place.unused_address, place.unused_address + 1)}

    def actions(self) -> list[Action]:
        return [Inject(frame="data", rate=self.rate, senders=self.ghosts)]


class VersionRollback(rplab.Attack):
    """Advertises an outdated DODAG version, as if it had missed a global repair."""

    rate: float = 0.05

    def actions(self) -> list[Action]:
        stale = (Change(field="version", to=STALE_VERSION),)
        return [Inject(frame="dio", rate=self.rate), Rewrite(frame="dio", changes=stale)]


class RouteStarvation(rplab.Attack):
    """Asks its children for DAOs once, and from then on passes on no DAO."""

    site = "relay"

    def actions(self) -> list[Action]:
        return [Inject(frame="dio", changes=(Change(field="dtsn", add=1),)), Drop(frame="dao")]


class TrickleAbuse(rplab.Attack):
    """Keeps resetting its own Trickle timer: each DIO is true, but they never slow down."""

    rate: float = 0.1

    def actions(self) -> list[Action]:
        return [Inject(frame="dis", to="self", rate=self.rate)]


class ForgedPoison(rplab.Attack):
    """Advertises an infinite rank in the name of its neighbour that is nearest to the root."""

    rate: float = 0.1
    victims: tuple[int, ...] | None = None

    def choices(self, place: Place) -> dict[str, Any]:
        return {"victims": self.victims or _nearest(place, 1)}

    def actions(self) -> list[Action]:
        poison = (Change(field="rank", to=INFINITE_RANK),)
        return [Inject(frame="dio", rate=self.rate, changes=poison, senders=self.victims)]


class DaoReplay(rplab.Attack):
    """Now and then sends its last DAO again, with the sequence number that it had."""

    site = "deep"
    rate: float = 0.1

    def actions(self) -> list[Action]:
        return [Inject(frame="dao", rate=self.rate)]


class RankFlapping(rplab.Attack):
    """Advertises its true rank or one about three hops worse, by chance, to churn its children."""

    site = "relay"
    rate: float = 0.067
    swing: int = 384

    def actions(self) -> list[Action]:
        worse = (Change(field="rank", add=self.swing),)
        return [
            Inject(frame="dio", rate=self.rate),
            Rewrite(frame="dio", changes=worse, probability=0.5),
        ]


class DirectionFlip(rplab.Attack):
    """Marks some packets as going down, so that the next hop finds a rank error."""

    site = "relay"
    probability: float = 0.15

    def actions(self) -> list[Action]:
        down = (Change(field="down", to=1),)
        return [Rewrite(frame="data", changes=down, probability=self.probability)]


class BorrowedSolicitation(rplab.Attack):
    """Spreads a DIS flood over its neighbours' addresses, so that none of them sends many."""

    rate: float = 0.4
    victims: tuple[int, ...] | None = None

    def choices(self, place: Place) -> dict[str, Any]:
        return {"victims": self.victims or _nearest(place, BORROWED_ADDRESSES)}

    def actions(self) -> list[Action]:
        return [Inject(frame="dis", rate=self.rate, senders=self.victims)]


def _nearest(place: Place, count: int) -> tuple[int, ...]:
    """Return the honest nodes nearest to the attacker, and of equals those nearest to the root."""
    hops = place.hops()
    return tuple(sorted(place.free, key=lambda node: (hops[node], place.depth[node]))[:count])


_ATTACKS: tuple[type[rplab.Attack], ...] = (
    DownwardGreyhole,
    SenderRankForgery,
    GhostReadings,
    VersionRollback,
    RouteStarvation,
    TrickleAbuse,
    ForgedPoison,
    DaoReplay,
    RankFlapping,
    DirectionFlip,
    BorrowedSolicitation,
)

INVENTED: dict[str, dict[str, Any]] = {}
for _number, _attack in enumerate(_ATTACKS, start=1):
    _name = f"invented-{_number:02}"
    rplab.ATTACKS.register(_name, _attack)
    INVENTED[_name] = {}
