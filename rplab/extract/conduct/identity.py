"""Under which addresses a radio sends.

A radio numbers all its frames from one counter, whatever address it writes into them. So a frame
that doesn't continue its address's counter, but does another node's, was sent by that node. Once
in a while that happens by chance, and then the other node soon uses the same number itself. A
radio that changes only one of its two addresses, the link's or IPv6's, also shows by the other.
"""

import numpy as np

from rplab.extract.conduct.memory import NOBODY, Memory, deed
from rplab.extract.conduct.tally import SUSPECT, check, count, faded, forgive, tally_of, trouble
from rplab.extract.frames import BROADCAST, Kind
from rplab.extract.kernels import step
from rplab.extract.state import Record

_BORROWED, _SHARED, _ECHOED = map(deed, ("other_addresses", "shared_address", "echoed"))
NEWCOMERS, FORGED = map(deed, ("newcomers", "forged_frames"))

_NEAR = 16  # how far missed frames and queues for several neighbours move a number
_MISSED = 3  # frames of a known lender that a sniffer may have missed
_LOSSY_WEIGHT = 0.5  # of a deed, where gaps in a counter are no news
_CROWD = 40  # nodes. Among more, a number continues some counter by chance that much more often.
_LOOKED_AT = 4  # nodes whose counter stands at one number
_COUNTER_SECONDS = 600.0  # after which a silent node's counter is no longer trusted
_IN_STEP = 2  # frames that show a node to have a counter of its own
_BACKLOG = 4  # numbers behind the counter
_ECHO_SECONDS = 0.1
_ANSWERED = 0.5  # With fewer ACKs, the MAC may be one that sends every frame several times.
_NEW_COUNTER = 8  # stray frames in a row, after which they are taken for the node's own
_SHOWN, _SURE = 1.5, 5.0  # the excess from which a radio is taken to use other addresses
_STROBES, _STROBE_WEIGHT, _STROBING = 3, 0.05, 0.1
_SETTLING_SECONDS, _NEWCOMER_SECONDS, _NEWCOMER_UNIT = 120.0, 300.0, 3.0


@step
def _ahead(sequence: int, counter: int) -> int:
    """Return how far a number is ahead of a counter, from -128 to 127."""
    return ((sequence - counter + 128) & 0xFF) - 128 if counter >= 0 else -128


@step
def _advance(memory: Memory, radio: int, sequence: int, now: float) -> None:
    node, network = memory.nodes[radio], memory.network[0]
    node.sequence, node.sequence_time = sequence, now
    if network.counter_at[sequence] != radio + 1:
        node.next_alike, network.counter_at[sequence] = network.counter_at[sequence] - 1, radio + 1


@step
def _continued(memory: Memory, address: int, sequence: int, now: float) -> int:
    """Return another node whose counter this number continues, or `NOBODY`."""
    before = (sequence - 1) & 0xFF
    radio: int = memory.network[0].counter_at[before] - 1
    for _ in range(_LOOKED_AT):
        if radio < 0:
            break
        node = memory.nodes[radio]
        recent = now - node.sequence_time < _COUNTER_SECONDS
        trusted = node.in_step >= _IN_STEP and now - node.forged_second > _COUNTER_SECONDS
        if radio != address and node.sequence == before and recent and trusted:
            return radio
        radio = node.next_alike
    return NOBODY


@step
def _is_shown(memory: Memory, radio: int) -> bool:
    return bool(radio >= 0 and tally_of(memory, radio, _BORROWED).excess >= _SHOWN)


@step
def _count_borrowed(memory: Memory, radio: int, now: float, weight: float) -> None:
    """Count what the counters alone show. Until a radio is shown, a crowd makes that less sure."""
    crowd = _CROWD if _is_shown(memory, radio) else max(memory.network[0].peer_count, _CROWD)
    count(memory, radio, _BORROWED, now, weight * _CROWD / crowd)


