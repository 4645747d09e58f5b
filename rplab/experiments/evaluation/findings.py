"""What an evaluation found, in words. It leads with the first model named, not with the best."""

import math
from collections.abc import Iterator

import pandas as pd

from rplab.errors import counted, listed
from rplab.experiments.evaluation.measures import COUNTS
from rplab.experiments.evaluation.saved import LEVEL, Comparison, Evaluation
from rplab.experiments.models import failures_in_words
from rplab.experiments.spans import signed, span

_MOST_NAMED = 3


def findings(saved: Evaluation) -> Iterator[str]:
    """Failures first, then the scores, the comparisons, the weak spots and the service."""
    yield from failures_in_words(saved.summary["failures"])
    first = saved.totals.iloc[0]
    name = saved.model_title(first.model)
    tested = f"{first.windows:,.0f} test windows"
    tested += f" of {counted(int(first.runs), 'run')}" if saved.has_runs else ""
    if first.attack_windows:
        share = first.attack_windows / first.windows
        yield (
            f"{name} scores an F1 of {_f1(first)} on {tested}, with precision "
            f"{first.precision:.3f} and recall {first.recall:.3f}. "
            f'Always answering "attack" scores {2 * share / (1 + share):.3f}.'
        )
        yield from _comparisons(saved, first.model)
        yield from _weak_spots(saved, first.model)
    else:
        yield f"The {tested} hold no attack. {name} flags {first.false_alarm_rate:.3%} of them."
    yield from _service(saved, first)
    if not saved.has_runs:
        yield (
            "The test data doesn't tell its runs apart, so there are no intervals or tests. Rows "
            "of one run may be on both sides, which flatters every model. Add a column named run."
        )


def _f1(row: pd.Series) -> str:
    interval = span(row.low, row.high)
    return f"{row.f1:.3f}" + (f" (95% interval {interval})" if interval else "")


def _figures(one: Comparison) -> str:
    test = "" if math.isnan(one.corrected) else f", corrected p = {one.corrected:.2g}"
    return f"({signed(one.difference)}{test})"


def _comparisons(saved: Evaluation, model: str) -> Iterator[str]:
    clauses = []
    for one in (one for one in saved.comparisons if one.first == model):
        other = f"{saved.model_title(one.second)} {_figures(one)}"
        direction = "higher" if one.difference > 0 else "lower"
        clauses.append(
            f"{direction} than for {other}"
            if one.is_clear
            else f"not clearly different from {other}"
        )
    if clauses:
        yield f"Its F1 is {'; '.join(clauses)}."
    if own := [one for one in saved.ablations if one.second == model]:
        own.sort(key=lambda one: (not one.is_clear, -abs(one.difference)))
        named = [f"{saved.summary['ablations'][one.first][1]} {_figures(one)}" for one in own]
        clear = named[: sum(one.is_clear for one in own)]
        yield (
            f"Its F1 changes clearly without {listed(clear, _MOST_NAMED)}."
            if clear
            else f"No ablation changes its F1 clearly. It changes most without {named[0]}."
        )
    tests = min(filter(None, (len(saved.comparisons), len(saved.ablations))), default=0)
    if saved.networks and tests * 2 * 0.5**saved.networks >= LEVEL:
        yield f"No difference can be clear on only {counted(saved.networks, 'test network')}."


def _weak_spots(saved: Evaluation, model: str) -> Iterator[str]:
    attacks, groups = (rows[rows.model == model] for rows in (saved.by_attack, saved.by_group))
    if len(attacks) > 1:
        worst = attacks.loc[attacks.f1.idxmin()]
        yield f"Its weakest attack is {saved.title(worst.attack)}, at {_f1(worst)}."
    if unseen := [a for a in attacks.attack if a not in saved.summary["trained_attacks"]]:
        yield f"The training data has no {listed(list(map(saved.title, unseen)))}."
    if groups.f1.count() > 1:
        worst, best = groups.loc[groups.f1.idxmin()], groups.loc[groups.f1.idxmax()]
        yield (
            f"By {', '.join(saved.summary['asked']['by'])}, its F1 ranges from {worst.f1:.3f} at "
            f"{worst.group} to {best.f1:.3f} at {best.group}."
        )


def _service(saved: Evaluation, row: pd.Series) -> Iterator[str]:
    total = dict(zip(COUNTS, saved.counts(row.model).sum(axis=0).mean(axis=0), strict=True))
    if total["attackers"]:
        delay = f", a median of {row.alert_delay_seconds:.0f} s after the attack's start"
        named = f"{total['alerted']:g} of {counted(int(total['attackers']), 'attacker')}"
        yield f"Its alerts name {named}{delay if total['alerted'] else ''}."
    if total["node_days"]:
        yield (
            f"It raises {row.false_alerts_per_node_day:.2f} false alerts for each node and day: "
            f"{total['false_alerts']:g} in {total['node_days']:.1f} node-days."
        )
