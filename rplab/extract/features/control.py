"""Control messages that a node has no reason to send: DIS floods, DAO floods and false poisoning.

An honest node solicits DIOs and advertises an infinite rank only while it has no parent, and
registers with a DAO when it gets a new one or is asked to.
Each feature sets the message against that state.
"""

import numpy as np

from rplab.extract.features.batch import FrameBatch
from rplab.extract.features.pace import SIGN, Pace
from rplab.extract.features.rhythm import Rhythm
from rplab.extract.frames import BROADCAST, INFINITE_RANK, Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table, record_type

_RATE_SECONDS = 30.0
_ATTACHED_SECONDS = 15.0
_HONEST_DIS_RATE = float(np.log1p(60 / 15))  # RPL Lite waits 15 s at the least
_HASTY_DIS_RATE = 0.08  # above that, at which the evidence is complete
_UNPROVEN_POISON = 0.25  # the weight of poisoning until it is shown false
_MOST_FALSE_POISONS = 5
_HALF_CIRCLE = 64  # of DAO sequence numbers: one that is further ahead is older
_LOOP_SECONDS = 10.0
_EVIDENCE_SECONDS = 120.0
_FIRST_GAPS = {"dis": 10.0, "dao": 5.0, "poison": 30.0}
_SLOWEST = {"dao": 0.1, "poison": 0.02}  # attacks, in messages a second
# What an honest node sends in a second: at rest, and in addition at full unrest.
_HONEST_POISONS, _RESTLESS_POISONS = 3e-5, 0.05
_STRANDED_POISONS = 1.0  # RPL Classic's Trickle timer runs on without a route, and DIS reset it.
_HONEST_DAOS, _RESTLESS_DAOS = 0.005, 0.05
_RESTLESS_STORING_DAOS = 0.5
# The unrest that is worth as much as a packet without an ACK, and as a sniffer that hears nothing.
_UNANSWERED, _UNHEARD_CAUSE = 0.1, 0.25
_NEXT_DAOS = 3  # sequence numbers that are surely new
_KEPT_ROUTE, _SOUGHT_ROUTE = 20.0, 0.4  # how much likelier each is after a false poison

_EVENTS = record_type(dis="?", dao="?", poison="?")
_SIGNS = record_type(dao=SIGN, poison=SIGN)
_NODE = record_type(
    decayed="f8",  # when `dios` and `switches` last decayed
    dios="f8",
    switches="f8",
    attached="f8",  # when it last showed that it has a parent
    dis_attached="f8",
    poisoned="f8",
    registered="f8",  # when it last sent a DAO of its own
    requested_daos="f8",  # when it last asked its children for DAOs, by a new DTSN or version
    dao_request="i4",  # that version and DTSN
    false_poisons="i4",
    dao_parent="i4",
    dao_sequence="i4",
    own_hop_limit="i4",  # with which its own DAOs start
    own_sequence="i4",  # of the last of them, and its parent then
    own_parent="i4",
    own_time="f8",
    unanswered="?",  # its last packet to its parent has had no ACK
    unproven="?",  # it has neither used its route nor sought another since it advertised none
    stranded="?",  # it has asked for a route since it gave up its last, and has none yet
    router="?",  # it has advertised a finite rank
    routeless="?",  # it has advertised none or sent a DIS, and has not shown one since
    detached="?",  # it has advertised an infinite rank, and not registered since
    silent="?",  # and it has sent no data since, either
)


class Control:
    """The rhythms of DIS, needless DAO and poisoning, and whether the node had a parent."""

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["dao_parent", "dao_sequence"])
        self._rhythms = {name: Rhythm(name, gap) for name, gap in _FIRST_GAPS.items()}
        self._paces = {name: Pace(slowest) for name, slowest in _SLOWEST.items()}

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill the columns of the batch's windows."""
        events, nodes = np.zeros(len(batch.frames), _EVENTS), self._nodes.holding(batch.nodes)
        signs = np.zeros(len(batch.frames), _SIGNS)
        _measure(batch, nodes, events, signs, out)
        for name, pace in self._paces.items():
            out[f"{name}_odds"] = pace.measure(batch, signs[name], len(out))
        for name, rhythm in self._rhythms.items():
            rhythm.measure(batch, events[name].copy(), out)
        # A DIS is needless if the node has a parent, or asks faster than any stack without one.
        hasty = np.clip((out["dis_rate"] - _HONEST_DIS_RATE) / _HASTY_DIS_RATE, 0, 1)
        out["dis_needless"] = np.maximum(out["dis_needless"] * np.sqrt(out["dis_ongoing"]), hasty)
        # RPL-classic poisons often in earnest, so poisoning counts in full only once shown false.
        weight = np.minimum(_UNPROVEN_POISON + (1 - _UNPROVEN_POISON) * out["false_poisons"], 1)
        for name in ("poison_streak", "poison_rate", "poison_ongoing"):
            out[name] *= weight


