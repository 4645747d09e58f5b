// A Cooja mote, handled through the variables that its firmware shares with the simulator.

var VarMemory = Java.type("org.contikios.cooja.mote.memory.VarMemory");
var RadioEvent = Java.type("org.contikios.cooja.interfaces.Radio$RadioEvent");

var CLEAR_CHANNEL_DBM = -95;
var NEVER = Math.pow(2, 52);

// The variable in which each stack keeps its DODAG. Its presence tells which one a mote runs.
var STACK_STATE = { "rpl-lite": "curr_instance", "rpl-classic": "instance_table" };

function unsigned(javaBytes) {
  return Java.from(javaBytes).map((byte) => byte & 0xff);
}

function signed(bytes) {
  return Java.to(bytes, "byte[]");
}

/** Made before the mote first runs. */
function Node(mote, world) {
  this.mote = mote;
  this.world = world;
  this.id = mote.getID();
  this.radio = mote.getInterfaces().getRadio();
  this.clock = mote.getInterfaces().getClock();
  this.memory = new VarMemory(mote.getMemory());
  const half = [this.id >> 8, this.id & 0xff];
  this.address = half.concat(half, half, half);
  this.strangerSequence = 0;
}

Node.prototype.stack = function () {
  const self = this;
  const found = Object.keys(STACK_STATE).filter((name) => self.has(STACK_STATE[name]));
  return found.length ? found[0] : null;
};

Node.prototype.mac = function () {
  return this.has("tsch_is_associated") ? "tsch" : "csma";
};

Node.prototype.has = function (variable) {
  return this.memory.variableExists(variable);
};

Node.prototype.read = function (variable) {
  return unsigned(this.memory.getByteArray(variable, this.memory.getVariableSize(variable)));
};

Node.prototype.panId = function () {
  return this.memory.getShortValueOf("mac_pan_id") & 0xffff;
};

/** Take a number from the MAC's own counter, so that its next frame doesn't look like a retry. */
Node.prototype.nextMacSequence = function () {
  const sequence = this.read("mac_dsn")[0];
  this.memory.setByteArray("mac_dsn", signed([sequence + 1]));
  return sequence;
};

Node.prototype.isSending = function () {
  return this.radio.isTransmitting() || this.memory.getIntValueOf("simOutSize") > 0;
};

Node.prototype.isBusy = function () {
  const isOff = this.world.now() + this.clock.getDrift() < 0;
  return (
    isOff ||
    this.isSending() ||
    this.radio.isReceiving() ||
    this.memory.getIntValueOf("simInSize") > 0 ||
    this.radio.getCurrentSignalStrength() > CLEAR_CHANNEL_DBM
  );
};

/** A stack that is in the middle of sending would take a delivered frame for its ACK. */
Node.prototype.isIdle = function () {
  return !this.isBusy() && this.memory.getIntValueOf("simProcessRunValue") === 0;
};

Node.prototype.transmit = function (bytes) {
  this.memory.setByteArray("simOutDataBuffer", signed(bytes));
  this.memory.setIntValueOf("simOutSize", bytes.length);
  this.mote.requestImmediateWakeup();
};

/** Hand the stack a stranger's frame that was never on the air. */
Node.prototype.deliver = function (bytes) {
  bytes[MAC_SEQUENCE_AT] = this.strangerSequence++ & 0xff; // or the MAC drops it as a duplicate
  this.memory.setByteArray("simInDataBuffer", signed(bytes));
  this.memory.setIntValueOf("simInSize", bytes.length);
  this.mote.requestImmediateWakeup();
};

/** Let `edit` change each received frame in place, before the stack reads it. */
Node.prototype.onReceive = function (edit) {
  const self = this;
  self.radio.getRadioEventTriggers().addTrigger("rplab", (event) => {
    if (event !== RadioEvent.RECEPTION_FINISHED) return;
    const size = self.memory.getIntValueOf("simInSize");
    if (size === 0) return;
    const bytes = unsigned(self.memory.getByteArray("simInDataBuffer", size));
    edit(bytes);
    self.memory.setByteArray("simInDataBuffer", signed(bytes));
  });
};

Node.prototype.sections = function () {
  return Java.from(this.mote.getMemory().getSections().values());
};

/** A copy of all the firmware's memory, its call stacks included. */
Node.prototype.snapshot = function () {
  const copy = (part) => part.getMemorySegment(part.getStartAddr(), part.getTotalSize());
  return this.sections().map(copy);
};

/** Cooja runs no mote whose clock is below zero. */
Node.prototype.switchOff = function () {
  this.clock.setDrift(-NEVER);
};

/** Start the firmware afresh, from a snapshot taken before it first ran. */
Node.prototype.boot = function (snapshot) {
  const self = this;
  self.sections().forEach((part, i) => part.setMemorySegment(part.getStartAddr(), snapshot[i]));
  // All motes of a run draw from one generator, which each boot seeds: don't replay its start.
  self.memory.setIntValueOf("simRandomSeed", Math.floor(0x10000 * self.world.random()));
  self.clock.setDrift(-self.world.now());
  self.mote.requestImmediateWakeup();
};
