"""Frames that a merged capture holds twice, because two sniffers heard them.

A copy follows its original by the *lag* between the sniffers' clocks. Radios repeat frames too, as
do attackers, so a lag is believed only if the frames of several senders recur by it, and one of
four things rules the radios out:

- Some of these frames are *telling*: no MAC would repeat them after such a time. ACKs recur too.
- One is telling, and every frame since the capture began has recurred.
- For a while, every frame recurs, with its ACK.
- For a while, every frame of two senders does: those that both sniffers hear. The lag must
  be longer than a wormhole's, which carries every frame of the nodes behind it.

From then on, each frame excuses one copy at that lag. The few copies before that stay. A frame that
only a late sniffer heard gets its time on the earliest clock: see `lateness`.
"""

from rplab.extract.captures.lateness import heard_by, is_held
from rplab.extract.captures.nodes import BROADCAST_REPEAT_SECONDS, MIX, UNICAST_REPEAT_SECONDS
from rplab.extract.captures.octets import wide
from rplab.extract.captures.state import GUESSES, HISTORY_BITS, LAGS
from rplab.extract.frames import ABSENT, BROADCAST, Kind, Records
from rplab.extract.kernels import step
from rplab.extract.state import Record

MOST_LAG = 300.0
_HISTORY = 1 << HISTORY_BITS
_TAG_BITS, _TAG = 16, 0xFFFF  # of a slot's last frame: it spares new frames a look at the history
_MOST_REPEATS = 256  # of one frame, that are searched for the original
_CLOCK_RESTART = 5.0  # seconds back
_JITTER, _SHORT_LAG_JITTER = 0.01, 0.002  # seconds; retries must not pass for a short lag
_DRIFT_WEIGHT = 0.1  # of each copy in its lag
_AT_ONCE = 0.001  # sooner than any radio can repeat a frame
_BURST_SECONDS = 0.5  # within which a node's queues, or a wormhole's, may reorder its frames
_TUNNEL_SECONDS = 0.08
_HALF_CIRCLE = 128  # of sequence numbers
_TELLING_FRAMES, _TELLING_ACKS = 2.5, 2
_FADING = 0.985  # of the count of telling frames, for each frame that doesn't recur
_TELLING_WEIGHT = 8  # against the frames of a run, when a guess has to make room
_RUN_FRAMES, _RUN_ACKS = 16, 8
_FORGOTTEN = 64  # frames in a row that don't recur


@step
def is_copy(state: Record, record: Record, checksum: int) -> bool:
    """Whether to leave out this 802.15.4 frame, as a late sniffer's record of what is past."""
    merge, ack = state.merge, record.kind == Kind.ACK
    if record.src < 0 and not ack:
        return False
    if state.time < merge.time - _CLOCK_RESTART:
        merge.first = merge.count
    if state.time > merge.time:
        merge.elapsed += min(state.time - merge.time, 2 * MOST_LAG)
    merge.time = state.time
    identity = (((wide(record.src) * MIX + record.dst) * MIX + record.sequence) * MIX + ack) * MIX
    identity = (identity + checksum) * MIX
    slot = identity >> 64 - HISTORY_BITS & _HISTORY - 1
    earlier, tag = wide(merge.slots[slot]) >> _TAG_BITS, identity >> 32 & _TAG
    for which in range(merge.lag_count):
        if _claim_original(merge, identity, earlier, which):
            heard_by(state, record, which + 1, True)
            return True

    heard, overtaken = _heard(merge, merge.count + 1), False
    if ack:
        _weigh_ack(merge, state.nodes, record, identity, earlier)
    elif record.sequence >= 0:
        node, known = state.nodes[record.src], merge.slots[slot] & _TAG == tag
        last = _latest(merge, identity, earlier) if known else 0
        before, lags = _heard(merge, last), merge.lag_count
        if last and node.frames - before.own < _HALF_CIRCLE:
            _weigh_repeat(merge, record, node, before)
            if merge.lag_count > lags:
                return True
            heard.first_time, heard.number, heard.own = before.first_time, before.number, before.own
            heard.repeated = True
            if lags and _is_late_retry(merge, before):
                record.retry = overtaken = True
        elif _is_overtaken(merge, node, record.sequence):
            overtaken = True
        else:
            _note_new(merge, record, node, heard)
    if overtaken:  # among several late sniffers, there is no telling which it was
        return merge.lag_count > 1 or not _rewind(state, heard_by(state, record, 1, False))
    merge.count += 1
    merge.slots[slot] = merge.count << _TAG_BITS | tag
    heard.identity, heard.time, heard.earlier, heard.copied = identity, state.time, earlier, 0
    return merge.lag_count > 0 and not _rewind(state, heard_by(state, record, 0, False))


