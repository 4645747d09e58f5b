"""Intervals and differences as text."""

import math

import numpy as np

_DECIMALS_OF_ROUNDING = 9


def signed(difference: float) -> str:
    """To three decimals, or to as many as show on which side of 0 it lies."""
    if not (rounded := round(difference, _DECIMALS_OF_ROUNDING)):
        return "0"
    if round(rounded, 3):
        return f"{difference:+.3f}"
    return np.format_float_positional(rounded, 1, fractional=False, sign=True)


def span(low: float, high: float, *, of_difference: bool = False) -> str:
    """Such as `0.912 to 0.957` or `-0.002 to +0.0004`. Without an interval, nothing."""
    if math.isnan(low):
        return ""
    return " to ".join(signed(end) if of_difference else f"{end:z.3f}" for end in (low, high))
