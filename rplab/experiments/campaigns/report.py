"""A campaign's page: delivery, delay, overhead and energy against each swept setting."""

import math
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rplab.errors import counted, listed
from rplab.experiments.campaigns.manifest import MANIFEST, MAX_BYTES, Manifest
from rplab.experiments.campaigns.outcomes import (
    BENIGN,
    MARGIN,
    MEASURES,
    Axis,
    finished_runs,
    means,
    measure_runs,
    swept_axes,
)
from rplab.experiments.effects import energy
from rplab.experiments.effects.measures import METHOD, Measure
from rplab.progress import Progress, quiet
from rplab.reporting import Figure, Report, Section, Table, page_folder, style, write_report
from rplab.simulations.plans import read_settings
from rplab.simulations.recording import folder_name
from rplab.simulations.runs import Run
from rplab.tables import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

MEASURES_FILE = "measures.csv"
MOST_NAMED = 4
MOST_TICKS = 5
LOGARITHMIC_FROM = 20  # times the smallest value
INTERVALS = (
    "Each figure is a mean over runs, with its 95% Student interval. Runs of one seed count as "
    "one, by their mean, so one seed gives no interval. Two figures are clearly different if "
    "their intervals don't overlap. A point takes in all values of the other swept settings. "
    f"{MEASURES_FILE} has each run's figures."
)


def report_campaign(
    folder: Path, out: str | Path | None = None, *, force: bool = False, progress: Progress = quiet
) -> Report:
    """Write a campaign's report.html, measures.csv, figures and tables, and return the report."""
    where = str(folder / MANIFEST)
    manifest = Manifest.parse(read_settings(folder / MANIFEST, MAX_BYTES), where)
    runs, axes = finished_runs(folder, manifest), list(swept_axes(manifest, where))
    with page_folder(folder, out, force) as staged:
        outcomes = measure_runs(manifest, runs, progress)
        swept = pd.DataFrame({axis.name: axis.values for axis in axes}, outcomes.index)
        saved = outcomes.drop(columns=["series", "has_control", *swept], errors="ignore").join(
            swept
        )
        write_table(saved.reset_index(), staged / MEASURES_FILE)
        report = _draw(folder.resolve().name, manifest, runs, outcomes, axes)
        write_report(report, staged)
    return report


def _draw(
    name: str, manifest: Manifest, runs: dict[str, Run], outcomes: pd.DataFrame, axes: list[Axis]
) -> Report:
    shown = [what for what in MEASURES if outcomes[what.name].notna().any()]
    overall, silent = means(outcomes, ["series"]), _idle_or_unheard(runs)
    caption = "Each attack, over all its runs."
    drawn = f"{caption} Bars are 95% intervals."
    drawn += " The dashed line is the mean without an attack." * (BENIGN in overall.index)
    size = (9, 1.2 + 2 * (0.5 + 0.17 * len(overall)))
    blocks: list[Table | Figure] = [
        _table("campaign-attacks", caption, overall, ["Attack"], shown),
        Figure("campaign-attacks", drawn, partial(_draw_attacks, overall, shown), size),
    ]
    sections = [Section("By attack", blocks)]
    sections += [_axis_section(axis, outcomes, shown) for axis in axes]
    if len(silent):
        caption = "An idle attacker never acted. An unheard one acted out of every sniffer's range."
        sections.append(Section("Idle or unheard", [Table("campaign-attackers", caption, silent)]))
    spans = sorted(set(zip(outcomes["start"], outcomes["stop"], strict=True)))
    times = listed([f"from {start:g} to {stop:g} s" for start, stop in spans], MOST_NAMED)
    method = [
        INTERVALS,
        f"Runs of one duration are measured over the same time, that of their attacks ({times}).",
        METHOD,
        energy.RECORDED if energy.is_recorded(runs.values()) else energy.ESTIMATED,
    ]
    findings = [*_overview(manifest, outcomes, overall, axes), *_conduct(runs, silent)]
    return Report(
        f"Campaign {name}", findings, [*sections, Section("How this is measured", method)]
    )


def _overview(
    manifest: Manifest, outcomes: pd.DataFrame, overall: pd.DataFrame, axes: list[Axis]
) -> Iterator[str]:
    names = ["attack"] * (outcomes["attack"].nunique() > 1) + [axis.name for axis in axes]
    swept = f"Swept: {listed(names)}." if names else "No setting is swept."
    seeds = counted(outcomes["seed"].nunique(), "seed")
    yield f"{counted(len(outcomes), 'run')} of {seeds}. {swept}"
    if others := [row.run for row in manifest.runs if row.status != "finished"]:
        yield f"The figures leave out {_some(others)}: failed, or still pending."
    if sniffed := outcomes["only_sniffed"].sum():
        yield f"The figures of {counted(sniffed, 'run')} count only what the sniffers heard."
    attacks = overall.loc[outcomes["series"][outcomes["has_control"]].unique()]
    for what in MEASURES if BENIGN in overall.index else ():
        usual, margin = overall.loc[BENIGN, [what.name, what.name + MARGIN]]
        distance = (attacks[what.name] - usual).abs()
        apart = distance[distance > attacks[what.name + MARGIN] + margin]
        figures = [
            f"{what.show(attacks[what.name][series])} under {series}"
            for series in apart.sort_values(ascending=False, kind="stable").index
            if what.show(attacks[what.name][series]) != what.show(usual)
        ]
        if figures:
            yield (
                f"{what.title}: {what.show(usual)} without an attack, and clearly different under "
                f"{counted(len(figures), 'attack')} ({listed(figures, MOST_NAMED)})."
            )


def _some(runs: list[str]) -> str:
    return f"{counted(len(runs), 'run')} ({listed(runs, MOST_NAMED)})"