@step
def _rewind(state: Record, sniffer: int) -> bool:
    """Note how late the frame is. Return whether its place is among frames that are still held."""
    if not sniffer:
        return True
    state.late = state.merge.lags[sniffer - 1]
    return is_held(state.merge, sniffer, 0.0)


@step
def _is_late_retry(merge: Record, before: Record) -> bool:
    """Whether a frame comes again a lag or so later: as another attempt, by the late clock."""
    lag = merge.lags[0]
    return bool(lag > _BURST_SECONDS and merge.time - before.first_time > lag - _BURST_SECONDS / 2)


@step
def _note_new(merge: Record, record: Record, node: Record, heard: Record) -> None:
    if merge.time - node.time > _BURST_SECONDS:
        node.sequence_before = node.sequence if node.frames else record.sequence
    node.time, node.sequence, node.dst = merge.time, record.sequence, record.dst
    heard.own = node.frames = node.frames + 1
    heard.number = merge.new_frames = merge.new_frames + 1
    heard.first_time, heard.repeated = merge.time, False


@step
def _heard(merge: Record, place: int) -> Record:
    return merge.history[place & _HISTORY - 1]


@step
def _latest(merge: Record, identity: int, place: int) -> int:
    """Return the place of the last such frame, from `place` back along its slot's chain, or 0."""
    while place > max(merge.first, merge.count - _HISTORY):
        heard = _heard(merge, place)
        if merge.time - heard.time > MOST_LAG:
            break
        if heard.identity == identity:
            return place
        place = wide(heard.earlier)
    return 0


@step
def _jitter(lag: float) -> float:
    return _JITTER if lag > BROADCAST_REPEAT_SECONDS else _SHORT_LAG_JITTER


@step
def _original(merge: Record, identity: int, place: int, lag: float, used: int) -> int:
    """Return the place of the first such frame at this lag without the `used` bit, or 0."""
    found = 0
    for _ in range(_MOST_REPEATS):
        place = _latest(merge, identity, place)
        heard = _heard(merge, place)
        off = merge.time - heard.time - lag
        if not place or off > _jitter(lag):
            break
        if off >= -_jitter(lag) and not heard.copied & used:
            found = place
        place = wide(heard.earlier)
    return found


@step
def _claim_original(merge: Record, identity: int, place: int, which: int) -> bool:
    place = _original(merge, identity, place, merge.lags[which], wide(1) << which)
    if place:
        heard = _heard(merge, place)
        heard.copied |= 1 << which
        merge.lags[which] += _DRIFT_WEIGHT * (merge.time - heard.time - merge.lags[which])
    return place > 0


@step
def _is_overtaken(merge: Record, node: Record, sequence: int) -> bool:
    """Whether only a late sniffer heard the frame, and an early one has told what came next."""
    silence = merge.time - node.time
    for which in range(merge.lag_count):
        reached = node.sequence if silence > _BURST_SECONDS else node.sequence_before
        behind = 0 < (reached - sequence) & 0xFF <= (node.sequence - sequence) & 0xFF < _HALF_CIRCLE
        if behind and max(silence, _BURST_SECONDS) < merge.lags[which]:
            return True
    return False


@step
def _is_telling(record: Record, node: Record, before: Record, lag: float) -> bool:
    """A MAC retries a frame soon, and before it sends another to the same neighbour."""
    longest = UNICAST_REPEAT_SECONDS
    if record.dst == BROADCAST:
        longest = BROADCAST_REPEAT_SECONDS
    elif record.dst == node.dst and node.frames > before.own:
        longest = _BURST_SECONDS
    return not (before.repeated or _AT_ONCE < abs(lag) < longest)


