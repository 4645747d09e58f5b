"""Whether the input `past` detects Uppsala's attacks, or only tells the time.

Every attack there starts in mid-run and lasts to the end. XGBoost learns all domains at once, from
every fifth training row, and is compared with the clock alone.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rplab.data.loading import load_data
from rplab.data.past import as_input
from rplab.data.recordings import Data
from rplab.data.samples import Samples
from rplab.experiments.benchmark.clock import ClockDetector
from rplab.experiments.benchmark.streams import Side, Stream
from rplab.experiments.benchmark.uppsala import uppsala_stream
from rplab.learn import metrics
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import THRESHOLD, Detector, DetectorSettings

EVERY = 5
LEAST_BENIGN = 60
"""The minutes that a cut leaves before the attack."""
MINUTES = [0, 90, 274, 432]
"""The longest summary is full from minute 90. Blackholes start at 274, and no other before 432."""
SAME_TIME = 10
"""Rows are of the same time if they are in one stretch of so many minutes."""


def cut(data: Data) -> Data:
    """Each run without a random part of its benign start."""
    rng, recordings = np.random.default_rng(0), []
    for one in data.recordings:
        start = rng.integers(one.samples.y.argmax() - LEAST_BENIGN)
        rows = one.samples.take(np.arange(start, len(one.samples))).detach()
        recordings.append(replace(one, samples=rows))
    return Data(recordings)


def fitted(stream: Stream, samples: Samples, model: str = "xgboost") -> Detector:
    family = ClockDetector if model == "clock" else DETECTORS[model]
    detector = family(DetectorSettings(options=DETECTORS["xgboost"].candidates[0]))
    return detector.fit(samples.take(np.flatnonzero(stream.side != Side.TEST)[::EVERY]))


def scored(stream: Stream, samples: Samples, detector: Detector) -> pd.DataFrame:
    rows = np.flatnonzero(stream.side == Side.TEST)
    score = detector.score(samples.take(rows))
    columns = {"domain": np.array(stream.tasks)[stream.task[rows]], "y": samples.y[rows]}
    columns |= {"minute": stream.clock().x[rows, 0], "score": score, "flagged": score >= THRESHOLD}
    return pd.DataFrame(columns)


def figures(rows: pd.DataFrame) -> dict[str, float]:
    """The mean F1 of the domains, and the AUC among rows of one domain and the same time."""
    f1 = [metrics.scores(own.y, own.flagged)["f1"] for _, own in rows.groupby("domain")]
    groups = [own for _, own in rows.groupby(["domain", rows.minute // SAME_TIME])]
    groups = [own for own in groups if own.y.nunique() == 2]
    areas = [metrics.roc_auc(own.y, own.score) for own in groups]
    pairs = [own.y.sum() * (1 - own.y).sum() for own in groups]
    blackhole = [own.domain.iloc[0].startswith("blackhole") for own in groups]
    return {
        "F1": np.mean(f1),
        "false alarms": rows.flagged[rows.y == 0].mean(),
        "same-time AUC": np.average(areas, weights=pairs),
        "of blackholes": np.average(areas, weights=np.multiply(pairs, blackhole)),
    }


def placebo(stream: Stream) -> float:
    """The AUC for an attack that does nothing: the later half of the benign minutes from 90 on."""
    minute = stream.clock().x[:, 0]
    quiet = (stream.samples.y == 0) & (minute >= MINUTES[1])
    late = (minute >= np.median(minute[quiet])).astype(np.int64)
    samples = replace(stream.samples, kind=late)
    trained, tested = (quiet & ((stream.side == Side.TEST) == test) for test in (False, True))
    detector = DETECTORS["xgboost"](DetectorSettings(options=DETECTORS["xgboost"].candidates[0]))
    detector.fit(samples.take(np.flatnonzero(trained)[::EVERY]))
    return metrics.roc_auc(late[tested], detector.score(samples.take(tested)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="src/attack_data of their checkout")
    data = load_data([parser.parse_args().folder])
    whole, short = (uppsala_stream(as_input(one, "past")) for one in (data, cut(data)))
    steps = uppsala_stream(as_input(data, "steps"))

    model = fitted(whole, whole.samples)
    rows = scored(whole, whole.samples, model)
    clock = fitted(whole, whole.clock(), "clock")
    for name, own in {
        "clock": scored(whole, whole.clock(), clock),
        "steps": scored(steps, steps.samples, fitted(steps, steps.samples)),
        "past": rows,
    }.items():
        print(f"Whole runs, {name}: F1 {figures(own)['F1']:.3f}")
    table = {
        "clock, trained on whole runs": scored(short, short.clock(), clock),
        "past, trained on whole runs": scored(short, short.samples, model),
        "clock, on cut runs": scored(short, short.clock(), fitted(short, short.clock(), "clock")),
        "past, on cut runs": scored(short, short.samples, fitted(short, short.samples)),
    }
    print("\nTested on cut runs")
    print(pd.DataFrame({name: figures(own) for name, own in table.items()}).T.round(3))
    print("\nThe share of whole runs' rows that is flagged")
    stretch = pd.cut(rows.minute, MINUTES, right=False)
    print(rows.pivot_table("flagged", "y", stretch, observed=True).round(3))
    print(f"\nPlacebo AUC: steps {placebo(steps):.3f}, past {placebo(whole):.3f}")


if __name__ == "__main__":
    main()
