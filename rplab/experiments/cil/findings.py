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
            f"On {attack_title(attack)}, {best.name[1]} scores F1 {best.f1_r2:.3f} before it has "
            f"seen the attack and {best.f1_r3:.3f} after the update, against {best.f1_r1:.3f} when "
            "trained on that attack alone."
        )
        others = scores.f1_r3.drop(best.name)
        if len(others):
            text += f" The other models reach {_span(others, '.3f')} after the update."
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
        share = _span(flagged, ".3%")
        yield f"In runs without an attacker, updated models flag {share} of the windows."
    if summary["split_by_row"]:
        yield (
            "Feature tables without runs are split by row. Training and test rows then come from "
            "the same networks, so these scores are optimistic for any other."
        )


def _span(values: pd.Series, spec: str) -> str:
    low, high = format(values.min(), spec), format(values.max(), spec)
    return low if low == high else f"{low} to {high}"


def speed_up(results: pd.DataFrame) -> pd.Series:
    """Each row's retraining time over its update time."""
    return results.retrain_seconds / results.update_seconds
