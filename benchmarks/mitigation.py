"""The share of the lost delivery that comes back when a detector's alerts isolate nodes.

    python benchmarks/mitigation.py [--model FOLDER] [--seeds N] [--engine cooja] ...

The default model is the shipped one, which has learned none of these networks.
Only the packets of honest nodes that have a route around the attacker count. The share is that of
the sums over runs, and its 95% interval comes from resampling runs. "At once" is the control: the
true attacker is isolated a second after it starts, and nothing else is done.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import empty_folder

import rplab
from rplab.cli.common import print_table
from rplab.experiments.effects import defence
from rplab.experiments.effects.measures import Period
from rplab.experiments.effects.trace import read_trace
from rplab.simulations.engines import choose_engine
from rplab.simulations.events import Event
from rplab.simulations.recording import cached_run

FIRST_SEED = 70_001
RESAMPLES = 10_000
NETWORKS = {
    "grid": {},
    "random, lossy": {"topology": "random", "radio": {"rx_success": 0.8}},
    "random, Classic": {"topology": "random", "stack": "rpl-classic"},
}


def trial(model: Path | str, engine: str, **settings: object) -> dict[str, float]:
    run = rplab.simulate(out="run", respond=model, engine=engine, force=True, **settings)
    period, attacked = Period.of(run.scenario), defence.without_isolation(run.scenario)
    at_once = [Event(kind="isolate", time=period.start + 1, node=n) for n in period.attackers]
    control = attacked.model_copy(update={"events": (*attacked.events, *at_once)})
    benign, undefended, defended, ideal = (
        read_trace(cached_run(scenario, choose_engine(engine)), period.attackers)
        for scenario in (attacked.benign(), attacked, run.scenario, control)
    )
    cut_off = defence.cut_off(attacked, period.attackers)
    lost, regained = defence.lost_and_regained((benign, undefended, defended), period, cut_off)
    isolations = defence.judge_isolations(run)
    hits = [one.time - period.start for one in isolations if one.target == "attacker"]
    return {
        "lost": lost,
        "regained": regained,
        "at once": defence.lost_and_regained((benign, undefended, ideal), period, cut_off)[1],
        "seconds": min(hits, default=np.nan),
        "false": sum(one.target == "false" for one in isolations),
    }


def share(trials: pd.DataFrame, column: str) -> str:
    regained, lost = trials[column].to_numpy(), trials["lost"].to_numpy()
    if len(trials) == 1:
        return f"{regained[0] / lost[0]:.0%}"
    drawn = np.random.default_rng(0).integers(len(trials), size=(RESAMPLES, len(trials)))
    shares = regained[drawn].sum(axis=1) / np.maximum(lost[drawn].sum(axis=1), 1)
    low, high = np.quantile(shares, [0.025, 0.975])
    return f"{regained.sum() / lost.sum():.0%} ({low:.0%} to {high:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=lambda name: Path(name).resolve())
    parser.add_argument("--attacks", nargs="+", default=["bh", "sinkhole", "vn"])
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--engine", default="embedded")
    asked = parser.parse_args()
    with empty_folder():
        model = asked.model or "shipped"
        trials = pd.DataFrame(
            {"attack": attack, "network": network}
            | trial(model, asked.engine, attack=attack, seed=seed, **NETWORKS[network])
            for attack in asked.attacks
            for network in asked.networks
            for seed in range(asked.first_seed, asked.first_seed + asked.seeds)
        )
    everything = pd.concat([trials, trials.assign(network="all")])
    rows = [
        (
            *names,
            f"{runs['lost'].mean():.0f}",
            share(runs, "regained"),
            share(runs, "at once"),
            f"{runs['seconds'].count()} of {len(runs)}",
            f"{runs['seconds'].median():.0f}",
            runs["false"].sum(),
            (runs["regained"] < 0).sum(),
        )
        for names, runs in everything.groupby(["attack", "network"], sort=False)
    ]
    header = ("Attack", "Network", "Lost a run", "Came back", "At once", "Caught")
    print_table((*header, "Median wait (s)", "False alerts", "Runs made worse"), rows)


if __name__ == "__main__":
    main()
