// Reading and editing IEEE 802.15.4 frames that carry 6LoWPAN (RFC 4944, 6282) and RPL (RFC 6550).
// A frame is an array of unsigned bytes without its FCS. Nothing here depends on Cooja.

var INFINITE_RANK = 0xffff;
var NEXT_HEADER = { hopByHop: 0, udp: 17, routing: 43, icmp: 58, destinationOptions: 60 };
var RPL_ICMP_TYPE = 155;
var RPL_KINDS = ["dis", "dio", "dao", "dao_ack"];
var RPL_SIZES = [6, 28, 8, 8]; // of each kind's ICMPv6 message, without options
var MAC_SEQUENCE_AT = 2;

// Where each field lies, in bytes from the start of its ICMPv6 message.
var FIELD_OFFSETS = { version: 5, rank: 6, dtsn: 9, sequence: 7 };

function read16(bytes, at) {
  return (bytes[at] << 8) | bytes[at + 1];
}

function write16(bytes, at, value) {
  bytes[at] = value >> 8;
  bytes[at + 1] = value & 0xff;
}

function sameBytes(left, right) {
  return left.length === right.length && left.every((byte, i) => byte === right[i]);
}

/** The 802.15.4 CRC, as the two bytes that follow the frame. */
function frameCheckSequence(bytes) {
  let crc = 0;
  bytes.forEach((byte) => {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0x8408 : crc >> 1;
  });
  return [crc & 0xff, crc >> 8];
}

function onesComplementSum(bytes) {
  let sum = 0;
  bytes.forEach((byte, i) => {
    sum += i % 2 ? byte : byte << 8;
    if (sum > 0xffff) sum -= 0xffff;
  });
  return sum;
}

/** The last 8 bytes of the IPv6 address that a node derives from its link-layer address. */
function interfaceId(address) {
  if (address.length === 2) return [0, 0, 0, 0xff, 0xfe, 0].concat(address);
  return [address[0] ^ 2].concat(address.slice(1));
}

/**
 * Describe a frame. Offsets are into `bytes`, and what a frame lacks is left undefined:
 *   source, destination  link-layer addresses, most significant byte first
 *   broadcast, secured   from the MAC header
 *   payloadAt            the 6LoWPAN dispatch byte
 *   fragment             true for the first fragment of a packet
 *   destinationId        the IPv6 destination's interface identifier, unless it is multicast
 *   senderRankAt         the rank in RPL's hop-by-hop option
 *   icmpAt               the RPL message
 *   kind                 "dis", "dio", "dao", "dao_ack" or "udp"
 */
function parseFrame(bytes) {
  const frame = { bytes: bytes };
  if (readMacHeader(frame)) readPacket(frame);
  return frame;
}

function readMacHeader(frame) {
  const bytes = frame.bytes;
  const control = bytes[0] | (bytes[1] << 8);
  const isData = (control & 7) === 1;
  frame.secured = Boolean(control & 0x08);
  if (!isData || frame.secured || control & 0x0200) return false; // 0x0200: information elements

  const sizes = [0, 0, 2, 8];
  const destinationSize = sizes[(control >> 10) & 3];
  const sourceSize = sizes[(control >> 14) & 3];
  if (!destinationSize || !sourceSize) return false;

  // 802.15.4-2015 needs one PAN identifier fewer between two long addresses.
  const is2015 = ((control >> 12) & 3) === 2;
  let panIds = control & 0x40 ? 1 : 2;
  if (is2015 && destinationSize === 8 && sourceSize === 8) panIds--;

  let at = is2015 && control & 0x0100 ? 2 : 3; // 0x0100: no sequence number
  if (panIds > 0) at += 2;
  frame.destination = bytes.slice(at, at + destinationSize).reverse();
  at += destinationSize + (panIds > 1 ? 2 : 0);
  frame.source = bytes.slice(at, at + sourceSize).reverse();
  frame.broadcast = sameBytes(frame.destination, [0xff, 0xff]);
  frame.payloadAt = at + sourceSize;
  return true;
}

