"""A model's verdict on each window."""

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.extract.classes import BENIGN
from rplab.learn.detectors.base import THRESHOLD, Detector

_BATCH = 1024
_DIGITS = 1e6


def judge(
    detector: Detector, samples: Samples
) -> tuple[NDArray[np.float64], NDArray[np.str_], NDArray[np.bool_]]:
    """Each row's score to six decimals, its attack's name, and whether it is malicious.

    Matrix libraries round differently in the odd rows at the end of a batch. So networks get whole
    batches, filled up with copies, and a score doesn't depend on where a stream was cut.
    """
    rows = len(samples)
    if detector.uses_gradients:
        samples = samples.take(np.arange(rows + -rows % _BATCH) % rows)
    probabilities = detector.probabilities(samples)[:rows]
    scores = np.floor((1 - probabilities[:, 0]).clip(0, 1) * _DIGITS) / _DIGITS
    malicious = scores >= THRESHOLD
    return scores, np.where(malicious, detector.names(probabilities), BENIGN), malicious
