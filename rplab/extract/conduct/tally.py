"""Deeds beyond the allowance: one leaky bucket for each node and kind of deed (Page's CUSUM).

A **rate** is counted in time. Each deed adds 1, and the bucket leaks a fixed trickle plus a
multiple of what the average peer does. A **check** is counted in trials, such as packets to
forward. A hit adds 1, and each trial leaks a fixed share plus a multiple of the peers' share.

Nodes that are in excess are left out of the peers, so that colluders don't excuse one another. But
what over a third of the nodes do is the network's habit, and then they all count.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rplab.extract.conduct.memory import DEEDS, MOST_PEERS, Memory
from rplab.extract.features import CONDUCT, LEAST_SENDERS
from rplab.extract.kernels import step
from rplab.extract.state import Record


class Allowance(NamedTuple):
    """What any node may do: deeds a second or hits a trial, and a multiple of its peers'."""

    fixed: float = 1 / 120
    peers: float = 3.0
    is_check: bool = False
    weight: float = 1.0
    """What one deed counts for. Less where honest nodes do it in bursts."""
    excusable: bool = True
    """Whether it isn't counted while the node is troubled."""


_CHECK = Allowance(fixed=0.2, peers=1.5, is_check=True)
_RARE_CHECK = _CHECK._replace(fixed=0.02)  # of what no honest node does by mishap
_RARE = Allowance(fixed=1 / 300, weight=1.5)
_FLOOD = Allowance(excusable=False)
_BURST = 1 / 25
ALLOWANCES = {
    "excess_dis": _FLOOD,
    "excess_dio": _FLOOD,
    "excess_dao": _FLOOD,
    "other_addresses": _FLOOD,
    "new_values": _RARE._replace(excusable=False),
    "unprompted_dtsn": _RARE,
    "unprompted_poisons": _RARE,
    "excess_probes": Allowance(fixed=1 / 10, weight=1 / 3),
    "excess_data": _FLOOD._replace(fixed=0.5, peers=8, weight=_BURST),
    "data_surge": _FLOOD._replace(fixed=0.1, weight=_BURST),
    "repeated_data": Allowance(weight=1 / 3),
    "excess_icmp": Allowance(fixed=1 / 10, weight=1 / 10),
    "excess_beacons": _FLOOD._replace(fixed=1 / 3.5, peers=0.5),
    "excess_other": Allowance(fixed=1 / 2, peers=8, weight=_BURST),
    "echoed": _CHECK._replace(peers=0.0, excusable=False),
    "odd_packets": _CHECK._replace(weight=1 / 3),
    "false_beacons": _CHECK,
    "spared": _CHECK,
    "odd_daos": _CHECK,
    "false_flags": _RARE_CHECK,
    "altered": _RARE_CHECK,
    "invented": _CHECK,
    "own_version": _CHECK._replace(excusable=False),
    "own_settings": _CHECK._replace(excusable=False),
    "dio_under_parent": _CHECK._replace(weight=1.5, excusable=False),
    "data_under_parent": _CHECK,
    "rank_over_parent": _CHECK,
    "dio_unlike_data": _CHECK._replace(weight=1.5),
    "detour": _CHECK,
    "unrelayed_up": _CHECK,
    "unrelayed_down": _CHECK,
    "unrelayed_daos": _CHECK,
    "unrelayed_dao_acks": _CHECK,
}
_FIXED, _PEERS, _IS_CHECK, _WEIGHT, _EXCUSABLE = map(
    np.array, zip(*(ALLOWANCES.get(name, Allowance()) for name in CONDUCT), strict=True)
)

SUSPECT = 2.5
"""The excess from which a node is no peer in that deed."""
_MOST = 100.0
_SWEEP_SECONDS = 5.0
_PEER_SECONDS, _PEER_SILENCE = 3, 600.0  # in which it has been heard; after which it is gone
_SHARE_SECONDS = 300.0  # over which the peers' share of hits fades
_PRIOR_TRIALS = 10
_LONGEST_GAP, _GAP_MEMORY = 120.0, 0.6
_OVERDUE, _OVER = 1.5, 4.0  # in gaps: the value fades, and then the deeds are forgiven
_LEFT = 2.0  # of the excess, once they are
_PASS_FADING, _STALE_SECONDS = 0.25, 300.0
_TROUBLE_SECONDS = 20.0
_PARTIAL_SECONDS = 300.0


@step
def tally_of(memory: Memory, node: int, deed: int) -> Record:
    return memory.tallies[node * DEEDS + deed]


@step
def faded(amount: float, since: float, now: float, seconds: float) -> float:
    return float(amount * np.exp((since - now) / seconds)) if amount else 0.0


@step
def trouble(node: Record, now: float) -> None:
    """Excuse a node for a while, because of something that it didn't choose."""
    node.troubled = max(node.troubled, now + _TROUBLE_SECONDS)


@step
def hears_part(memory: Memory, here: Record) -> bool:
    """Whether the listener misses frames or whole nodes, and with them the causes of deeds."""
    return bool(here.lossy_sniffer or here.now - memory.network[0].unheard < _PARTIAL_SECONDS)


@step
def _is_excused(memory: Memory, node: int, deed: int, now: float) -> bool:
    few = memory.network[0].senders < LEAST_SENDERS
    return bool(few or (_EXCUSABLE[deed] and now < memory.nodes[node].troubled))


