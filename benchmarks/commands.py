"""Time every command on a small and a large input: as a program, in Python, and beside its peer.

    python benchmarks/commands.py [--quick] [--only COMMAND,...] [--cic FOLDER] [--unsw SMALL LARGE]

Figures are seconds of real time, with an empty cache. "CLI" and the peer are whole processes.
"Python" is the same work as a call in a running session. A peer is left out where it is missing:
Cooja needs CONTIKI_NG. The flow commands need files of the corrected CIC-IDS-2017 and of UNSW-NB15.
--quick times each thing once, and leaves out the longest jobs, and long ones in Python.
"""

import argparse
import multiprocessing
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import _inputs as inputs
import _jobs as jobs
from _jobs import Bench, Job
from _timing import RPLAB, Cost, call, empty_folder, median, process

import rplab
from rplab.cli import COMMANDS

SHARED_FLOWS = Path(__file__).resolve().parents[2] / "shared" / "flows"
UNSW = ("part1_head3400_noheader.csv.gz", "part1_slice_a.csv.gz")
LONG = 10
"""From so many seconds on, a program's start hardly counts, and Python takes about as long."""


def cost_of(work: Callable[[], Cost], model: Path | None, repeats: int) -> Cost:
    def once() -> Cost:
        if model:
            shutil.copytree(model, "model")
        return work()

    return median(once, repeats)


@cache
def as_program(words: tuple[object, ...], repeats: int, model: Path | None = None) -> Cost:
    return cost_of(partial(process, *words), model, repeats)


def in_python(job: Job, repeats: int) -> Cost:
    name = "extract_to" if job.command == "extract" else job.command.replace("-", "_")
    work = partial(getattr(rplab, name), *job.arguments, **job.options)
    return cost_of(partial(call, work), job.model, repeats)


def warm_up(run: Path) -> None:
    """Load the libraries and the kernels, as a session that has been in use has done."""
    for family in jobs.FAMILIES:
        rplab.DETECTORS[family]
    with empty_folder():
        rplab.detect(run, report="page")


def row(job: Job, session: ProcessPoolExecutor, quick: bool) -> str:
    repeats = 1 if quick else 3
    program = as_program(tuple(job.words()), repeats, job.model)
    times = [program.wall]
    if not quick or program.wall < LONG:
        times.append(session.submit(in_python, replace(job, peer=None), repeats).result().wall)
    cells = [f"`{job.command}`", job.input, *(f"{seconds:.2f}" for seconds in times), ""][:4]
    cells += [f"{program.cpu:.1f}", f"{program.megabytes:.0f}", "", ""]
    if job.peer:
        name, peer = job.peer[0], as_program(job.peer[1], repeats, None).wall
        cells[-2:] = f"{name}: {peer:.2f}", " / ".join(f"{peer / own:.1f}" for own in times)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", default=",".join(COMMANDS))
    parser.add_argument("--cic", type=Path, default=SHARED_FLOWS / "cic_improved")
    samples = [SHARED_FLOWS / "unsw49" / name for name in UNSW]
    parser.add_argument("--unsw", type=Path, nargs=2, default=samples)
    asked = parser.parse_args()
    if unknown := set(asked.only.split(",")) - set(COMMANDS):
        parser.error(f"there is no command {', '.join(unknown)}")
    flows = asked.cic.resolve(), [path.resolve() for path in asked.unsw]
    print("| Command | Input | CLI | Python | CPU | MB | Peer | Times the peer's speed |")
    print("|---|---|--:|--:|--:|--:|---|--:|")
    print(f"| `--help` | | {as_program((*RPLAB, '--help'), 3).wall:.2f} | | | | | |", flush=True)
    # Python's calls get a process of their own: a child's peak memory starts from its parent's.
    spawning = multiprocessing.get_context("spawn")
    with empty_folder() as folder, ProcessPoolExecutor(1, spawning) as session:
        bench = Bench(folder, asked.quick, *flows)
        session.submit(warm_up, inputs.run(folder, *jobs.CAPTURES[0])).result()
        for command in asked.only.split(","):
            job = None
            for job in getattr(jobs, command.replace("-", "_"))(bench):
                print(row(job, session, asked.quick), flush=True)
            if job is None:
                print(f"| `{command}` | skipped: name the data with --cic and --unsw | | | | | | |")


if __name__ == "__main__":
    main()