function readPacket(frame) {
  const bytes = frame.bytes;
  let at = frame.payloadAt;
  if (bytes[at] >> 3 === 0x18) {
    frame.fragment = true;
    at += 4;
  }
  if (bytes[at] === 0x41) {
    if (bytes[at + 25] !== 0xff) frame.destinationId = bytes.slice(at + 33, at + 41);
    readInlineHeaders(frame, bytes[at + 7], at + 41);
  } else if (bytes[at] >> 5 === 3) {
    readCompressedHeader(frame, at);
  }
}

/** IPHC (RFC 6282, 3.1): two bytes say which fields follow, and how long each is. */
function readCompressedHeader(frame, start) {
  const bytes = frame.bytes;
  const first = bytes[start];
  const second = bytes[start + 1];
  const nextIsCompressed = first & 0x04;
  const sourceMode = (second >> 4) & 3;
  const destinationMode = second & 3;
  const unicastSizes = [16, 8, 2, 0];

  let at = start + 2 + (second >> 7) + [4, 3, 1, 0][(first >> 3) & 3];
  const next = nextIsCompressed ? undefined : bytes[at++];
  if ((first & 3) === 0) at++; // the hop limit
  const sourceIsUnspecified = second & 0x40 && sourceMode === 0;
  if (!sourceIsUnspecified) at += unicastSizes[sourceMode];

  if (second & 0x08) {
    at += second & 0x04 ? 6 : [16, 6, 4, 1][destinationMode];
  } else {
    const inline = bytes.slice(at, at + unicastSizes[destinationMode]);
    at += unicastSizes[destinationMode];
    if (inline.length >= 8) frame.destinationId = inline.slice(-8);
    else frame.destinationId = interfaceId(inline.length ? inline : frame.destination);
  }

  if (nextIsCompressed) readCompressedHeaders(frame, at);
  else readInlineHeaders(frame, next, at);
}

/** Next header compression (RFC 6282, 4). */
function readCompressedHeaders(frame, start) {
  const bytes = frame.bytes;
  const code = bytes[start];
  if (code >> 3 === 0x1e) frame.kind = "udp";
  if (code >> 4 !== 0x0e) return;

  const nextIsCompressed = code & 1;
  const body = start + (nextIsCompressed ? 2 : 3);
  const end = body + bytes[body - 1];
  if (((code >> 1) & 7) === 0) readHopByHop(frame, body, end);
  if (nextIsCompressed) readCompressedHeaders(frame, end);
  else readInlineHeaders(frame, bytes[start + 1], end);
}

function readInlineHeaders(frame, protocol, at) {
  const bytes = frame.bytes;
  if (protocol === NEXT_HEADER.udp) {
    frame.kind = "udp";
  } else if (protocol === NEXT_HEADER.icmp) {
    if (bytes[at] === RPL_ICMP_TYPE && at + RPL_SIZES[bytes[at + 1]] <= bytes.length) {
      frame.kind = RPL_KINDS[bytes[at + 1]];
      frame.icmpAt = at;
    }
  } else if (
    protocol === NEXT_HEADER.hopByHop ||
    protocol === NEXT_HEADER.routing ||
    protocol === NEXT_HEADER.destinationOptions
  ) {
    const end = at + 8 * (bytes[at + 1] + 1);
    if (protocol === NEXT_HEADER.hopByHop) readHopByHop(frame, at + 2, end);
    readInlineHeaders(frame, bytes[at], end);
  }
}

function readHopByHop(frame, start, end) {
  // The RPL option is type 0x63 in RFC 6553, and 0x23 since RFC 9008.
  const at = findOption(frame.bytes, start, end, [0x63, 0x23]);
  if (at !== undefined && frame.bytes[at - 1] >= 4) frame.senderRankAt = at + 2;
}

