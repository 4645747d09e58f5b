"""What rank each node ought to have, as far as a listener can work it out.

A node's rank is its parent's, as it last heard it, plus the cost of the link, and that cost is at
least one unit (the DODAG's minimum increase), or under MRHOF a perfect link's 128. A listener sees
the parent's DIOs, sees who the parent is from upward packets, and can redo Contiki's estimate of
the link, because every attempt is on the air:

    etx <- (1 - a) * etx + a * 128 * attempts,    a = 0.25 until the 4th attempt, then 0.1,

with 12 attempts added for a packet that is never acknowledged. The estimate starts as an interval,
which narrows with each packet. A node may have missed any of its parent's DIOs, so a claim is
judged by whichever of them suits it best, since the last one that it acknowledged.

Other stacks agree with this on a good link, but punish retries less. So a node that hasn't been
lying isn't blamed for failing to follow a rise in cost that is larger than any it has followed.

No cost is estimated where the unit isn't 128, or where the MAC repeats frames to wake its
neighbours, as ContikiMAC does.
"""

from typing import NamedTuple

import numpy as np

from rplab.extract.features.batch import FrameBatch
from rplab.extract.frames import BROADCAST, INFINITE_RANK, RANK_ERROR, Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table, record_type

_LINKS = 12
_DIOS = 8
_UNICAST, _UNHEARD, _KNOWN = range(_DIOS, _DIOS + 3)  # a parent's ranks beside those of its DIOs
_QUEUED = 6
_QUEUE_SECONDS = 3.0  # a packet may carry a rank that is this old
_ETX = 128.0
_WORST_FIRST_ETX = 3 * _ETX
_FRESH = 4  # attempts
_EARLY_WEIGHT, _FRESH_WEIGHT = 0.25, 0.1  # of the latest packet in the estimate
_LAST_ATTEMPT = 8
_NO_ACK_PENALTY = 12
_FIT, _LIE = 0.1, 0.2  # units too low: within which a claim fits, and from which it is a lie
_SHARP_COST = 0.3  # units: the widest bounds of a cost that single out a rank of the parent
_MOST_LIES = 12  # that are remembered
_STROBING = 0.3  # the share of broadcasts that are repeats, above which attempts can't be counted
_STROBE_WEIGHT = 0.05  # of each broadcast in that share

VERDICT = record_type(error="f4", latest="f4", deficit="f4", known="?", estimated="?")
"""In units: a claim less the rank expected, the same by the parent's latest rank alone, and how far
it is below the one-unit bound. Unless the parent's rank is `known`, the parent is taken to be a
root. Unless the link's cost is `estimated`, it may be anything from one unit up."""
CHECK = record_type(claim=VERDICT, alternative=VERDICT)
"""For an upward packet: its own rank, and the last DIO's again, by way of this packet's next hop.
For a DIO: its rank by way of the last known parent, and by way of the best of all neighbours."""

_LINK = record_type(
    used="f8",
    low="f8",  # bounds of the sender's ETX
    high="f8",
    low_before="f8",  # the current packet
    high_before="f8",
    past_time=("f8", _QUEUED),  # `low` before each of the last packets, as a ring
    past_low=("f8", _QUEUED),
    followed="f8",  # the least cost when a claim last fitted it, or 0
    peak="f8",  # the largest since
    unicast_time="f8",  # when the neighbour last sent its rank to this node alone
    ruled_out="f8",  # of the ranks that it sent until this time, only `known_rank` counts
    unicast_rank="i4",
    known_rank="i4",
    pending_rank="i4",  # the rank in the current packet, if the neighbour will take note of it
    packets="i8",
    attempts="i4",  # of the current packet
    freshness="i4",
)
_NODE = record_type(
    neighbours=("i4", _LINKS),
    dio_times=("f8", _DIOS),  # its last multicast DIOs, as a ring
    dio_ranks=("i4", _DIOS),
    dios="i8",
    unheard_time="f8",  # the last gap in its sequence numbers that may hide a DIO
    unheard_rank="i4",
    version="i4",
    largest_rise="f8",  # in a link's cost, that its claims have followed
    lies="i8",  # one up for each packet whose claim is too low, one down for any other
    rank="i4",  # its latest claim
    dio_rank="i4",  # of a DIO that no upward packet has followed yet, else 0
)
_MAC = record_type(strobes="f8", numbered="?")


class _Hop(NamedTuple):
    """A node, a neighbour that may be its parent, and the link between them."""

    node: Record
    link: Record
    parent: Record


class Links:
    """Remembers, for each node, its last few neighbours: their ranks and the links' costs."""

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["neighbours"])
        self._links = Table(_LINK)
        self._mac = np.zeros(1, _MAC)

    def check(self, batch: FrameBatch) -> Records:
        """Return one `CHECK` record for each frame, filled where the frame claims a rank."""
        checks = np.zeros(len(batch.frames), CHECK)
        nodes, links = self._nodes.holding(batch.nodes), self._links.holding(batch.nodes * _LINKS)
        _check(batch, nodes, links, self._mac, checks)
        return checks


