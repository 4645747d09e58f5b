"""What happens on the channel: noise, who makes it, and the clocks in TSCH's beacons."""

import numpy as np

from rplab.extract.conduct.memory import Memory, deed
from rplab.extract.conduct.tally import check, faded, tally_of
from rplab.extract.frames import Reason
from rplab.extract.kernels import step
from rplab.extract.network import airtime
from rplab.extract.slots import LEAST_SPAN, LONGEST_GUESS
from rplab.extract.state import Record

NOISE, _SPARED, _FALSE_BEACONS = map(deed, ("noise", "spared", "false_beacons"))

_NOISE_SECONDS, _NOISE_UNIT = 30.0, 0.002  # of the time on the air
_LEAST_OVERLAPS = 3.0  # of late, below which noise is taken for frames that collided
_OVERLAPS_A_DEED = 3.5


@step
def notice_noise(memory: Memory, frame: Record, now: float) -> None:
    """Add a corrupt frame's time on the air to the noise, and note whose frames it began in."""
    network = memory.network[0]
    if frame.reason != Reason.BAD_FCS:
        return
    network.noise = faded(network.noise, network.noise_time, now, _NOISE_SECONDS)
    network.noise, network.noise_time = network.noise + airtime(frame.length), now
    for place in range(network.peer_count):
        node = memory.nodes[network.peers[place]]
        node.overlapped |= node.air_start < now < node.air_end


@step
def noise_level(network: Record, now: float) -> float:
    share = faded(network.noise, network.noise_time, now, _NOISE_SECONDS) / _NOISE_SECONDS
    return float(np.log1p(share / _NOISE_UNIT)) if share else 0.0


@step
def check_spared(memory: Memory, index: int, frame: Record, now: float) -> None:
    """A radio sends one thing at a time, so a jammer's noise never begins during its own frames.

    Count the overlaps that a node should have had since its last one, at the network's rate.
    """
    node, network = memory.nodes[index], memory.network[0]
    if node.is_peer and network.noise:
        fading = faded(1.0, network.air_time, now, _NOISE_SECONDS)
        seconds, tally = node.air_end - node.air_start, tally_of(memory, index, _SPARED)
        network.air, network.air_time = network.air * fading + seconds, now
        network.overlaps = network.overlaps * fading + node.overlapped
        if node.overlapped or network.overlaps < _LEAST_OVERLAPS:
            tally.excess = 0.0
        else:
            tally.excess += seconds * network.overlaps / network.air / _OVERLAPS_A_DEED
            tally.last = now
    node.air_start, node.air_end, node.overlapped = now, now + airtime(frame.length), False


@step
def check_beacon(memory: Memory, index: int, frame: Record, now: float) -> None:
    """A node keeps time by its parent, so their beacons count the same slots."""
    node, false = memory.nodes[index], False
    if node.parent >= 0:
        clock = memory.nodes[node.parent]
        slots, seconds = clock.last_slot - clock.first_slot, clock.last_beacon - clock.first_beacon
        elapsed = now - clock.last_beacon
        if slots >= LEAST_SPAN and seconds > 0 and elapsed < min(seconds, LONGEST_GUESS):
            false = abs(frame.slot_number - clock.last_slot - elapsed * slots / seconds) > 0.5
            check(memory, index, _FALSE_BEACONS, now, false)
    if not false:
        if not node.first_beacon or frame.slot_number < node.last_slot:
            node.first_beacon, node.first_slot = now, frame.slot_number
        node.last_beacon, node.last_slot = now, frame.slot_number
