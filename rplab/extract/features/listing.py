"""What a list of packets shows, such as a Wireshark export: no hops, and few fields.

**Rank.** RFC 6550 has every node advertise a rank above its parent's. A node may have missed any of
its parent's DIOs, so it is held to the lowest rank that the parent has ever advertised. One that
has just changed parent breaks the rule until its next DAO shows the new one. So the features say
how often and for how long the rule has been broken, and whether any parent at all would do.

**Floods.** A list repeats a packet for each hop and strobe, and its clock may not be the network's.
So rows that follow closely count once, and a flood must be both fast and far ahead of the others.
"""

import numpy as np

from rplab.extract.features.batch import FrameBatch
from rplab.extract.frames import BROADCAST, INFINITE_RANK, Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table, record_type

_PERFECT_LINK = 128  # what Contiki's MRHOF adds for one, even where the root's rank is higher
_LEAST_SHARE = 0.5  # of such a link, by which a rank must exceed the parent's
_MOST_TIMES, _LONGEST_SECONDS = 12, 60.0  # more look alike, or they would tell the time
_SAME_PACKET_SECONDS = 0.4
_RATE_SECONDS = 30.0
_PROMPT_SECONDS = 8.0  # after another node's DIS, in which Trickle is at its fastest
_MOST_OWED, _ACK_SECONDS = 16, 0.02
_DIOS, _DAOS, _DATA = range(3)
_USUAL_COUNTS = (10.0, 12.0, 20.0)  # at most, in `_RATE_SECONDS`: Trickle's fastest pace gives 7
_USUAL_RATIO, _FEWEST_PEERS = 4.0, 2  # to the others' mean. Only they show how much data is usual.

_NODE = record_type(
    rank="i4",  # of its last DIO, or 0
    lowest="i4",  # of all its DIOs, or 0
    times="i4",  # seconds in which it has shown the rule broken, since it last held
    since="f8",
    counted="f8",  # the last of those seconds
    rates=("f8", 3),  # decayed counts of `_DIOS`, `_DAOS` and `_DATA`
    last=("f8", 3),  # when each last grew
    owed_daos="i4",  # that it has been handed, and may forward
    relays="?",  # it has forwarded one
    dao_receiver="i4",  # of its last DAO
    awaits_ack="?",
    awaits_dao_ack="?",
    client="i4",  # the first node to send it data
    is_sink="?",  # another one has, too
    is_mote="?",  # it has sent an RPL message
)
_NETWORK = record_type(
    lowest_node="i4",
    lowest="i4",  # the lowest rank ever advertised, by that node
    next_lowest="i4",  # and by any other
    rates=("f8", 3),  # the sums over all nodes, and how many have added to each
    last=("f8", 3),
    senders=("i4", 3),
    solicited="f8",
    solicitor="i4",
    last_sender="i4",
    last_row="f8",
    relays="i4",
    has_acks="?",
    has_dao_acks="?",
)


class Listing:
    """Sets each node's rank against its parent's, and what it sends against what the others do."""

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["client"])
        self._network = np.zeros(1, _NETWORK)
        self._network[["lowest_node", "lowest", "next_lowest"]] = -1, INFINITE_RANK, INFINITE_RANK

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill the columns of the batch's windows."""
        _measure(batch, self._nodes.holding(batch.nodes), self._network, out)


@step
def _advertise(sender: int, rank: int, node: Record, network: Record) -> None:
    node.rank, node.lowest = rank, min(rank, node.lowest or rank)
    if sender == network.lowest_node:
        network.lowest = node.lowest
    elif rank < network.lowest:
        network.lowest_node, network.lowest, network.next_lowest = sender, rank, network.lowest
    else:
        network.next_lowest = min(rank, network.next_lowest)


@step
def _check_rank(frame: Record, here: Record, nodes: Records, network: Record) -> bool:
    """Count a breach of the rule. Return whether no node at all has had a rank low enough."""
    node, advertises = nodes[frame.src], frame.kind == Kind.DIO and frame.rank >= 0
    if advertises:
        _advertise(frame.src, max(frame.rank, 1), node, network)
    best = network.next_lowest if network.lowest_node == frame.src else network.lowest
    margin = _LEAST_SHARE * min(best, _PERFECT_LINK)  # No hop need add more than a root's rank.
    above = nodes[here.parent].lowest if here.parent >= 0 and here.parent != frame.src else 0
    second = np.floor(here.now)
    if not (0 < above < INFINITE_RANK and 0 < node.rank < above + margin):
        node.times = 0
    elif not node.times:
        node.times, node.since, node.counted = 1, second, second
    elif (advertises or here.upward) and second > node.counted:
        node.times, node.counted = min(node.times + 1, _MOST_TIMES), second
    return bool(node.rank < best + margin)