@step
def _weigh_repeat(merge: Record, record: Record, node: Record, before: Record) -> None:
    """Count a frame that recurs towards the guess at its lag, and believe that if it is enough."""
    lag = merge.time - before.first_time
    index = _find_guess(merge, record, before, lag)
    _follow_run(node, before, lag)
    # Nodes solicit as they boot, before any lag is known, and a DIS heard twice would look hasty.
    record.retry = record.kind == Kind.DIS and not before.repeated
    if index == ABSENT or before.number <= merge.guesses[index].number:
        return
    guess, merge.guess = merge.guesses[index], index
    missed = before.number - guess.number - 1
    if missed:
        guess.telling, guess.run, guess.run_acks = guess.telling * _FADING**missed, 0, 0
    guess.number, guess.made, guess.run = before.number, merge.new_frames, guess.run + 1
    guess.telling += _is_telling(record, node, before, lag)
    guess.latest = record.src
    guess.several |= record.src != guess.sender
    guess.awaited = record.sequence if record.dst >= 0 else ABSENT
    guess.acks += record.dst >= 0 and not merge.acks  # where there are none, a unicast must do

    telling = guess.telling > _TELLING_FRAMES and guess.acks >= _TELLING_ACKS
    from_start = guess.telling > 0 and guess.run == guess.number
    complete = guess.run >= _RUN_FRAMES and guess.run_acks >= _RUN_ACKS
    complete |= guess.steady_pair and abs(guess.lag) > _TUNNEL_SECONDS
    record.retry |= from_start  # likely a copy, even if it has to stay
    if guess.several and (telling or from_start or complete) and merge.lag_count < LAGS:
        merge.lags[merge.lag_count], merge.believed[merge.lag_count] = guess.lag, merge.elapsed
        merge.lag_count += 1
        guess.run = 0


@step
def _follow_run(node: Record, before: Record, lag: float) -> None:
    """Follow the node's frames in a row that recur by one lag. Retries at other lags pass."""
    if before.own == node.recurred + 1 and abs(lag - node.lag) <= _jitter(lag):
        node.recurred = before.own
    elif before.own > node.recurred + (node.run_acks > 0):
        node.recurred, node.lag, node.run_acks = before.own, lag, 0


@step
def _find_guess(merge: Record, record: Record, before: Record, lag: float) -> int:
    """Return the guess at this lag. A frame's first repeat may make it, in the weakest's place."""
    weakest, least = 0, 0.0
    for index in range(GUESSES):
        guess = merge.guesses[index]
        alive = guess.run > 0 and (
            merge.new_frames - guess.made <= _FORGOTTEN
            or abs(before.number - guess.number) <= _FORGOTTEN
        )
        if alive and abs(lag - guess.lag) <= _jitter(lag):
            return index
        strength = alive * (guess.run + _TELLING_WEIGHT * (guess.telling + (guess.steady > 0)))
        if index == 0 or strength < least:
            weakest, least = index, strength
    if before.repeated:
        return ABSENT
    guess = merge.guesses[weakest]
    guess.lag, guess.number, guess.sender, guess.several = lag, before.number - 1, record.src, False
    guess.run = guess.run_acks = guess.acks = guess.telling = guess.steady = 0
    guess.steady_pair = False
    return weakest


@step
def _weigh_ack(merge: Record, nodes: Records, record: Record, identity: int, place: int) -> None:
    """Count an ACK that recurs along with the last frame that did."""
    guess, merge.acks = merge.guesses[merge.guess], True
    if record.sequence == guess.awaited and _original(merge, identity, place, guess.lag, 0):
        guess.acks, guess.run_acks, guess.awaited = guess.acks + 1, guess.run_acks + 1, ABSENT
        node = nodes[guess.latest]
        node.run_acks += abs(node.lag - guess.lag) <= _jitter(guess.lag)
        if node.run_acks >= _RUN_ACKS:
            guess.steady_pair |= 0 < guess.steady != guess.latest + 1
            guess.steady = guess.latest + 1
