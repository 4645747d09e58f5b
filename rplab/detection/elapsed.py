"""The time since a recording began, whatever its clock shows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_FROM_ZERO = 60.0
"""A clock that first shows less began with the recording, as a simulation's does."""
_SET_ANEW = 365 * 86400.0
"""A step forward of more seconds is a clock being set, and no silence."""


class Stopwatch:
    """Follows one recording's times. In a capture, a step back is a clock that starts again."""

    def __init__(self, in_order: bool = True) -> None:
        self._in_order, self._last, self._elapsed = in_order, np.nan, 0.0

    def read(self, times: ArrayLike) -> NDArray[np.float64]:
        """The seconds since the beginning at each of the next ``times``. NaN stays NaN."""
        elapsed = np.array(times, np.float64)
        if not len(known := elapsed[np.isfinite(elapsed)]):
            return elapsed
        if np.isnan(self._last):
            first = known[0] if self._in_order else known.min()
            self._last = 0.0 if 0 <= first < _FROM_ZERO else first
        steps = np.diff(known, prepend=self._last)
        if self._in_order:
            steps[(steps < 0) | (steps > _SET_ANEW)] = 1
        elapsed[np.isfinite(elapsed)] = since = self._elapsed + steps.cumsum()
        self._last, self._elapsed = known[-1], since[-1]
        return elapsed
