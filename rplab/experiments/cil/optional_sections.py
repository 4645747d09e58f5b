"""The report's sections for ``--ablate``, ``--sequence`` and ``--tune``."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from rplab.experiments.benchmark.figures import matrices
from rplab.experiments.cil.saved import Saved, speed_up, spread_caption
from rplab.experiments.titles import model_title
from rplab.learn import metrics
from rplab.reporting import Figure, Section, Table, mean_and_spread, style


def sections(saved: Saved) -> Iterator[Section]:
    """One for each of these tables that the study has."""
    for name, section in (("ablation", _ablation), ("sequence", _sequence), ("tuning", _tuning)):
        if (table := saved.table(name)) is not None:
            yield section(saved, table)


def _ablation(saved: Saved, ablation: pd.DataFrame) -> Section:
    results, asked, tables = saved.results, saved.summary["asked"], []
    untuned = "" if asked.get("tune") else "No strength was tuned for its row: --tune does that. "
    usual = {
        "strategy": results.strategy,
        "memory": str(asked["detector"]["memory"]),
        "features": asked["features"],
        "columns": "all",
    }
    columns = {"f1_r3": "New F1", "old_f1_after": "Old F1", "worst_forgetting": "Largest loss"}
    columns |= {"update_seconds": "Update, s", "f1_trivial": "Trivial"}
    for factor, rows in ablation.groupby("factor", sort=False):
        if factor == "columns":
            rows = rows.assign(value="without " + rows.value)
        rows = pd.concat([results.assign(value=usual[factor]), rows])
        rows = rows.sort_values("model", key=lambda names: names.factorize()[0], kind="stable")
        by_seed = rows.groupby(["model", "value", "seed"], sort=False)[list(columns)].mean()
        table = mean_and_spread(by_seed.reset_index(), ["model", "value"], columns)
        caption = (
            f"Another {factor} setting, averaged over the attacks. Each model's first row is the "
            f"study's own. {untuned}{spread_caption(results)}"
        )
        table = table.rename(columns={"Value": factor.capitalize()}).drop(columns="Trivial sd")
        tables.append(Table(f"ablation-{factor}", caption, table, {"Update, s": ".2f"}))
    return Section("Ablation", tables)


def _sequence(saved: Saved, sequence: pd.DataFrame) -> Section:
    rows = []
    for (model, _, _), scores in sequence.groupby(["model", "seed", "order"], sort=False):
        matrix = scores.pivot_table("f1", "step", "position").to_numpy()
        trivial = scores.groupby("position").f1_trivial.mean().to_numpy()
        rows.append(
            {
                "model": model,
                "Final F1": matrix[-1].mean(),
                "Forgetting": metrics.forgetting(matrix),
                "Backward transfer": metrics.backward_transfer(matrix),
                "Forward transfer": metrics.forward_transfer(matrix, trivial),
                "Trivial": trivial.mean(),
            }
        )
        if saved.is_timed_alike:
            last = scores[scores.step == scores.step.max()]
            rows[-1]["Retrained F1"] = last.f1_retrain.mean()
            rows[-1]["Last speed-up"] = speed_up(last).mean()
    table = mean_and_spread(pd.DataFrame(rows), ["model"], {n: n for n in list(rows[0])[1:]})
    caption = (
        "Forgetting is the fall from an attack's best F1 to its last. Backward transfer is the "
        "change since it was learned. Forward transfer is its F1 just before it is learned, less "
        "the trivial F1. Mean ± standard deviation over seeds and orders."
    )
    if saved.is_timed_alike:
        caption += " The last update is set beside a new model of all attacks, in processor time."
    by_model = {model_title(str(m)): own for m, own in sequence.groupby("model", sort=False)}
    figure = Figure(
        "sequence",
        "F1 after each step, over all seeds and orders. Above the diagonal, attacks are unseen.",
        partial(matrices, by_model, "Attack, in the order learned"),
        (style.TWO_COLUMNS, 2.6 * -(-sequence.model.nunique() // 3)),
    )
    return Section(
        "One attack after another",
        [Table("sequence", caption, table, {"Last speed-up": ".1f"}), figure],
    )


def _tuning(saved: Saved, tuning: pd.DataFrame) -> Section:
    tried = tuning[tuning.experiment == "results"]
    rows = []
    for (model, seed), steps in tried.groupby(["model", "seed"], sort=False):
        taken = steps[steps.taken == 1]
        values = taken.dropna(subset="value").groupby("option", sort=False).value.last()
        chosen = ", ".join(f"{option} = {value:g}" for option, value in values.items())
        scores = taken.validation_f1
        rows.append((model, seed, len(steps), chosen or "the defaults", *scores.iloc[[0, -1]]))
    columns = ["Model", "Seed", "Settings tried", "Chosen", "F1 with the defaults", "F1 as chosen"]
    caption = (
        "The settings chosen on validation runs, a third of each seed's training runs, by the F1 "
        "after an update. They serve all regimes, and retraining too."
    )
    return Section("Tuning", [Table("tuning", caption, pd.DataFrame(rows, columns=columns))])
