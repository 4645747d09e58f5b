"""IEEE 802.15.4 MAC headers, of the 2003, 2006 and 2015 editions."""

from rplab.extract.captures.addresses import LOCAL_BIT, SHORT_KEY
from rplab.extract.captures.nodes import EVERY_PAN, enter_pan, link_node
from rplab.extract.captures.octets import le16, le64, u8, u32, wide
from rplab.extract.frames import ABSENT, BROADCAST, Bytes, Kind, Reason
from rplab.extract.kernels import step
from rplab.extract.state import Record

BEACON, DATA, ACK, COMMAND = 0, 1, 2, 3
SECURED, ACK_REQUEST, PAN_COMPRESSION, NO_SEQUENCE, HAS_ELEMENTS = 0x08, 0x20, 0x40, 0x100, 0x200
EDITION_2003, EDITION_2015 = 0, 2
ADDRESS_BYTES = (0, -1, 2, 8)
KEY_IDENTIFIER_BYTES = (0, 1, 5, 9)
INTEGRITY_BYTES = (0, 4, 8, 16)
BEFORE_PAYLOAD_ELEMENTS, BEFORE_PAYLOAD, LAST_PAYLOAD_ELEMENT = 0x7E, 0x7F, 0x0F
MPX_ELEMENT, MPX_WHOLE, MPX_SHORT_WHOLE, MPX_LOWPAN = 3, 0, 1, 0xA0ED  # IEEE 802.15.9, for Wi-SUN
MLME_ELEMENT, LONG_ELEMENT, SYNCHRONISATION = 1, 0x8000, 0x1A06  # the last with its length


@step
def read_wpan(state: Record, record: Record, frame: Bytes) -> tuple[Reason, int, int]:
    """Read a frame without its FCS. Return where a data frame's payload starts and ends."""
    if len(frame) < 2:
        return Reason.TRUNCATED, 0, 0
    control = le16(frame, 0)
    frame_type, edition = control & 7, control >> 12 & 3
    if frame_type > COMMAND:
        return Reason.UNSUPPORTED_FRAME, 0, 0
    dst_size, src_size = ADDRESS_BYTES[control >> 10 & 3], ADDRESS_BYTES[control >> 14]
    if dst_size < 0 or src_size < 0 or edition > EDITION_2015:
        return Reason.MALFORMED, 0, 0
    if edition < EDITION_2015:
        control &= ~(NO_SEQUENCE | HAS_ELEMENTS)
    dst_pan, src_pan, dst_at, src_at = _layout(control)
    at, end = src_at + src_size, len(frame)
    if at > end:
        return Reason.TRUNCATED, 0, 0

    record.ack_request = control & ACK_REQUEST != 0
    if not control & NO_SEQUENCE:
        record.sequence = frame[2]
    dst_pan = le16(frame, dst_at - 2) if dst_pan else EVERY_PAN
    src_pan = le16(frame, src_at - 2) if src_pan else dst_pan
    enter_pan(state, dst_pan)
    enter_pan(state, src_pan)
    if src_size:
        state.src_key = _key(frame, src_at, src_size)
        record.src = link_node(state, state.src_key, src_size)
        if src_pan == dst_pan == EVERY_PAN:
            state.pan = state.nodes[record.src].pan
        state.nodes[record.src].pan = state.pan
    if dst_size:
        enter_pan(state, dst_pan)
        state.dst_key = _key(frame, dst_at, dst_size)
        everyone = state.dst_key == SHORT_KEY | 0xFFFF
        record.dst = BROADCAST if everyone else link_node(state, state.dst_key, dst_size)
    record.kind = Kind.ACK if frame_type == ACK else Kind.OTHER
    if frame_type == BEACON:
        record.kind = Kind.BEACON
        if control & HAS_ELEMENTS and not control & SECURED:
            record.slot_number = _slot_number(frame, at)
    if frame_type != DATA:
        return Reason.NONE, 0, 0

    if control & SECURED:
        if edition == EDITION_2003 or at == end or u8(frame, at) & 0x04:
            return Reason.ENCRYPTED, 0, 0
        at, end = _skip_security(frame, edition, at)  # only authenticated, so in the clear
    if control & HAS_ELEMENTS:
        return _find_payload(frame, at, end)
    return Reason.TRUNCATED if at > end else Reason.NONE, at, end


