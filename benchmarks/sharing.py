"""Training with the default threads, beside one thread and beside threads that spin as they wait.

    python benchmarks/sharing.py [--repeats N] [--spins N ...] [MODEL ...]

Run it on an idle computer. Each model is timed alone, and as two processes that train at once.
The default should be as fast alone as `spinning`, and within 1.5 times `one thread` together.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

ROWS, FEATURES, ATTACKS = 60_000, 40, 4
SETTINGS = {
    "default": {},
    "one thread": {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    "spinning": {"GOMP_SPINCOUNT": "300000"},  # GNU OpenMP's own default
}


def train(model: str) -> None:
    """Get ready. Then for each line of input, print the seconds that one model takes to learn."""
    import numpy as np

    import rplab

    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, FEATURES)).astype(np.float32)
    kinds = np.where(rng.random(ROWS) < 0.2, rng.integers(1, ATTACKS + 1, ROWS), 0)
    x[np.arange(ROWS), kinds] += 2
    names = np.array(["none", *(f"attack{n}" for n in range(ATTACKS))])[kinds]
    samples = rplab.Samples.of([f"f{n}" for n in range(FEATURES)], x, names)
    family = rplab.DETECTORS[model]
    print(flush=True)
    while sys.stdin.readline():
        detector, start = family(), time.perf_counter()
        detector.fit(samples)
        print(time.perf_counter() - start, flush=True)


def seconds_for(processes: list[subprocess.Popen]) -> float:
    """How long the slowest takes, when all train at once."""
    for process in processes:
        process.stdin.write(b"\n")
    return max(float(process.stdout.readline()) for process in processes)


def compare(model: str, settings: dict[str, dict[str, str]], repeats: int) -> None:
    """Print the median seconds under each setting. The settings take turns."""
    usual = {k: v for k, v in os.environ.items() if "OMP_" not in k and "_NUM_THREADS" not in k}
    command, pipe = [sys.executable, __file__, "--train", model], subprocess.PIPE
    pairs = {
        name: [
            subprocess.Popen(command, stdin=pipe, stdout=pipe, env=usual | variables, bufsize=0)
            for _ in range(2)
        ]
        for name, variables in settings.items()
    }
    everyone = [process for pair in pairs.values() for process in pair]
    for process in everyone:
        process.stdout.readline()
    seconds = {name: [] for name in pairs}
    for _ in range(repeats):
        for name, pair in pairs.items():
            seconds[name].append((seconds_for(pair[:1]), seconds_for(pair)))
    for process in everyone:
        process.communicate()
    for name, times in seconds.items():
        alone, together = map(statistics.median, zip(*times, strict=True))
        print(f"{model:10} {name:12} alone {alone:5.2f} s, together {together:5.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["xgboost", "lightgbm"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--spins", nargs="+", default=[], help="other values of GOMP_SPINCOUNT")
    parser.add_argument("--train", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        train(options.train)
        return
    settings = SETTINGS | {f"{spins} spins": {"GOMP_SPINCOUNT": spins} for spins in options.spins}
    for model in options.models:
        compare(model, settings, options.repeats)


if __name__ == "__main__":
    main()