@step
def _link(nodes: Records, links: Records, src: int, dst: int, now: float) -> Record:
    """Return what `src` knows of `dst`, in place of the link that it used least recently."""
    node, first, oldest = nodes[src], src * _LINKS, 0
    for slot in range(_LINKS):
        if node.neighbours[slot] == dst:
            return links[first + slot]
    for slot in range(_LINKS):
        if links[first + slot].used < links[first + oldest].used:
            oldest = slot
    node.neighbours[oldest] = dst
    link = links[first + oldest]
    link.used, link.low, link.high = now, _ETX, _WORST_FIRST_ETX
    link.unicast_time = link.ruled_out = link.followed = link.peak = 0.0
    link.packets = link.attempts = link.freshness = link.known_rank = link.pending_rank = 0
    return link


@step
def _attempt(link: Record, retry: bool, now: float) -> None:
    if not retry or link.attempts == 0:
        link.past_time[link.packets % _QUEUED] = now
        link.past_low[link.packets % _QUEUED] = link.low
        link.packets += 1
        link.attempts, link.low_before, link.high_before = 0, link.low, link.high
    link.used = now
    link.attempts += 1
    link.freshness = min(link.freshness + 1, _FRESH)
    _estimate(link, False)


@step
def _estimate(link: Record, acked: bool) -> None:
    """Bound the estimate, allowing for what a listener can't know.

    The sender may have missed an ACK. It may also have given up early on a busy channel, which
    counts either as a failure or not at all.
    """
    weight = _FRESH_WEIGHT if link.freshness == _FRESH else _EARLY_WEIGHT
    attempts = min(link.attempts, _LAST_ATTEMPT)
    last, failure = attempts == _LAST_ATTEMPT, _LAST_ATTEMPT + _NO_ACK_PENALTY
    least = failure if last and not acked else attempts
    most = attempts if acked and not last else failure
    link.low = (1 - weight) * link.low_before + weight * _ETX * least
    link.high = (1 - weight) * link.high_before + weight * _ETX * most
    if not acked and not last:
        link.low = min(link.low, link.low_before)


@step
def _forget_costs(links: Records, src: int) -> None:
    for slot in range(src * _LINKS, (src + 1) * _LINKS):
        link = links[slot]
        link.low, link.high = _ETX, max(link.high, _WORST_FIRST_ETX)
        link.packets = link.attempts = link.freshness = 0


@step
def _cost(link: Record, here: Record, estimated: bool) -> tuple[float, float]:
    """Bound what the link added to a rank, when a packet that is sent now was queued."""
    if not estimated:
        return float(here.least_cost), float(INFINITE_RANK)
    low = link.low
    for slot in range(min(link.packets, _QUEUED)):
        if here.now - link.past_time[slot] < _QUEUE_SECONDS:
            low = min(low, link.past_low[slot])
    return max(low, here.unit), max(link.high, here.unit)


@step
def _parent_rank(hop: _Hop, which: int) -> tuple[int, bool]:
    """Return one of the parent's ranks, and whether the node may still go by it."""
    _, link, parent = hop
    if which == _UNICAST:
        return link.unicast_rank, link.unicast_time > link.ruled_out
    if which == _UNHEARD:
        return parent.unheard_rank, parent.unheard_time > link.ruled_out
    if which == _KNOWN:
        return link.known_rank, link.known_rank > 0
    return parent.dio_ranks[which], parent.dio_times[which] > link.ruled_out


@step
def _unfollowed(hop: _Hop, error: float, low: float) -> float:
    """Return how much of an error only shows that the node didn't follow a rise in cost."""
    node, link, _ = hop
    if node.lies or not link.followed or max(link.peak, low) - link.followed <= node.largest_rise:
        return 0.0
    return float(max(min(-error, low - link.followed), 0.0))


@step
def _judge(claim: int, hop: _Hop, here: Record, verdict: Record) -> tuple[float, int]:
    """Fill in a verdict whose `estimated` is set, by the parent's rank that suits the claim best.

    Return the error as a rank, with no allowance for other stacks, and that rank of the parent.
    """
    low, high = _cost(hop.link, here, verdict.estimated)
    error, lowest = min(claim - here.unit - low, 0.0), here.unit  # were the parent a root
    verdict.known, best = False, 0
    for which in range(_KNOWN + 1):
        rank, possible = _parent_rank(hop, which)
        if possible:
            off = min(claim - rank - low, 0.0) + max(claim - rank - high, 0.0)
            if not verdict.known or abs(off) < abs(error):
                error, best = off, rank
            lowest, verdict.known = min(lowest, rank) if verdict.known else rank, True
    verdict.error = (error + _unfollowed(hop, error, low)) / here.unit
    verdict.deficit = max(lowest + here.least_cost - claim, 0) / here.unit
    verdict.latest = min(claim - _latest_rank(hop, here) - low, 0.0) / here.unit
    return error, best