@step
def _slot_number(frame: Bytes, at: int) -> int:
    """Return the absolute slot number in an enhanced beacon's elements, or `ABSENT`."""
    element, end = 0, len(frame)
    while at + 2 <= end and element >> 7 != BEFORE_PAYLOAD_ELEMENTS:
        element = le16(frame, at)
        at += 2 + (element & 0x7F)
    if at + 2 > end or le16(frame, at) >> 11 & 0x0F != MLME_ELEMENT:
        return ABSENT
    at += 2
    while at + 8 <= end:
        element = le16(frame, at)
        if element == SYNCHRONISATION:
            return u8(frame, at + 6) << 32 | u32(frame, at + 2, False)
        at += 2 + (element & (0x7FF if element & LONG_ELEMENT else 0xFF))
    return ABSENT


@step
def bytes_after_ack(frame: Bytes) -> int:
    """Return how many bytes follow an ACK, plain or enhanced, or `ABSENT` for any other frame."""
    control = le16(frame, 0)
    if control & 7 != ACK or control >> 12 & 3 != EDITION_2015:
        return len(frame) - 3 if control & 0xEF07 == ACK else ABSENT
    at, end = _layout(control)[3] + ADDRESS_BYTES[control >> 14], len(frame)
    if control & SECURED and at < end:
        at, end = _skip_security(frame, EDITION_2015, at)
    while control & HAS_ELEMENTS and at + 2 <= end:
        element = le16(frame, at)
        if at + 2 == end and element >> 7 not in (BEFORE_PAYLOAD_ELEMENTS, BEFORE_PAYLOAD):
            break
        at += 2 + (element & 0x7F)
    return end - at


@step
def _layout(control: int) -> tuple[int, int, int, int]:
    """Return whether each PAN is there, the destination's first, and where each address is."""
    edition = control >> 12 & 3
    dst_size, src_size = ADDRESS_BYTES[control >> 10 & 3], ADDRESS_BYTES[control >> 14]
    dst_pan, src_pan = _pan_identifiers(edition, dst_size, src_size, control & PAN_COMPRESSION != 0)
    dst_at = 2 + (control & NO_SEQUENCE == 0) + 2 * dst_pan
    return wide(dst_pan), wide(src_pan), dst_at, dst_at + dst_size + 2 * src_pan


@step
def _skip_security(frame: Bytes, edition: int, at: int) -> tuple[int, int]:
    """Return where the security header ends, and where the integrity code starts."""
    security = u8(frame, at)
    has_counter = edition < EDITION_2015 or security & 0x20 == 0
    at += 1 + 4 * has_counter + KEY_IDENTIFIER_BYTES[security >> 3 & 3]
    return at, len(frame) - INTEGRITY_BYTES[security & 3]


@step
def _key(frame: Bytes, at: int, size: int) -> int:
    return SHORT_KEY | le16(frame, at) if size == 2 else le64(frame, at) ^ LOCAL_BIT


@step
def _pan_identifiers(edition: int, dst_size: int, src_size: int, one: bool) -> tuple[bool, bool]:
    """Whether the destination's and the source's are present (802.15.4-2015, table 7-2)."""
    if edition < EDITION_2015:
        return dst_size > 0, src_size > 0 and not (one and dst_size > 0)
    if dst_size == 0:
        return src_size == 0 and one, src_size > 0 and not one
    if src_size == 0 or src_size == dst_size == 8:
        return not one, False
    return True, not one


@step
def _find_payload(frame: Bytes, at: int, end: int) -> tuple[Reason, int, int]:
    """Find the payload after the information elements of both kinds, or inside an MPX element."""
    in_header = True
    while at + 2 <= end:
        element = le16(frame, at)
        if in_header:
            at += 2 + (element & 0x7F)
            if element >> 7 == BEFORE_PAYLOAD:
                break
            in_header = element >> 7 != BEFORE_PAYLOAD_ELEMENTS
        else:
            start, at = at + 2, at + 2 + (element & 0x7FF)
            if element >> 11 & 0x0F == LAST_PAYLOAD_ELEMENT:
                break
            if element >> 11 & 0x0F == MPX_ELEMENT and start + 3 <= at <= end:
                transfer = u8(frame, start) & 7
                if transfer == MPX_WHOLE and le16(frame, start + 1) == MPX_LOWPAN:
                    return Reason.NONE, start + 3, at
                if transfer > MPX_SHORT_WHOLE:
                    return Reason.UNSUPPORTED_COMPRESSION, 0, 0
    else:
        at = max(at, end)
    return Reason.TRUNCATED if at > end else Reason.NONE, at, end
