// Runs the script's attacker under Node.js, on a stand-in radio. Standard input is a JSON job:
//   actions  as in a plan, for node 8
//   steps    [time, "outgoing" or "incoming", a frame in hex]
//   busy     the radio is busy until this time
// and prints what happened, as [time, what, the frame in hex with its FCS].
const fs = require("fs");
const vm = require("vm");

for (const name of ["frames.js", "attacker.js"]) {
  vm.runInThisContext(fs.readFileSync(`${process.argv[2]}/${name}`, "utf8"));
}
const job = JSON.parse(fs.readFileSync(0, "utf8"));
const queue = [];
const happened = [];
let now = 0;
let seed = 1;
let sequence = 0;

const world = {
  now: () => now,
  at: (time, callback) => queue.push({ time, callback }),
  random: () => (seed = (seed * 48271) % 2147483647) / 2147483647,
  rootId: [2, 1, 0, 1, 0, 1, 0, 1],
};

function note(what, bytes) {
  happened.push([now, what, Buffer.from(bytes.concat(frameCheckSequence(bytes))).toString("hex")]);
}

function pass(direction, bytes, what) {
  attacker[direction](bytes);
  note(what, bytes);
}

const node = {
  address: [0, 8, 0, 8, 0, 8, 0, 8],
  panId: () => 0xabcd,
  isBusy: () => now < job.busy,
  isIdle: () => now >= job.busy,
  nextMacSequence: () => sequence++ & 0xff,
  transmit: (bytes) => pass("outgoing", bytes.slice(), "injected"),
  deliver: (bytes) => note("delivered", bytes),
};
const attacker = new Attacker(node, world, job.actions);
for (const [time, direction, hex] of job.steps) {
  world.at(time, () => pass(direction, [...Buffer.from(hex, "hex")], direction));
}
while (queue.length) {
  const next = queue.sort((a, b) => a.time - b.time).shift();
  now = next.time;
  next.callback();
}
console.log(JSON.stringify(happened));
