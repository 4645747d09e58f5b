"""How much a node sends of each kind of message, to whom, and how often it repeats itself.

Only what it originates counts, and only what nothing has prompted: a DIO after a Trickle reset, a
DAO after a change of parent, and an answer to a request are all due.
"""

from rplab.extract.conduct.fields import OF_FORM, use_value
from rplab.extract.conduct.memory import OWN_PACKETS, Memory, deed
from rplab.extract.conduct.tally import SUSPECT, check, count, hears_part, tally_of, trouble
from rplab.extract.frames import BROADCAST, INFINITE_RANK, RANK_ERROR, Kind
from rplab.extract.kernels import step
from rplab.extract.state import Record

_DIS, _DIO, _PROBES, _DAO, _DAO_ACKS, _DATA, _ICMP, _BEACONS, _OTHER = (
    deed(f"excess_{kind}")
    for kind in ("dis", "dio", "probes", "dao", "dao_acks", "data", "icmp", "beacons", "other")
)
_SURGE, _REPEATS, _ODD_PACKETS, _ODD_DAOS, _ROUTELESS = map(
    deed, ("data_surge", "repeated_data", "odd_packets", "odd_daos", "routeless_dios")
)

_MOST_OWED = 16.0
_DIS_SECONDS = 8.0  # no stack solicits more often for long
_DEFAULT_INTERVAL = 4.096  # Trickle's shortest, in Contiki
_JITTER = 0.8  # of a gap, that a queue may leave
_LONGEST_DIO_GAP = 40.0  # that is asked for, since a listener misses some causes of resets
_DAO_TRIES, _DAO_DELAY, _DAO_PATIENCE = 5, 10.0, 2.0
_SURGE_RATIO, _KNOWN_PACKETS, _GAP_WEIGHT = 2.0, 3, 0.02
_USUAL_REPEATS = 12  # in all, of an application that asks again or announces itself
_ROUTELESS_SECONDS = 120.0  # before which a node's route may just not have been used yet


@step
def note_request(memory: Memory, frame: Record, here: Record) -> None:
    """Note what a frame asks of its receiver, or of all."""
    network = memory.network[0]
    poison = frame.kind == Kind.DIO and frame.rank == INFINITE_RANK
    if frame.dst == BROADCAST and (frame.kind == Kind.DIS or poison):
        if frame.src != network.solicitor:  # whose own frames never prompt it
            memory.nodes[network.solicitor].trickle_reset = here.now
        network.trickle_reset, network.solicitor = here.now, frame.src
    if frame.dst < 0:
        return
    node, for_it = memory.nodes[frame.dst], frame.destination == frame.dst
    if not node.heard:
        network.unheard = here.now
    if frame.hop_flags > 0 and frame.hop_flags & RANK_ERROR:
        trouble(node, here.now)
    inconsistent = frame.hop_flags >= 0 and (
        frame.hop_flags & RANK_ERROR != 0
        or (not frame.segments_left >= 0 and frame.sender_rank <= node.advertised)
        or (not here.upward and frame.segments_left < 0 and frame.sender_rank > node.advertised)
    )
    if inconsistent or poison:
        node.trickle_reset = here.now
    if inconsistent or frame.kind == Kind.DIS:
        node.owed_dio = min(node.owed_dio + 1, _MOST_OWED)
    if frame.kind == Kind.DAO and for_it:
        node.owed_dao_ack = min(node.owed_dao_ack + 1, _MOST_OWED)
    elif frame.kind == Kind.DAO_ACK:
        node.dao_answered, network.dao_acks = node.dao_answered or for_it, True
    elif frame.kind in (Kind.UDP, Kind.TCP):
        node.owed_data = min(node.owed_data + for_it, _MOST_OWED)
    elif frame.kind == Kind.ICMP:
        node.owed_icmp = min(node.owed_icmp + for_it, _MOST_OWED)
    elif frame.kind in (Kind.FRAGMENT, Kind.OTHER, Kind.UNDECODED):
        node.owed_other = min(node.owed_other + 1, _MOST_OWED)


@step
def _count_dis(memory: Memory, index: int, frame: Record, now: float) -> None:
    """A DIS is due while a node has no route."""
    node = memory.nodes[index]
    has_route = node.attached > max(node.detached, node.dis_time) and node.dis_time > 0
    if has_route or now - node.dis_time < _DIS_SECONDS:
        count(memory, index, _DIS, now)
    node.dis_time = now


