"""The study's results in a few plain sentences."""

import pandas as pd

from rplab.errors import counted
from rplab.experiments.gnn.methods import CONTROL
from rplab.experiments.gnn.paper import TABLE_4
from rplab.experiments.gnn.saved import Saved


def findings(saved: Saved) -> list[str]:
    """What can be said of the methods that were run."""
    means, datasets = saved.means, saved.study["datasets"]
    a, b = (
        f"{found['rows']:,} {name.upper()} flows "
        f"({found['attack_rows'] / found['rows']:.1%} attacks)"
        for name, found in datasets.items()
    )
    seeds = counted(saved.study["seeds"], "seed")
    said = [f"Task A is {a}, and task B {b}. Scores are on test rows, over {seeds}."]
    if "el-gnn" in means.index:
        said.append(
            f"After task B, the paper's el-gnn has {_standing(means.loc['el-gnn'])}. "
            f"The paper reports {TABLE_4['el-gnn'][2]:.1%}."
        )
        if "gcn" in means.index:
            said[-1] += f" Without EWC, the same network has {_standing(means.loc['gcn'])}."
    learners, memory = means[means["group"] != CONTROL], saved.study["settings"]["memory"]
    for kind, rows in (
        ("stores no rows", learners[learners["stored_rows"] == 0]),
        (
            f"stores up to {counted(memory, 'row')}",
            learners[learners["stored_rows"].between(1, memory)],
        ),
    ):
        if len(rows) > 1:
            best = rows["mean_macro_f1"].idxmax()
            said.append(
                f"By macro F1, the best method that {kind} is {best}, "
                f"with {_standing(rows.loc[best])}."
            )
    return said + _controls(means) + _single_task(saved)


def _standing(row: pd.Series) -> str:
    return (
        f"a mean accuracy of {row['mean_accuracy']:.1%} (macro F1 {row['macro_f1_a']:.3f} on CIC, "
        f"{row['macro_f1_b']:.3f} on UNSW)"
    )


def _controls(means: pd.DataFrame) -> list[str]:
    said = []
    if {"joint", "no-edges", "shuffled-edges"} <= set(means.index):
        score = means["mean_macro_f1"]
        said.append(
            f"What the graph adds: trained on both datasets, the network's mean macro F1 is "
            f"{score['joint']:.3f} with the true edges, {score['shuffled-edges']:.3f} with "
            f"shuffled edges and {score['no-edges']:.3f} with none."
        )
        if "xgboost" in means.index:
            said[-1] += f" XGBoost, with no graph, has {score['xgboost']:.3f}."
    if "address-rule" in means.index:
        said.append(
            f"A rule on the source address alone has {_standing(means.loc['address-rule'])}. "
            "Edges follow addresses, so a graph can carry the label though no feature does."
        )
        if "pair-rule" in means.index:
            said[-1] += f" Looking up both addresses gives {_standing(means.loc['pair-rule'])}."
    return said


def _single_task(saved: Saved) -> list[str]:
    alone = saved.alone
    rows = alone[(alone["features"] == "paper") & (alone["model"] == "gcn")]
    if rows.empty:
        return []
    ours = rows.groupby("dataset")["accuracy"].mean()
    cic, unsw = (
        f"{ours[name]:.2%} on {name.upper()} ({'short of' if ours[name] < paper else 'meeting'} "
        f"the paper's {paper:.2%})"
        for name, paper in zip(("cic", "unsw"), TABLE_4["el-gnn"], strict=False)
    )
    return [f"On one dataset with the paper's features, EL-GNN's accuracy is {cic} and {unsw}."]
