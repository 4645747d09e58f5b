"""A run beside its benign twin: the same network, seed, events and engine, without attackers."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rplab.errors import RplabError
from rplab.experiments.effects.measures import compare
from rplab.experiments.effects.trace import Trace, read_trace
from rplab.experiments.engines import Engine
from rplab.experiments.simulation import cached_run, engine_record
from rplab.progress import Progress, quiet
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.attacks.actions import Drop
from rplab.simulations.runs import Run, load_run
from rplab.simulations.scenario import Attacker, Scenario


@dataclass(frozen=True)
class Effect:
    """What an attack did from `start` to `stop`. A run without one is taken as a whole."""

    name: str
    scenario: Scenario
    engine: str | None
    start: float
    stop: float
    attackers: list[int]
    trace: Trace
    benign: Trace | None
    comparison: pd.DataFrame | None
    """By measure: `benign`, `attacked`, whether the difference is `large`, and also steady."""
    caveats: list[str]

    @property
    def changed(self) -> list[str]:
        """The names of the measures that the attack changed. If none, it had no clear effect."""
        if self.comparison is None:
            return []
        return list(self.comparison.index[self.comparison["changed"]])


def measure_effect(
    run: str | Path, *, baseline: str | Path | None = None, progress: Progress = quiet
) -> Effect:
    """Compare a run folder with its benign twin, which is found in the cache or simulated.

    `baseline` names a benign run of the same network to compare with instead.
    """
    subject = load_run(run)
    scenario = subject.scenario
    record = engine_record(subject.folder)
    active = [attacker for attacker in scenario.attackers if attacker.start < scenario.duration]
    start = min((attacker.start for attacker in active), default=0.0)
    stop = min(max((a.stop for a in active), default=scenario.duration), scenario.duration)
    attackers = sorted({attacker.node for attacker in active})

    caveats: list[str] = []
    observed, twin = subject, None
    if baseline is not None:
        twin = _given_baseline(subject, load_run(baseline), caveats)
    elif active:
        observed, twin = _simulated_pair(subject, caveats, progress)
    if observed.scenario.sniffers:
        caveats.append("The figures count only what the sniffers heard.")

    trace = read_trace(observed, start, stop)
    benign = read_trace(twin, start, stop) if twin else None
    drops = any(map(_drops_data, active))
    return Effect(
        name=subject.name,
        scenario=scenario,
        engine=record["engine"]["name"] if record else None,
        start=start,
        stop=stop,
        attackers=attackers,
        trace=trace,
        benign=benign,
        comparison=compare(trace, benign, attackers, start, stop, drops=drops) if benign else None,
        caveats=caveats,
    )


def _drops_data(attacker: Attacker) -> bool:
    if attacker.actions is None and attacker.attack not in ATTACKS:
        return False
    return any(isinstance(a, Drop) and a.frame == "data_up" for a in attacker.radio_actions())


def _given_baseline(subject: Run, baseline: Run, caveats: list[str]) -> Run:
    ours, theirs = subject.scenario, baseline.scenario
    if not ours.attackers:
        raise RplabError(f"{subject.folder} has no attack, so it needs no baseline.")
    if theirs.attackers:
        raise RplabError(f"The baseline {baseline.folder} has attackers. Name a benign run.")
    for name in Scenario.model_fields:
        if name not in ("attackers", "seed") and getattr(ours, name) != getattr(theirs, name):
            raise RplabError(f"The baseline {baseline.folder} differs from the run in its {name}.")
    if ours.seed != theirs.seed:
        caveats.append("The baseline has another seed, so chance alone makes the two runs differ.")
    return baseline


def _simulated_pair(subject: Run, caveats: list[str], progress: Progress) -> tuple[Run, Run | None]:
    """Return the attacked run to measure and its twin, on the run's own engine if that can be."""
    advice = "Pass --baseline with a benign run of the same network for a like-for-like comparison."
    record = engine_record(subject.folder)
    reason = "The run doesn't record its engine."
    if record is not None:
        engine = Engine.choose(**record["engine"])
        try:
            engine.check(subject.scenario.benign())
            fingerprint = engine.fingerprint()
        except RplabError as error:
            reason = f"The {engine.name} engine can't be used here: {str(error).rstrip('.')}."
        else:
            if fingerprint != record["fingerprint"]:
                caveats.append(
                    "The engine has changed since this run was made, so its benign twin may differ "
                    "even before the attack. Simulate the run again to rule that out."
                )
            # Sniffers only listen, so the same run without them shows all that happened.
            whole = subject.scenario.model_copy(update={"sniffers": ()})
            if subject.scenario.sniffers:
                subject = cached_run(whole, engine, progress)
            return subject, cached_run(whole.benign(), engine, progress)
    try:
        twin = cached_run(subject.scenario.benign(), Engine(), progress)
    except RplabError as error:
        caveats.append(
            f"{reason} The embedded one can't stand in: {str(error).rstrip('.')}. {advice}"
        )
        return subject, None
    caveats.append(
        f"{reason} The benign run comes from the embedded engine, so chance and the engines "
        f"account for a part of each difference. {advice}"
    )
    return subject, twin
