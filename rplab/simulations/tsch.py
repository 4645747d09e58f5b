"""The settings of a network that runs TSCH."""

from typing import Annotated, Literal

from pydantic import Field

from rplab.settings import StrictModel
from rplab.simulations.units import unstated

TSCH_INTERVAL = 60.0  # between a node's packets: CSMA's default congests 25 nodes

Channel = Annotated[int, Field(ge=11, le=26)]
Channels = Annotated[tuple[Channel, ...], Field(min_length=1, max_length=16)]


class Tsch(StrictModel):
    """The schedule, the hopping sequence, and whether captures give each frame's channel.

    `minimal` is 6TiSCH's single shared cell in 7 slots. `orchestra` has Contiki-NG's default rules:
    beacons in 397 slots, unicast by receiver in 17, and a common cell in 31. With `tap`, captures
    have the link type IEEE 802.15.4 TAP.
    """

    schedule: Literal["minimal", "orchestra"] = "orchestra"
    channels: Channels = unstated((15, 25, 26, 20))
    tap: bool = unstated(False)
