"""The odds that a node is lying about its rank now, weighed claim by claim.

It may lie low in DIOs and data packets alike, low in DIOs alone, or high in DIOs alone. What tells
a lie from a listener's mistake is how it begins. A lie begins when the claim moves. A mistake
begins when the expected rank moves and the claim stays, as after a DIO that the node missed.
A listener can't keep up with a loop either, so evidence counts for less as `unrest` rises.
"""

from rplab.extract.features import belief
from rplab.extract.kernels import step
from rplab.extract.state import Record, record_type

_FORGED, _LOW, _HIGH = range(belief.WAYS)
_OFF = 0.35  # units, by which a claim must be off to count as a lie
_JUMP = 0.5  # units from one packet to the next, at the start or the end of a lie

# How many times likelier a liar is than an honest node to make a claim that is:
_IMPOSSIBLE = 500.0  # below that of a child of the root
_SUDDEN = 200.0  # much lower than the last, by way of the same parent, whose rank is no lower
_UNEXPLAINED = 10.0  # too low by each of its parent's ranks: since it fell, or with a perfect link
_BELOW_UNHEARD = 2.0  # the latter, where a lower rank of the parent may have gone unheard
_CHANGED = 6.0  # in a DIO, unlike that of its last packet
_UNFOUNDED = 4.0  # and unlike what its neighbours' ranks allow, as well
_RETURNED = 120.0  # in the packet after such a DIO, unlike it in the same way
_FITS = 0.1  # in a packet, as expected
_AGREES = 0.02  # the same in a DIO and in a packet
# The same at full unrest, where most ratios are 1. The last is for a lossy sniffer.
_RESTLESS_LOW, _RESTLESS_FITS, _RESTLESS_FITS_UNHEARD = 2.5, 0.2, 0.4

_APART_SECONDS = 2.0  # at which two claims count as two

LIAR = record_type(
    belief=belief.BELIEF,
    data_time="f8",
    dio_time="f8",
    data_rank="i4",  # or 0 if there is none to compare with
    dio_rank="i4",  # of a DIO that no packet has followed yet, else 0
    parent="i4",
    side="i4",  # _LOW or _HIGH, if that DIO was unlike the packet before
    fell="?",  # its packets have been too low ever since their rank fell
)


@step
def _weigh(liar: Record, way: int, ratio: float, elapsed: float) -> None:
    weight = elapsed / _APART_SECONDS
    belief.weigh(liar.belief, way, ratio if weight >= 1 else ratio**weight)


@step
def _is_impossible(rank: int, here: Record) -> bool:
    return bool(0 < rank < (1 - _OFF) * here.unit + here.least_cost)


@step
def _blend(at_rest: float, restless: float, here: Record) -> float:
    return float(at_rest * (restless / at_rest) ** here.unrest) if here.unrest else at_rest


@step
def _packet_ratio(liar: Record, here: Record, verdict: Record, estimated: bool) -> float:
    """How much likelier a packet's claim is if it is forged than if it is honest."""
    fall = (liar.data_rank - here.claim) / here.unit if liar.data_rank else 0.0
    low = (verdict.error if estimated else -verdict.deficit) < -_OFF
    suspect = low or (estimated and verdict.latest < -_OFF)
    sudden = suspect and fall > _JUMP and here.parent == liar.parent
    liar.fell = sudden or (liar.fell and fall > -_JUMP) or (low and fall > _JUMP)
    if _is_impossible(here.claim, here):
        return _IMPOSSIBLE
    if sudden:
        return _blend(_SUDDEN, 1.0, here)
    if suspect:
        ratio = _UNEXPLAINED if low and liar.fell else 1.0
        if verdict.deficit > _OFF:
            ratio = max(ratio, _BELOW_UNHEARD if here.lossy_sniffer else _UNEXPLAINED)
        return _blend(ratio, 1.0 if here.stalled else _RESTLESS_LOW, here)
    liar.fell = False
    return _blend(_FITS, _RESTLESS_FITS_UNHEARD if here.missed_share else _RESTLESS_FITS, here)


@step
def weigh_packet(liar: Record, here: Record, verdict: Record, estimated: bool) -> None:
    """Weigh the claim in an upward packet, given what `links` makes of it."""
    belief.wait(liar.belief, here.now)
    _weigh(liar, _FORGED, _packet_ratio(liar, here, verdict, estimated), here.now - liar.data_time)
    rise = (here.claim - liar.data_rank) / here.unit
    if rise > _JUMP and _is_impossible(liar.data_rank, here):
        belief.weigh(liar.belief, _FORGED, 0.0)
    if liar.dio_rank and liar.side:
        gap = (liar.dio_rank - here.claim) / here.unit * (1 if liar.side == _HIGH else -1)
        ratio = _RETURNED if here.parent == liar.parent else _CHANGED
        ratio = _blend(ratio, ratio**0.5, here) if gap > _OFF else _AGREES
        belief.weigh(liar.belief, liar.side, ratio)
    liar.data_time, liar.data_rank, liar.parent = here.now, here.claim, here.parent
    liar.dio_rank = 0


@step
def weigh_dio(liar: Record, here: Record, error: float, best: float, estimated: bool) -> None:
    """Weigh a DIO's claim, given its errors by way of the parent and of the best neighbour."""
    belief.wait(liar.belief, here.now)
    gap = (here.claim - liar.data_rank) / here.unit if liar.data_rank else error
    elapsed = here.now - liar.dio_time
    side = _LOW if gap < -_OFF else _HIGH if gap > _OFF else 0
    for way in (_LOW, _HIGH):
        if way == side:
            ratio = 1.0 if liar.dio_rank else _CHANGED
            if (best if way == _LOW else -error) < -_OFF:
                ratio *= _UNFOUNDED
            elif way == _HIGH and estimated and not here.missed_share:
                ratio /= _UNFOUNDED
            _weigh(liar, way, _blend(ratio, 1.0, here), elapsed)
        elif liar.data_rank or estimated:
            _weigh(liar, way, _AGREES, elapsed)
    if _is_impossible(here.claim, here):
        _weigh(liar, _LOW if side == _LOW else _FORGED, _IMPOSSIBLE, elapsed)
    liar.side = side if liar.data_rank else 0
    liar.dio_time, liar.dio_rank = here.now, here.claim


@step
def write(liar: Record, now: float, row: Record) -> None:
    belief.wait(liar.belief, now)
    odds = liar.belief.odds
    row.low_rank_odds = belief.shown((odds[_FORGED] + odds[_LOW]) / (1 + odds[_HIGH]))
    row.high_rank_odds = belief.shown(odds[_HIGH] / (1 + odds[_FORGED] + odds[_LOW]))