@step
def _count_dio(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Trickle leaves at least a quarter of the time since its last reset between two DIOs."""
    node, network, now = memory.nodes[index], memory.network[0], here.now
    if frame.interval_min >= 0 and (node.is_root or not network.shortest_interval):
        network.shortest_interval = 2.0**frame.interval_min / 1000
    reset = max(node.trickle_reset, node.upset, network.version_time, network.start)
    if network.solicitor != index:
        reset = max(reset, network.trickle_reset)
    if now < node.troubled or hears_part(memory, here):
        reset = now
    least = (network.shortest_interval or _DEFAULT_INTERVAL) / 2
    if now - node.dio_time < _JITTER * max(least, min((now - reset) / 4, _LONGEST_DIO_GAP)):
        count(memory, index, _DIO, now)
    node.dio_time = now
    settled = now - network.start > _ROUTELESS_SECONDS
    if settled and node.parent < 0 and here.unit < frame.rank < INFINITE_RANK and not node.is_root:
        count(memory, index, _ROUTELESS, now)


@step
def _count_dao(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """A DAO is due for a new parent, version or DTSN, and again until it is answered."""
    node = memory.nodes[index]
    parent = frame.parent if frame.parent >= 0 else frame.dst
    asked = max(node.detached, node.version_time, node.parent_time)
    if parent >= 0:
        above = memory.nodes[parent]
        asked = max(asked, above.dtsn_time if above.dtsn >= 0 else above.dio_time)
    repeated = frame.dao_sequence == node.dao_sequence >= 0 and parent == node.dao_parent
    node.dao_repeats = node.dao_repeats + 1 if repeated else 0
    if repeated:
        due, node.upset = node.dao_repeats < _DAO_TRIES or here.now < node.troubled, here.now
    else:
        due = parent != node.dao_parent or asked > node.dao_time - _DAO_DELAY
    if frame.lifetime == 0:  # a withdrawal, which goes to the former parent
        due = due or node.upset > node.dao_time - _DAO_DELAY
    else:
        node.dao_parent = parent
    unanswered = memory.network[0].dao_acks and not node.dao_answered
    if not (due or (unanswered and here.now - node.dao_time > _DAO_PATIENCE)):
        count(memory, index, _DAO, here.now)
    if frame.parent >= 0:
        false = frame.parent != frame.dst and frame.dst != frame.destination
        check(memory, index, _ODD_DAOS, here.now, false or _is_for_another(frame))
    node.dao_time, node.dao_sequence, node.dao_answered = here.now, frame.dao_sequence, False


@step
def _count_data(memory: Memory, index: int, frame: Record, now: float) -> None:
    """Set a node's own packets against its peers', and against its own earlier ones."""
    node = memory.nodes[index]
    count(memory, index, _DATA, now)
    gap = now - node.data_time
    if node.data_count >= _KNOWN_PACKETS:
        count(memory, index, _SURGE, now, 1 - _SURGE_RATIO * gap / max(node.data_gap, 1e-3))
    if node.data_count and tally_of(memory, index, _SURGE).excess < SUSPECT / 10:
        node.data_gap += max(1 / node.data_count, _GAP_WEIGHT) * (gap - node.data_gap)
    if frame.packet > 0:
        packet, repeats = frame.destination << 16 | frame.packet, False
        for slot in range(min(node.data_count, OWN_PACKETS)):
            repeats |= node.own_packets[slot] == packet
        node.own_packets[node.data_count % OWN_PACKETS] = packet
        node.repeated += repeats
        node.has_one_text |= node.repeated == node.data_count == OWN_PACKETS
        if repeats and node.repeated > _USUAL_REPEATS and not node.has_one_text:
            count(memory, index, _REPEATS, now)
    if frame.hop_limit >= 0:
        form = ((frame.dst_port << 8 | frame.hop_limit) << 1 | (frame.destination < 0)) + 1
        shared = use_value(memory, OF_FORM, form, index, now).shared
        node.first_form = node.first_form or form
        check(memory, index, _ODD_PACKETS, now, form != node.first_form and not shared)
    node.data_time = now
    node.data_count += 1


@step
def count_message(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Count a frame towards its kind, if the node originated it unprompted. A root is exempt."""
    node, kind, now = memory.nodes[index], frame.kind, here.now
    if kind == Kind.DIO and frame.dst == BROADCAST:
        _count_dio(memory, index, frame, here)
    if node.is_root or (frame.origin >= 0 and frame.origin != frame.src):
        return
    if kind == Kind.DIS:
        _count_dis(memory, index, frame, now)
    elif kind == Kind.DIO and frame.dst >= 0:
        if memory.nodes[frame.dst].heard and not node.lost_count:  # else it may be an answer
            node.owed_dio = _answer(memory, index, _PROBES, now, node.owed_dio)
    elif kind == Kind.DAO and (frame.parent >= 0 or not _is_for_another(frame)):
        _count_dao(memory, index, frame, here)
    elif kind == Kind.DAO_ACK:
        node.owed_dao_ack = _answer(memory, index, _DAO_ACKS, now, node.owed_dao_ack)
    elif kind in (Kind.UDP, Kind.TCP):
        if node.owed_data >= 1 and not here.upward and frame.dst != BROADCAST:
            node.owed_data -= 1
        else:
            _count_data(memory, index, frame, now)
    elif kind == Kind.ICMP:
        node.owed_icmp = _answer(memory, index, _ICMP, now, node.owed_icmp)
    elif kind == Kind.BEACON:
        count(memory, index, _BEACONS, now)
    elif kind in (Kind.FRAGMENT, Kind.OTHER, Kind.UNDECODED) and frame.instance < 0:
        node.owed_other = _answer(memory, index, _OTHER, now, node.owed_other)


@step
def _answer(memory: Memory, index: int, kind: int, now: float, owed: float) -> float:
    """Count a message unless the node owed one, and return how many it still owes."""
    if owed < 1:
        count(memory, index, kind, now)
    return max(owed - 1, 0.0)


@step
def _is_for_another(dao: Record) -> bool:
    return bool(dao.target >= 0 and dao.target != dao.src)
