"""Why a node changes its route. An honest one is first *upset*: a link or its parent fails it."""

from rplab.extract.conduct.fields import DATA_UNDER, DTSN, OVER
from rplab.extract.conduct.memory import NOBODY, Memory, deed
from rplab.extract.conduct.tally import check, count, forgive, hears_part, trouble
from rplab.extract.frames import BROADCAST, INFINITE_RANK, Kind
from rplab.extract.kernels import step
from rplab.extract.state import Record

_DETOUR, _POISONS, _SWITCHES = map(deed, ("detour", "unprompted_poisons", "unprompted_switches"))

_CAUSE_SECONDS, _NEWS_SECONDS, _INSTANT = 20.0, 1.0, 1e-6
_FAILING_TRIES = 6
_MANY_TRIES = 4  # of one frame
_ATTEMPT_WEIGHT, _POOR_LINK = 0.1, 2.0
_LOST_FRAME = 12  # attempts that Contiki-NG adds for one
_ANSWER_WEIGHT = 0.02
_WORSE = 0.5  # of a link's least cost, by which a parent is clearly the worse
_LONGER = 1.1  # least costs, by which a route is
_LAG = 3.0  # claims that may have been made before a new parent showed


@step
def note_role(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """A root has a root's rank, or is where several nodes' packets end, and sends none upward."""
    node = memory.nodes[index]
    node.non_root |= here.non_root
    node.is_root |= frame.kind == Kind.DIO and 0 <= frame.rank <= here.unit
    node.is_root &= not node.non_root
    if frame.kind in (Kind.UDP, Kind.DAO) and frame.dst == frame.destination >= 0:
        sink = memory.nodes[frame.dst]
        if sink.first_client < 0:
            sink.first_client = frame.origin
        routed = frame.kind == Kind.UDP or frame.parent >= 0
        sink.is_root |= routed and frame.origin != sink.first_client and not sink.non_root


@step
def note_link(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Follow how many tries a node's frames take. A listener that misses frames can't tell."""
    node, network = memory.nodes[index], memory.network[0]
    if frame.retry and frame.dst >= 0:
        node.tries += 1
        node.attempts += _ATTEMPT_WEIGHT * (frame.dst == node.parent)
    elif frame.dst >= 0:
        answered = frame.ack_request and network.acks and not node.awaits_ack
        network.answered += _ANSWER_WEIGHT * (answered - network.answered)
        if node.awaits_ack and network.acks and node.tried_parent:
            node.upset = here.now
            node.attempts += _ATTEMPT_WEIGHT * _LOST_FRAME
        node.tries, node.tried_parent = 1, frame.dst == node.parent
        if frame.dst == node.parent:
            node.attempts += _ATTEMPT_WEIGHT * (1 - node.attempts)
    if (frame.dst == node.parent and node.tries >= _MANY_TRIES) or node.lost_count:
        node.upset = here.now
    if frame.dst == node.parent and node.tries >= _FAILING_TRIES:
        trouble(node, here.now)
    if frame.dst >= 0:
        node.awaits_ack = frame.ack_request


@step
def _begin_to_leave(memory: Memory, node: Record, here: Record) -> None:
    """At the first sign that a node leaves its parent, settle whether it had a reason.

    That must be recent, or news since its last packet: else it would have left earlier.
    """
    if node.leaving > node.upward_time or node.parent < 0:
        node.leaving, node.had_reason = here.now, node.had_reason or node.parent < 0
        return
    parent = memory.nodes[node.parent]
    cause = max(node.upset, node.troubled, memory.network[0].version_time)
    cause = max(cause, parent.rise_time, parent.detached, parent.troubled)
    unknown = parent.advertised < 0 or hears_part(memory, here)
    is_below = parent.lowest >= node.data_rank >= 0
    recent = cause > min(node.upward_time, here.now - _CAUSE_SECONDS) - _NEWS_SECONDS
    node.had_reason = unknown or is_below or recent or node.attempts > _POOR_LINK
    node.leaving, node.former_rank = here.now, node.data_rank


@step
def _is_detour(memory: Memory, node: Record, here: Record) -> bool:
    """Whether its parent's rank, or its own, is clearly higher than with the one that it left."""
    mine, former = memory.nodes[node.parent], memory.nodes[node.better_parent]
    margin = _WORSE * here.least_cost
    if former.detached > node.parent_time or former.highest + margin > node.former_rank:
        return False
    return bool(
        mine.lowest > former.highest + margin
        or here.claim > node.former_rank + _LONGER * here.least_cost
    )


@step
def _switch(memory: Memory, index: int, parent: int, here: Record) -> None:
    node = memory.nodes[index]
    _begin_to_leave(memory, node, here)
    if not node.had_reason:
        count(memory, index, _SWITCHES, here.now)
        if node.upward_frames >= _MANY_TRIES and node.better_parent < 0:
            node.better_parent = node.parent
    forgive(memory, index, DATA_UNDER, _LAG)
    forgive(memory, index, OVER, _LAG)
    if here.now - node.dtsn_time < _CAUSE_SECONDS:
        forgive(memory, index, DTSN, _LAG)
    node.parent, node.upward_frames, node.attempts, node.believed = parent, 0, 1.0, NOBODY
    node.dios_under = node.dios_over = node.dios_since_data = 0
    node.parent_time = node.trickle_reset = here.now


@step
def _follow_poisons(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Count a route that is given up for no reason, and each DIO that repeats this falsely."""
    node = memory.nodes[index]
    if frame.kind == Kind.DIO and frame.rank == INFINITE_RANK:
        if node.attached > node.detached:
            node.poisons = not node.had_reason
            if node.poisons:
                count(memory, index, _POISONS, here.now)
        elif node.poisons:
            node.poisons += frame.dst == BROADCAST
        node.detached = here.now
    elif frame.kind == Kind.DIS:
        node.poisons = 0
    elif here.upward or (frame.kind == Kind.DIO and frame.rank >= 0):
        if node.poisons > 1:  # it has its route back without having asked for one
            count(memory, index, _POISONS, here.now, node.poisons - 1.0)
        node.attached, node.poisons = here.now, 0


@step
def check_route(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Follow a node's parent, and count the changes of route that nothing explains."""
    node = memory.nodes[index]
    withdraws = frame.kind == Kind.DAO and frame.lifetime == 0 and frame.target == index
    if (withdraws and frame.dst == node.parent) or frame.rank == INFINITE_RANK:
        _begin_to_leave(memory, node, here)
    _follow_poisons(memory, index, frame, here)
    if not here.upward:
        return
    if frame.dst != node.parent:
        _switch(memory, index, frame.dst, here)
    node.upward_frames, node.upward_time = node.upward_frames + 1, here.now + _INSTANT
    if node.better_parent >= 0 and here.claim >= 0 and not _is_detour(memory, node, here):
        node.better_parent = NOBODY
    if here.claim >= 0:
        check(memory, index, _DETOUR, here.now, node.better_parent >= 0)
