"""How far chance alone moves each measure.

Two runs of one seed drift apart after their first difference, however slight: on lossy links, one
extra frame can change the routes for good. So an attack is judged against placebos, in which its
node sends a few harmless frames instead. They always run on the embedded engine, which is quick.
"""

import tempfile
from pathlib import Path

import pandas as pd

from rplab.experiments.effects.measures import Period, measure_period
from rplab.experiments.effects.trace import read_trace
from rplab.progress import Progress
from rplab.simulations.attacks.actions import Inject
from rplab.simulations.embedded import engine
from rplab.simulations.runs import CAPTURE_FILE, Run
from rplab.simulations.scenario import Attacker, Scenario

PLACEBOS = 8
STAGE = "Placebo runs"


def placebo(scenario: Scenario, period: Period, copies: int) -> Scenario:
    """The scenario in which, instead of any attack, a node sends `copies` of its last DIO.

    Each number of copies shifts the later random draws in its own way.
    """
    repeat = Attacker(
        attack="placebo",
        node=period.attackers[0],
        start=period.start,
        stop=period.stop,
        actions=(Inject(frame="dio"),) * copies,
    )
    return scenario.model_copy(update={"attackers": (repeat,)})


def chance_spread(
    scenario: Scenario, period: Period, *, same_start: bool, progress: Progress
) -> "pd.Series[float]":
    """Return each measure's standard deviation over placebo runs.

    Unless the runs to be compared had the `same_start`, the placebos get different seeds too.
    """
    events = tuple(event for event in scenario.events if event.time < period.stop)
    shortened = {"duration": period.stop, "events": events, "sniffers": (), "mac": "csma"}
    rows = []
    with tempfile.TemporaryDirectory(prefix="rplab-") as scratch:
        for number in range(PLACEBOS):
            progress(STAGE, number, PLACEBOS)
            seed = scenario.seed if same_start else number
            twin = placebo(scenario, period, number + 1).model_copy(
                update=shortened | {"seed": seed}
            )
            run = Run(Path(scratch), Path(scratch, CAPTURE_FILE), twin)
            engine.run(twin, run.capture)
            rows.append(measure_period(read_trace(run, period.start, period.stop), period))
    progress(STAGE, PLACEBOS, PLACEBOS)
    return pd.DataFrame(rows).std()
