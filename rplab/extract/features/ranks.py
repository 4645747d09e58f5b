"""Whether the ranks that a node claims can be true.

A node's rank is its parent's, as it last heard it, plus the cost of the link, and that cost is at
least one unit (the DODAG's minimum increase). A listener sees the parent's DIOs, sees who the
parent is from upward packets, and can redo Contiki's estimate of the link, because every attempt
is on the air:

    etx <- (1 - a) * etx + a * 128 * attempts,    a = 0.25 for the first 4 attempts, then 0.1,

with 12 attempts added for a packet that is never acknowledged. The estimate starts as an interval,
which narrows with each packet. Where many nodes of a DODAG disagree with it, as on another stack,
only the one-unit bound is used. Claims come from DIOs and from the RPL option of data packets.
"""

from __future__ import annotations

import numpy as np
from numba import njit

from rplab.extract.captures.compiled import step
from rplab.extract.features.state import INFINITE_RANK, Batch, Columns, Record, Table
from rplab.extract.frames import BROADCAST, RANK_ERROR, Kind, Records

_LINKS = 12
_ADVERTS = 4
_QUEUED = 6
_QUEUE_SECONDS = 3.0  # a packet may carry a rank that is this old
_ETX = 128.0
_LAST_ATTEMPT = 8
_NO_ACK_PENALTY = 12
_TOLERANCE = 0.25  # units
_MISFIT = 0.3  # the share of claims beyond tolerance at which the link estimate is set aside
_CAP = 4.0  # units
_EVIDENCE_SECONDS = 1200.0

_LINK = np.dtype(
    [
        ("used", "f8"),
        ("low", "f8"),  # bounds of the sender's ETX
        ("high", "f8"),
        ("weight", "f8"),  # of the current packet
        ("past_time", "f8", _QUEUED),  # `low` before each of the last packets, as a ring
        ("past_low", "f8", _QUEUED),
        ("told_time", "f8"),  # when the neighbour last sent its rank to this node alone
        ("since", "f8"),  # what the neighbour said before this time is known to be superseded
        ("told", "i4"),
        ("packets", "i4"),
        ("attempts", "i4"),  # of the current packet
        ("freshness", "i4"),
    ],
    align=True,
)
_NODE = np.dtype(
    [
        ("neighbours", "i4", _LINKS),
        ("advert_time", "f8", _ADVERTS),  # its last multicast DIOs, as a ring
        ("advert_rank", "i4", _ADVERTS),
        ("adverts", "i8"),
        ("unheard_time", "f8"),  # the last gap in its sequence numbers, which may hide a DIO
        ("unheard_rank", "i4"),
        ("sequence", "i4"),
        ("parent", "i4"),
        ("rank", "i4"),  # its latest claim
        ("dio_time", "f8"),
        ("dio_rank", "i4"),
        ("data_rank", "i4"),
        ("data_time", "f8"),
        ("dio_error", "f8"),  # claimed less expected, in units
        ("dio_deficit", "f8"),  # how far below the one-unit bound
        ("dio_floor", "f8"),  # the same, had it the best of its neighbours as parent
        ("dio_gap", "f8"),  # DIO's rank less that in data packets
        ("data_error", "f8"),
        ("data_deficit", "f8"),
        ("low_dios", "f8"),  # running shares of claims that were too low or too high
        ("high_dios", "f8"),
        ("low_data", "f8"),
        ("unchecked", "?"),  # no upward packet has followed the last DIO
    ],
    align=True,
)
_DODAG = np.dtype([("too_low", "f8"), ("too_high", "f8")], align=True)


class Ranks:
    """Sets each claimed rank against the parent's, the link's cost and the node's other claims."""

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["neighbours", "sequence", "parent"])
        self._links = Table(_LINK)
        self._dodags = Table(_DODAG)

    def measure(self, batch: Batch) -> Columns:
        """Return the columns of the batch's windows."""
        out = batch.columns(14)
        nodes, links = self._nodes.holding(batch.nodes), self._links.holding(batch.nodes * _LINKS)
        _watch(batch.frames, batch.context, nodes, links, self._dodags.holding(batch.dodags), out)
        return out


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
    link.used, link.low, link.high = now, _ETX, 3 * _ETX
    link.told_time = link.since = 0.0
    link.packets = link.attempts = link.freshness = 0
    return link


