"""How a detector of small, static RPL Lite networks over CSMA fares on other networks.

    python benchmarks/transfer.py FOLDER [--only NAME,...] [--cooja RUNS]

It simulates a campaign for each name into FOLDER, and makes each row of its table by
`rplab evaluate --train FOLDER/small --test FOLDER/NAME`. No setting was chosen on these seeds.
"""

import argparse
from pathlib import Path

import rplab

SMALL = {
    "runs": 6,
    "duration": 600,
    "topology": "random",
    "sweep": {"attack": ["none", "hf", "dr", "vn", "bh"]},
    "vary": {"nodes": [10, 15, 20], "radio.rx_success": [1.0, 0.8], "hf.rate": [0.2, 1]},
}
CHANGES = {
    "small": {"runs": 12},
    "alike": {},
    "large": {"runs": 4, "vary": SMALL["vary"] | {"nodes": [50, 80]}},
    "classic": {"stack": "rpl-classic"},
    # Joining takes minutes, and the minimal schedule carries little.
    "tsch": {
        "mac": "tsch",
        "tsch.schedule": "minimal",
        "duration": 900,
        "traffic.interval": 60,
        "attacker.start": 300,
    },
    "mobile": {"mobility": {"model": "waypoint", "share": 0.25, "speed": 1}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join([*CHANGES][1:]))
    parser.add_argument("--cooja", type=Path, help="runs of the Cooja engine")
    parser.add_argument("--jobs", type=int)
    asked = parser.parse_args()
    folders = {name: asked.folder / name for name in ("small", *asked.only.split(","))}
    for name, folder in folders.items():
        rplab.campaign({"name": f"to-{name}", **SMALL, **CHANGES[name]}, folder, jobs=asked.jobs)
    train = folders.pop("small")
    for name, test in (folders | ({"cooja": asked.cooja} if asked.cooja else {})).items():
        study = rplab.evaluate(
            train, test, asked.folder / f"to-{name}", jobs=asked.jobs, force=True
        )
        tables = study.report.tables
        ours, stump = (tables["models"].iloc[at] for at in (0, 1))
        by_attack = tables["attacks"].query("Model == 'XGBoost'").set_index("Attack").F1
        cells = [name, study.results.runs[0], f"{ours.F1:.3f}", ours["95% interval"]]
        cells += [f"{title} {f1:.3f}" for title, f1 in by_attack.items()]
        cells += [f"{stump.F1:.3f}", f"{study.results.false_alerts_per_node_day[0]:.1f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
