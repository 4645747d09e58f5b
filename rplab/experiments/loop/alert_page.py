"""The page of ``detect --report``: the DODAG with the suspects, a timeline, and the evidence."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from rplab.detection.alerts import Alert
from rplab.detection.overview import Overview, Overviews
from rplab.detection.store import Model
from rplab.detection.visibility import SEES_ONLY
from rplab.detection.wording import alert_columns, elapsed_end, suspect
from rplab.errors import counted
from rplab.experiments.loop import alert_figures
from rplab.extract.classes import UNKNOWN
from rplab.extract.features import describe
from rplab.reporting import Figure, Report, Section, Table
from rplab.simulations.attacks import ATTACKS

MOST_ALERTS, MOST_FIGURES, MOST_FINDINGS, MOST_NOTES = 200, 10, 8, 50
_RARE = 0.99


def alert_page(
    summary: str,
    alerts: Sequence[Alert] | None,
    gathered: Overviews,
    notes: Sequence[str],
) -> Report:
    """Lay out what was found."""
    overviews, models = gathered.kept, gathered.models
    found, sections = alerts or [], []
    listed = found[:MOST_ALERTS]
    if listed:
        table = pd.DataFrame({"Alert": [alert.id for alert in listed], **alert_columns(listed)})
        caption = "Times count from the beginning of the capture."
        if len(found) > len(listed):
            caption += f" These are the first {MOST_ALERTS}: --alerts FILE lists them all."
        sections.append(Section("Alerts", [Table("alerts", caption, table)]))
    for number, overview in enumerate(overviews, 1):
        own, suffix = [a for a in found if a.run == overview.run], f"-{number}" * (number > 1)
        tree: str | Figure = "It shows no node's parent, so there is no DODAG to draw."
        if overview.parents:
            tree = alert_figures.dodag(f"dodag{suffix}", overview.parents, own)
        timeline = alert_figures.timeline(f"timeline{suffix}", overview, own)
        sections.append(Section(f"DODAG and timeline of {overview.run}", [tree, timeline]))
    if listed:
        sections.append(Section("Evidence", list(_evidence(listed, overviews, models))))
    blind = [note for note in notes if SEES_ONLY in note]
    if rest := [note for note in notes if note not in blind[:1]]:
        sections.append(Section("Notes on the input", rest[:MOST_NOTES]))
    names = {overview.run for overview in overviews} | models.keys()
    title = f"Alerts in {min(names)}" if len(names) == 1 else "Alerts"
    return Report(title, [*_findings(alerts, len(names) > 1), summary, *blind[:1]], sections)


def _findings(alerts: Sequence[Alert] | None, several: bool) -> Iterator[str]:
    if alerts is None:
        yield "There can be no alerts: they need a readable time and a node column."
    elif not alerts:
        yield "No alert was raised."
    else:
        yield from (_sentence(alert, several) for alert in _largest(alerts, MOST_FINDINGS))
        if len(alerts) > MOST_FINDINGS:
            yield f"Of {counted(len(alerts), 'alert')} in all, these rest on the most windows."


def _largest(alerts: Sequence[Alert], count: int) -> list[Alert]:
    """Those that rest on the most windows, in their order."""
    places = sorted(range(len(alerts)), key=lambda place: -alerts[place].windows)
    return [alerts[place] for place in sorted(places[:count])]


def _sentence(alert: Alert, several: bool) -> str:
    attack = ATTACKS[alert.attack].title if alert.attack in ATTACKS.built_in else alert.attack
    attack = "An unknown attack" if alert.attack == UNKNOWN else attack
    where, cause = f" in {alert.run}" * several, f": {alert.reason}" * bool(alert.reason)
    times = f"from {alert.elapsed:,} to {elapsed_end(alert):,} s"
    return f"{attack} by {suspect(alert)}{where}, {times}{cause}."


def _evidence(
    alerts: Sequence[Alert], overviews: Sequence[Overview], models: Mapping[str, Model]
) -> Iterator[str | Table | Figure]:
    rows = [
        (alert.id, describe(name), name, value, *_benign(models[alert.run], name))
        for alert in alerts
        for name, value in zip(alert.features, alert.values, strict=False)
    ]
    header = ["Alert", "What stood out", "Feature", "Its mean", "Benign median", "Benign 99%"]
    yield Table(
        "evidence",
        "Each feature's mean over the alert's windows, beside the median and the 99th percentile "
        "of the benign windows that the model was given. Counts and rates are logarithms.",
        pd.DataFrame(rows, columns=header),
        dict.fromkeys(header[-3:], ".2f"),
    )
    by_run = {overview.run: overview for overview in overviews}
    drawn = _largest([alert for alert in alerts if alert.run in by_run], MOST_FIGURES)
    for alert in drawn:
        yield (
            f"Alert {alert.id}. {_sentence(alert, len(models) > 1)} It was raised after "
            f"{alert.raised - alert.start:,} s, and rests on {counted(alert.windows, 'window')} "
            f"with a mean score of {alert.score:.2f}."
        )
        yield alert_figures.evidence(by_run[alert.run], alert)
    if len(drawn) < len(alerts):
        yield f"Figures are drawn for the {len(drawn)} alerts that rest on the most windows."


def _benign(model: Model, feature: str) -> list[float]:
    """A feature's median and rare value, from the weighted rows that the model has held back."""
    held = model.held_back
    benign = np.flatnonzero(held.samples.y == 0)
    values = held.samples.table[held.samples.rows[benign], held.samples.features.index(feature)]
    weights = held.weight[benign]
    return list(np.quantile(values, [0.5, _RARE], weights=weights, method="inverted_cdf").tolist())
