"""The odds that a node is dropping packets now: a quarter of them, about half, or nearly all.

A packet that it forwards multiplies the odds by 1 - that share. One that is never seen again
multiplies them by 1 + share * (d / h - 1), where d is how often a dropped packet looks so, and h
how often one does at an honest node. Its *look* is whether its ACK was heard, and whether the
node's sequence numbers then had a gap. h is learned from the node's own past and from the other
nodes, so a sniffer's losses are allowed for at the rate at which they happen.

`forwarding` follows the packets, and its records of a node and of the network hold these fields.
"""

from rplab.extract.features import belief
from rplab.extract.frames import INFINITE_RANK, RANK_ERROR, Kind, Records
from rplab.extract.kernels import step
from rplab.extract.state import Record, record_type

PACKETS = 16
_ACKED, _GAP, _LOOKS = 1, 2, 4  # the bits of a look
_SHARES = (0.25, 0.55, 0.95)
# The share of its packets that an honest node loses:
_LEAST_LOSS, _MOST_LOSS = 0.01, 0.03  # in plain sight, at rest
_RESTLESS_LOSS = 0.3  # in addition, at full unrest
_LATE = 0.1  # seemingly, once its grace is over. That falls with the square of the time
_PRIOR_PACKETS, _OWN_PACKETS = 10, 40  # after which a tally counts half: the network's, a node's
_SETTLED_SECONDS = 30.0  # after which a packet's fate is final
_ROUTELESS_SECONDS = 10.0  # before a node shows that it has no route
_UNHEARD_FRAMES = 3  # the most by which a stray ACK's number may be ahead of its node's last

_TALLY = record_type(packets="f8", lost=("f8", _LOOKS))
NODE_FIELDS = {
    # The last packets that it was handed, as a ring.
    "time": ("f8", PACKETS),
    "look": ("u1", PACKETS),
    "retried": ("u1", PACKETS),
    "traced": ("u1", PACKETS),  # it was forwarded, if only a later hop or an ACK shows that
    "doubt": ("f4", PACKETS),  # how likely an honest node would have lost it
    "packets": "i8",
    "weighed": "i8",  # how many of them are in `belief`
    "belief": belief.BELIEF,
    "tally": _TALLY,
    # As of its last frame.
    "missed_share": "f8",
    "unrest": "f8",
    "sequence": "i8",
    "rank": "i8",
}
NETWORK_FIELDS = {
    "tally": _TALLY,
    "pending": belief.BELIEF,  # room to work in
    "awaited": ("i4", 256),  # by sequence number: 1 + the node that may forward a packet with it
}


@step
def note_frame(frame: Record, here: Record, node: Record) -> None:
    """Take in any frame that the node sends."""
    node.missed_share, node.unrest = here.missed_share, here.unrest
    if here.claim >= 0:
        node.rank = here.claim
    if frame.kind != Kind.BEACON and frame.sequence >= 0:
        node.sequence = frame.sequence
    if frame.rank == INFINITE_RANK or frame.kind == Kind.DIS:
        note_routeless(node, here.now)


@step
def note_routeless(node: Record, now: float) -> None:
    """Excuse the packets that the node was handed lately."""
    for number in range(node.weighed, node.packets):
        if now - node.time[number % PACKETS] < _ROUTELESS_SECONDS:
            node.doubt[number % PACKETS] = 1.0


@step
def make_room(frame: Record, here: Record, node: Record, grace: float, network: Record) -> None:
    """Prepare the node's next slot for a new packet.

    RFC 6550 has it drop one that shows a second error of rank (section 11.2.2.2).
    """
    _settle(node, here.now, 1, grace, network)
    slot = node.packets % PACKETS
    looped = frame.hop_flags >= RANK_ERROR and frame.sender_rank < node.rank + here.unit
    node.look[slot] = node.traced[slot] = 0
    node.doubt[slot] = 1.0 if looped else _RESTLESS_LOSS * node.unrest


@step
def note_handed(frame: Record, node: Record, slot: int, network: Record) -> None:
    """Take in each attempt to hand the node a packet."""
    node.retried[slot] = frame.retry
    if node.missed_share:
        for ahead in range(1, _UNHEARD_FRAMES + 1):
            network.awaited[(node.sequence + ahead) & 0xFF] = frame.dst + 1


