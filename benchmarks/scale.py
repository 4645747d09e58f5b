"""Time and memory at ten times a large size, as whole processes.

    python benchmarks/scale.py [--only networks,captures,runs] [--runs 144]

`captures` needs 2 GB of disk, and `runs` 6 GB. There, `train` makes the windows from the captures,
and the studies find them in the cache. A study's memory is that of its largest process.
"""

import argparse
from functools import partial
from pathlib import Path

import _inputs as inputs
from _timing import RPLAB, empty_folder, process

LEARNING = (
    "train",
    "evaluate --models xgboost --train",
    "cil-eval --models xgboost --seeds 1",
    "benchmark --models xgboost --strategies replay --features rpl --orders 1 --tune 1 --by attack",
)


def show(title: str, *words: object, **variables: str) -> None:
    cost = process(*RPLAB, *words, "--force", **variables)
    print(f"{title:50}{cost.wall:9.2f}{cost.megabytes:7.0f}", flush=True)


def networks() -> None:
    for nodes in (25, 100):
        words = ("simulate", "--nodes", nodes, "--seed", inputs.SEED, "--out", "run")
        show(f"simulate, {nodes} nodes, not compiled", *words, RPLAB_INTERPRET="1")
    for stack in ("rpl-lite", "rpl-classic"):
        Path("big.toml").write_text(f'stack = "{stack}"\ntopology.nodes = 1000')
        for duration in (360, 3600):
            words = ("simulate", "big.toml", "--duration", duration, "--out", "run")
            show(f"simulate, 1,000 nodes, {stack}, {duration} s", *words)


def captures(folder: Path) -> None:
    model = inputs.model(folder, 16, "xgboost")
    for duration in (9000, 90_000):
        run = inputs.run(folder, 100, duration)
        for words in (("extract", run), ("detect", model, run)):
            show(f"{words[0]}, {inputs.frames_in(run)}", *words, "--out", "out.parquet")


def runs(folder: Path, fewer: int) -> None:
    for count in (fewer, 10 * fewer):
        data = inputs.runs(folder, count)[0].parent
        for command in LEARNING:
            name, *words = command.split()
            show(f"{name}, {count:,} runs", name, *words, data, "--out", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="networks,captures,runs")
    parser.add_argument("--runs", type=int, default=144, help="the smaller number of runs")
    asked = parser.parse_args()
    with empty_folder() as folder:
        parts = {
            "networks": networks,
            "captures": partial(captures, folder),
            "runs": partial(runs, folder, asked.runs),
        }
        if unknown := set(asked.only.split(",")) - set(parts):
            parser.error(f"there is no part {', '.join(unknown)}")
        print(f"{'':50}{'seconds':>9}{'MB':>7}")
        for name in asked.only.split(","):
            parts[name]()


if __name__ == "__main__":
    main()
