// Carries out inject, rewrite and drop, as rplab.simulations.attacks.actions defines them.
// Nothing here depends on Cooja, or on any particular attack. Times are in microseconds.

var SECOND = 1000000;

// Node 4095, which no scenario has: the sender of frames that only one node receives.
var STRANGER = [0x0f, 0xff, 0x0f, 0xff, 0x0f, 0xff, 0x0f, 0xff];

/**
 * One node's attacks.
 *   node     address, panId(), isBusy(), isIdle(), nextMacSequence(),
 *            transmit(bytes), deliver(bytes)
 *   world    now(), at(time, callback), random(), rootId
 *   actions  each with the `start` and `stop` of its attack
 */
function Attacker(node, world, actions) {
  this.node = node;
  this.world = world;
  this.actions = actions;
  this.forget();
  const self = this;
  actions
    .filter((action) => action.action === "inject")
    .forEach((action) => world.at(action.start, () => self.inject(action)));
}

/** Lose what was gathered since boot. */
Attacker.prototype.forget = function () {
  this.originals = {}; // the stack's last DIO and DAO that can be copied
  this.newest = {}; // version and sequence
  this.injected = []; // the frame that is about to leave, so that it isn't taken for the stack's
};

Attacker.prototype.active = function (name) {
  const self = this;
  const now = self.world.now();
  return self.actions.filter(
    (action) => action.action === name && action.start <= now && now < action.stop
  );
};

Attacker.prototype.isOwnDao = function (frame) {
  return frame.kind === "dao" && sameBytes(daoTarget(frame), interfaceId(this.node.address));
};

Attacker.prototype.changed = function (value, change) {
  let base = change.to === "newest" ? this.newest[change.field] : change.to;
  if (base === null || base === undefined) base = value;
  if (change.field !== "rank") return lollipopAfter(base, change.add);
  return Math.min(INFINITE_RANK, Math.max(change.minimum, base + change.add));
};

Attacker.prototype.changeMessage = function (frame, changes) {
  const self = this;
  changes.forEach((change) => {
    writeField(frame, change.field, self.changed(readField(frame, change.field), change));
  });
};

/** No checksum but the frame's own covers the hop-by-hop option. */
Attacker.prototype.changeSenderRank = function (frame, changes) {
  const self = this;
  changes.forEach((change) => {
    const rank = read16(frame.bytes, frame.senderRankAt);
    write16(frame.bytes, frame.senderRankAt, self.changed(rank, change));
  });
};

/** Called for each frame that leaves the radio. Rewrites `bytes` in place. */
Attacker.prototype.outgoing = function (bytes) {
  const self = this;
  const frame = parseFrame(bytes);
  const isFiniteDio = frame.kind === "dio" && readField(frame, "rank") !== INFINITE_RANK;
  const isOwnDao = self.isOwnDao(frame);

  if (isOwnDao) self.newest.sequence = readField(frame, "sequence");
  const canBeCopied = (isOwnDao || (isFiniteDio && frame.broadcast)) && !frame.fragment;
  if (canBeCopied && !sameBytes(bytes, self.injected)) self.originals[frame.kind] = bytes.slice();
  self.injected = [];

  self.active("rewrite").forEach((action) => {
    if (action.frame === "data") {
      if (frame.senderRankAt !== undefined) self.changeSenderRank(frame, action.changes);
    } else if (action.frame === "dio" ? isFiniteDio : isOwnDao) {
      self.changeMessage(frame, action.changes);
    }
  });
};

/** Called for each frame that the radio received. Spoils `bytes` in place to drop it. */
Attacker.prototype.incoming = function (bytes) {
  const self = this;
  const frame = parseFrame(bytes);
  if (!frame.kind || !(frame.broadcast || sameBytes(frame.destination, self.node.address))) return;

  if (frame.kind === "dio") {
    const version = readField(frame, "version");
    const newest = self.newest.version;
    if (newest === undefined || lollipopIsNewer(version, newest)) self.newest.version = version;
  }

  let kind = frame.kind;
  if (kind === "udp") {
    kind = sameBytes(frame.destinationId || [], self.world.rootId) ? "data_up" : "data_down";
  }
  const isDropped = self.active("drop").some(
    (action) => action.frame === kind && self.world.random() < action.probability
  );
  // Dispatch 0 is "not a 6LoWPAN frame": the MAC acknowledges it, and the layer above discards it.
  if (isDropped) bytes[frame.payloadAt] = 0;
};

Attacker.prototype.inject = function (action) {
  const self = this;
  const world = self.world;
  const node = self.node;
  if (world.now() >= action.stop) return;
  const repeatAfter = (delay) => world.at(world.now() + delay, () => self.inject(action));

  const hasFrame = action.frame === "dis" || self.originals[action.frame] !== undefined;
  const isReady = action.to === "self" ? node.isIdle() : !node.isBusy();
  if (!hasFrame || !isReady) {
    repeatAfter(1000 + 7000 * world.random());
    return;
  }

  if (action.to === "self") {
    node.deliver(disFrame(node.panId(), STRANGER).bytes);
  } else {
    const frame =
      action.frame === "dis"
        ? disFrame(node.panId(), node.address)
        : parseFrame(self.originals[action.frame].slice());
    self.changeMessage(frame, action.changes);
    frame.bytes[MAC_SEQUENCE_AT] = node.nextMacSequence();
    self.injected = frame.bytes;
    node.transmit(frame.bytes);
  }
  if (action.rate) repeatAfter((SECOND / action.rate) * (0.75 + 0.5 * world.random()));
};
