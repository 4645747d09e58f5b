"""What the answers to `discover` teach a model, against the labels of every window.

    python benchmarks/labels.py [RUNS] [--attacks a,b] [--folds N] [--tested N] [--name NAME]

RUNS is a folder with benign runs and runs of hf, dr, vn and the other attacks. By default they are
simulated like the default campaign's, under a NAME that gives other seeds. For each attack, a model
is trained on the others of hf, dr and vn. It then learns the attack from bare captures, whose
scenarios answer the questions and nothing else. Each fold tests another part of the runs, and F1 is
the classifier's, over the windows of the attack's test runs and the benign ones.
"""

import argparse
import shutil
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import pandas as pd
from _timing import empty_folder

import rplab
from rplab.data.loading import load_data
from rplab.detection.schema import feature_set
from rplab.detection.store import ModelFolder
from rplab.experiments.campaigns.default import DEFAULT_CAMPAIGN, VISIBLE_ATTACKS
from rplab.experiments.cil.study import PAPER_ATTACKS
from rplab.experiments.loop.updating import Forgetting
from rplab.learn.detectors.base import THRESHOLD
from rplab.learn.metrics import scores
from rplab.simulations.runs import find_runs, load_run


def simulated(attacks, name):
    settings = tomllib.loads(DEFAULT_CAMPAIGN.read_text()) | {"name": name}
    wanted = {"none", *PAPER_ATTACKS, *attacks}
    settings["group"] = [g for g in settings["group"] if "mac" not in g and g["attack"] in wanted]
    return rplab.campaign(settings, "runs", jobs=1).folder


@cache
def trained(runs, fold):
    return rplab.train(runs, f"model-{trained.cache_info().misses}", seed=fold).folder


def f1(folder, runs):
    model = ModelFolder(folder).load()
    rows = load_data(runs, feature_set(model, "a run")).samples()
    return scores(rows.y, model.detector.score(rows) >= THRESHOLD)["f1"]


def answers(model, runs, count, seed):
    """A file of questions about the runs' bare captures, answered. Also the share of runs hit."""
    shutil.rmtree("captures", ignore_errors=True)
    for run in runs:
        Path("captures", run.name).mkdir(parents=True)
        shutil.copy(load_run(run).capture, Path("captures", run.name))
    rplab.discover(model, "captures", "labels.csv", count=count, seed=seed, force=True)
    table = pd.read_csv("labels.csv").drop(columns="label")
    truth = pd.concat(rplab.read_windows(r, features="counts").assign(run=r.name) for r in runs)
    table = table.merge(truth[["run", "time", "node", "label"]], validate="one_to_one")
    table.to_csv("labels.csv", index=False)
    hit, attacked = (rows.run[rows.label == 1].nunique() for rows in (table, truth))
    return "labels.csv", hit / attacked


def learned(base, test, *data, **labels):
    """The F1 after an update. One that is refused leaves the model as it was."""
    shutil.rmtree("updated", ignore_errors=True)
    model = shutil.copytree(base, "updated")
    try:
        rplab.update(model, *data, **labels)
    except Forgetting:
        return f1(model, test), 1
    return f1(model, test), 0


def measure(runs, attack, fold, folds, count):
    test = {name: own[fold::folds] for name, own in runs.items()}
    rest = {name: [run for run in own if run not in test[name]] for name, own in runs.items()}
    known = [name for name in ("none", *PAPER_ATTACKS) if name != attack]
    base = trained(tuple(run for name in known for run in rest[name]), fold)
    tested = [*test[attack], *test["none"]]
    labels, hit = answers(base, rest[attack], count, fold)
    (full, refused), (few, too) = (
        learned(base, tested, rest[attack]),
        learned(base, tested, labels=labels),
    )
    return {"all labels": full, "few labels": few, "runs hit": hit, "refused": refused + too}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=lambda name: Path(name).resolve())
    parser.add_argument("--attacks", type=lambda names: names.split(","), default=VISIBLE_ATTACKS)
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--tested", type=int, help="Test only so many of the folds.")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--name", default="few-labels")
    asked = parser.parse_args()
    with empty_folder():
        runs = defaultdict(list)
        for run in find_runs(asked.runs or simulated(asked.attacks, asked.name)):
            runs[load_run(run).scenario.attack].append(run)
        folds = range(asked.folds)[: asked.tested]
        print("attack    all labels  few labels  share  least  runs hit  refused")
        for attack in (name for name in asked.attacks if name in runs):
            rows = pd.DataFrame(
                measure(runs, attack, fold, asked.folds, asked.count) for fold in folds
            )
            full, few = rows["all labels"], rows["few labels"]
            print(
                f"{attack:9} {full.mean():10.3f} {few.mean():11.3f} {few.sum() / full.sum():6.1%} "
                f"{(few / full).min():6.1%} {rows['runs hit'].mean():9.0%} {rows.refused.sum():8}",
                flush=True,
            )


if __name__ == "__main__":
    main()