@step
def _kind(frame: Record) -> int:
    return int(1 << (2 * frame.kind + (frame.dst == BROADCAST)))


@step
def _signer(memory: Memory, frame: Record) -> int:
    """Return the other node whose IPv6 address a DIS or DIO bears, which no one forwards."""
    unlike = frame.kind in (Kind.DIS, Kind.DIO) and frame.src != frame.origin >= 0
    return (
        int(frame.origin) if unlike and memory.nodes[frame.origin].in_step >= _IN_STEP else NOBODY
    )


@step
def _radio_of(memory: Memory, frame: Record, here: Record) -> int:
    """Return the node whose counter best explains the number of a frame, or `NOBODY`."""
    address: int = frame.src
    node, sequence, now = memory.nodes[address], frame.sequence, here.now
    own = _ahead(sequence, node.sequence)
    if _is_shown(memory, address):
        return address
    signer = _signer(memory, frame)
    if (
        signer >= 0
        and 0 < _ahead(sequence, memory.nodes[signer].sequence) <= _NEAR
        and (own != 1 or _is_shown(memory, signer))
    ):
        return signer
    settling = now - memory.network[0].start < _SETTLING_SECONDS
    joins = node.sequence < 0 and frame.dst >= 0 and (settling or frame.kind == Kind.DAO)
    if joins and not _is_shown(memory, memory.network[0].lender - 1):
        return NOBODY  # A real node's first number often follows another's by chance.
    for lender in (node.lender + 0, memory.network[0].lender - 1):
        if lender >= 0 and lender != address:
            ahead = _ahead(sequence, memory.nodes[lender].sequence)
            shown = _is_shown(memory, lender)
            usual = shown and memory.nodes[lender].forged_kinds & _kind(frame) != 0
            if abs(own) <= _BACKLOG:  # the two counters have met
                is_victim = lender == node.lender and now - node.forged_second < _COUNTER_SECONDS
                is_sure = tally_of(memory, lender, _BORROWED).excess > _SURE
                fits = usual and ahead == 1 and is_victim and is_sure
            else:
                fits = (0 if usual else 1) <= ahead <= (_MISSED if shown else 1)
            if fits:
                return int(lender)
    backlog = frame.dst >= 0 and now < node.troubled and node.forged_second == 0
    if abs(own) <= _NEAR or backlog:
        unlikely = frame.dst == BROADCAST and abs(own) > _BACKLOG and not here.lossy_sniffer
        other = _continued(memory, address, sequence, now) if unlikely else NOBODY
        return address if other == NOBODY else other
    if node.strays and abs(_ahead(sequence, node.stray)) <= _NEAR:
        return NOBODY
    return _continued(memory, address, sequence, now)


@step
def _take_own(memory: Memory, address: int, sequence: int, now: float) -> None:
    node = memory.nodes[address]
    ahead = _ahead(sequence, node.sequence)
    if node.lent and ahead <= 0:  # it uses the numbers itself, so it hadn't lent them
        forgive(memory, address, _BORROWED, node.lent + _SURE * (ahead <= 1 - node.lent < 0))
    elif node.lent and ahead == 1:
        _count_borrowed(memory, address, now, 1.0)
    if node.strays:  # a second counter was heard, and yet the first goes on
        count(memory, address, _SHARED, now)
        node.impersonated = now
    node.lost_count = ahead > 1
    node.in_step += ahead == 1
    if ahead > 0 or node.lent:
        _advance(memory, address, sequence, now)
    node.last_address = node.last_radio = address
    node.lent = node.strays = 0


@step
def _take_stray(memory: Memory, address: int, sequence: int, now: float) -> None:
    """Follow a counter that is new to the address, as after a reboot."""
    node = memory.nodes[address]
    node.stray, node.lost_count = sequence, True
    node.strays += 1
    unknown = node.sequence < 0 or now - node.sequence_time > _COUNTER_SECONDS
    if unknown or node.strays >= _NEW_COUNTER:
        _advance(memory, address, sequence, now)
        node.last_address = node.last_radio = address
        node.strays = 0
    node.lender = NOBODY


