"""The shipped model on Wireshark exports of fresh runs: whom it names, rightly and wrongly.

python benchmarks/exports.py [--name NAME] [--runs N] [--jobs N]

The runs are like those that the model learned from, and their seeds follow from NAME. Each is
exported with Wireshark's default columns, and again with each DIO's rank and version.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import rplab
from rplab.experiments.campaigns.default import cached_campaign
from rplab.experiments.shipping.exporting import export_run
from rplab.experiments.shipping.recipes import RECIPES
from rplab.simulations.plans import read_settings
from rplab.simulations.runs import load_run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", default="unseen")
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    values = read_settings(RECIPES["exports"].campaign)
    values |= {"name": options.name, "runs": options.runs}
    for group in values["group"]:
        group["name"] = options.name + group.get("name", "").removeprefix("export")
    totals = defaultdict(Counter)
    with TemporaryDirectory() as scratch:
        full, default = Path(scratch, "full.csv"), Path(scratch, "default.csv")
        for folder in cached_campaign(values, "the campaign", jobs=options.jobs):
            run, rows = load_run(folder), pd.read_csv(export_run(folder, full))
            rows.drop(columns=["Rank", "Version"]).to_csv(default, index=False)
            kind = "none, overloaded" if "busy" in folder.name else run.scenario.attack
            attackers, total = set(run.active_intervals()), totals[kind]
            total["runs"] += 1
            for export in (default, full):
                alerts = rplab.detect(export, keep_windows=False).alerts
                named = {alert.node for alert in alerts}
                total[f"{export.stem}: attacker named"] += bool(named & attackers)
                total[f"{export.stem}: innocents named"] += len(named - attackers)
    print(pd.DataFrame(totals).T.to_string())


if __name__ == "__main__":
    main()
