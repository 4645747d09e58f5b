"""What differs between the packets that a node is handed and those that it forwards.

Every routed packet is followed, in either direction. A packet is known by its origin and checksum,
and a storing-mode DAO, which each hop writes anew, by its target.
"""

from rplab.extract.conduct.memory import CHILDREN, HELD, NOBODY, QUEUEING, Memory, deed
from rplab.extract.conduct.tally import check, count, hears_part, trouble
from rplab.extract.frames import DOWN, INFINITE_RANK, RANK_ERROR, Kind
from rplab.extract.kernels import step
from rplab.extract.state import Record

_UP, _DOWN, _DAOS, _DAO_ACKS = (
    deed(f"unrelayed_{what}") for what in ("up", "down", "daos", "dao_acks")
)
_SINGLED_OUT, _INVENTED, _ALTERED, _FLAGS = map(
    deed, ("singled_out", "invented", "altered", "false_flags")
)

_OFFERED, _TAKEN, _FORWARDED, _EXCUSED = range(4)
_GRACE_SECONDS, _GRACE_DELAYS = 1.0, 6  # a node has their sum to forward a packet
_LONGEST_DELAY, _DELAY_WEIGHT = 10.0, 0.02
_TROUBLE_SECONDS = 15.0  # for which a sign of trouble excuses drops
_FORGERY_SECONDS = 300.0
_IN_A_ROW = 3  # drops of one neighbour's packets
_MANY_TRIES = 6
_LONGEST_ROUTE = 10  # further hops. Relayed, a longer source route overflows the first fragment.


@step
def _key(frame: Record) -> int:
    """Return what names a routed packet on every hop, or -1."""
    if frame.kind == Kind.DAO and frame.parent < 0:
        return int(frame.target << 32 | 1 << 16) if frame.target >= 0 and frame.lifetime else -1
    routed = frame.kind in (Kind.UDP, Kind.TCP, Kind.ICMP, Kind.DAO, Kind.DAO_ACK)
    known = frame.origin >= 0 and frame.destination >= 0 and frame.packet >= 0
    return int(frame.origin << 32 | frame.packet) if routed and known else -1


@step
def _find(node: Record, key: int, hop_limit: int) -> int:
    """Return the slot of the latest such packet, if possible of that hop limit and waiting."""
    found = -1
    for back in range(min(node.held, HELD)):
        slot: int = (node.held - 1 - back) % HELD
        if node.held_key[slot] == key:
            fits = node.held_hop_limit[slot] == hop_limit
            if fits and node.held_copies[slot]:
                return slot
            found = slot if found < 0 or fits else found
    return found


@step
def has_returned(memory: Memory, frame: Record, here: Record) -> bool:
    """Whether a node forwards a packet of its own, which a loop has brought back."""
    node = memory.nodes[frame.src]
    if frame.origin != frame.src or frame.destination == frame.dst or frame.dst < 0:
        return False
    node.hop_limit = max(node.hop_limit, frame.hop_limit)
    looped = here.now < node.troubled or hears_part(memory, here)
    if frame.hop_limit < node.hop_limit - 1 and looped:
        trouble(node, here.now)
        return True
    return False


@step
def confirm(memory: Memory, here: Record) -> None:
    """An ACK shows that a packet has been taken."""
    sender = memory.nodes[here.acked_src]
    memory.network[0].acks, sender.awaits_ack = True, False
    if sender.handed_to == here.acked_dst:
        receiver = memory.nodes[sender.handed_to]
        if receiver.held_status[sender.handed_slot] == _OFFERED:
            receiver.held_status[sender.handed_slot] = _TAKEN


@step
def hand_over(memory: Memory, frame: Record, here: Record) -> None:
    """Note a packet that its receiver should forward."""
    sender, key = memory.nodes[frame.src], _key(frame)
    sender.handed_to = NOBODY
    storing = frame.kind == Kind.DAO and frame.parent < 0
    if key < 0 or frame.dst < 0 or (frame.dst == frame.destination and not storing):
        return
    node = memory.nodes[frame.dst]
    slot = _find(node, key, frame.hop_limit)
    if slot < 0 or not frame.retry:
        again = slot >= 0 and frame.hop_limit < node.held_hop_limit[slot] - 1
        if again or frame.dst == (frame.target if storing else frame.origin):  # it is in a loop
            node.excused = here.now + 4 * _TROUBLE_SECONDS
            trouble(node, here.now)
        slot = node.held % HELD
        node.held += 1
        node.judged = max(node.judged, node.held - HELD)
        node.held_key[slot], node.held_copies[slot] = key, 0
        node.held_flags[slot], node.held_rank[slot] = frame.hop_flags, frame.sender_rank
        node.held_hop_limit[slot], node.held_status[slot] = frame.hop_limit, _OFFERED
        node.held_deed[slot] = _UP if here.upward else _DOWN
        if frame.kind in (Kind.DAO, Kind.DAO_ACK):
            node.held_deed[slot] = _DAOS if frame.kind == Kind.DAO else _DAO_ACKS
        flagged = frame.hop_flags > 0 and frame.hop_flags & ~DOWN != 0
        if flagged or frame.hop_limit == 1 or frame.segments_left > _LONGEST_ROUTE:
            node.held_status[slot] = _EXCUSED
        elif not (memory.network[0].acks and frame.ack_request):
            node.held_status[slot] = _TAKEN
    node.held_time[slot] = here.now
    node.held_copies[slot] = min(node.held_copies[slot] + 1, HELD)
    sender.handed_to, sender.handed_slot = frame.dst, slot


