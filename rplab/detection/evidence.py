"""What each window counts for towards an alert, and which could be a victim's."""

import numpy as np
from numpy.typing import NDArray

from rplab.detection.second_opinion import conduct_among
from rplab.detection.verdicts import Verdicts
from rplab.extract.classes import UNKNOWN
from rplab.extract.features import CAUSES

CLASSIFIED = 1.0
"""A window that the classifier takes for an attack, or in which a table's column is unusual."""
MISCONDUCT = 3.0
"""One beyond the bounds of conduct. It counts for more, since it sums up many deeds."""
_SCORES, _SURENESS = (0.9, 0.975, 0.99), (0.1, 1.7, 3.0)
"""Beside bounds of conduct, which catch what it is unsure of, a classifier counts by its score.

Features fade slowly, so one odd event can keep an honest node above 0.5 for a dozen windows.
"""
_LIKELY = 0.8  # a score that is as good as sure, if the node is also caught at a deed
_VICTIM_EXCESS = float(np.log(4))  # An attack may drive its victims to four times the bound.


def weights(verdicts: Verdicts, has_peers: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The evidence in each window against its sender. Without peers, no classifier is sure."""
    classified = verdicts.malicious & (verdicts.attacks != UNKNOWN)
    if (conduct := verdicts.conduct) is None:
        return np.asarray(CLASSIFIED * classified)
    if not conduct_among(conduct.names):
        return np.asarray(CLASSIFIED * classified + CLASSIFIED * (conduct.excess > 0))
    scores = verdicts.scores * has_peers
    if verdicts.caught is not None:
        scores[verdicts.caught & (scores > _LIKELY)] = 1.0
    sureness = np.interp(scores, _SCORES, _SURENESS)
    return np.asarray(sureness * classified + MISCONDUCT * (conduct.excess > 0))


def misconduct(verdicts: Verdicts, row: int) -> float:
    """A window's evidence without the classifier's."""
    return MISCONDUCT * bool(verdicts.conduct and verdicts.conduct.excess[row])


def could_be_victims(verdicts: Verdicts) -> NDArray[np.bool_]:
    """The malicious windows that another node's attack would explain."""
    if (conduct := verdicts.conduct) is None:
        return np.zeros(len(verdicts.scores), bool)
    is_cause = np.isin(conduct.names, CAUSES)[conduct.feature] & (conduct.excess > 0)
    return np.asarray((verdicts.attacks == UNKNOWN) & ~is_cause & (conduct.excess < _VICTIM_EXCESS))
