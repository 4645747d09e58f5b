"""The loop from training to an updated model, run through the command line with its defaults.

    python benchmarks/loop.py [RUNS] [--others PATH...] [--parts a,b]

RUNS is a folder with benign runs and runs of hf, dr and vn, by default the default campaign's. Each
of three seeds tests another third of them. An attack's F1 is over the windows of its test runs and
the benign ones. A model of the default campaign is also tried on --others, which are captures and
runs from elsewhere. The parts are learning and campaign. labels.py measures discover.
"""

import argparse
import io
import sys
import tempfile
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from rplab import cli
from rplab.detection.chunks import find_sources
from rplab.experiments.campaigns.default import default_runs
from rplab.learn.metrics import scores
from rplab.simulations.runs import find_runs, is_run, load_run

ATTACKS = ("hf", "dr", "vn")
SEEDS = 3
scenario_of = cache(load_run)


def rplab(*words):
    """Run a command in this process, which saves its imports."""
    output = io.StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(output):
            cli.main([str(word) for word in words])
    except SystemExit as stop:
        if stop.code:
            sys.exit(f"rplab {words[0]} failed: {output.getvalue().splitlines()[-1]}")


def attack_at(run, node, start, end):
    """The attack that a node was running at some time in a span, or the empty text."""
    bursts = scenario_of(run).active_intervals().get(node, [])
    return next((burst.attack for burst in bursts if burst.start < end and start < burst.stop), "")


def detect(model, path, scratch):
    """The windows, with their labels if ``path`` is a run, and the alerts."""
    out, alerts = scratch / "windows.parquet", scratch / "alerts.parquet"
    rplab("detect", model, path, "--out", out, "--alerts", alerts, "--force")
    windows = pd.read_parquet(out).assign(label=False)
    for node, bursts in (scenario_of(path).active_intervals() if is_run(path) else {}).items():
        for burst in bursts:
            active = windows.time.between(burst.start, burst.stop, inclusive="left")
            windows["label"] |= active & (windows.node == node)
    return windows, pd.read_parquet(alerts)


def f1(model, test, attacks, scratch):
    """Each attack's F1, and the percentage of the benign runs' windows that are flagged."""
    found = {
        attack: pd.concat([detect(model, run, scratch)[0] for run in test[attack]])
        for attack in (*attacks, "none")
    }
    pooled = {attack: pd.concat([found[attack], found["none"]]) for attack in attacks}
    result = {attack: scores(rows.label, rows.malicious)["f1"] for attack, rows in pooled.items()}
    return result | {"benign, %": 100 * found["none"].malicious.mean()}


def split(runs, seed):
    """The training runs and the test runs, by attack."""
    training, test = defaultdict(list), defaultdict(list)
    for run in runs:
        attack = scenario_of(run).scenario.attack
        number = len(training[attack]) + len(test[attack])
        (test if number % SEEDS == seed else training)[attack].append(run)
    return training, test


def loop(runs, scratch):
    rows = defaultdict(list)
    for seed in range(SEEDS):
        training, test = split(runs, seed)

        def trained(attacks, name, seed=seed, training=training):
            data = [run for attack in ("none", *attacks) for run in training[attack]]
            rplab("train", *data, "--seed", seed, "--out", scratch / f"{name}-{seed}")
            return scratch / f"{name}-{seed}"

        rows["trained on all"].append(f1(trained(ATTACKS, "all"), test, ATTACKS, scratch))
        for new in ATTACKS:
            model = trained([attack for attack in ATTACKS if attack != new], new)
            rows[f"{new} withheld"].append(f1(model, test, ATTACKS, scratch))
            rplab("update", model, *training[new])
            rows[f"{new} by update"].append(f1(model, test, ATTACKS, scratch))
    means = {name: pd.DataFrame(results).mean() for name, results in rows.items()}
    print(f"\nXGBoost, F1 as a mean of {SEEDS} seeds")
    print(pd.DataFrame(means).T.to_string(float_format="{:.4f}".format, na_rep=""), flush=True)


def campaign(scratch):
    """Every run of the default campaign, scored by a model of the other two thirds."""
    runs, rows = default_runs(), []
    for seed in range(SEEDS):
        training, test = split(runs, seed)
        model = scratch / f"campaign-{seed}"
        rplab("train", *(run for part in training.values() for run in part), "--out", model)
        rows += [outcome(model, run, scratch) for part in test.values() for run in part]
    table = pd.DataFrame(rows).drop(columns="named").groupby("attack").sum()
    table["F1"] = 2 * table.right / (table.flagged + table.malicious)
    table["flagged, %"] = 100 * table.flagged / table.windows
    print("\nThe default campaign")
    columns = ["F1", "flagged, %", "attackers", "alerted", "false alerts"]
    print(table[columns].to_string(float_format="{:.3f}".format), flush=True)


def outcome(model, path, scratch):
    windows, alerts = detect(model, path, scratch)
    row = {
        "windows": len(windows),
        "flagged": windows.malicious.sum(),
        "named": ", ".join(dict.fromkeys(alerts.node + " " + alerts.attack)) or "no alert",
    }
    if is_run(path):
        true = np.array(
            [bool(attack_at(path, a.node, a.start, a.end)) for a in alerts.itertuples()]
        )
        row |= {
            "attack": scenario_of(path).scenario.attack,
            "malicious": windows.label.sum(),
            "right": (windows.label & (windows.malicious == 1)).sum(),
            "attackers": len(scenario_of(path).active_intervals()),
            "alerted": alerts.node[true.astype(bool)].nunique(),
            "false alerts": len(true) - int(true.sum()),
        }
    return row


def others(model, paths, scratch):
    sources = {name: source for path in paths for name, source in find_sources(path, []).items()}
    table = pd.DataFrame({name: outcome(model, s, scratch) for name, s in sources.items()}).T
    if "right" in table:
        table["F1"] = (
            2 * table.right / (table.flagged + table.malicious).replace(0, np.nan)
        ).where(table.malicious > 0)
    print("\nA model of the default campaign, elsewhere")
    table = table.filter(["windows", "flagged", "F1", "named"]).infer_objects()
    print(table.to_string(float_format="{:.3f}".format, na_rep=""), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=Path)
    parser.add_argument("--others", nargs="+", type=Path, default=[])
    parser.add_argument("--parts", default="learning,campaign")
    arguments = parser.parse_args()
    parts = set(arguments.parts.split(","))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "learning" in parts:
            runs = find_runs(arguments.runs) if arguments.runs else default_runs(ATTACKS)
            loop(runs, scratch)
        if "campaign" in parts:
            campaign(scratch)
        if arguments.others:
            rplab("train", "--out", scratch / "default")
            others(scratch / "default", arguments.others, scratch)


if __name__ == "__main__":
    main()
