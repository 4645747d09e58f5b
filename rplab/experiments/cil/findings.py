"""The study's results in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rplab.experiments.cil.intervals import Estimate
from rplab.experiments.cil.saved import Saved, speed_up
from rplab.experiments.models import failures_in_words
from rplab.learn.detectors import CONTROL
from rplab.simulations.attacks import ATTACKS

TOLERATED_LOSS = 0.01


def attack_title(attack: str) -> str:
    """An attack's name in words, where we know it."""
    return f"{ATTACKS[attack].title.lower()} ({attack})" if attack in ATTACKS.built_in else attack


def findings(saved: Saved) -> Iterator[str]:
    """What a reader should know first. Every figure is a mean over seeds."""
    yield from failures_in_words(saved.summary.get("failures", {}))
    results = saved.results
    for attack in results.attack.unique():
        yield " ".join(_new_attack(saved, attack))
    if saved.has_opinion:
        yield _second_opinion(saved)
    yield _forgetting(saved)
    if saved.is_timed_alike:
        yield _time(saved)
    else:
        yield (
            "An earlier rplab saved these results. It ran no one-threshold control, gave an update "
            "fewer benign rows than retraining, and counted delays from the first malicious "
            "window. Run the study again before quoting its times."
        )
    flagged = results.groupby("model").benign_flagged.mean().dropna()
    if len(flagged):
        share = _span(flagged, ".3%")
        yield f"In runs without an attacker, updated models flag {share} of the windows."
    if saved.summary["split_by_row"]:
        yield (
            "Feature tables without runs are split by row. Training and test rows then come from "
            "the same networks, so the scores are optimistic for any other. They have no interval."
        )


def _new_attack(saved: Saved, attack: str) -> Iterator[str]:
    rows, model, runs = saved.with_control, saved.headline, saved.resampling
    means = rows[rows.attack == attack].groupby("model").mean(numeric_only=True)
    own = means.loc[model]
    interval = f" ({Estimate.of(runs.f1(model, attack)).span()})" if runs else ""
    yield (
        f"On {attack_title(attack)}, {model} scores F1 {own.f1_r2:.3f} before it has seen the "
        f"attack and {own.f1_r3:.3f}{interval} after the update, against {own.f1_r1:.3f} when "
        "trained on that attack alone."
    )
    if saved.has_control and model != CONTROL:
        text = f"One threshold on one feature scores {means.f1_r3[CONTROL]:.3f}"
        if runs:
            gap = Estimate.of(runs.f1(model, attack) - runs.f1(CONTROL, attack))
            text += f"; {model} against that: {gap.difference}"
        yield f"{text}."
    if len(others := means.f1_r3.drop([model, CONTROL], errors="ignore")):
        yield f"The other models reach {_span(others, '.3f')}."
    if own.f1_r3 < own.f1_trivial + 0.05:
        yield f'Always answering "attack" scores {own.f1_trivial:.3f}, so this says little.'


def _second_opinion(saved: Saved) -> str:
    own = saved.results[saved.results.model == saved.headline]
    means = own.groupby("attack", sort=False).mean(numeric_only=True)
    changes = (f"{m.f1_r2:.3f} to {m.f1_r2_opinion:.3f} on {m.Index}" for m in means.itertuples())
    text = (
        f"A second opinion, learned from benign traffic alone, takes the F1 of {saved.headline} on "
        f"an unseen attack from {', from '.join(changes)}."
    )
    for cost, runs in (
        ("benign_flagged", "runs without an attacker"),
        ("victims_flagged", "the attacks' runs"),
    ):
        alone, joined = own[[f"{cost}_r2", f"{cost}_r2_opinion"]].mean()
        if pd.notna(alone):
            text += f" In {runs} it takes the benign windows flagged"
            text += f" from {alone:.3%} to {joined:.3%}."
    return text


def _forgetting(saved: Saved) -> str:
    means = saved.results.groupby(["model", "attack"], sort=False).mean(numeric_only=True)
    model, attack = means.worst_forgetting.idxmax()
    worst, runs = means.loc[model, attack], saved.resampling
    text = (
        f"{(means.worst_forgetting > TOLERATED_LOSS).sum()} of {len(means)} updates cost an old "
        f"attack more than {TOLERATED_LOSS} F1. The worst is {model} learning {attack}, which "
        f"costs {worst.worst_forgetting:z.3f}"
    )
    if runs:
        text += f" ({Estimate.of(runs.worst_loss(model, attack)).span()})"
    if "worst_precision_loss" in worst:
        text += (
            f": up to {worst.worst_precision_loss:z.3f} of precision, and "
            f"{worst.worst_recall_loss:z.3f} of recall"
        )
    return f"{text}."


def _time(saved: Saved) -> str:
    results, model, runs = saved.results, saved.headline, saved.resampling
    own = results[results.model == model]
    ratios = speed_up(own)
    text = (
        f"With rows sampled by one rule, retraining {model} on everything takes a median "
        f"{ratios.median():.1f} times as long as an update ({_span(ratios, '.1f')}). It scores F1 "
        f"{own.f1_retrain.mean():.3f} on the new attack, and the update {own.f1_r3.mean():.3f}"
    )
    if runs:
        gaps = [runs.f1(model, a) - runs.f1(model, a, "retrain") for a in own.attack.unique()]
        text += f": {Estimate.of(np.hstack(gaps)).difference}"
    return f"{text}."


def _span(values: pd.Series, spec: str) -> str:
    low, high = format(values.min(), spec), format(values.max(), spec)
    return low if low == high else f"{low} to {high}"
