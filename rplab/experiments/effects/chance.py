"""How far chance alone moves each measure.

Two runs of one seed drift apart after their first difference, however slight: on lossy links, one
extra frame can change the routes for good. So an attack is judged against placebos, in which its
node sends a few harmless frames instead. They always run on the embedded engine, which is quick.
"""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from rplab import forks
from rplab.experiments.effects.defence import without_isolation
from rplab.experiments.effects.measures import Period, measure_period
from rplab.experiments.effects.trace import read_trace
from rplab.experiments.parallel import map_jobs
from rplab.progress import Progress, start_stage
from rplab.reporting.figures import load_matplotlib
from rplab.simulations.attackers import Attacker
from rplab.simulations.attacks.actions import Inject
from rplab.simulations.embedded.engine import EmbeddedEngine
from rplab.simulations.runs import CAPTURE_FILE, Run
from rplab.simulations.scenario import Scenario

PLACEBOS = 8
PARALLEL_BYTES = 4_000_000
"""For a smaller capture, starting workers takes longer than they save."""


def placebo(scenario: Scenario, period: Period, copies: int) -> Scenario:
    """The scenario in which, instead of any attack, a node sends `copies` of its last DIO.

    Each number of copies shifts the later random draws in its own way. Under TSCH a broadcast
    delays nobody, and so shifts nothing: there it sends as many copies of its last packet too.
    """
    copied = [Inject(frame="dio")] + [Inject(frame="data")] * (scenario.mac == "tsch")
    repeat = Attacker(
        attack="placebo",
        node=period.attackers[0],
        start=period.start,
        stop=period.stop,
        actions=tuple(copied * copies),
    )
    return scenario.model_copy(update={"attackers": (repeat,)})


def chance_spread(
    run: Run, period: Period, *, same_start: bool, progress: Progress
) -> "pd.Series[float]":
    """Return each measure's standard deviation over placebo runs.

    The placebos get different seeds too, unless the runs to be compared had the `same_start`. So
    they do if they changed nothing at all, as when their node had no DIO to repeat.
    """
    spread = _spread(run, period, same_start, progress)
    return _spread(run, period, False, progress) if same_start and not spread.any() else spread


def _spread(run: Run, period: Period, same_start: bool, progress: Progress) -> "pd.Series[float]":
    scenario = without_isolation(run.scenario)
    events = tuple(event for event in scenario.events if event.time < period.stop)
    shortened: dict[str, object] = {"duration": period.stop, "events": events, "sniffers": ()}
    twins = [
        placebo(scenario, period, number + 1).model_copy(
            update=shortened | {"seed": scenario.seed if same_start else number}
        )
        for number in range(PLACEBOS)
    ]
    done = start_stage(progress, "Placebo runs", PLACEBOS)
    if run.capture.stat().st_size > PARALLEL_BYTES and not forks.is_parallel():
        return pd.DataFrame(map_jobs(partial(_measure, period, None), twins, done=done)).std()
    with tempfile.TemporaryDirectory(prefix="rplab-") as scratch:  # A fork may leave its own.
        rows = forks.share_out(partial(_measure, period, scratch), twins, done, load_matplotlib)
    return pd.DataFrame(rows).std()


def _measure(period: Period, folder: str | None, scenario: Scenario) -> "pd.Series[float]":
    with tempfile.TemporaryDirectory(prefix="rplab-", dir=folder) as scratch:
        run = Run(Path(scratch), Path(scratch, CAPTURE_FILE), scenario)
        EmbeddedEngine().run(scenario, run.folder)
        return measure_period(read_trace(run, period.attackers), period)
