"""The second opinion in the study: what it sees, and what it flags of each unseen attack's runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rplab.data.splits import Split, StudyRows
from rplab.detection.second_opinion import SecondOpinion, conduct_among
from rplab.detection.verdicts import unusual
from rplab.extract.features import chosen_features
from rplab.registry import as_names

_HIDING = "-conduct"
FEATURES = f"rpl,{_HIDING}"
"""The models' columns by default. The second opinion still sees those of conduct."""

Flagged = dict[str, NDArray[np.int64]]
"""For each attack, those of its test rows that the second opinion flags while it is unseen."""


def watched(features: Sequence[str]) -> list[str]:
    """The features to read: those asked for, with conduct even if it is hidden from the models."""
    return [word for word in as_names(features) or () if word != _HIDING]


def without_conduct(pool: StudyRows) -> StudyRows:
    """The same rows for models from which conduct is hidden. A table may have none to hide."""
    columns = pool.samples.features
    if not conduct_among(columns):
        return pool
    return replace(pool, samples=pool.samples.with_features(chosen_features(_HIDING, columns)))


def flagged(split: Split, attacks: Sequence[str]) -> Flagged:
    """Each opinion learns from the runs that R2 is trained on, and so from no run of its attack."""
    found = {}
    for attack in attacks:
        known, rows = split.before_learning(attack, attacks), split.test_rows(attack)
        opinion = SecondOpinion.of_runs(known.runs())
        if opinion is None:
            found[attack] = rows[:0]
        else:
            parts = split.pool.samples.take(rows).batches()
            found[attack] = rows[np.hstack([unusual(opinion, p)[0].excess > 0 for p in parts])]
    return found