@step
def note_acked(node: Record, slot: int) -> None:
    node.look[slot] |= _ACKED


@step
def note_gap(node: Record, frames: int, since: float) -> None:
    """Each frame of the node that went unheard may have been the forwarding of one packet."""
    for number in range(node.weighed, node.packets):
        slot = number % PACKETS
        if frames and node.time[slot] > since and not (node.traced[slot] or node.look[slot] & _GAP):
            node.look[slot] |= _GAP
            frames -= 1


@step
def note_stray_ack(sequence: int, since: float, nodes: Records, network: Record) -> None:
    """An ACK of no captured frame, with a node's next number, shows that it forwarded a packet."""
    index = network.awaited[sequence] - 1
    if index >= 0:
        node = nodes[index]
        network.awaited[sequence] = 0
        for number in range(node.weighed, node.packets):
            slot = number % PACKETS
            if node.time[slot] > since and not node.traced[slot]:
                node.traced[slot] = True
                break


@step
def odds(node: Record, now: float, grace: float, network: Record) -> float:
    """Return the column. Packets that may yet turn up count for now, and are weighed again."""
    _settle(node, now, 0, grace, network)
    belief.copy(node.belief, network.pending)
    for number in range(node.weighed, node.packets):
        _weigh(network.pending, node, number % PACKETS, now, grace, network)
    belief.wait(network.pending, now)
    return belief.shown(belief.total(network.pending))


@step
def _may_have_arrived(node: Record, slot: int) -> bool:
    return bool(node.look[slot] & _ACKED or not node.retried[slot])


@step
def _settle(node: Record, now: float, room: int, grace: float, network: Record) -> None:
    """Weigh for good the packets whose fate is known, and enough to leave `room` in the ring."""
    while node.weighed < node.packets:
        slot = node.weighed % PACKETS
        full = node.packets - node.weighed + room > PACKETS
        if not (full or node.traced[slot] or now - node.time[slot] > _SETTLED_SECONDS):
            break
        _weigh(node.belief, node, slot, now, grace, network)
        node.weighed += 1
        if node.doubt[slot] < 1 and _may_have_arrived(node, slot):
            honest = 1 / (1 + belief.total(node.belief))
            for tally in (node.tally, network.tally):
                tally.packets += honest
                tally.lost[node.look[slot]] += honest * (not node.traced[slot])


@step
def _weigh(
    into: Record, node: Record, slot: int, now: float, grace: float, network: Record
) -> None:
    belief.wait(into, node.time[slot])
    if node.traced[slot]:
        for way in range(belief.WAYS):
            belief.weigh(into, way, 1 - _SHARES[way])
    elif _may_have_arrived(node, slot) and now > node.time[slot]:
        late = _LATE * (grace / (now - node.time[slot])) ** 2
        ratio = _likelihood_ratio(node, node.look[slot], node.doubt[slot] + late, network.tally)
        for way in range(belief.WAYS):
            belief.weigh(into, way, 1 + _SHARES[way] * max(ratio - 1, 0.0))


@step
def _likelihood_ratio(node: Record, look: int, doubt: float, everyone: Record) -> float:
    """How much likelier a lost packet's look is if it was dropped than at an honest node."""
    missed, own = node.missed_share, node.tally
    ack = 1 - missed if look & _ACKED else missed
    gap = 1 - (1 - missed) ** 2  # the frame before the packet, or the one after
    if_dropped = ack * (gap if look & _GAP else 1 - gap)
    if not if_dropped:
        return 0.0
    expected = ack * missed if look & _GAP else 0.0
    usual = (everyone.lost[look] + _PRIOR_PACKETS * expected) / (everyone.packets + _PRIOR_PACKETS)
    if_honest = (own.lost[look] + _OWN_PACKETS * usual) / (own.packets + _OWN_PACKETS)
    if look == _ACKED:
        if_honest = min(if_honest, _MOST_LOSS)
    return float(if_dropped / (if_honest + (_LEAST_LOSS + doubt) * if_dropped))