def _idle_or_unheard(runs: dict[str, Run]) -> pd.DataFrame:
    rows = [
        (name, record.node, record.attack, "idle" if record.is_idle else "unheard")
        for name, run in runs.items()
        for record in (run.truth.attackers if run.truth else ())
        if record.is_idle or not record.heard
    ]
    return pd.DataFrame(rows, columns=["Run", "Node", "Attack", "It was"])


def _conduct(runs: dict[str, Run], silent: pd.DataFrame) -> Iterator[str]:
    attacked = [run for run in runs.values() if run.scenario.attackers]
    for state, rows in silent.groupby("It was"):
        yield f"An attacker was {state} in {_some(list(rows['Run'].unique()))}."
    uncounted = [
        r for r in attacked if not r.truth or any(a.acts is None for a in r.truth.attackers)
    ]
    if uncounted:
        yield f"In {counted(len(uncounted), 'run')}, it isn't recorded whether the attackers acted."
    elif attacked and not len(silent):
        yield "Every attacker acted, and was heard."


def _table(
    name: str, caption: str, values: pd.DataFrame, keys: list[str], shown: list[Measure]
) -> Table:
    table = values.rename_axis(keys).reset_index()[keys].assign(Runs=values["runs"].to_numpy())
    for what in shown:
        table[what.title] = [
            what.show(mean) + ("" if math.isnan(margin) else f" ± {what.show(margin)}")
            for mean, margin in zip(values[what.name], values[what.name + MARGIN], strict=True)
        ]
    return Table(name, f"{caption} Means with 95% intervals.", table, dict.fromkeys(keys, "g"))


def _axis_section(axis: Axis, outcomes: pd.DataFrame, shown: list[Measure]) -> Section:
    placed = outcomes.assign(value=pd.Series(axis.values))
    values = means(placed.dropna(subset="value"), ["series", "value"])
    series = list(values.index.unique("series"))
    values = values.reindex([(s, v) for s in series for v in axis.order if (s, v) in values.index])
    # An attack's parameter means nothing to benign runs, which are then one level.
    level = means(placed[placed["value"].isna()], ["series"]).filter([BENIGN], axis=0)
    if BENIGN in series or not placed["has_control"][placed["value"].notna()].all():
        level = level[:0]
    name, caption = f"campaign-by-{folder_name(axis.name)}", f"Each measure against {axis.name}."
    looks = {one: number for number, one in enumerate(outcomes["series"].unique())}
    draw = partial(_draw_axis, axis, values, level, looks, shown)
    blocks: list[Table | Figure] = [
        Figure(name, f"{caption} Bars are 95% intervals.", draw, (9, 5.6 + 0.04 * len(series))),
        _table(name, caption, values, ["Attack", axis.name], shown),
    ]
    return Section(f"By {axis.name}", blocks)


def _panels(canvas: "Canvas", shown: list[Measure], **shared: Any) -> Iterator[tuple[Any, Measure]]:
    grid = canvas.subplots(2, 3, **shared).ravel()
    for unused in grid[len(shown) :]:
        unused.remove()
    for axes, what in zip(grid, shown, strict=False):
        axes.set_title(what.title)
        yield axes, what


def _draw_attacks(values: pd.DataFrame, shown: list[Measure], canvas: "Canvas") -> None:
    rows = -np.arange(len(values))
    for axes, what in _panels(canvas, shown, sharey=True):
        axes.errorbar(values[what.name], rows, xerr=values[what.name + MARGIN], fmt="o", lw=1)
        if BENIGN in values.index:
            axes.axvline(values[what.name][BENIGN], color=style.COLOURS[-1], ls="--", lw=0.8)
        axes.set_yticks(rows, values.index)
        axes.set(xlim=_from_zero(axes.get_xlim()[1], what), ylim=(0.4 - len(rows), 0.6))
        axes.grid(axis="y")


def _draw_axis(
    axis: Axis,
    values: pd.DataFrame,
    level: pd.DataFrame,
    looks: dict[str, int],
    shown: list[Measure],
    canvas: "Canvas",
) -> None:
    numbers = [value for value in axis.order if not isinstance(value, str)]
    series = values.index.unique("series")
    for axes, what in _panels(canvas, shown):
        for number, one in enumerate(series):
            own, look = values.loc[one], style.line(looks[one])
            places = np.array(own.index if numbers else own.index.map(axis.order.index), float)
            if not numbers:  # Names have nothing between them, and series stand side by side.
                places += 0.6 * ((number + 0.5) / len(series) - 0.5)
                look["linestyle"] = "none"
            margins = own[what.name + MARGIN]
            axes.errorbar(places, own[what.name], margins, label=one, lw=1, capsize=2, **look)
        for usual in level[what.name]:
            axes.axhline(usual, label=BENIGN, color=style.COLOURS[-1], ls="--", lw=1)
        if not numbers:
            labels = [textwrap.fill(str(value), 32 // len(axis.order) + 6) for value in axis.order]
            axes.set_xticks(range(len(labels)), labels, rotation=90 * (len(labels) > 4), size=8)
            axes.set_xlim(-0.5, len(labels) - 0.5)
        elif 0 < LOGARITHMIC_FROM * numbers[0] <= numbers[-1]:
            style.log_scale(axes.xaxis)
        if 0 < len(numbers) <= MOST_TICKS:
            axes.set_xticks(numbers, [f"{number:g}" for number in numbers])
        axes.set(xlabel=axis.name, ylim=_from_zero(axes.get_ylim()[1], what))
    canvas.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)


def _from_zero(top: float, what: Measure) -> tuple[float, float]:
    """Limits that make no small difference look large."""
    return 0, 1.05 if what.name == "delivery_ratio" else 1.05 * top