/** The body of the first complete type-length-value option of one of these types. */
function findOption(bytes, start, end, types) {
  const limit = Math.min(end, bytes.length);
  let at = start;
  while (at < limit) {
    const next = bytes[at] === 0 ? at + 1 : at + 2 + bytes[at + 1]; // type 0 pads one byte
    if (types.indexOf(bytes[at]) >= 0 && next <= limit) return at + 2;
    at = next;
  }
  return undefined;
}

/** The interface identifier of the node whose route a DAO announces. */
function daoTarget(frame) {
  const bytes = frame.bytes;
  const hasDodagId = bytes[frame.icmpAt + 5] & 0x40;
  const at = findOption(bytes, frame.icmpAt + (hasDodagId ? 24 : 8), bytes.length, [5]);
  return at === undefined ? [] : bytes.slice(at + 10, at + 18);
}

/** What a DIO's configuration option says, if it has one. */
function dioConfiguration(frame) {
  const bytes = frame.bytes;
  const at = findOption(bytes, frame.icmpAt + 28, bytes.length, [4]);
  if (at === undefined) return undefined;
  return {
    doublings: bytes[at + 1],
    interval_min: bytes[at + 2],
    redundancy: bytes[at + 3],
    objective: read16(bytes, at + 8),
  };
}

/** A field of a DIO or a DAO. */
function readField(frame, field) {
  const at = frame.icmpAt + FIELD_OFFSETS[field];
  return field === "rank" ? read16(frame.bytes, at) : frame.bytes[at];
}

/**
 * Set a field of a DIO or a DAO. The checksum is adjusted by the difference (RFC 1624), which
 * needs neither the elided addresses nor the packet's other fragments.
 */
function writeField(frame, field, value) {
  const bytes = frame.bytes;
  const offset = FIELD_OFFSETS[field];
  const wordAt = frame.icmpAt + offset - (offset % 2);
  const checksumAt = frame.icmpAt + 2;
  const removed = [checksumAt, checksumAt + 1, wordAt, wordAt + 1].map((at) => bytes[at] ^ 0xff);
  if (field === "rank") write16(bytes, wordAt, value);
  else bytes[frame.icmpAt + offset] = value;
  const sum = onesComplementSum(removed.concat(bytes.slice(wordAt, wordAt + 2)));
  write16(bytes, checksumAt, sum ^ 0xffff);
}

/** A multicast RPL message from the link-local address of a long link-layer `address`. */
function multicastFrame(panId, address, code, body) {
  const source = address.slice().reverse();
  const mac = [0x41, 0xd8, 0, panId & 0xff, panId >> 8, 0xff, 0xff].concat(source);
  const iphc = [0x7a, 0x3b, NEXT_HEADER.icmp, 0x1a]; // to ff02::1a, all RPL nodes
  const message = [RPL_ICMP_TYPE, code, 0, 0].concat(body);
  // The pseudo-header, less its words of zeros.
  const addresses = [0xfe, 0x80].concat(interfaceId(address), [0xff, 0x02, 0, 0x1a]);
  const covered = addresses.concat([0, message.length, 0, NEXT_HEADER.icmp], message);
  write16(message, 2, onesComplementSum(covered) ^ 0xffff);
  return parseFrame(mac.concat(iphc, message));
}

function disFrame(panId, address) {
  return multicastFrame(panId, address, RPL_KINDS.indexOf("dis"), [0, 0]);
}

/** A lollipop counter (RFC 6550, 7.2) some steps later: 127 and 255 are both followed by 0. */
function lollipopAfter(counter, steps) {
  const sum = counter + steps;
  return counter > 127 && sum <= 255 ? sum : sum % 128;
}

function lollipopIsNewer(counter, other) {
  const sequenceWindow = 16;
  if (counter > 127 && other <= 127) return 256 + other - counter > sequenceWindow;
  if (counter <= 127 && other > 127) return 256 + counter - other <= sequenceWindow;
  if (counter > 127) return counter > other;
  return counter !== other && ((counter - other) & 127) < 64;
}
