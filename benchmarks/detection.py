"""What the features detect: F1 by attack and by what the sniffer hears, alerts and their delay.

    python benchmarks/detection.py FOLDER [--features SET ...] [--cooja FOLDER ...]

It simulates two varied campaigns into FOLDER. XGBoost learns one, as each sniffer hears it, and is
scored on the other, and on any runs of Cooja. The second opinion is left out. An attack's F1 is
that of the malicious windows in its own runs, whatever attack they are taken for.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from _varied import varied

import rplab
from rplab.data.loading import open_data
from rplab.data.samples import Samples
from rplab.detection.alerts import Alerts
from rplab.detection.chunks import Chunk
from rplab.detection.verdicts import judge
from rplab.extract.features import feature_names
from rplab.extract.finder import find_one
from rplab.extract.hearing import Hearing
from rplab.extract.windows import Windows, windows_from_frames
from rplab.learn.detectors import DETECTORS
from rplab.learn.drawing import draw
from rplab.simulations.runs import find_runs, load_run

HEARINGS = (Hearing(), Hearing(frames=0.5), Hearing(nodes=0.5))
DAY = 86_400


def trained(folder, features):
    detector = DETECTORS["xgboost"]()
    runs = open_data(folder, "rpl", also_heard_by=HEARINGS[1:])
    names = feature_names(features)
    chosen = (run.samples.with_features(names) for run in runs)
    return detector.fit(draw(chosen, runs.rows, detector).samples)


def outcome(detector, windows, scenario):
    """Counts of windows and of accused nodes, and the seconds to the attacker's alert."""
    windows = windows.select(detector.features)
    samples = Samples.of(windows.feature_names, windows.features, windows.attack)
    verdicts, truth, alerts = judge(detector, samples), windows.label == 1, Alerts()
    alerts.add("", Chunk(samples, windows.time, windows.node, windows.node_names), verdicts, None)
    alerts.finish(None)
    attackers = {attacker.node for attacker in scenario.attackers}
    counts = Counter(
        found=np.sum(verdicts.malicious & truth),
        wrong=np.sum(verdicts.malicious != truth),
        innocents=len({alert.number for alert in alerts.ended or ()} - attackers),
        node_days=len(set(windows.node.tolist())) * scenario.duration / DAY,
    )
    if not truth.any():
        return counts, []
    start = min(attacker.start for attacker in scenario.attackers)
    raised = [alert.raised for alert in alerts.ended or () if alert.number in attackers]
    first = windows.time[verdicts.malicious & truth] + 1
    return counts, [(min(first, default=np.inf) - start, min(raised, default=np.inf) - start)]


def score(detectors, folders):
    counts, delays = defaultdict(Counter), defaultdict(list)
    for folder in (run for given in folders for run in find_runs(given)):
        source, scenario = find_one(folder), load_run(folder).scenario
        for hearing in HEARINGS:
            chunks = windows_from_frames(hearing.open(source), "rpl", source.labels)
            windows = Windows.concat(list(chunks))
            for features, detector in detectors.items():
                tally, delay = outcome(detector, windows, scenario)
                counts[features, str(hearing), scenario.attack].update(tally)
                delays[features, str(hearing), scenario.attack] += delay
    rows = {}
    for key, tally in counts.items():
        rows[key] = {"innocents": tally["innocents"], "node-days": tally["node_days"]}
        if delays[key]:
            rows[key]["F1"] = 2 * tally["found"] / (2 * tally["found"] + tally["wrong"])
            rows[key]["first window, s"], rows[key]["alert, s"] = np.median(delays[key], axis=0)
    return pd.DataFrame(rows).T.sort_index().round(3).to_string()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", nargs="+", default=["rpl"])
    parser.add_argument("--cooja", nargs="+", type=Path, default=[])
    parser.add_argument("--runs", nargs=2, type=int, default=(32, 24), help="to learn and to score")
    parser.add_argument("--jobs", type=int)
    asked = parser.parse_args()
    learned, scored = (
        rplab.campaign(varied(name, runs), asked.folder / name, jobs=asked.jobs).folder
        for name, runs in zip(("learned", "scored"), asked.runs, strict=True)
    )
    detectors = {features: trained(learned, features) for features in asked.features}
    for folders in filter(None, ([scored], asked.cooja)):
        print(*folders, score(detectors, folders), sep="\n", flush=True)


if __name__ == "__main__":
    main()
