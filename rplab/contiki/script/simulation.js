// Runs a plan (rplab.contiki.plan) inside Cooja: writes the capture and the mote log, starts the
// attackers and events, and reports on standard output. `sim`, `YIELD`, `SHUTDOWN` and
// `SEMAPHORE_SIM` are Cooja's.
//
// These files run on Nashorn, which has only part of ES6: no classes, spread or destructuring, and
// no `this` in arrow functions, hence `self`.

var TimeEvent = Java.extend(Java.type("org.contikios.cooja.TimeEvent"));
var LogListener = Java.extend(Java.type("org.contikios.cooja.SimEventCentral$LogOutputListener"));
var Files = java.nio.file.Files;
var PROGRESS_REPORTS = 200;

function report(message) {
  java.lang.System.out.println("rplab: " + JSON.stringify(message));
}

/** rplab sends one byte and keeps standard input open: if it is killed, Cooja ends too. */
function endWithRplab() {
  const watcher = new java.lang.Thread(() => {
    const input = java.lang.System.in;
    if (input.read() >= 0 && input.read() < 0) java.lang.Runtime.getRuntime().halt(1);
  });
  watcher.setDaemon(true);
  watcher.start();
}

/** A big-endian pcap file of link type 195, 802.15.4 with its FCS. */
function Capture(path) {
  const file = new java.io.DataOutputStream(
    new java.io.BufferedOutputStream(Files.newOutputStream(path), 1 << 16)
  );
  [0xa1b2c3d4 | 0, 0x00020004, 0, 0, 0xffff, 195].forEach((word) => file.writeInt(word));
  this.file = file;
}

Capture.prototype.write = function (now, data) {
  this.file.writeInt(Math.floor(now / SECOND));
  this.file.writeInt(now % SECOND);
  this.file.writeInt(data.length);
  this.file.writeInt(data.length);
  this.file.write(data, 0, data.length);
};

function Simulation(folder) {
  this.plan = JSON.parse(Files.readString(folder.resolve("plan.json")));
  this.capture = new Capture(folder.resolve(this.plan.capture));
  this.moteLog = Files.newBufferedWriter(folder.resolve(this.plan.mote_log));
  this.nodes = {};
  this.attackers = {};
  this.rootDio = undefined;
  this.knowsFirmware = false;

  // Attacks draw from their own generator, so a run is its benign twin until the first one starts.
  const generator = new java.util.Random(java.lang.Long.parseLong(this.plan.seed));
  this.world = {
    now: () => Number(sim.getSimulationTime()),
    at: (when, action) => sim.scheduleEvent(new TimeEvent({ execute: action }), Math.round(when)),
    random: () => generator.nextDouble(),
  };
}

Simulation.prototype.start = function () {
  const self = this;
  const plan = self.plan;
  const world = self.world;
  Java.from(sim.getMotes()).forEach((mote) => (self.nodes[mote.getID()] = new Node(mote, world)));
  const root = self.nodes[plan.root];
  world.rootId = interfaceId(root.address);

  // Cooja links the firmware under a new name for every run, and would leave each copy behind.
  Java.from(sim.getMoteTypes()).forEach((type) => type.getContikiFirmwareFile().delete());
  report({
    started: {
      cooja: Java.type("org.contikios.cooja.Cooja").VERSION,
      java: java.lang.System.getProperty("java.version"),
    },
  });
  Object.keys(self.nodes).forEach((number) => {
    const node = self.nodes[number];
    const size = node.read("linkaddr_node_addr").length;
    report({ mote: { node: node.id, stack: node.stack(), mac: node.mac(), address_size: size } });
  });

  plan.attackers.forEach((entry) => {
    const attacker = new Attacker(self.nodes[entry.node], world, entry.actions);
    attacker.node.onReceive((bytes) => attacker.incoming(bytes));
    self.attackers[entry.node] = attacker;
  });
  plan.boots.forEach((entry) => {
    scheduleBoots(self.nodes[entry.node], world, entry.events, () => {
      if (self.attackers[entry.node]) self.attackers[entry.node].forget();
    });
  });
  const lastDio = () => self.rootDio;
  plan.global_repairs.forEach((when) => scheduleGlobalRepair(root, world, when, lastDio));

  const newLogOutput = (line) => {
    self.moteLog.write(line.getTime() + "\t" + line.getMote().getID() + "\t" + line.msg + "\n");
  };
  sim.getEventCentral().addLogOutputListener(new LogListener({ newLogOutput: newLogOutput }));

  const medium = sim.getRadioMedium();
  medium.getRadioTransmissionTriggers().addTrigger("rplab", (event) => {
    if (event !== RadioEvent.TRANSMISSION_STARTED) return;
    const connections = medium.getActiveConnections();
    self.transmitted(connections[connections.length - 1].getSource());
  });

  for (let step = 0; step < PROGRESS_REPORTS; step++) {
    const when = (plan.duration * step) / PROGRESS_REPORTS;
    world.at(when, () => report({ progress: world.now() / SECOND }));
  }
  world.at(plan.duration, () => self.finish());
};

/** A frame has started. Receivers get this very array later, so changes to it go on the air. */
Simulation.prototype.transmitted = function (radio) {
  const sender = radio.getMote().getID();
  const data = radio.getLastPacketTransmitted().getPacketData();
  const watchesRoot = sender === this.plan.root && this.plan.global_repairs.length > 0;
  if (watchesRoot || !this.knowsFirmware) this.inspect(sender, unsigned(data).slice(0, -2));

  const attacker = this.attackers[sender];
  if (attacker) {
    const bytes = unsigned(data).slice(0, -2);
    attacker.outgoing(bytes);
    const frame = signed(bytes.concat(frameCheckSequence(bytes)));
    java.lang.System.arraycopy(frame, 0, data, 0, data.length);
  }
  if (this.plan.captured[sender - 1]) this.capture.write(this.world.now(), data);
};

/** The first DIO shows who the root is, and how its firmware was configured. */
Simulation.prototype.inspect = function (sender, bytes) {
  const frame = parseFrame(bytes);
  if (frame.kind === "dio" && sender === this.plan.root) this.rootDio = frame;
  if (this.knowsFirmware) return;
  if (frame.kind === "dio") {
    report({ dio: { node: sender, configuration: dioConfiguration(frame) || null } });
  } else if (frame.secured) {
    report({ secured: true });
  }
  this.knowsFirmware = frame.kind === "dio" || frame.secured;
};

Simulation.prototype.finish = function () {
  this.capture.file.close();
  this.moteLog.close();
  report({ finished: true });
  sim.stopSimulation();
};

/** The entry point, on Cooja's script thread. All the work is done on the simulation's thread. */
function simulate(folder) {
  endWithRplab();
  sim.invokeSimulationThread(() => {
    if (!sim.getRadioMedium().getRadioTransmissionTriggers) {
      throw new Error("this Cooja is too old for rplab: use that of Contiki-NG 5.0 or later");
    }
    new Simulation(java.nio.file.Path.of(folder)).start();
  });
  // Cooja waits for this thread after each line that a mote prints, which on a busy computer takes
  // longer than the simulation. Give it leave to go on, once and for all.
  SEMAPHORE_SIM.release(1 << 30);
  while (!SHUTDOWN) java.lang.Thread.sleep(100);
  YIELD(); // ends the script
}
