import math

import pytest

from rplab.experiments.spans import span


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (-0.0123, 0.0456, "-0.012 to +0.046"),
        (-0.002, -0.00004, "-0.002 to -0.00004"),
        (-0.002, 0.00031, "-0.002 to +0.0003"),
        (0.1 + 0.2 - 0.3, 0.0006, "0 to +0.001"),
        (math.nan, math.nan, ""),
    ],
)
def test_the_ends_of_a_difference_show_their_side_of_zero(low, high, text):
    assert span(low, high, of_difference=True) == text
