"""The study's results in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rplab.simulations.attacks import ATTACKS

TOLERATED_LOSS = 0.01


def attack_title(attack: str) -> str:
    """An attack's name in words, where we know it."""
    return f"{ATTACKS[attack].title.lower()} ({attack})" if attack in ATTACKS.built_in else attack


def findings(results: pd.DataFrame, summary: Mapping[str, Any]) -> Iterator[str]:
    """What a reader should know first. Every figure is a mean over seeds."""
    means = results.groupby(["attack", "model"], sort=False).mean(numeric_only=True)
    for attack, scores in means.groupby("attack", sort=False):
        best = scores.loc[scores.f1_r3.idxmax()]
        text = (
            f"On {attack_title(attack)}, the update takes {best.name[1]} from F1 "
            f"{best.f1_r2:.3f} to {best.f1_r3:.3f}; trained on it alone it scores {best.f1_r1:.3f}."
        )
        if len(scores) > 1:
            weakest = scores.f1_r3.idxmin()[1]
            text += f" That is the best model; the weakest is {weakest}, {scores.f1_r3.min():.3f}."
        if best.f1_r3 < best.f1_trivial + 0.05:
            text += f' Always answering "attack" scores {best.f1_trivial:.3f}, so this says little.'
        yield text

    (attack, model), loss = means.worst_forgetting.idxmax(), means.worst_forgetting.max()
    if loss <= TOLERATED_LOSS:
        yield f"Nothing is forgotten: no update costs an old attack more than {TOLERATED_LOSS} F1."
    else:
        yield (
            f"{(means.worst_forgetting > TOLERATED_LOSS).sum()} of {len(means)} updates cost an "
            f"old attack more than {TOLERATED_LOSS} F1. The worst is {model} learning {attack}, "
            f"which costs {loss:.3f}."
        )
    yield (
        f"Retraining on everything takes a median {speed_up(results).median():.1f} times as long "
        f"as an update, and scores F1 {results.f1_retrain.mean():.3f} on average against the "
        f"update's {results.f1_r3.mean():.3f}."
    )
    flagged = results.groupby("model").benign_flagged.mean().dropna()
    if len(flagged):
        low, high = f"{flagged.min():.3%}", f"{flagged.max():.3%}"
        share = low if low == high else f"{low} to {high}"
        yield f"In runs without an attacker, updated models flag {share} of the windows."
    if summary["split_by_row"]:
        yield (
            "Feature tables without runs are split by row. Training and test rows then come from "
            "the same networks, so these scores are optimistic for any other."
        )


def speed_up(results: pd.DataFrame) -> pd.Series:
    """Each row's retraining time over its update time."""
    return results.retrain_seconds / results.update_seconds