@step
def find_sender(memory: Memory, frame: Record, here: Record) -> int:
    """Return the node that sent a frame: its source, unless another is shown to have."""
    address: int = frame.src
    node, network, now = memory.nodes[address], memory.network[0], here.now
    node.lost_count = False
    if frame.retry:
        if node.forged_second and node.last_radio == node.forger:
            node.forged_second = np.floor(now)
        return int(node.forger) if node.forged_second == np.floor(now) else address
    if frame.sequence < 0 or frame.kind == Kind.BEACON:  # which have a counter of their own
        return address
    radio = _radio_of(memory, frame, here)
    behind = node.sequence >= 0 and _ahead(frame.sequence, node.sequence) <= -_BACKLOG
    if behind and frame.dst >= 0 and (radio == address or radio < 0):
        trouble(node, now)
    if radio == address:
        _take_own(memory, address, frame.sequence, now)
        if _signer(memory, frame) >= 0:
            count(memory, address, _BORROWED, now)
    elif radio == NOBODY:
        _take_stray(memory, address, frame.sequence, now)
    else:
        lender = memory.nodes[radio]
        is_far = _is_shown(memory, radio) and abs(_ahead(frame.sequence, node.sequence)) > _NEAR
        if is_far or lender.last_address != address or node.last_radio != radio:
            _count_borrowed(memory, radio, now, _LOSSY_WEIGHT if here.lossy_sniffer else 1.0)
        _advance(memory, radio, frame.sequence, now)
        lender.last_address, node.last_radio, node.lender = address, radio, radio
        lender.lent, lender.forged_kinds = lender.lent + 1, lender.forged_kinds | _kind(frame)
        node.lost_count = True
        if _is_shown(memory, radio):
            network.lender, node.forger = radio + 1, radio
            node.impersonated, node.forged_second = now, np.floor(now)
            trouble(node, now)
            return radio
    return address


@step
def notice_echo(memory: Memory, frame: Record, now: float) -> None:
    """Check whether a broadcast is heard a second time, where MACs don't strobe theirs."""
    node, network = memory.nodes[frame.src], memory.network[0]
    if frame.dst != BROADCAST or network.answered < _ANSWERED:
        return
    if frame.retry:
        node.repeats += 1
        if (
            node.repeats == 1
            and network.strobes < _STROBING
            and now - node.broadcast_time < _ECHO_SECONDS
        ):
            check(memory, frame.src, _ECHOED, now, True)
            node.impersonated = now
        elif node.repeats == _STROBES:
            forgive(memory, frame.src, _ECHOED, SUSPECT)
            network.strobes += _STROBE_WEIGHT
        return
    if node.repeats == 0:
        check(memory, frame.src, _ECHOED, now, False)
    network.strobes *= 1 - _STROBE_WEIGHT
    node.repeats, node.broadcast_time = 0, now


@step
def notice_newcomer(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Count the addresses that appear in a settled network and take no route."""
    node, network = memory.nodes[index], memory.network[0]
    appears = not node.heard and frame.kind in (Kind.DIS, Kind.DIO)
    joins = here.upward and node.parent < 0
    if (appears and here.now - network.start > _SETTLING_SECONDS) or joins:
        pending = faded(network.newcomers, network.newcomer_time, here.now, _NEWCOMER_SECONDS)
        network.newcomers = max(pending + (1 if appears else -1), 0.0)
        network.newcomer_time = here.now


@step
def newcomer_level(network: Record, now: float) -> float:
    pending = faded(network.newcomers, network.newcomer_time, now, _NEWCOMER_SECONDS)
    return float(np.log1p(pending / _NEWCOMER_UNIT))


@step
def forgery_level(memory: Memory, radio: int) -> float:
    return float(np.log1p(tally_of(memory, radio, _BORROWED).excess))