@step
def _charge(link: Record, attempts: int) -> None:
    link.low += link.weight * _ETX * attempts
    link.high += link.weight * _ETX * attempts


@step
def _attempt(link: Record, retry: bool, now: float) -> None:
    if not retry or link.attempts == 0:
        link.past_time[link.packets % _QUEUED] = now
        link.past_low[link.packets % _QUEUED] = link.low
        link.packets += 1
        link.attempts = 0
        link.weight = 0.25 if link.freshness < 3 else 0.1
        link.low *= 1 - link.weight
        link.high *= 1 - link.weight
    link.used = now
    link.attempts += 1
    link.freshness = min(link.freshness + 1, 16)
    if link.attempts <= _LAST_ATTEMPT:
        _charge(link, 1 + _NO_ACK_PENALTY * (link.attempts == _LAST_ATTEMPT))


@step
def _check(
    rank: int, link: Record, parent: Record, now: float, unit: int
) -> tuple[float, float, float]:
    """Judge a claim by whichever of the parent's recent ranks suits it best.

    Returns the error against the link estimate, the deficit against the one-unit bound (both in
    units), and when the parent said that rank. A parent never heard is taken to be a root.
    """
    low = link.low
    for slot in range(min(link.packets, _QUEUED)):
        if now - link.past_time[slot] < _QUEUE_SECONDS:
            low = min(low, link.past_low[slot])
    low, high = max(low, unit), max(link.high, unit)
    error, lowest, when = np.inf, INFINITE_RANK, 0.0
    for slot in range(_ADVERTS + 2):
        if slot < _ADVERTS:
            time, said = parent.advert_time[slot], parent.advert_rank[slot]
        elif slot == _ADVERTS:
            time, said = link.told_time, link.told
        else:
            time, said = parent.unheard_time, parent.unheard_rank
        if time > 0 and time >= link.since:
            off = min(rank - said - low, 0.0) + max(rank - said - high, 0.0)
            lowest = min(lowest, said)
            if abs(off) < abs(error) or (off == error and time < when):
                error, when = off, time
    if lowest == INFINITE_RANK:
        error, lowest = min(rank - unit - low, 0.0), unit
    return error / unit, max(lowest + unit - rank, 0) / unit, when


@step
def _trusted(error: float, deficit: float, dodag: Record) -> float:
    if error < 0:
        return error if dodag.too_low < _MISFIT else -deficit
    return error if dodag.too_high < _MISFIT else 0.0


@step
def _nearer_zero(one: float, other: float) -> float:
    return max(min(one, other), 0.0) + min(max(one, other), 0.0)


