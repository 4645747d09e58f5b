"""How often a run's page finds an effect, for attacks and for placebos.

It uses the second half of the default campaign: the thresholds were chosen on the first.
"""

from collections import Counter

from _timing import empty_folder

from rplab.cli.common import print_table
from rplab.experiments.campaigns.sources import plan_campaign
from rplab.experiments.effects.analysis import measure_effect
from rplab.experiments.effects.chance import placebo
from rplab.experiments.effects.measures import Period
from rplab.experiments.simulation import simulate


def main() -> None:
    tried: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for run in plan_campaign().runs:
        if run.scenario and run.scenario.attackers and int(run.name.rpartition("-")[2]) > 8:
            for scenario in (run.scenario, placebo(run.scenario, Period.of(run.scenario), 9)):
                folder = simulate(scenario, "run", force=True).folder
                tried[scenario.attack] += 1
                found[scenario.attack] += bool(measure_effect(folder).changed)
    rows = [(attack, tried[attack], found[attack]) for attack in sorted(tried)]
    print_table(("Attack", "Runs", "Had an effect"), rows)


if __name__ == "__main__":
    with empty_folder():
        main()
