"""Campaigns against a shell loop, the job runner against joblib, and the effect page.

With --verdicts, it counts instead how often the page finds an effect, for attacks and for placebos.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from rplab.cli.common import print_table

ATTACKS = ["none", "hf", "dr", "vn"]
SEEDS = 4
CAMPAIGN = f"seeds = {SEEDS}\nsweep.attack = {ATTACKS}\n"
JOBS = 200
SHARED_BYTES = 20_000_000


def rplab(*words: object) -> None:
    command = [sys.executable, "-m", "rplab", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)


def cpu_seconds() -> float:
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(used.ru_utime + used.ru_stime for used in usage)


def timed(title: str, work: Callable[[], object]) -> tuple[str, str, str]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    work()
    return title, f"{time.perf_counter() - wall:.2f}", f"{cpu_seconds() - cpu:.2f}"


def shell_loop() -> None:
    for attack in ATTACKS:
        for seed in range(1, SEEDS + 1):
            rplab("simulate", "--attack", attack, "--seed", seed, "--out", f"loop/{attack}-{seed}")


def look_up(shared: np.ndarray, index: int) -> int:
    return int(shared[index])


def with_joblib(job: Callable[[int], int]) -> None:
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    Parallel(n_jobs=2)(delayed(job)(index) for index in range(JOBS))
    get_reusable_executor().shutdown()  # so that its workers' CPU time is counted


def timings() -> None:
    from rplab.experiments.parallel import map_jobs

    Path("sweep.toml").write_text(CAMPAIGN)
    rplab("simulate", "--attack", "hf", "--duration", 30, "--out", "warm")
    rplab("report", "warm")
    runs = len(ATTACKS) * SEEDS
    job = partial(look_up, np.ones(SHARED_BYTES, np.uint8))
    grid = f"{JOBS} jobs that share {SHARED_BYTES / 1e6:.0f} MB"
    commands = {
        "simulate, 25 nodes": "simulate --attack vn --out small",
        "simulate, 100 nodes": "simulate --attack vn --nodes 100 --out large",
        "report, 25 nodes": "report small",
        "report, 100 nodes": "report large",
        f"{runs} runs, campaign --jobs 1": "campaign sweep.toml --jobs 1 --out one",
        f"{runs} runs, campaign": "campaign sweep.toml --out all",
        "default campaign": "campaign --out default",
        "default campaign, all finished": "campaign --out default",
    }
    rows = [timed(title, partial(rplab, *words.split())) for title, words in commands.items()]
    rows += [
        timed(f"{runs} runs, a loop over simulate", shell_loop),
        timed(f"{grid}, rplab", lambda: map_jobs(job, range(JOBS), jobs=2)),
        timed(f"{grid}, joblib", lambda: with_joblib(job)),
    ]
    print_table(("Work", "Seconds", "CPU seconds"), rows)


def verdicts() -> None:
    """Use the second half of the default campaign: the thresholds were chosen on the first."""
    from rplab.experiments.campaigns.sources import plan_campaign
    from rplab.experiments.effects.analysis import measure_effect
    from rplab.experiments.effects.chance import placebo
    from rplab.experiments.effects.measures import Period
    from rplab.experiments.simulation import simulate

    tried: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for run in plan_campaign().runs:
        if run.scenario and run.scenario.attackers and int(run.name.rpartition("-")[2]) > 8:
            for scenario in (run.scenario, placebo(run.scenario, Period.of(run.scenario), 9)):
                folder = simulate(scenario, "run", force=True).folder
                tried[scenario.attack] += 1
                found[scenario.attack] += bool(measure_effect(folder).changed)
    rows = [(attack, tried[attack], found[attack]) for attack in sorted(tried)]
    print_table(("Attack", "Runs", "Had an effect"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", action="store_true")
    work = verdicts if parser.parse_args().verdicts else timings
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["RPLAB_CACHE"] = str(Path(scratch, "cache"))
        work()


if __name__ == "__main__":
    main()
