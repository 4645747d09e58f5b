"""A run beside its benign twin: the same network, seed, events and engine, without attackers.

A run that isolates nodes is the defended one of three, and the attacked one is simulated too.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rplab.errors import RplabError
from rplab.experiments.effects import defence, energy
from rplab.experiments.effects.chance import chance_spread
from rplab.experiments.effects.measures import Period, compare, measure_period
from rplab.experiments.effects.trace import Trace, read_trace
from rplab.progress import Progress, quiet
from rplab.simulations.embedded.engine import EmbeddedEngine
from rplab.simulations.engines import Engine, choose_engine
from rplab.simulations.recording import cached_run
from rplab.simulations.runs import Run, engine_record, load_run
from rplab.simulations.scenario import Scenario

BENIGN, ATTACKED, DEFENDED = "benign", "attacked", "defended"
ADVICE = "Pass --baseline with a benign run of the same network to compare like with like."


@dataclass(frozen=True)
class Effect:
    """What the attack in `run` did during its `period`.

    `traces` and `energy` go by `BENIGN`, `ATTACKED` and `DEFENDED`, in that order. `ATTACKED` is
    always there: it is the run without isolation, even if it has no attacker.
    """

    run: Run
    engine: str | None
    period: Period
    traces: dict[str, Trace]
    energy: dict[str, pd.DataFrame]
    is_energy_recorded: bool
    values: pd.DataFrame
    """By measure: a column for each trace and, given a twin, `chance`, `large` and `changed`."""
    isolations: list[defence.Isolation]
    false_cost: defence.Cost | None
    caveats: list[str]

    @property
    def scenario(self) -> Scenario:
        """The run's."""
        return self.run.scenario

    @property
    def changed(self) -> list[str]:
        """The names of the measures that the attack changed. If none, it had no clear effect."""
        return list(self.values.index[self.values["changed"]]) if BENIGN in self.traces else []

    def title(self, which: str) -> str:
        """What a page calls one of the runs."""
        if which == ATTACKED and not self.period.attackers:
            return "Benign" if DEFENDED in self.traces else "This run"
        return which.capitalize()


def measure_effect(
    run: str | Path, *, baseline: str | Path | None = None, progress: Progress = quiet
) -> Effect:
    """Compare a run folder with its benign twin, which is found in the cache or simulated.

    `baseline` names a benign run of the same network to compare with instead.
    """
    subject = load_run(run)
    period, isolations = Period.of(subject.scenario), defence.judge_isolations(subject)
    runs, caveats = {ATTACKED: subject}, list[str]()
    if baseline is not None:
        runs[BENIGN] = load_run(baseline)
        caveats += _check_baseline(subject, runs[BENIGN], period)
    needs_twin = bool(period.attackers) and baseline is None
    engine = _own_engine(subject) if needs_twin or isolations else None
    if isinstance(engine, Engine):
        runs |= _repeats(subject, engine, needs_twin, baseline is None, progress)
        if subject in runs.values():
            caveats += _engine_changes(subject, engine, progress)
    elif engine and needs_twin:
        caveats.append(f"{engine}. {_add_embedded_twin(runs, progress)} {ADVICE}")
    same_start = not caveats
    if isinstance(engine, str) and isolations:
        caveats.append(f"{engine}. So the run can't be set against one without its isolations.")
    if runs[ATTACKED].scenario.sniffers:
        caveats.append("The figures count only what the sniffers heard.")

    runs = {which: runs[which] for which in (BENIGN, ATTACKED, DEFENDED) if which in runs}
    traces = {which: read_trace(one, period.attackers) for which, one in runs.items()}
    recorded = energy.is_recorded(runs.values())
    used = {which: energy.node_energy(runs[which], traces[which], recorded) for which in runs}
    values = pd.concat(
        [
            pd.DataFrame({which: measure_period(traces[which], period) for which in runs}),
            pd.DataFrame({w: energy.energy_measures(used[w], period.attackers) for w in runs}),
        ]
    )
    if BENIGN in runs:
        spread = chance_spread(subject, period, same_start=same_start, progress=progress)
        values = values.join(compare(values[ATTACKED], values[BENIGN], spread))
    cost = None
    if isinstance(engine, Engine) and DEFENDED in runs:
        cost = defence.false_cost(
            runs[DEFENDED].scenario,
            isolations,
            traces[DEFENDED],
            lambda scenario: read_trace(cached_run(scenario, engine, progress), period.attackers),
        )
    name = _engine_name(subject)
    return Effect(subject, name, period, traces, used, recorded, values, isolations, cost, caveats)