@step
def _rate(counter: Record, which: int, now: float) -> float:
    return float(counter.rates[which] * np.exp((counter.last[which] - now) / _RATE_SECONDS))


@step
def _count(node: Record, network: Record, which: int, now: float) -> None:
    if now - node.last[which] >= _SAME_PACKET_SECONDS:
        network.senders[which] += node.last[which] == 0
        node.rates[which], node.last[which] = _rate(node, which, now) + 1, now
        network.rates[which], network.last[which] = _rate(network, which, now) + 1, now


@step
def _note_answer(frame: Record, now: float, nodes: Records, network: Record) -> None:
    """Most ACKs name no node, and are taken to answer the row before them."""
    if frame.kind == Kind.DAO_ACK and frame.destination >= 0:
        network.has_dao_acks, nodes[frame.destination].awaits_dao_ack = True, False
    elif frame.kind == Kind.ACK:
        network.has_acks = True
        if frame.dst >= 0 or now - network.last_row < _ACK_SECONDS:
            nodes[frame.dst if frame.dst >= 0 else network.last_sender].awaits_ack = False
    if frame.src >= 0:
        network.last_sender, network.last_row = frame.src, now


@step
def _count_dao(frame: Record, now: float, nodes: Records, network: Record) -> None:
    """A DAO is due if it is forwarded, is for a new parent, or follows one that had no answer."""
    node = nodes[frame.src]
    if frame.dst >= 0:
        nodes[frame.dst].owed_daos = min(nodes[frame.dst].owed_daos + 1, _MOST_OWED)
    unanswered = (network.has_acks and node.awaits_ack) or (
        network.has_dao_acks and node.awaits_dao_ack
    )
    # In one node's own capture, its children forward DAOs that nobody seems to have handed them.
    is_its_own = frame.parent < 0 or network.relays > 1
    if node.owed_daos:
        network.relays += not node.relays
        node.owed_daos, node.relays = node.owed_daos - 1, True
    elif is_its_own and frame.dst == node.dao_receiver and not unanswered:
        _count(node, network, _DAOS, now)
    node.dao_receiver, node.awaits_ack, node.awaits_dao_ack = frame.dst, True, True


@step
def _count_own(frame: Record, now: float, nodes: Records, network: Record) -> None:
    """Count what a node sends of its own accord. A sink's data are answers, and don't count."""
    node = nodes[frame.src]
    node.is_mote |= Kind.DIS <= frame.kind <= Kind.DAO
    if frame.kind == Kind.DIS and frame.dst == BROADCAST:
        network.solicited, network.solicitor = now, frame.src
    elif frame.kind == Kind.DIO and frame.dst == BROADCAST:
        if network.solicitor == frame.src or now - network.solicited > _PROMPT_SECONDS:
            _count(node, network, _DIOS, now)
    elif frame.kind == Kind.DAO:
        _count_dao(frame, now, nodes, network)
    elif frame.kind in (Kind.UDP, Kind.TCP) and frame.origin == frame.src:
        if frame.destination >= 0:
            server = nodes[frame.destination]
            server.client = frame.src if server.client < 0 else server.client
            server.is_sink |= server.client != frame.src
        if node.is_mote and not node.is_sink:
            _count(node, network, _DATA, now)


@step
def _flood(node: Record, network: Record, which: int, now: float) -> float:
    """The logarithm of its count over the most that is usual, or 0 if it is no more than that."""
    own, others = _rate(node, which, now), network.senders[which] - 1
    if which == _DATA and others < _FEWEST_PEERS:
        return 0.0
    mean = (_rate(network, which, now) - own) / max(others, 1)
    return float(np.log(max(own / max(_USUAL_COUNTS[which], _USUAL_RATIO * mean), 1.0)))


@kernel
def _measure(batch: FrameBatch, nodes: Records, networks: Records, out: Records) -> None:
    network = networks[0]
    for i in range(len(batch.frames)):
        frame, here, window = batch.frames[i], batch.context[i], batch.ends[i]
        _note_answer(frame, here.now, nodes, network)
        if frame.src < 0 or frame.kind == Kind.ACK:
            continue
        below_all = _check_rank(frame, here, nodes, network)
        if not frame.retry:
            _count_own(frame, here.now, nodes, network)
        if window < 0:
            continue
        node, row, second = nodes[frame.src], out[window], np.floor(here.now)
        if node.times:
            row.below_parent_times = np.log1p(node.times)
            row.below_parent_seconds = np.log1p(min(second - node.since + 1, _LONGEST_SECONDS))
            row.below_all_parents = below_all
        row.dio_flood = _flood(node, network, _DIOS, second + 1)
        row.dao_flood = _flood(node, network, _DAOS, second + 1)
        row.data_flood = _flood(node, network, _DATA, second + 1)