@step
def _has_false_flags(memory: Memory, node: Record, frame: Record, slot: int) -> bool:
    """Whether a packet for a root is flagged as going down, or a rank error is made up."""
    if frame.hop_flags & DOWN and memory.nodes[frame.destination].is_root:
        return bool(slot < 0 or not node.held_flags[slot] & DOWN) and frame.dst == node.parent
    if not frame.hop_flags & RANK_ERROR:
        return False
    if slot < 0:
        return bool(frame.origin == frame.src)
    return bool(node.held_flags[slot] == 0 and node.held_rank[slot] > frame.sender_rank)


@step
def check_relay(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Set a packet that a node sends against the one that it was handed."""
    node, network, key = memory.nodes[index], memory.network[0], _key(frame)
    if key < 0 or frame.dst < 0 or node.is_root:
        return
    storing = frame.kind == Kind.DAO and frame.parent < 0
    slot = -1
    if (frame.target if storing else frame.origin) != frame.src:
        slot = _find(node, key, frame.hop_limit + (not storing))
        longest = _FORGERY_SECONDS if network.delay > QUEUEING else _LONGEST_DELAY
        overrun = node.held >= HELD and here.now - node.held_time[node.held % HELD] < longest
        doubled = here.now - node.impersonated < _FORGERY_SECONDS
        if not (hears_part(memory, here) or doubled or (overrun and slot < 0)):
            check(memory, index, _INVENTED, here.now, slot < 0 or not node.held_copies[slot])
    if slot >= 0:
        node.held_copies[slot] = max(node.held_copies[slot] - 1, 0)
        node.held_status[slot] = _FORWARDED
        delay = min(here.now - node.held_time[slot], _LONGEST_DELAY)
        network.delay += _DELAY_WEIGHT * (delay - network.delay)
        if not (storing or hears_part(memory, here)):
            hops = node.held_hop_limit[slot] - frame.hop_limit
            check(memory, index, _ALTERED, here.now, hops != 1)
    if frame.hop_flags >= 0:
        check(memory, index, _FLAGS, here.now, _has_false_flags(memory, node, frame, slot))


@step
def _excuse(node: Record, packets: int, since: float) -> None:
    for number in range(node.judged, node.held):
        slot = number % HELD
        if packets > 0 and node.held_status[slot] == _TAKEN and node.held_time[slot] > since:
            node.held_status[slot] = _EXCUSED
            packets -= 1


@step
def judge_held(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Count the packets that a node has had the time to forward.

    It is excused while it has no route or its own frames don't get through, and for one packet by
    each sequence number that wasn't heard. So is a node whose packets another may have taken.
    """
    node, now = memory.nodes[index], here.now
    unnumbered = frame.sequence < 0 <= node.sequence  # so it can't show that frames were missed
    if frame.kind == Kind.BEACON or (
        unnumbered and frame.kind == Kind.DIO and frame.rank != INFINITE_RANK
    ):
        return
    since, node.judged_time = node.judged_time, now
    if frame.kind == Kind.DIS or frame.rank == INFINITE_RANK or node.parent < 0:
        _excuse(node, HELD, 0.0)
        node.excused = max(node.excused, now + (node.parent >= 0) * _TROUBLE_SECONDS)
    elif node.tries >= _MANY_TRIES:
        _excuse(node, HELD, now - _TROUBLE_SECONDS)
    elif frame.kind == Kind.DAO and frame.lifetime == 0:  # it has no route for a packet
        _excuse(node, 1 + here.skipped, since - _GRACE_SECONDS)
    elif here.skipped:
        _excuse(node, here.skipped, since - _GRACE_SECONDS)
    grace = _GRACE_SECONDS + _GRACE_DELAYS * memory.network[0].delay
    if memory.network[0].delay > QUEUEING:  # this frame may have waited since the last
        grace += now - since
    while node.judged < node.held:
        slot = node.judged % HELD
        status, time = node.held_status[slot], node.held_time[slot]
        if status != _FORWARDED and now - time < grace:
            break
        node.judged += 1
        excused = time < node.excused or now - node.impersonated < _FORGERY_SECONDS
        if status == _FORWARDED or (status == _TAKEN and not (excused or node.is_root)):
            check(memory, index, node.held_deed[slot], now, status == _TAKEN)
            if node.held_deed[slot] == _UP:
                child = (node.held_key[slot] >> 32) % CHILDREN
                node.dropped_from[child] = node.dropped_from[child] + 1 if status == _TAKEN else 0
                if node.dropped_from[child] >= _IN_A_ROW:
                    count(memory, index, _SINGLED_OUT, now)