def without_sniffers(run: Run, progress: Progress = quiet) -> Run:
    """Sniffers only listen, so the same run without them shows all that happened.

    Where its engine can't be used, the run is returned as it is.
    """
    if not run.scenario.sniffers or isinstance(engine := _own_engine(run), str):
        return run
    return cached_run(run.scenario.model_copy(update={"sniffers": ()}), engine, progress)


def _engine_name(run: Run) -> str | None:
    record = engine_record(run.folder)
    return record["engine"]["name"] if record else None


def _check_baseline(subject: Run, baseline: Run, period: Period) -> list[str]:
    """Refuse one of another network, and say why the two may differ even before the attack."""
    ours, theirs = defence.without_isolation(subject.scenario), baseline.scenario
    if not period.attackers:
        raise RplabError(f"{subject.folder} has no attack, so it needs no baseline.")
    if theirs.attackers:
        raise RplabError(f"The baseline {baseline.folder} has attackers. Name a benign run.")
    for name in Scenario.model_fields:
        if name not in ("attackers", "seed") and getattr(ours, name) != getattr(theirs, name):
            raise RplabError(f"The baseline {baseline.folder} differs from the run in its {name}.")
    if ours.seed != theirs.seed or _engine_name(subject) != _engine_name(baseline):
        return ["The baseline has another seed or engine, so the runs differ from the start."]
    return []


def _own_engine(subject: Run) -> Engine | str:
    """Return the engine that made the run, or why it can't be used."""
    record = engine_record(subject.folder)
    if record is None:
        return "The run doesn't record its engine"
    try:
        engine = choose_engine(**record["engine"])
        engine.require_trusted()
        engine.check(subject.scenario.benign())
        engine.fingerprint()
    except RplabError as error:
        return f"Its own engine can't be used here: {str(error).rstrip('.')}"
    return engine


def _repeats(
    subject: Run, engine: Engine, needs_twin: bool, hear_all: bool, progress: Progress
) -> dict[str, Run]:
    """Return the runs to compare, from the cache or simulated."""
    subject = without_sniffers(subject, progress) if hear_all else subject
    runs, undefended = {ATTACKED: subject}, defence.without_isolation(subject.scenario)
    if defence.isolate_events(subject.scenario):
        runs = {ATTACKED: cached_run(undefended, engine, progress), DEFENDED: subject}
    if needs_twin:
        runs[BENIGN] = cached_run(undefended.benign(), engine, progress)
    return runs


def _engine_changes(subject: Run, engine: Engine, progress: Progress) -> list[str]:
    """Say if the engine might no longer make this run. The embedded one is quick enough to try."""
    record = engine_record(subject.folder) or {}
    if record["fingerprint"] == engine.fingerprint():
        return []
    if isinstance(engine, EmbeddedEngine):
        repeat = engine_record(cached_run(subject.scenario, engine, progress).folder) or {}
        if record["sha256"] == repeat["sha256"]:
            return []
    return [
        "The engine has changed since this run was made, so its benign twin may differ even "
        "before the attack. Simulate the run again to rule that out."
    ]


def _add_embedded_twin(runs: dict[str, Run], progress: Progress) -> str:
    """Let the embedded engine stand in, and say what came of that."""
    twin = defence.without_isolation(runs[ATTACKED].scenario).benign()
    try:
        runs[BENIGN] = cached_run(twin, choose_engine(), progress)
    except RplabError as error:
        return f"The embedded one can't stand in: {str(error).rstrip('.')}."
    return "The benign run comes from the embedded engine, so the runs differ from the start."