@njit(cache=True, boundscheck=True)
def _watch(
    frames: Records, context: Records, nodes: Records, links: Records, dodags: Records, out: Columns
) -> None:
    for i in range(len(frames)):
        frame, here = frames[i], context[i]
        now, unit = here.now, here.unit
        if here.acked_src >= 0:
            link = _link(nodes, links, here.acked_src, here.acked_dst, now)
            if link.attempts == _LAST_ATTEMPT:
                _charge(link, -_NO_ACK_PENALTY)
                link.attempts += 1
        if frame.src < 0 or frame.kind == Kind.ACK:
            continue
        node, dodag = nodes[frame.src], dodags[here.dodag]
        is_dio = frame.kind == Kind.DIO
        rank = frame.rank if is_dio else frame.sender_rank
        claims = 0 <= rank < INFINITE_RANK and not frame.retry

        if not frame.retry:
            if node.sequence >= 0 and 1 < (frame.sequence - node.sequence) & 0xFF < 128:
                known = node.rank if node.rank > 0 else INFINITE_RANK
                known = min(known, rank) if claims else known
                if known < INFINITE_RANK:
                    node.unheard_time, node.unheard_rank = now, known
            node.sequence = frame.sequence

        if here.upward and not frame.retry:
            link, parent = _link(nodes, links, frame.src, frame.dst, now), nodes[frame.dst]
            if node.unchecked and frame.dst != node.parent:
                error, deficit, _ = _check(node.dio_rank, link, parent, now, unit)
                error = _trusted(error, deficit, dodag)
                if node.parent >= 0:
                    error = _nearer_zero(error, node.dio_error)
                    deficit = min(deficit, node.dio_deficit)
                node.dio_error, node.dio_deficit = error, deficit
            if claims:
                error, deficit, when = _check(rank, link, parent, now, unit)
                if abs(error) < 0.05 and when != parent.unheard_time:
                    link.since = max(link.since, when)
                if frame.origin == frame.src and deficit == 0:
                    dodag.too_low += 0.01 * ((error < -_TOLERANCE) - dodag.too_low)
                    dodag.too_high += 0.01 * ((error > 2 * _TOLERANCE) - dodag.too_high)
                node.data_error, node.data_deficit = _trusted(error, deficit, dodag), deficit
                node.low_data += 0.3 * ((node.data_error < -_TOLERANCE) - node.low_data)
                if node.unchecked:
                    gap = (node.dio_rank - rank) / unit
                    node.dio_gap = _nearer_zero(gap, node.dio_gap) if node.data_time else gap
                node.data_time, node.data_rank = now, rank
            if node.unchecked:
                node.low_dios += 0.4 * ((node.dio_error < -_TOLERANCE) - node.low_dios)
                node.high_dios += 0.4 * ((node.dio_error > 2.0) - node.high_dios)
            node.parent, node.unchecked = frame.dst, False

        if is_dio and claims and here.member:
            node.dio_floor = max(2 * unit - rank, 0) / unit
            node.dio_error, node.dio_deficit = -node.dio_floor, node.dio_floor
            floor = np.inf
            for slot in range(_LINKS):
                neighbour = node.neighbours[slot]
                if neighbour >= 0:
                    link = links[frame.src * _LINKS + slot]
                    error, deficit, _ = _check(rank, link, nodes[neighbour], now, unit)
                    floor = min(floor, deficit)
                    if neighbour == node.parent:
                        node.dio_error, node.dio_deficit = _trusted(error, deficit, dodag), deficit
            if floor < np.inf:
                node.dio_floor = floor
            node.dio_gap = (rank - node.data_rank) / unit if node.data_time else 0.0
            node.dio_time, node.dio_rank, node.unchecked = now, rank, True

        if claims:
            node.rank = rank
            if frame.dst == BROADCAST and is_dio:
                node.advert_time[node.adverts % _ADVERTS] = now
                node.advert_rank[node.adverts % _ADVERTS] = rank
                node.adverts += 1
            elif frame.dst >= 0 and (is_dio or frame.hop_flags & RANK_ERROR):
                back = _link(nodes, links, frame.dst, frame.src, now)
                back.told_time, back.told = now, rank
        if frame.dst >= 0:
            _attempt(_link(nodes, links, frame.src, frame.dst, now), frame.retry > 0, now)

        row = here.closes
        if row >= 0 and now - node.dio_time < _EVIDENCE_SECONDS:
            out[row, 0] = min(max(-node.dio_error, 0.0), _CAP)
            out[row, 1] = min(max(node.dio_error, 0.0), _CAP)
            out[row, 2] = min(node.dio_deficit, _CAP)
            out[row, 3] = min(node.dio_floor, _CAP)
            out[row, 4] = min(max(-node.dio_gap, 0.0), _CAP)
            out[row, 5] = min(max(node.dio_gap, 0.0), _CAP)
            out[row, 6] = node.low_dios
            out[row, 7] = node.high_dios
            out[row, 8] = node.unchecked
            out[row, 9] = np.exp((node.dio_time - now) / 60)
        if row >= 0 and now - node.data_time < _EVIDENCE_SECONDS:
            out[row, 10] = min(max(-node.data_error, 0.0), _CAP)
            out[row, 11] = min(node.data_deficit, _CAP)
            out[row, 12] = node.low_data
            out[row, 13] = min(max(node.data_error, 0.0), _CAP)
