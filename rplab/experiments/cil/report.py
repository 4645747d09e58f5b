"""The study's report, drawn from its saved results."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from rplab.experiments.cil import figures, intervals, optional_sections
from rplab.experiments.cil.findings import attack_title, findings
from rplab.experiments.cil.intervals import Estimate, Resampling
from rplab.experiments.cil.regimes import WITH_OPINION
from rplab.experiments.cil.saved import Saved, speed_up, spread_caption
from rplab.learn import metrics
from rplab.learn.detectors import CONTROL
from rplab.reporting import Figure, Report, Section, Table, mean_and_spread, style

_CELL = ["model", "attack"]


def draw(folder: Path) -> Report:
    """The report of a ``cil-eval`` folder."""
    saved = Saved(folder)
    sections = [
        *(section(saved) for section in (_new_attacks, _forgetting, _time, _service)),
        *optional_sections.sections(saved),
        Section("Data and method", list(_method(saved))),
    ]
    return Report("Learning new RPL attacks", list(findings(saved)), sections)


def _new_attacks(saved: Saved) -> Section:
    results = saved.with_control
    control = f"The {CONTROL} is one threshold on one feature for each attack. " * saved.has_control
    opinion = {"f1_r2_opinion": "R2+"} if saved.has_opinion else {}
    table = mean_and_spread(
        results, _CELL, {"f1_r1": "R1", "f1_r2": "R2", **opinion, "f1_r3": "R3"}
    )
    joined = "R2+ is R2 with the second opinion. " * saved.has_opinion
    means = results.groupby(_CELL, sort=False).mean(numeric_only=True).reset_index()
    table["Δ"], table["Gap"] = means.delta, means.gap
    table["Recovery %"] = list(map(metrics.recovery, means.f1_r1, means.f1_r2, means.f1_r3))
    table["Trivial"] = means.f1_trivial
    caption = (
        "Table I. F1 on an attack when trained on it alone (R1), when trained on the others (R2), "
        "and after updating that model with it (R3). Δ = R3 − R2, Gap = R1 − R3, and Recovery = "
        f"Δ / (R1 − R2), left empty where R1 − R2 ≤ {metrics.MIN_RECOVERABLE} or where it falls "
        f"outside {metrics.RECOVERY_RANGE[0]} to {metrics.RECOVERY_RANGE[1]}%. Trivial is the F1 "
        f'of always answering "attack". {joined}{control}{spread_caption(results)}'
    )
    formats = {"Δ": "+z.3f", "Gap": "+z.3f", "Recovery %": ".1f"}
    blocks: list[Table | Figure] = [Table("regimes", caption, table, formats)]
    for number, (attack, rows) in enumerate(results.groupby("attack", sort=False), 1):
        caption = f"Figure 2.{number}. The three regimes on {attack_title(attack)}. "
        caption += spread_caption(results)
        drawn, height = partial(figures.regimes, rows), 0.3 * rows.model.nunique()
        size = style.TWO_COLUMNS, 1 + height
        blocks.append(Figure(f"regimes-{number}", caption, drawn, size, 2 + 2 * height))
    columns = {"accuracy_r3": "Accuracy", "precision_r3": "Precision", "recall_r3": "Recall"}
    table = mean_and_spread(results, _CELL, columns | {"auc_r3": "AUC"})
    table["F1"] = means.f1_r3
    table["Trivial accuracy"], table["Trivial F1"] = means.accuracy_trivial, means.f1_trivial
    blocks.append(Table("updated", f"After the update (R3). {spread_caption(results)}", table))
    if saved.has_opinion:
        blocks.insert(1, _second_opinion(saved))
    if saved.resampling:
        blocks.append(_comparisons(means, saved.resampling))
    return Section("Learning a new attack", blocks)


def _second_opinion(saved: Saved) -> Table:
    results = saved.with_control
    columns = {"f1_r2": "R2", "f1_r2_opinion": "R2+"}
    table = mean_and_spread(results, _CELL, columns)
    if runs := saved.resampling:
        cells = zip(table.Model, table.Attack, strict=True)
        table["95% interval"] = [Estimate.of(runs.f1(*cell, WITH_OPINION)).span() for cell in cells]
    means = results.groupby(_CELL, sort=False).mean(numeric_only=True).reset_index()
    table["Precision"], table["Recall"] = means.precision_r2_opinion, means.recall_r2_opinion
    formats = {}
    for cost, title in (("benign_flagged", "Benign runs"), ("victims_flagged", "Attacked runs")):
        for regime, name in (("r2", "R2"), (WITH_OPINION, "R2+")):
            if (shares := means[f"{cost}_{regime}"]).notna().any():
                table[f"{title}, {name}"], formats[f"{title}, {name}"] = shares, ".3%"
    caption = (
        "An unseen attack, without the second opinion (R2) and with it (R2+). It flags a window "
        "that passes the bounds of the benign training traffic. The last columns are the cost: the "
        "share of the benign windows that are flagged, in runs without an attacker and in the "
        f"attack's runs, where they include the victims'. {spread_caption(results)}"
    )
    return Table("second-opinion", caption, table, formats)


def _comparisons(means: pd.DataFrame, runs: Resampling) -> Table:
    rows = []
    for model, attack in means[_CELL].itertuples(index=False):
        r3 = runs.f1(model, attack)
        control = Estimate.of(r3 - runs.f1(CONTROL, attack)).difference if model != CONTROL else ""
        retrained = Estimate.of(r3 - runs.f1(model, attack, "retrain")).difference
        own = Estimate.of(r3)
        rows.append((model, attack, own.mean, own.span(), control, retrained))
    columns = ["Model", "Attack", "R3", "95% interval", f"Against the {CONTROL}"]
    caption = (
        f"F1 after the update, against the control's and against retraining. {intervals.METHOD}"
    )
    return Table(
        "comparisons", caption, pd.DataFrame(rows, columns=[*columns, "Against retraining"])
    )


def _forgetting(saved: Saved) -> Section:
    results = saved.with_control
    columns = {
        "old_f1_before": "Old F1 before",
        "old_f1_after": "Old F1 after",
        "worst_forgetting": "Largest loss",
        "worst_precision_loss": "Of precision",
        "worst_recall_loss": "Of recall",
    }
    known = {name: title for name, title in columns.items() if name in results}
    table = mean_and_spread(results, _CELL, known)
    caption = (
        "The mean F1 on the old attacks around the update that learns this one, and the largest "
        f"loss on any one of them. A negative loss is a gain. {spread_caption(results)}"
    )
    if runs := saved.resampling:
        cells = zip(table.Model, table.Attack, strict=True)
        spans = [Estimate.of(runs.worst_loss(*cell)).span() for cell in cells]
        table.insert(table.columns.get_loc("Of precision"), "95% interval", spans)
    size = (style.TWO_COLUMNS, 0.4 + 1.7 * results.attack.nunique())
    figure = Figure(
        "forgetting",
        "Figure 3. Accuracy, precision, recall and F1 on the old attacks, before and after "
        "learning a new one. The inner ring is halfway up a scale that needn't start at 0.",
        partial(figures.forgetting, results),
        size,
    )
    return Section("Forgetting", [Table("forgetting", caption, table), figure])


def _time(saved: Saved) -> Section:
    results = saved.results
    columns = {"update_seconds": "Update, s", "retrain_seconds": "Retraining, s"}
    columns["microseconds_per_window"] = "Prediction, µs per window"
    table = mean_and_spread(results, ["model"], columns)
    formats = dict.fromkeys(columns.values(), ".2f")
    caption = (
        "An update against a new model trained on all attacks. Both include choosing rows and "
        "exemplars. Mean ± standard deviation over attacks and seeds. "
    )
    if saved.is_timed_alike:
        ratios = speed_up(results).groupby(results.model, sort=False)
        for title, statistic in (("Median speed-up", "median"), ("Least", "min"), ("Most", "max")):
            table[title], formats[title] = ratios.agg(statistic).to_numpy(), ".1f"
        caption += (
            "Both keep the same number of benign rows for each attack row. Speed-ups are in "
            "processor time, which other jobs disturb less than the clock."
        )
    else:
        caption += "The update kept fewer benign rows for each attack row, so the work is unequal."
    figure = Figure(
        "time",
        "Figure 4. The time of each update and each retraining.",
        partial(figures.timings, results),
        (style.TWO_COLUMNS, 1.1 + 0.4 * results.model.nunique()),
        1.1 + 0.3 * results.model.nunique(),
    )
    return Section("Update time", [Table("time", caption, table, formats), figure])


def _service(saved: Saved) -> Section:
    results = saved.with_control
    start = "the start of its attack" if saved.is_timed_alike else "its first malicious window"
    columns = {
        "benign_flagged": ("Benign windows flagged", ".3%"),
        "false_alarms_per_node_hour": ("False alarms per node-hour", ".2f"),
        "attackers_found": ("Attackers found", ".0%"),
        "seconds_to_detection": ("Seconds to detection", ".1f"),
        "named_correctly": ("Named correctly", ".1%"),
    }
    known = {name: title for name, (title, _) in columns.items() if results[name].notna().any()}
    if not known:
        return Section(
            "In service", ["Alarms and delays need runs or captures, and there are none."]
        )
    caption = (
        "After the update. False alarms are flagged windows in runs without an attacker. Detection "
        f"time is the median delay to an attacker's first flagged window, from {start}. "
        f"Naming is judged on the malicious windows that were flagged. {spread_caption(results)}"
    )
    table = mean_and_spread(results, _CELL, known)
    return Section("In service", [Table("service", caption, table, dict(columns.values()))])


def _method(saved: Saved) -> Iterator[str | Table]:
    results, summary, asked = saved.results, saved.summary, saved.summary["asked"]
    settings = "chosen on validation runs" if asked.get("tune") else "fixed beforehand"
    names = ", ".join(Path(path).name for path in asked["data"][:5]) or "the default campaign"
    more = len(asked["data"]) - 5
    caption = f"Rows by attack, read from {names}{f' and {more} more' if more > 0 else ''}."
    table = pd.DataFrame.from_dict(summary["data"], orient="index")
    table.columns = ["Runs or tables", "Rows", "Malicious rows"]
    formats = dict.fromkeys(table.columns, ",d")
    yield Table("data", caption, table.reset_index(names="Attack"), formats)
    yield from summary["notes"]
    if asked["paper_protocol"]:
        yield (
            "This is the protocol of the paper's own code: a 70/30 split by row that parts "
            "duplicates, node numbers among the features, rows scaled to unit length, a few "
            "shallow trees and a binary verdict."
        )
    elif summary["split_by_row"]:
        yield "Tables without runs are split by row, 70/30, with identical rows kept on one side."
    else:
        yield (
            "The split is by run: each seed tests on a third of the runs of every attack and of "
            "the benign runs, and three seeds test each run once. A window is one second of one "
            "node, and only an active attacker's windows are malicious."
        )
    strategies = results.groupby("strategy", sort=False).model.unique()
    updates = "; ".join(f"{', '.join(models)} by {name}" for name, models in strategies.items())
    yield (
        f"Features: {summary['features']}. Seeds: {asked['seeds']}. Models are "
        f"updated as follows, keeping at most {results.stored_rows.max():,} old rows: {updates}. "
        f"The threshold is 0.5, and the settings were {settings}. The findings speak of "
        f"{saved.headline}, whatever the other models score."
    )
    yield (
        'The experiments are those of "Adaptive Intrusion Detection for Evolving RPL IoT Attacks '
        'Using Incremental Learning", whose table and figure numbers this page keeps.'
    )
