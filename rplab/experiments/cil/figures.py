"""The paper's Figures 2 to 4 from our results, and the score matrix of the sequence study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from rplab.experiments.cil.evaluation import MEASURES
from rplab.experiments.titles import attack_titles, model_title
from rplab.reporting import style

_REGIMES = {"r2": "R2: unseen", "r3": "R3: after the update", "r1": "R1: trained on it alone"}
_MARGIN = 3.2  # On both sides of a logarithmic axis, it lets in a power of ten to label.


def _title(measure: str) -> str:
    return "F1" if measure == "f1" else measure.capitalize()


def regimes(results: pd.DataFrame, figure: Figure) -> None:
    """Figure 2, for one attack: each measure of each model under the three regimes."""
    by_model = results.groupby("model", sort=False)
    places, wide = np.arange(by_model.ngroups), figure.get_figwidth() > style.ONE_COLUMN
    grid = figure.subplots(*((1, 4) if wide else (2, 2)), sharey=True, squeeze=False)
    for axes, measure in zip(grid.flat, MEASURES, strict=True):
        for index, (regime, label) in enumerate(_REGIMES.items()):
            values = by_model[f"{measure}_{regime}"]
            look = style.line(index) | {"linestyle": "none", "elinewidth": 0.7, "label": label}
            at = places + 0.26 * (index - 1)
            axes.errorbar(values.mean(), at, xerr=values.std().fillna(0), **look)
        if measure in ("accuracy", "f1"):
            trivial = results[f"{measure}_trivial"].mean()
            axes.axvline(trivial, color="black", linestyle=":", lw=1, label="Trivial answer")
        axes.set_yticks(places, [model_title(name) for name in results.model.unique()])
        axes.set(title=_title(measure), ylim=(len(places) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.tick_params(labelsize=8)
        axes.grid(axis="x")
    style.legend_above(figure, axes)


def forgetting(results: pd.DataFrame, figure: Figure) -> None:
    """Figure 3: the measures on the old attacks, before and after learning each new one."""
    attacks, models = results.attack.unique(), results.model.unique()
    grid = figure.subplots(len(attacks), len(models), squeeze=False, subplot_kw={"polar": True})
    angles = np.linspace(0, 2 * np.pi, len(MEASURES) + 1)
    means = results.groupby(["attack", "model"]).mean(numeric_only=True)
    lowest = means.filter(regex="^old_").min(axis=None)
    floor = max(0, np.floor(10 * lowest - 0.5) / 10)
    middle, titles = (floor + 1) / 2, attack_titles(attacks)
    for row, attack in zip(grid, attacks, strict=True):
        for axes, model in zip(row, models, strict=True):
            for index, when in enumerate(("before", "after")):
                values = [means.loc[(attack, model), f"old_{name}_{when}"] for name in MEASURES]
                label = f"{when.capitalize()} the update"
                axes.plot(angles, [*values, values[0]], label=label, **style.line(index))
            axes.set_xticks(angles[:-1], ["Acc.", "Prec.", "Rec.", "F1"], fontsize=7)
            axes.set_yticks([middle, 1], [f"{middle:.2f}", "1"], fontsize=6)
            axes.tick_params(pad=-1)
            axes.set_rlabel_position(45)
            axes.set_ylim(floor, 1)
            axes.set_title(f"{model_title(model)}, new:\n{titles.get(attack, attack)}", fontsize=8)
    style.legend_above(figure, axes)


def timings(results: pd.DataFrame, figure: Figure) -> None:
    """Figure 4: the time of every update, beside that of retraining on everything."""
    axes, models = figure.subplots(), list(results.model.unique())
    places, wide = results.model.map(models.index), figure.get_figwidth() > style.ONE_COLUMN
    labels = {"update_seconds": "Incremental update", "retrain_seconds": "Retraining on everything"}
    for index, (column, label) in enumerate(labels.items()):
        look: dict[str, Any] = style.line(index) | {"linestyle": "none", "alpha": 0.7}
        axes.plot(results[column], places + 0.3 * (index - 0.5), label=label, **look)
    style.log_scale(axes.xaxis)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if wide else (1,)))
    axes.set_yticks(range(len(models)), [model_title(name) for name in models])
    seconds = results[list(labels)].to_numpy()
    axes.set_xlim(seconds.min() / _MARGIN, seconds.max() * _MARGIN)
    axes.set(xlabel="Seconds", ylim=(len(models) - 0.5, -0.5))
    axes.grid(axis="x", which="both")
    style.legend_above(figure, axes)
