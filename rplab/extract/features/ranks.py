"""Whether the ranks that a node claims, in DIOs and in data packets, can be true.

`links` measures each claim against the rank expected. Here the errors become evidence between 0
and 1 that saturates early, so that a detector trained on bold lies also knows modest ones. The
estimate of link costs counts only once most of a DODAG's claims have fitted it; until then, and on
an unfamiliar stack, the one-unit bound does. Where most ranks in data packets make no sense, as
when a stack swaps their bytes, they are ignored.

A liar either forges its data packets too, and then each of them shows whether it is still lying,
or it doesn't, and then its DIOs disagree with them. `rank_too_low` joins the two cases.
"""

import numpy as np

from rplab.extract.features import lies
from rplab.extract.features.batch import FrameBatch
from rplab.extract.features.links import Links
from rplab.extract.frames import Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table, record_type

# Errors in units at which evidence begins, and at which it is complete.
_LOW_BEGINS, _HIGH_BEGINS = 0.2, 0.5
_TOO_LOW, _TOO_HIGH = (_LOW_BEGINS, 0.5), (_HIGH_BEGINS, 1.0)
_TRUSTED = 0.6  # the share of claims that must fit the estimate of link costs
_GARBLED_UNITS = 16  # between the ranks in a DIO and in data, beyond any lie worth telling
_VOTES = 100  # that the shares of fitting and garbled claims remember
_VOTE_SECONDS = 8.0  # between two votes of one node
_EVIDENCE_SECONDS = 1200.0  # for which a claim counts: longer than Trickle's usual longest interval
_SETTLING_SECONDS = 3.0  # between two claims, for the second to raise a running mean in full
_RECENCY_SECONDS = 60
_MAJORITY = 0.5
_LATEST_WEIGHT = 0.4  # of the latest claim, in the running means
# The weight of one wrong claim in `rank_too_low` and `rank_too_high`, by what supports it.
_LONE_WEIGHT = 0.25
_CONFIRMED_WEIGHT = 0.4  # a packet has followed the DIO, or no neighbour explains it
_BELOW_PARENT_WEIGHT = 0.15  # added for data that breaks the one-unit bound
_HISTORY_WEIGHT = 0.75  # added for the node's earlier wrong claims

_NODE = record_type(
    liar=lies.LIAR,
    dio_time="f8",
    data_time="f8",
    checked_time="f8",  # when a packet last followed a DIO
    voted="f8",
    dio_error="f8",  # claimed less expected, in units
    gap_before="f8",  # the DIO's rank less that in the data packets around it
    gap_after="f8",
    dio_gap="f8",  # the later one, unless the packet before casts doubt on it
    dio_low="f8",  # evidence from the last DIO
    dio_high="f8",
    unexplained="f8",  # evidence that no neighbour at all explains the DIO
    below_parent="f8",
    data_low="f8",  # evidence from the last data packet
    low_data="f8",  # running means of evidence
    low_dios="f8",
    high_dios="f8",
    dio_rank="i4",
    data_rank="i4",
    parent="i4",  # in this version
    version="i4",
    estimated="?",
    unchecked="?",  # no upward packet has followed the last DIO
)
_DODAG = record_type(votes="i8", fitting="f8", garbled="f8")


class Ranks:
    """Sets each claimed rank against the parent's, the link's cost and the node's other claims."""

    def __init__(self) -> None:
        self._links = Links()
        self._nodes = Table(_NODE, unset=["parent"])
        self._dodags = Table(_DODAG)

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill the columns of the batch's windows."""
        nodes, dodags = self._nodes.holding(batch.nodes), self._dodags.holding(batch.dodags)
        _measure(batch, self._links.check(batch), nodes, dodags, out)


@step
def _evidence(error: float, limits: tuple[float, float]) -> float:
    begins, complete = limits
    return min(max((error - begins) / (complete - begins), 0.0), 1.0)


@step
def _estimated(verdict: Record, dodag: Record) -> bool:
    return bool(verdict.estimated and dodag.fitting > _TRUSTED)


@step
def _error(verdict: Record, dodag: Record) -> float:
    return float(verdict.error if _estimated(verdict, dodag) else -verdict.deficit)


@step
def _nearer_zero(one: float, other: float) -> float:
    return max(min(one, other), 0.0) + min(max(one, other), 0.0)


@step
def _running_mean(mean: float, evidence: float, elapsed: float) -> float:
    """A running mean that needs time to rise: in a loop, claims are many and briefly off."""
    settled = min(elapsed / _SETTLING_SECONDS, 1.0) if evidence > mean else 1.0
    return mean + _LATEST_WEIGHT * settled * (evidence - mean)


@step
def _dio_evidence(node: Record, sign: float, limits: tuple[float, float], history: float) -> float:
    """Evidence that the last DIO was too low (sign -1) or high, and unlike the node's data.

    Differing from the packets on both sides is enough. Ranks do change, so one side needs support
    from the parent's rank or from the node's `history`.
    """
    by_parent = _evidence(sign * node.dio_error, limits)
    if not node.data_time:
        return by_parent
    both = _evidence(sign * _nearer_zero(node.gap_before, node.gap_after), limits)
    one = _evidence(sign * node.dio_gap, limits)
    return max(both, min(one, max(by_parent, min(2 * history, 1.0))))


@step
def _weigh_dio(node: Record) -> None:
    node.dio_low = _dio_evidence(node, -1.0, _TOO_LOW, node.low_dios)
    node.dio_high = _dio_evidence(node, 1.0, _TOO_HIGH, node.high_dios)


