"""What `commands.py` times: each command's inputs, its options and its peer."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import _inputs as inputs
from _timing import RPLAB

FIELDS = (
    "frame.time_epoch frame.len wpan.src64 wpan.dst64 wpan.dst16 wpan.frame_type wpan.seq_no "
    "wpan.ack_request ipv6.src ipv6.dst ipv6.hlim ipv6.opt.rpl.flag ipv6.opt.rpl.sender_rank "
    "ipv6.routing.segleft udp.checksum icmpv6.type icmpv6.code icmpv6.checksum icmpv6.rpl.dio.rank "
    "icmpv6.rpl.dio.version icmpv6.rpl.dio.dagid icmpv6.rpl.opt.config.min_hop_rank_inc "
    "icmpv6.rpl.dao.sequence icmpv6.rpl.opt.transit.pathlifetime"
)
"""What the `rpl` features are computed from. tshark only lists them."""
CAPTURES = ((25, 900), (100, 12_500))
"""Nodes and seconds. The second gives two million frames."""
RUNS = (16, 160)
FAMILIES = ("xgboost", "dnn", "gnn")
FORGED_ADDRESSES = 50_000

Peer = tuple[str, tuple[object, ...]] | None
"""Its name and its command."""


@dataclass(frozen=True)
class Job:
    """A command with its arguments and options, which its function takes alike."""

    command: str
    input: str
    arguments: tuple[object, ...] = ()
    options: dict[str, object] = field(default_factory=dict)
    peer: Peer = None
    model: Path | None = None
    """A model that the command changes. It works on a copy, named `model`."""

    def words(self) -> Iterator[object]:
        yield from (*RPLAB, self.command)
        for argument in self.arguments:
            yield from argument if isinstance(argument, list) else [argument]
        for name, value in self.options.items():
            yield from [f"--{name}"] if value is True else [f"--{name}", value]


@dataclass(frozen=True)
class Bench:
    """Where inputs are made. A `quick` bench leaves out the jobs that take longest."""

    folder: Path
    quick: bool
    cic: Path
    unsw: list[Path]

    @property
    def runs(self) -> tuple[int, ...]:
        return RUNS[:1] if self.quick else RUNS


def tshark(capture: Path, *options: str) -> Peer:
    options = options or ("-T", "fields", *(w for name in FIELDS.split() for w in ("-e", name)))
    return ("tshark", ("tshark", "-n", "-r", capture, *options)) if shutil.which("tshark") else None


def simulate(bench: Bench) -> Iterator[Job]:
    walking = ("100 nodes, a quarter moving", 100, (inputs.mobile(bench.folder),))
    for title, nodes, scenario in (("25 nodes", 25, ()), ("100 nodes", 100, ()), walking):
        job = Job("simulate", title, scenario, {"nodes": nodes, "seed": inputs.SEED})
        if "CONTIKI_NG" in os.environ and not bench.quick:
            cooja = ("--engine", "cooja")
            inputs.rplab(bench.folder, "firmware", "simulate", *cooja, "--duration", 1)  # Builds.
            job = replace(job, peer=("Cooja", (*job.words(), *cooja)))
        yield job
        if not scenario:
            options = job.options | {"attack": "vn", "respond": "shipped"}
            yield Job("simulate", f"{title}, `vn`, `--respond`", (), options)


def campaign(bench: Bench) -> Iterator[Job]:
    for count in RUNS:
        loop = (
            f"for a in {' '.join(inputs.ATTACKS)}; do "
            f"for s in {' '.join(map(str, inputs.seeds(count)))}; do "
            '"$@" simulate --topology random --attack $a --seed $s --out $a-$s || exit; done; done'
        )
        peer = "a loop over simulate", ("sh", "-c", loop, "sh", *RPLAB)
        sweep = inputs.sweep(bench.folder, count)
        yield Job("campaign", f"{count} runs", (sweep,), {}, peer if count in bench.runs else None)


def _captures(bench: Bench) -> Iterator[tuple[Path, str]]:
    for size in CAPTURES:
        yield inputs.capture(bench.folder, *size), inputs.frames_in(inputs.run(bench.folder, *size))


def extract(bench: Bench) -> Iterator[Job]:
    for capture, title in _captures(bench):
        for label, options in (
            ("to .parquet", {"out": "out.parquet"}),
            ("to .csv", {"out": "out.csv"}),
            ("`--frames`", {"out": "out.parquet", "frames": True}),
        ):
            yield Job("extract", f"{title}, {label}", (capture,), options, tshark(capture))


def inspect(bench: Bench) -> Iterator[Job]:
    forged = inputs.forged(bench.folder, FORGED_ADDRESSES), f"{FORGED_ADDRESSES:,} forged addresses"
    for capture, title in (*_captures(bench), forged):
        peer = tshark(capture, "-q", "-z", "conv,wpan", "-z", "io,phs")
        yield Job("inspect", title, (capture,), {"out": "page"}, None if bench.quick else peer)


def detect(bench: Bench) -> Iterator[Job]:
    for capture, title in _captures(bench):
        job = Job("detect", title, (capture,), {"out": "out.parquet"}, tshark(capture))
        yield job
        yield replace(job, input=f"{title}, `--report`", options={"report": "page"})
        for family in () if bench.quick else FAMILIES:
            model = inputs.model(bench.folder, RUNS[0], family)
            yield replace(job, input=f"{title}, {family}", arguments=(model, capture))


def discover(bench: Bench) -> Iterator[Job]:
    for capture, title in _captures(bench):
        yield Job("discover", title, (capture,), {"out": "out.csv"}, tshark(capture))


def evaluate(bench: Bench) -> Iterator[Job]:
    script = Path(__file__).resolve().with_name("evaluation.py")
    for count in bench.runs:
        train = inputs.runs(bench.folder, count)[0].parent
        sides = {"train": train, "test": inputs.test_runs(bench.folder, count)}
        peer = "training and scoring alone", (sys.executable, script, *sides.values(), "--alone")
        label = f"{count} runs and {count} others, xgboost, with its report"
        yield Job("evaluate", label, (), sides | {"models": "xgboost"}, peer)


def benchmark(bench: Bench) -> Iterator[Job]:
    for count in bench.runs:
        tasks = inputs.runs(bench.folder, count)[0].parent
        for family in FAMILIES[: 1 if bench.quick else 2]:
            options = {"by": "attack", "models": family, "strategies": "replay", "orders": 1}
            yield Job(
                "benchmark", f"{count} runs, {family}, `replay`, one order", (tasks,), options
            )


def cil_eval(bench: Bench) -> Iterator[Job]:
    for count in bench.runs:
        runs = inputs.runs(bench.folder, count)
        yield Job("cil-eval", f"{count} runs, one seed", (runs,), {"seeds": 1})


def _learners(bench: Bench) -> Iterator[tuple[int, str]]:
    if bench.quick:
        return iter([(RUNS[0], "xgboost"), (RUNS[0], "dnn"), (RUNS[1], "xgboost")])
    return ((count, family) for count in RUNS for family in FAMILIES)


def _training(bench: Bench, count: int, family: str) -> Job:
    options: dict[str, object] = {"model": family, "out": "model"}
    return Job("train", f"{count} runs, {family}", (inputs.runs(bench.folder, count),), options)


def train(bench: Bench) -> Iterator[Job]:
    return (_training(bench, *learner) for learner in _learners(bench))


def update(bench: Bench) -> Iterator[Job]:
    for count, family in (one for one in _learners(bench) if one[0] in bench.runs):
        peer = f"`train` on all {count}", (*_training(bench, count, family).words(),)
        new = inputs.runs(bench.folder, count, "dr")
        model = inputs.model(bench.folder, count, family)
        yield Job("update", f"{len(new)} runs, {family}", ("model", new), {}, peer, model)


def rollback(bench: Bench) -> Iterator[Job]:
    for count in bench.runs:
        model = inputs.model(bench.folder, count, "xgboost")
        yield Job("rollback", f"a model of {count} runs", ("model",), {"to": 1}, model=model)


def flows(bench: Bench) -> Iterator[Job]:
    sizes = (5_000, "csv"), (300_000, "parquet"), (300_000, "csv"), (1_000_000, "parquet")
    for rows, kind in sizes[: 2 if bench.quick else None] if bench.cic.exists() else ():
        path = inputs.flows(bench.folder, bench.cic, rows)
        code = f"import pandas, sys; pandas.read_csv(sys.argv[1]).to_{kind}('out.{kind}')"
        peer = "pandas", (sys.executable, "-c", code, path)
        yield Job("flows", f"{rows:,} flows, to .{kind}", (path,), {"out": f"out.{kind}"}, peer)


def _flow_study(bench: Bench, command: str, names: tuple[str, str], method: str) -> Iterator[Job]:
    sizes = list(zip((5_000, 50_000), bench.unsw, strict=True))
    for rows, second in sizes[: 1 if bench.quick else None]:
        if bench.cic.exists() and second.exists():
            first = inputs.flows(bench.folder, bench.cic, rows)
            options = dict(zip(names, (first, second), strict=True)) | {"methods": method}
            label = f"{rows:,} CIC flows, `{method}`, one seed"
            yield Job(command, label, (), options | {"seeds": 1})


def gnn_eval(bench: Bench) -> Iterator[Job]:
    return _flow_study(bench, "gnn-eval", ("cic", "unsw"), "el-gnn")


def transfer_eval(bench: Bench) -> Iterator[Job]:
    return _flow_study(bench, "transfer-eval", ("source", "target"), "ttl-ids")


def report(bench: Bench) -> Iterator[Job]:
    folder, page = bench.folder, {"out": "page"}
    for nodes in (25, 100):
        yield Job("report", f"a run of {nodes} nodes", (inputs.run(folder, nodes, 900),), page)
    for count in bench.runs:
        yield Job(
            "report", f"a campaign of {count} runs", (inputs.runs(folder, count)[0].parent,), page
        )
    if not bench.quick:
        study = inputs.rplab(
            folder, "study", "cil-eval", *inputs.runs(folder, RUNS[0]), "--seeds", 1
        )
        yield Job("report", "a `cil-eval`", (study,), page)


def doctor(bench: Bench) -> Iterator[Job]:
    yield Job("doctor", "")
