"""Time and memory at ten times a large size, as whole processes. It needs 2 GB of disk."""

from pathlib import Path

import _inputs as inputs
from _timing import RPLAB, empty_folder, process


def show(title: str, *words: object, **variables: str) -> None:
    cost = process(*RPLAB, *words, "--force", **variables)
    print(f"{title:50}{cost.wall:9.2f}{cost.megabytes:7.0f}", flush=True)


def main(folder: Path) -> None:
    print(f"{'':50}{'seconds':>9}{'MB':>7}")
    for nodes in (25, 100):
        words = ("simulate", "--nodes", nodes, "--seed", inputs.SEED, "--out", "run")
        show(f"simulate, {nodes} nodes, not compiled", *words, RPLAB_INTERPRET="1")
    for stack in ("rpl-lite", "rpl-classic"):
        Path("big.toml").write_text(f'stack = "{stack}"\ntopology.nodes = 1000')
        for duration in (360, 3600):
            words = ("simulate", "big.toml", "--duration", duration, "--out", "run")
            show(f"simulate, 1,000 nodes, {stack}, {duration} s", *words)
    model = inputs.model(folder, 16, "xgboost")
    for duration in (9000, 90_000):
        run = inputs.run(folder, 100, duration)
        for words in (("extract", run), ("detect", model, run)):
            show(f"{words[0]}, {inputs.frames_in(run)}", *words, "--out", "out.parquet")


if __name__ == "__main__":
    with empty_folder() as scratch:
        main(scratch)
