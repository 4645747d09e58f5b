"""An evaluation's report, drawn from its saved tables."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from rplab.errors import counted
from rplab.experiments.evaluation import figures
from rplab.experiments.evaluation.findings import findings
from rplab.experiments.evaluation.saved import LEVEL, Comparison, Evaluation
from rplab.experiments.spans import span
from rplab.extract.classes import BENIGN, UNNAMED
from rplab.extract.features import window_of
from rplab.reporting import Figure, Report, Section, Table, style

Block = str | Table | Figure

_SCORES = {"precision": "Precision", "recall": "Recall", "pr_auc": "PR-AUC", "roc_auc": "ROC-AUC"}
_MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "attackers_found": "Attackers flagged",
    "attackers_alerted": "Attackers alerted",
    "false_alerts_per_node_day": "False alerts a node-day",
}
_MOST_ROWS_DRAWN, _FEATURES_DRAWN = 24, 10


def draw(folder: Path) -> Report:
    """The report of the evaluation in `folder`."""
    saved = Evaluation(folder)
    sections = [Section("Scores", list(_scores(saved)))]
    if saved.totals.attack_windows.iloc[0]:
        sections += [
            Section("Curves and confusions", [_curves(saved), *_confusions(saved)]),
            Section("Features", list(_features(saved))),
        ]
    sections += [Section("In service", list(_service(saved))), Section("Data", list(_data(saved)))]
    return Report("Evaluation", list(findings(saved)), sections)


def _columns(saved: Evaluation, rows: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    shown = rows[list(titles)].rename(columns=titles)
    shown.insert(0, "Model", rows.model.map(saved.model_title))
    return shown


def _score_table(saved: Evaluation, rows: pd.DataFrame) -> pd.DataFrame:
    rate = saved.summary["asked"]["false_alarm_rate"]
    rows = rows.assign(span=[span(*pair) for pair in zip(rows.low, rows.high, strict=True)])
    titles = {"f1": "F1", "span": "95% interval", **_SCORES}
    return _columns(saved, rows, titles | {"recall_at_far": f"Recall at {100 * rate:g}%"})


def _dots(saved: Evaluation, name: str, caption: str, table: pd.DataFrame, axis: str) -> Figure:
    height = figures.dots_height(table)
    wide = style.TWO_COLUMNS, height - 0.17 * (table.series.nunique() - 1) * 0.7
    models = list(map(saved.model_title, saved.models))
    return Figure(name, caption, partial(figures.dots, table, axis, models), wide, height)


def _scores(saved: Evaluation) -> Iterator[Block]:
    method = "Intervals come from resampling the test runs." if saved.has_runs else ""
    yield Table(
        "models",
        "Each model on all test windows. The last column is the recall when at most that share of "
        f"the benign windows is flagged. {method}".strip(),
        _score_table(saved, saved.totals),
    )
    yield from _comparisons(saved, "comparisons", "each pair of models", saved.comparisons)
    by = ", ".join(saved.summary["asked"]["by"])
    for name, rows, names, heading in (
        ("attacks", saved.by_attack, saved.by_attack.attack.map(saved.title), "Attack"),
        ("groups", saved.by_group, saved.by_group.group, f"By {by}"),
    ):
        if rows.empty:
            continue
        what = "attack, on its runs and the benign ones" if name == "attacks" else by
        table = _score_table(saved, rows)
        if 1 < names.nunique() <= _MOST_ROWS_DRAWN:
            labels = names if name == "attacks" else by + " " + names
            points = rows.assign(name=labels, series=table.Model, value=rows.f1)
            yield _dots(saved, name, f"F1 by {what}, with 95% intervals.", points, "F1")
        table.insert(0, heading, names)
        yield Table(name, f"By {what}.", table.assign(Runs=rows.runs.astype(int)))


def _comparisons(
    saved: Evaluation, name: str, what: str, found: Sequence[Comparison]
) -> Iterator[Table]:
    rows = [
        {
            "Model": saved.model_title(one.first),
            "Against": saved.model_title(one.second),
            "F1 difference": one.difference,
            "95% interval": span(one.low, one.high, of_difference=True),
            "p": one.p,
            "Corrected p": one.corrected,
            "Verdict": ("higher" if one.difference > 0 else "lower")
            if one.is_clear
            else "no clear difference",
        }
        for one in found
    ]
    caption = (
        f"Paired tests of {what}: a permutation test that swaps the two within each test run, with "
        f"Holm's correction for {counted(len(rows), 'test')}. A verdict needs a corrected p below "
        f"{LEVEL}. The intervals aren't corrected."
    )
    formats = {"F1 difference": "+z.3f", "p": ".2g", "Corrected p": ".2g"}
    if rows:
        yield Table(name, caption, pd.DataFrame(rows), formats)


def _of_models(saved: Evaluation, name: str) -> pd.DataFrame:
    table = saved.table(name)
    table = table[table.model.isin(saved.models)]
    return table.assign(model=table.model.map(saved.model_title))


def _curves(saved: Evaluation) -> Figure:
    caption = "ROC and precision-recall curves on all test windows."
    drawn, legend = partial(figures.curves, _of_models(saved, "curves")), 0.17 * len(saved.models)
    return Figure("curves", caption, drawn, (style.TWO_COLUMNS, 2.8 + legend / 3), 4.4 + legend)


def _confusions(saved: Evaluation) -> Iterator[Figure]:
    tables = _of_models(saved, "confusion").groupby("model", sort=False)
    for number, (model, cells) in enumerate(tables, 1):
        counts = cells.pivot_table("windows", "attack", "verdict", "sum", fill_value=0)
        classes = sorted(counts.index, key=lambda name: name != BENIGN)
        verdicts = list(counts) if UNNAMED in counts else [*classes, *counts]
        verdicts = list(dict.fromkeys([BENIGN, *verdicts]))
        counts = counts.reindex(index=classes, columns=verdicts, fill_value=0)
        shares = 100 * counts.div(counts.sum(axis=1), axis=0)
        shares = shares.rename(index=saved.title, columns=saved.title)
        caption = f"{model}: the percentage of each class's windows that got each verdict."
        size = style.TWO_COLUMNS, 1.7 + 0.25 * len(classes)
        height = min(size[1], 4)
        yield Figure(
            f"confusion-{number}", caption, partial(figures.confusion, shares), size, height
        )


def _features(saved: Evaluation) -> Iterator[Block]:
    yield from _comparisons(saved, "ablations", "each model without a feature", saved.ablations)
    values = _of_models(saved, "importance").dropna()
    means = values.groupby(["method", "model", "feature"], sort=False).value.mean().reset_index()
    for method, axis, meaning in (
        ("permutation", "Fall in PR-AUC", "the fall in PR-AUC when it is shuffled"),
        ("shap", "Mean |SHAP|", "the boosters' own SHAP values, in log-odds"),
    ):
        own = means[means.method == method].rename(columns={"model": "series", "feature": "name"})
        if own.empty:
            continue
        top = own.groupby("name").value.max().nlargest(_FEATURES_DRAWN).index
        shown = own.set_index("name").loc[top].reset_index()
        caption = (
            f"The features that matter most, by {meaning}, on a balanced sample of the test "
            "windows. importance.csv has them all."
        )
        yield _dots(saved, method, caption, shown, axis)


def _service(saved: Evaluation) -> Iterator[Block]:
    totals = saved.totals
    if totals.false_alerts_per_node_day.notna().any():
        titles = {
            "attackers_found": "Attackers flagged",
            "delay_seconds": "Seconds to flag",
            "attackers_alerted": "Attackers alerted",
            "alert_delay_seconds": "Seconds to alert",
            "false_alerts_per_node_day": "False alerts a node-day",
        }
        formats = dict(zip(titles.values(), (".0%", ".0f", ".0%", ".0f", ".2f"), strict=True))
        caption = (
            "The attackers that have a flagged window, and those that rplab detect would raise an "
            "alert on, each with the median time from the attack's start. An alert is false if it "
            "covers no malicious window of its node."
        )
        yield Table("service", caption, _columns(saved, totals, titles), formats)
    if saved.networks > 1:
        spans = {m: [span(*saved.interval(m, model)) for model in saved.models] for m in _MEASURES}
        table = _columns(saved, totals.assign(**spans), _MEASURES)
        yield Table("intervals", "95% intervals of the other measures.", table)
    titles = {
        "kilobytes": "Size (kB)",
        "microseconds_per_window": "µs a window",
        "train_seconds": "Seconds to train",
    }
    costs = _columns(saved, totals.assign(kilobytes=totals.bytes / 1000), titles)
    formats = dict(zip(titles.values(), (",.1f", ".2f", ".1f"), strict=True))
    yield Table("costs", "Each model's size as it is saved, and its times.", costs, formats)


def _data(saved: Evaluation) -> Iterator[Block]:
    summary, asked = saved.summary, saved.summary["asked"]
    splits = saved.table("splits").query("seed == 0 and fold == 0")
    if summary["saved"]:
        how = "The saved model scores all the test data."
    elif asked["folds"]:
        how = f"Each window is tested once, in one of {summary['folds']} folds."
    else:
        trained = splits[splits.side == "train"]
        sizes = f"{counted(len(trained), 'recording')}, with {trained.rows.sum():,} windows"
        how = f"The models learn from {sizes}."
    yield (
        f"{how} A window of {window_of(asked['features'])} s has "
        f"{counted(summary['features'], 'feature')}, and is flagged from a score of 0.5 on. "
        f"Figures are means over {counted(asked['seeds'], 'seed')}. Runs of one topology and seed "
        "stay on one side, and are resampled as one. splits.csv and predictions.parquet "
        "give every row's side and score."
    )
    yield from summary["notes"]