@step
def _latest_rank(hop: _Hop, here: Record) -> int:
    """Return the rank that the parent last sent the node, or may have since without being heard."""
    _, link, parent = hop
    last = (parent.dios - 1) % _DIOS
    time, rank = parent.dio_times[last], parent.dio_ranks[last]
    if link.unicast_time > time:
        time, rank = link.unicast_time, link.unicast_rank
    if parent.unheard_time > time:
        rank = min(rank, parent.unheard_rank) if time else parent.unheard_rank
    return int(rank or here.unit)


@step
def _judge_packet(hop: _Hop, here: Record, verdict: Record) -> None:
    """Judge a packet's claim, and learn what rises in cost, and what parent's rank, it follows."""
    error, parent_rank = _judge(here.claim, hop, here, verdict)
    node, link, slack = hop.node, hop.link, _FIT * here.unit
    low, high = _cost(link, here, verdict.estimated)
    link.peak = max(link.peak, low)
    if verdict.known and error > -slack:
        if link.followed:
            node.largest_rise = max(node.largest_rise, low - link.followed + slack)
        link.followed = link.peak = low
    if verdict.known and not here.lossy_sniffer:
        node.lies = min(max(node.lies + (1 if verdict.error < -_LIE else -1), 0), _MOST_LIES)
        if abs(error) < slack and high - low < _SHARP_COST * here.unit:
            link.known_rank = parent_rank


@step
def _judge_dio(frame: Record, here: Record, nodes: Records, links: Records, check: Record) -> None:
    node, claim, alternative = nodes[frame.src], check.claim, check.alternative
    claim.deficit = max(here.unit + here.least_cost - frame.rank, 0) / here.unit
    claim.error = -claim.deficit
    error, deficit = -np.inf, np.inf
    for slot in range(_LINKS):
        neighbour = node.neighbours[slot]
        if neighbour >= 0:
            verdict = claim if neighbour == here.parent else alternative
            hop = _Hop(node, links[frame.src * _LINKS + slot], nodes[neighbour])
            _judge(frame.rank, hop, here, verdict)
            error, deficit = max(error, verdict.error), min(deficit, verdict.deficit)
    if deficit == np.inf:
        error, deficit = claim.error, claim.deficit
    alternative.error, alternative.deficit = min(error, 0.0), deficit


@kernel
def _check(
    batch: FrameBatch, nodes: Records, links: Records, macs: Records, checks: Records
) -> None:
    mac = macs[0]
    for i in range(len(batch.frames)):
        frame, here, check = batch.frames[i], batch.context[i], checks[i]
        if here.acked_src >= 0:
            link = _link(nodes, links, here.acked_src, here.acked_dst, here.now)
            if link.attempts:
                _estimate(link, True)
            if link.pending_rank > 0:
                back = _link(nodes, links, here.acked_dst, here.acked_src, here.now)
                back.known_rank, back.ruled_out = link.pending_rank, here.now - _QUEUE_SECONDS
        if frame.src < 0 or frame.kind == Kind.ACK:
            continue
        node, is_dio = nodes[frame.src], frame.kind == Kind.DIO
        rank, claims = here.claim, here.claim >= 0
        if frame.dst == BROADCAST:
            mac.strobes += _STROBE_WEIGHT * (frame.retry - mac.strobes)
        else:
            mac.numbered = frame.sequence >= 0
        # TSCH numbers no broadcast, but the repeats of its other frames can be counted.
        is_numbered = frame.sequence >= 0 or (frame.dst == BROADCAST and mac.numbered)
        countable = is_numbered and mac.strobes < _STROBING
        check.claim.estimated = check.alternative.estimated = countable and here.unit == _ETX

        if frame.kind == Kind.DIS and not frame.retry:  # it may have rebooted
            _forget_costs(links, frame.src)
        if here.skipped and here.lossy_sniffer and node.rank > 0:
            node.unheard_time = here.now
            node.unheard_rank = min(node.rank, rank) if claims else node.rank
        if frame.dst >= 0:
            link = _link(nodes, links, frame.src, frame.dst, here.now)
            if here.upward and not frame.retry:
                hop = _Hop(node, link, nodes[frame.dst])
                if node.dio_rank:
                    _judge(node.dio_rank, hop, here, check.alternative)
                if claims:
                    _judge_packet(hop, here, check.claim)
                node.dio_rank = 0
            if not frame.retry:
                heeded = is_dio and frame.version == node.version == nodes[frame.dst].version
                link.pending_rank = rank if heeded else 0
            _attempt(link, frame.retry > 0, here.now)
        if is_dio:
            node.version = frame.version
        if not claims:
            continue
        node.rank = rank
        if is_dio and here.non_root:
            _judge_dio(frame, here, nodes, links, check)
            node.dio_rank = rank
        if is_dio and frame.dst == BROADCAST:
            node.dio_times[node.dios % _DIOS] = here.now
            node.dio_ranks[node.dios % _DIOS] = rank
            node.dios += 1
        elif frame.dst >= 0 and (is_dio or frame.hop_flags & RANK_ERROR):
            back = _link(nodes, links, frame.dst, frame.src, here.now)
            back.unicast_time, back.unicast_rank = here.now, rank
