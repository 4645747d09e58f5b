"""A run's page and summary: did the attack work, what did it do, and did a defence help?"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rplab.experiments.effects import defence, energy, figures
from rplab.experiments.effects.analysis import ATTACKED, BENIGN, DEFENDED, Effect, measure_effect
from rplab.experiments.effects.chance import PLACEBOS
from rplab.experiments.effects.findings import findings, recovered
from rplab.experiments.effects.measures import DEVIATIONS, ENERGY, MEASURES, METHOD
from rplab.experiments.effects.trace import CONTROL
from rplab.experiments.simulation import describe
from rplab.progress import Progress, quiet
from rplab.reporting import Report, Section, Table, page_folder, write_report
from rplab.simulations.runs import load_run
from rplab.simulations.scenario import ROOT

SUMMARY_FILE = "effect.json"
FORMAT = 1

TARGETS = {
    "attacker": "an attacker's",
    "invented": "invented by an attacker",
    "impersonated": "an honest node's, forged by an attacker",
    "false": "false alert: no attacker had acted under it",
}
VERDICTS = (
    "Runs of one seed drift apart by chance once anything differs. To see how far, the embedded "
    f"engine ran {PLACEBOS} placebos, in which the attacker only repeats its last DIO a few times. "
    f"“Chance” is {DEVIATIONS} standard deviations over these. A change is clear if it is beyond "
    "that and large enough to matter; one that is large but within chance is uncertain. "
    "This is one pair of runs: for a figure to publish, repeat it over seeds with a campaign."
)


def report_run(
    run: str | Path,
    out: str | Path | None = None,
    *,
    baseline: str | Path | None = None,
    force: bool = False,
    progress: Progress = quiet,
) -> Report:
    """Write a run's report.html, effect.json, figures and tables, and return the report.

    Args:
        run: A run folder.
        out: Where to write; by default into the run folder.
        baseline: A benign run of the same network, to compare with instead of a simulated one.
        force: Replace files that rplab didn't write, or that were edited since.
        progress: Told how far the benign run's simulation is.
    """
    with page_folder(load_run(run).folder, out, force) as staged:
        effect = measure_effect(run, baseline=baseline, progress=progress)
        report = draw(effect)
        text = json.dumps(_summary(effect, report), indent=2, allow_nan=False)
        (staged / SUMMARY_FILE).write_text(text + "\n", encoding="utf-8")
        write_report(report, staged)
    return report


def draw(effect: Effect) -> Report:
    """Lay out the page."""
    engine = f" Simulated by the {effect.engine} engine." if effect.engine else ""
    opening = [*findings(effect), describe(effect.scenario) + engine, *effect.caveats]
    method = [METHOD, energy.RECORDED if effect.is_energy_recorded else energy.ESTIMATED]
    sections = [
        Section("Effect" if effect.period.attackers else "Summary", [_main_table(effect)]),
        Section("Attackers", _attacker_table(effect)),
        Section("Isolations", _isolation_table(effect)),
        Section("Routes", [figures.dodag_figure(effect)]),
        Section("Timeline", [figures.timeline_figure(effect)]),
        Section("Radio time and energy", [figures.radio_figure(effect), _node_table(effect)]),
        Section("How this is measured", method + [VERDICTS] * (BENIGN in effect.traces)),
    ]
    return Report(f"Run {effect.run.name}", opening, [one for one in sections if one.blocks])


def _main_table(effect: Effect) -> Table:
    parts = {name: name.upper().replace("_", "-") for name in CONTROL}
    parts["own_control"] = "an attacker's own"
    lines = []
    for what in MEASURES:
        lines.append(what)
        if what.name == "control":
            lines += [replace(what, name=name, title=f"of which {parts[name]}") for name in parts]
    if not effect.period.attackers:
        lines = [one for one in lines if one.name not in ("own_control", "captured", "swallowed")]
    lines += [what for what in ENERGY if pd.notna(effect.values[ATTACKED][what.name])]
    rows = []
    for what in lines:
        row = effect.values.loc[what.name]
        cells = {effect.title(which): what.show(row[which]) for which in effect.traces}
        if BENIGN in effect.traces:
            cells |= {
                "Difference": what.show(row[ATTACKED] - row[BENIGN], "+z"),
                "Chance (±)": "" if what in ENERGY else what.show(row["chance"]),
                "Change": "clear" if row["changed"] else "uncertain" if row["large"] else "",
            }
        rows.append({"Measure": what.title} | cells)
    caption = f"The network {effect.period}. Energy covers the whole run."
    if len(effect.traces) == 3:
        caption += " The difference is that of the attacked run from the benign one."
    return Table("effect-summary", caption, pd.DataFrame(rows))


def _attacker_table(effect: Effect) -> list[Table]:
    rows = [
        (
            record.node,
            record.attack,
            "unknown" if record.acts is None else f"{record.acts:,}",
            "yes" if record.heard else "no",
        )
        for record in (effect.run.truth.attackers if effect.run.truth else ())
    ]
    caption = "What each attacker did: an act is a frame that it sent, changed or dropped."
    table = pd.DataFrame(rows, columns=["Node", "Attack", "Acts", "Heard by a sniffer"])
    return [Table("effect-attackers", caption, table)] if rows else []


def _isolation_table(effect: Effect) -> list[Table]:
    rows = [(one.time, one.node, TARGETS[one.target]) for one in effect.isolations]
    table = pd.DataFrame(rows, columns=["Time (s)", "Node", "Its address was"])
    caption = "The addresses that the other nodes ignored, each from its time on."
    return [Table("effect-isolations", caption, table, {"Time (s)": "g"})] if rows else []


def _node_table(effect: Effect) -> Table:
    nodes, period = np.arange(1, effect.scenario.nodes + 1), effect.period
    attacker = np.isin(nodes, period.attackers)
    roles = np.select([nodes == ROOT, attacker], ["root", "attacker"], "")
    columns: dict[str, Any] = {"Node": nodes, "Role": roles}
    formats = {}
    for which in (ATTACKED, BENIGN, DEFENDED):
        if which not in effect.traces:
            continue
        suffix, used = "" if which == ATTACKED else f", {which}", effect.energy[which]
        delivered = effect.traces[which].delivered(period.start, period.stop)[1:]
        shown = {
            "Delivered": (np.where(roles == "", delivered, np.nan), ",.0f"),
            "Sending (s)": (used["transmit_s"], ".2f"),
            "Power (mW)": (used["milliwatts"], ".3f"),
            "Battery (days)": (used["battery_days"], ",.2f"),
        }
        for title, (values, spec) in shown.items():
            if not np.isnan(values).all():
                columns[title + suffix], formats[title + suffix] = np.asarray(values), spec
    caption = f"Each node's packets {period}, and its energy over the whole run."
    return Table("effect-nodes", caption, pd.DataFrame(columns), formats)


def _summary(effect: Effect, report: Report) -> dict[str, Any]:
    truth = effect.run.truth
    summary = {
        "format": FORMAT,
        "attack": effect.scenario.attack,
        "attackers": effect.period.attackers,
        "conduct": truth and [record.model_dump() for record in truth.attackers],
        "engine": effect.engine,
        "start": effect.period.start,
        "stop": effect.period.stop,
        "had_effect": bool(effect.changed) if BENIGN in effect.traces else None,
        "findings": report.findings,
        "measures": json.loads(effect.values.to_json(orient="index")),
    }
    if DEFENDED in effect.traces:
        cut_off = defence.cut_off(effect.scenario, effect.period.attackers)
        summary["defence"] = {
            "isolations": [asdict(one) for one in effect.isolations],
            "recovered": recovered(effect),
            "cut_off": cut_off,
            "recovered_with_another_route": recovered(effect, cut_off),
            "false_alerts": effect.false_cost and asdict(effect.false_cost),
        }
    return summary
