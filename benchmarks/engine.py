"""Time `rplab simulate`, as a whole process, against Cooja: `python benchmarks/engine.py`

Cooja runs only where CONTIKI_NG is set, and takes a minute or two. `--large` adds the memory of
1,000 nodes, at two durations.
"""

import argparse
import os
import tempfile
from pathlib import Path

from _timing import RPLAB, Cost, measure


def simulate(settings: str, *options: str, **variables: str) -> Cost:
    """Run one scenario in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        scenario, out = Path(scratch, "scenario.toml"), Path(scratch, "run")
        scenario.write_text(settings)
        return measure(*RPLAB, "simulate", scenario, *options, "--out", out, **variables)


def speed() -> None:
    print(f"{'30 m grid, 900 s':30}{'wall s':>8}{'CPU s':>8}{'MB':>6}  times Cooja (wall, CPU)")
    for nodes in (25, 100):
        grid = f"topology.nodes = {nodes}"
        costs = {
            "embedded": sorted(simulate(grid) for _ in range(5))[2],
            "interpreted": simulate(grid, RPLAB_INTERPRET="1"),
        }
        if "CONTIKI_NG" in os.environ:
            simulate("duration = 1", "--engine", "cooja")  # builds the firmware, which isn't timed
            costs["Cooja"] = simulate(grid, "--engine", "cooja")
        for name, cost in costs.items():
            cooja = costs.get("Cooja")
            ratio = f"{cooja.wall / cost.wall:.1f}, {cooja.cpu / cost.cpu:.1f}" if cooja else "-"
            label = f"{nodes} nodes, {name}"
            print(f"{label:30}{cost.wall:8.2f}{cost.cpu:8.2f}{cost.megabytes:6.0f}  {ratio}")
    if "CONTIKI_NG" not in os.environ:
        print("Cooja was skipped: CONTIKI_NG isn't set.")


def memory() -> None:
    for stack in ("rpl-lite", "rpl-classic"):
        for duration in (360, 3600):
            cost = simulate(f'stack = "{stack}"\nduration = {duration}\ntopology.nodes = 1000')
            label = f"1,000, {stack}, {duration} s"
            print(f"{label:30}{cost.wall:8.2f}{cost.cpu:8.2f}{cost.megabytes:6.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    speed()
    if large:
        memory()


if __name__ == "__main__":
    main()
