import numpy as np
import pytest

from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import DetectorSettings
from tests.learn.toy import toy


@pytest.mark.parametrize(("depth", "gain"), [(1, 0), (2, 20), (7, 0), (3, 1e9)])
def test_our_sum_of_trees_is_xgboosts(depth, gain):
    rng = np.random.default_rng(depth)
    x = rng.integers(-3, 4, (1300, 5)).astype(np.float32) / 3  # Many rows lie on a threshold.
    target = (np.sin(3 * x).sum(axis=1) > rng.normal(size=len(x))).astype(float)
    detector = DETECTORS["xgboost"](DetectorSettings(options={"depth": depth, "gain": gain}))
    booster = detector.grow(x, target, np.zeros(len(x)), 12, seed=0)
    for rows in (x, x[:1], x[::2], np.asfortranarray(x)):
        expected = booster.inplace_predict(rows, predict_type="margin")
        assert detector.margin(booster, rows) == pytest.approx(expected, abs=1e-6)


def test_rows_that_are_handed_over_in_parts_give_the_same_trees(monkeypatch):
    def trees():
        detector = DETECTORS["xgboost"]().fit(toy("a")).update(toy("b"))
        return [detector.serialise(stage.booster) for stage in detector.stages]

    whole = trees()
    monkeypatch.setattr("rplab.learn.detectors.xgboost._MANY_ROWS", 0)
    monkeypatch.setattr("rplab.learn.detectors.xgboost._ROWS_IN_A_PART", 70)
    assert trees() == whole
