// Benign events that look like attacks, on unmodified firmware.

var RETRY_DELAY = 2000;

/** Run `action` at the first moment from `time` on at which `isBlocked` is false. */
function whenFree(world, time, isBlocked, action) {
  world.at(time, () => {
    if (isBlocked()) whenFree(world, world.now() + RETRY_DELAY, isBlocked, action);
    else action();
  });
}

/** Arrange one node's late join and reboots. `onBoot` is called after each. */
function scheduleBoots(node, world, events, onBoot) {
  const snapshot = node.snapshot();
  if (events.some((event) => event.kind === "late_join")) node.switchOff();
  const boot = () => {
    node.boot(snapshot);
    onBoot();
  };
  events.forEach((event) => whenFree(world, event.time, () => node.isSending(), boot));
}

/**
 * Make the root start a global repair. `lastDio` returns the last DIO that it sent.
 *
 * Firmware has no input for this, but a root that hears of a newer version repairs to the one
 * after it. So the root is handed its own DIO with the next version, and its counter is set back by
 * one before it announces anything. The counter is the first byte of RPL's state that made that
 * step, whatever layout the firmware was built with.
 */
function scheduleGlobalRepair(root, world, time, lastDio) {
  const variable = STACK_STATE[root.stack()];
  const isBlocked = () => lastDio() === undefined || !root.isIdle();
  whenFree(world, time, isBlocked, () => {
    const own = lastDio();
    const version = readField(own, "version");
    const dio = multicastFrame(root.panId(), STRANGER, 1, own.bytes.slice(own.icmpAt + 4));
    writeField(dio, "version", lollipopAfter(version, 1));
    writeField(dio, "rank", INFINITE_RANK);
    const before = root.read(variable);
    root.deliver(dio.bytes);

    world.at(world.now() + 10 * RETRY_DELAY, () => {
      const state = root.read(variable);
      const skipped = lollipopAfter(version, 2);
      const steps = state.map((byte, at) => before[at] === version && byte === skipped);
      const at = steps.indexOf(true);
      if (at < 0) {
        // A reception overwrote the frame, or the root has moved on since its last DIO.
        scheduleGlobalRepair(root, world, world.now() + SECOND, lastDio);
      } else {
        state[at] = lollipopAfter(version, 1);
        root.memory.setByteArray(variable, signed(state));
      }
    });
  });
}