@step
def _vote(claim: Record, here: Record, node: Record, dodag: Record) -> None:
    """Tally how well the DODAG's claims fit. No node gets more of a say by sending more."""
    if claim.known and here.now - node.voted > _VOTE_SECONDS:
        node.voted = here.now
        dodag.votes = min(dodag.votes + 1, _VOTES)
        fits = claim.estimated and -_LOW_BEGINS < claim.error < _HIGH_BEGINS
        if claim.deficit == 0:  # any other is wrong whatever the link costs
            dodag.fitting += (fits - dodag.fitting) / (dodag.votes + 2)
        far = node.dio_time > 0 and abs(here.claim - node.dio_rank) > _GARBLED_UNITS * here.unit
        dodag.garbled += ((far or claim.deficit > _LOW_BEGINS) - dodag.garbled) / (dodag.votes + 2)


@step
def _upward(frame: Record, here: Record, check: Record, node: Record, dodag: Record) -> None:
    if node.unchecked and frame.dst != node.parent:
        # The node changed parent, either before its last DIO or after.
        error = _error(check.alternative, dodag)
        node.dio_error = _nearer_zero(error, node.dio_error) if node.parent >= 0 else error
    if here.claim >= 0:
        _vote(check.claim, here, node, dodag)
    if dodag.garbled > _MAJORITY:
        node.data_time = node.dio_gap = node.gap_before = 0.0
        node.liar.data_rank = 0
    elif here.claim >= 0:
        lies.weigh_packet(node.liar, here, check.claim, _estimated(check.claim, dodag))
        if node.unchecked:
            # A liar that forged its data and has just stopped differs on the later side only.
            gap = (node.dio_rank - here.claim) / here.unit
            forged = node.data_low > 0 or frame.dst != node.parent
            node.dio_gap = _nearer_zero(gap, node.dio_gap) if forged and node.data_time else gap
            node.gap_after = gap if frame.dst == node.parent else 0.0
        node.data_low = _evidence(-_error(check.claim, dodag), _TOO_LOW)
        node.low_data = _running_mean(node.low_data, node.data_low, here.now - node.data_time)
        node.below_parent = _evidence(check.claim.deficit, _TOO_LOW)
        node.data_time, node.data_rank = here.now, here.claim
    if node.unchecked:
        elapsed, node.checked_time = here.now - node.checked_time, here.now
        _weigh_dio(node)
        node.low_dios = _running_mean(node.low_dios, node.dio_low, elapsed)
        # Without an estimate of the link, one high DIO may be a true but passing rise.
        elapsed = elapsed if node.estimated else min(elapsed, _SETTLING_SECONDS / 2)
        node.high_dios = _running_mean(node.high_dios, node.dio_high, elapsed)
    node.parent, node.unchecked = frame.dst, False


@step
def _weighted(evidence: float, weight: float, history: float) -> float:
    return evidence * min(weight + _HISTORY_WEIGHT * history, 1.0)


@step
def _write(node: Record, now: float, row: Record) -> None:
    if now - node.dio_time < _EVIDENCE_SECONDS:
        weight = _LONE_WEIGHT * node.estimated if node.unchecked else _CONFIRMED_WEIGHT
        low_weight = max(weight, _CONFIRMED_WEIGHT * node.unexplained)
        row.rank_too_low = _weighted(node.dio_low, low_weight, node.low_dios)
        row.rank_too_high = _weighted(node.dio_high, weight * node.estimated, node.high_dios)
        row.dio_below_data = _evidence(-node.dio_gap, _TOO_LOW)
        row.dio_above_data = _evidence(node.dio_gap, _TOO_HIGH)
        row.low_dios, row.high_dios = node.low_dios, node.high_dios
        row.dio_recency = np.exp((node.dio_time - now) / _RECENCY_SECONDS)
    if now - node.data_time < _EVIDENCE_SECONDS:
        weight = _LONE_WEIGHT + _BELOW_PARENT_WEIGHT * node.below_parent
        row.rank_too_low = max(row.rank_too_low, _weighted(node.data_low, weight, node.low_data))
        row.data_too_low, row.low_data = node.data_low, node.low_data


@kernel
def _measure(
    batch: FrameBatch, checks: Records, nodes: Records, dodags: Records, out: Records
) -> None:
    for i in range(len(batch.frames)):
        frame, here, window, check = batch.frames[i], batch.context[i], batch.ends[i], checks[i]
        if frame.src < 0:
            continue
        node, dodag = nodes[frame.src], dodags[here.dodag]
        if frame.retry:
            pass
        elif here.upward:
            _upward(frame, here, check, node, dodag)
        elif frame.kind == Kind.DIO and here.claim >= 0 and here.non_root:
            node.dio_error = _error(check.claim, dodag)
            node.estimated = _estimated(check.claim, dodag)
            node.unexplained = _evidence(-_error(check.alternative, dodag), _TOO_LOW)
            node.dio_gap = (frame.rank - node.data_rank) / here.unit if node.data_time else 0.0
            if frame.version != node.version:
                # A node starts each version afresh, so its last packet and parent say nothing.
                node.dio_error = _error(check.alternative, dodag)
                node.dio_gap, node.parent = 0.0, -1
                node.version = frame.version
                node.liar.data_rank = 0
            best = _error(check.alternative, dodag)
            lies.weigh_dio(node.liar, here, node.dio_error, best, node.estimated)
            node.gap_before, node.gap_after = node.dio_gap, 0.0
            _weigh_dio(node)
            node.dio_time, node.dio_rank, node.unchecked = here.now, frame.rank, True
        if window >= 0:
            _write(node, here.now, out[window])
            lies.write(node.liar, here.now, out[window])