@step
def _leaked(tally: Record, network: Record, deed: int, now: float) -> float:
    """Return a rate's excess as of now."""
    silence = now - tally.last
    leak = network.allowed[deed] - tally.allowed + _FIXED[deed] * silence
    excess: float = max(tally.excess - _WEIGHT[deed] * leak, 0.0)
    return min(excess, _LEFT) if silence > _OVER * (tally.pause + 1) else excess


@step
def count(memory: Memory, node: int, deed: int, now: float, amount: float = 1.0) -> None:
    """Count one deed towards a rate. A negative `amount` takes deeds back."""
    if _is_excused(memory, node, deed, now):
        return
    tally, network = tally_of(memory, node, deed), memory.network[0]
    excess = _leaked(tally, network, deed, now)
    if amount > 0 and (excess < SUSPECT or network.common[deed]):
        network.allowed[deed] += amount * _PEERS[deed] / max(network.peer_count - 1, 1)
    since = min(now - tally.last, _LONGEST_GAP) if excess > 0 else 0.0
    tally.gap = max(since, _GAP_MEMORY * tally.gap)
    tally.pause = max(since, faded(tally.pause, 0.0, since, _LONGEST_GAP))
    tally.excess = min(max(excess + _WEIGHT[deed] * amount, 0.0), _MOST)
    tally.last, tally.allowed = now, network.allowed[deed]


@step
def check(memory: Memory, node: int, deed: int, now: float, hit: bool) -> None:
    """Count one trial of a check."""
    if _is_excused(memory, node, deed, now):
        return
    tally, network = tally_of(memory, node, deed), memory.network[0]
    if tally.excess < SUSPECT or network.common[deed]:
        network.trials[deed] += 1
        network.hits[deed] += hit
        tally.trials += 1
        tally.hits += hit
    if not (hit or tally.excess):
        tally.last = now
        return
    trials = max(network.trials[deed] - tally.trials, 0.0) + _PRIOR_TRIALS
    share = max(network.hits[deed] - tally.hits, 0.0) / trials
    allowed = min(_FIXED[deed] + _PEERS[deed] * share, 1.0)
    if hit:
        tally.gap = max(tally.passes if tally.excess else 0.0, _GAP_MEMORY * tally.gap)
    tally.passes = 0 if hit else tally.passes + 1
    excess = min(max(tally.excess + _WEIGHT[deed] * (hit - allowed), 0.0), _MOST)
    tally.excess = min(excess, _LEFT) if tally.passes > _OVER * (tally.gap + 1) else excess
    tally.last = now


@step
def forgive(memory: Memory, node: int, deed: int, deeds: float) -> None:
    """Take back up to so many of a node's deeds, now that a reason for them has shown."""
    tally = tally_of(memory, node, deed)
    tally.excess = max(tally.excess - deeds, 0.0)


@step
def write(memory: Memory, node: int, now: float, row: NDArray[np.float32]) -> None:
    """Fill a window's columns. A value fades once the node's next deed is overdue."""
    network = memory.network[0]
    for deed in range(DEEDS):
        tally = tally_of(memory, node, deed)
        if not tally.excess:
            continue
        silence = now - tally.last
        if _IS_CHECK[deed]:
            overdue = max(tally.passes - _OVERDUE * tally.gap, 0.0)
            fading = _PASS_FADING ** (overdue + max(silence / _STALE_SECONDS - 1, 0.0))
            row[deed] = np.log1p(tally.excess) * fading
        else:
            tally.excess = excess = _leaked(tally, network, deed, now)
            tally.allowed = network.allowed[deed] + _FIXED[deed] * silence  # which has leaked
            overdue = max(silence - 1 - _OVERDUE * tally.gap, 0.0)
            row[deed] = np.log1p(excess) * np.exp(-2 * overdue / (tally.gap + 1))


@step
def note_peer(memory: Memory, index: int, now: float) -> None:
    """Note that a node is heard, and now and then who the peers are and what is their habit."""
    node, network = memory.nodes[index], memory.network[0]
    network.senders += not node.heard
    node.seconds += np.floor(now) > node.heard
    node.heard = now
    if not node.is_peer and node.seconds >= _PEER_SECONDS and network.peer_count < MOST_PEERS:
        node.is_peer, network.peers[network.peer_count] = True, index
        network.peer_count += 1
    if now - network.swept >= _SWEEP_SECONDS:
        _sweep(memory, now)


@step
def _sweep(memory: Memory, now: float) -> None:
    network, kept = memory.network[0], 0
    for place in range(network.peer_count):
        node = memory.nodes[network.peers[place]]
        node.is_peer = now - node.heard < _PEER_SILENCE
        network.peers[kept] = network.peers[place]
        kept += node.is_peer
    fading = np.exp((network.swept - now) / _SHARE_SECONDS)
    network.peer_count, network.swept = kept, now
    for deed in range(DEEDS):
        suspects = tried = 0
        for place in range(kept):
            tally = tally_of(memory, network.peers[place], deed)
            suspects += tally.excess >= SUSPECT and now - tally.last < _LONGEST_GAP
            tried += not _IS_CHECK[deed] or now - tally.last < _STALE_SECONDS
            tally.hits *= fading
            tally.trials *= fading
        network.common[deed] = suspects >= 3 and 3 * suspects > tried
        network.hits[deed] *= fading
        network.trials[deed] *= fading
