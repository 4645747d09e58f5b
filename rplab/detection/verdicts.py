"""A model's verdict on each window: its classifier's, and then its second opinion's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.detection.second_opinion import SecondOpinion, conduct_among
from rplab.extract.classes import BENIGN, UNKNOWN
from rplab.extract.features import CAUSES, DISTURBANCES
from rplab.learn.detectors.base import THRESHOLD, Detector

_BATCH = 1024
_DIGITS = 1e6
_ONE_DEED = 0.5  # as a feature of conduct, less a little allowance


@dataclass(frozen=True, eq=False)
class Unusual:
    """By how much each row passes the second opinion's bounds, or 0, and in which feature most."""

    excess: NDArray[np.float64]
    feature: NDArray[np.intp]
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each row, its score to six decimals, its attack's name, and whether it is malicious."""

    scores: NDArray[np.float64]
    attacks: NDArray[np.str_]
    malicious: NDArray[np.bool_]
    conduct: Unusual | None = None
    """What its sender did. If the classifier finds no attack in that, the attack is `UNKNOWN`."""
    disturbance: Unusual | None = None
    """What was done to its sender, which doesn't make it malicious."""
    caught: NDArray[np.bool_] | None = None
    """Whether a malicious row also shows a deed to which no attack drives its victims."""
    unrounded: NDArray[np.float64] | None = None
    """The classifier's own scores, which also rank the rows that it is surest of."""


def judge(detector: Detector, samples: Samples, opinion: SecondOpinion | None = None) -> Verdicts:
    """Score the rows. One that passes the opinion's bounds scores at least `THRESHOLD`."""
    probabilities = _probabilities(detector, samples)
    scores = _floored(unrounded := 1 - probabilities[:, 0])
    attacks = np.where(scores >= THRESHOLD, detector.names(probabilities), BENIGN)
    if opinion is None:
        return Verdicts(scores, attacks, scores >= THRESHOLD, unrounded=unrounded)
    conduct, disturbance = unusual(opinion, samples)
    attacks = np.where((scores < THRESHOLD) & (conduct.excess > 0), UNKNOWN, attacks)
    scores = with_opinion(scores, conduct)
    malicious, caught = scores >= THRESHOLD, np.zeros(len(scores), bool)
    causes = [samples.features.index(n) for n in conduct_among(opinion.features) if n in CAUSES]
    caught[malicious] = (samples.take(malicious).x[:, causes] > _ONE_DEED).any(axis=1)
    return Verdicts(scores, attacks, malicious, conduct, disturbance, caught, unrounded)


def unusual(opinion: SecondOpinion, samples: Samples) -> tuple[Unusual, Unusual]:
    """What each row's sender did that is unusual, and what was done to it."""
    suffered = [name for name in conduct_among(opinion.features) if name in DISTURBANCES]
    own = [name for name in opinion.features if name not in suffered]
    return (
        Unusual(*opinion.excess(samples, own), opinion.features),
        Unusual(*opinion.excess(samples, suffered), opinion.features),
    )


def with_opinion(scores: NDArray[np.float64], conduct: Unusual) -> NDArray[np.float64]:
    """A classifier's scores, raised where it passes a row that the second opinion doesn't."""
    raised = _floored(THRESHOLD + (1 - THRESHOLD) * np.tanh(conduct.excess))
    return np.where((scores < THRESHOLD) & (conduct.excess > 0), raised, scores)


def _probabilities(detector: Detector, samples: Samples) -> NDArray[np.float64]:
    """Matrix libraries round differently in the odd rows at the end of a batch.

    So networks get whole batches, filled up with copies, and a score doesn't depend on where a
    stream was cut.
    """
    rows = len(samples)
    if detector.uses_gradients:
        samples = samples.take(np.arange(rows + -rows % _BATCH) % rows)
    return detector.probabilities(samples)[:rows]


def _floored(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.floor(scores.clip(0, 1) * _DIGITS) / _DIGITS)
