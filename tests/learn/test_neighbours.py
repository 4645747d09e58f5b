import numpy as np
import pytest
from scipy.spatial.distance import cdist

from rplab.learn import neighbours


@pytest.mark.parametrize("filled", [1.0, 0.3, 0.02, 0.0])
def test_nearest_agrees_with_brute_force_however_many_cells_are_zero(filled, monkeypatch):
    monkeypatch.setattr(neighbours, "_PAIRS_AT_ONCE", 1000)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 12)) * (rng.random((500, 12)) < filled)
    centres = rng.normal(size=(70, 12))
    expected = cdist(points, centres).argmin(axis=1)
    np.testing.assert_array_equal(neighbours.nearest(points, centres), expected)