@step
def _weigh_poison(frame: Record, here: Record, node: Record, sign: Record) -> None:
    """A poison needs a cause, and the node must then seek a route before it uses one.

    A leaf advertises an infinite rank all along (RFC 6550, section 8.5), and poisons nothing.
    """
    seeks = here.switched or frame.kind == Kind.DIS or (here.upward and frame.target == frame.src)
    if frame.rank == INFINITE_RANK and frame.dst == BROADCAST and node.router:
        cause = 1.0 if node.routeless else max(here.unrest**2, _UNANSWERED * node.unanswered)
        sign.honest_rate = _HONEST_POISONS + _RESTLESS_POISONS * cause
        sign.honest_rate += _STRANDED_POISONS * node.stranded
        node.unproven = node.routeless = True
    elif frame.kind == Kind.DIO and frame.rank != INFINITE_RANK:
        node.routeless, node.stranded, node.router = False, False, True
    elif seeks or (here.upward and frame.kind == Kind.UDP):
        if node.unproven:
            sign.support = _SOUGHT_ROUTE if seeks else 1 / (1 / _KEPT_ROUTE + here.unrest)
        node.stranded = node.routeless and frame.kind == Kind.DIS
        node.unproven, node.routeless = False, frame.kind == Kind.DIS


@step
def _weigh_dao(frame: Record, here: Record, node: Record, parent: Record, sign: Record) -> None:
    """Weigh a DAO for the node itself, unless it is an old one that has come back round a loop."""
    ahead = (frame.dao_sequence - node.own_sequence) & 0x7F
    if frame.hop_limit < node.own_hop_limit and not 0 < ahead <= _NEXT_DAOS:
        return
    storing = frame.parent < 0
    named = frame.dst if storing else frame.parent
    renewed = frame.dao_sequence < 0 or frame.dao_sequence != node.own_sequence
    requested = node.detached or parent.requested_daos > node.own_time
    if renewed and node.own_time and node.own_parent == named and not requested:
        cause = max(here.unrest, _UNHEARD_CAUSE * here.missed_share)
        restless = _RESTLESS_STORING_DAOS if storing else _RESTLESS_DAOS
        sign.honest_rate = _HONEST_DAOS + restless * cause
    node.own_hop_limit = (
        max(node.own_hop_limit, frame.hop_limit) if node.own_time else frame.hop_limit
    )
    node.own_sequence, node.own_parent, node.own_time = frame.dao_sequence, named, here.now


@kernel
def _measure(
    batch: FrameBatch, nodes: Records, events: Records, signs: Records, out: Records
) -> None:
    for i in range(len(batch.frames)):
        frame, here, window = batch.frames[i], batch.context[i], batch.ends[i]
        if here.acked_src >= 0:
            nodes[here.acked_src].unanswered = False
        if frame.src < 0 or frame.kind == Kind.ACK or (frame.retry and window < 0):
            continue
        node = nodes[frame.src]
        second = np.floor(here.now)
        if node.decayed != second:
            kept = np.exp((node.decayed - second) / _RATE_SECONDS)
            node.dios, node.switches, node.decayed = node.dios * kept, node.switches * kept, second

        if not frame.retry:
            _weigh_poison(frame, here, node, signs[i].poison)
            node.unanswered |= here.upward and frame.ack_request > 0
        if frame.retry:
            pass
        elif frame.kind == Kind.DIS:
            events[i].dis = True
            node.dis_attached = np.exp((node.attached - here.now) / _ATTACHED_SECONDS)
        elif frame.kind == Kind.DIO:
            node.dios += frame.dst == BROADCAST
            if node.dao_request != 256 * frame.version + frame.dtsn:
                node.dao_request, node.requested_daos = 256 * frame.version + frame.dtsn, here.now
            if frame.rank != INFINITE_RANK:
                node.attached = here.now
            else:
                node.attached, node.detached = 0.0, True
                if frame.dst == BROADCAST:
                    events[i].poison = node.silent = True
                    node.poisoned = here.now
        elif here.upward:
            node.attached = here.now
            node.switches += here.switched
            about = frame.target if frame.target >= 0 else frame.origin
            if frame.kind == Kind.DAO and about == frame.src:
                _weigh_dao(frame, here, node, nodes[frame.dst], signs[i].dao)
            ahead = (frame.dao_sequence - node.dao_sequence) & 0x7F
            older = ahead > _HALF_CIRCLE and here.now - node.registered < _LOOP_SECONDS
            if frame.kind == Kind.DAO and older:
                pass  # it has come back round a loop
            elif frame.kind == Kind.DAO and about == frame.src:
                renewed = frame.dao_sequence < 0 or ahead > 0
                requested = node.detached or nodes[frame.dst].requested_daos > node.registered
                events[i].dao = renewed and node.dao_parent == frame.dst and not requested
                node.registered = here.now
                node.dao_parent, node.dao_sequence = frame.dst, frame.dao_sequence
                node.false_poisons //= 1 + node.silent
                node.detached = node.silent = False
            elif frame.origin == frame.src and node.silent:
                node.false_poisons = min(node.false_poisons + 1, _MOST_FALSE_POISONS)
                node.silent = False

        if here.now - node.poisoned > _EVIDENCE_SECONDS:
            node.false_poisons = 0
        if window >= 0:
            row = out[window]
            row.dis_needless, row.false_poisons = node.dis_attached, np.log1p(node.false_poisons)
            row.poisoned = node.silent and here.now - node.poisoned < _EVIDENCE_SECONDS
            row.dio_rate, row.parent_switches = np.log1p(node.dios), np.log1p(node.switches)
