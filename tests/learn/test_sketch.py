"""Sketch replay: its training rows stand in for those of joint training."""

import numpy as np
import pytest
from scipy.stats import ks_2samp, spearmanr

from rplab.data.samples import Samples
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import DetectorSettings
from rplab.learn.memory import ExemplarMemory
from rplab.learn.mixtures import LEAST_ROWS
from rplab.learn.storage import load_detector, save_detector, stored_bytes
from rplab.learn.strategies import STRATEGIES
from tests.learn.toy import toy

FEATURES = ("skewed", "follows", "count", "flag")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def task(rng, attack, rows, attack_rows):
    """The flag is 0 for every benign row, and the count reaches 4 for none."""
    names = np.repeat(["none", attack], [rows - attack_rows, attack_rows])
    bad, skewed = names != "none", rng.lognormal(size=rows)
    follows = -skewed * rng.uniform(0.8, 1.2, rows)
    count = rng.integers(4, size=rows) + 4 * bad
    return Samples.of(FEATURES, np.c_[skewed, follows, count, bad], names)


def training_rows(rng, *tasks, **settings):
    strategy = STRATEGIES["sketch"](memory=ExemplarMemory(0), **settings)
    for rows in tasks:
        strategy.prepare(rows, rng)
        found = strategy.training_rows(rows)
        strategy.remember(rows, rng)
    return strategy, found


@pytest.mark.parametrize("seed", range(3))
def test_drawn_rows_are_distributed_like_the_old_ones_and_are_no_copies(seed):
    rng = np.random.default_rng(seed)
    old, new = task(rng, "a", 3000, 600), task(rng, "a", 50, 25)
    strategy, rows = training_rows(rng, old, new)
    np.testing.assert_array_equal(rows.x[:50], new.x)
    drawn = rows.take(np.arange(50, len(rows)))
    assert drawn.y.mean() == pytest.approx(0.2, abs=0.01)
    for y in (0, 1):
        real, made = old.x[old.y == y], drawn.x[drawn.y == y]
        assert (made.min(0) >= real.min(0)).all()
        assert (made.max(0) <= real.max(0)).all()
        assert ks_2samp(real[:, 0], made[:, 0]).statistic < 0.08
        assert spearmanr(made[:, :2])[0] == pytest.approx(spearmanr(real[:, :2])[0], abs=0.03)
    assert len(set(map(bytes, drawn.x)) & set(map(bytes, old.x))) < 0.01 * len(old)
    assert strategy.stored_rows == 0
    assert strategy.state["size"].min() >= LEAST_ROWS


def test_tasks_share_the_draw_equally_and_a_small_one_stays_whole(rng):
    sizes = {"a": 4000, "b": 60, "c": 1000}
    tasks, kinds = [], ("none",)
    for attack, size in sizes.items():
        tasks.append(task(rng, attack, size, size // 2).recode(kinds))
        kinds = tasks[-1].kinds
    _, rows = training_rows(rng, *tasks, draw=860, clusters=1)
    assert np.bincount(rows.kind).tolist() == [430, 200, 30, 200]


def test_a_sketch_never_changes_and_does_not_grow_with_the_rows(rng):
    strategy, _ = training_rows(rng, task(rng, "a", 5000, 2500), clusters=3)
    first = dict(strategy.state)
    assert first["quantiles"].shape == (6, 9, len(FEATURES))
    strategy.remember(task(rng, "a", 200, 100), rng)
    for name, array in first.items():
        np.testing.assert_array_equal(strategy.state[name][:6], array)


@pytest.mark.parametrize("family", ["xgboost", "lstm"])
def test_a_saved_model_keeps_old_attacks_without_any_row(family, tmp_path):
    detector = DETECTORS[family](DetectorSettings(strategy="sketch", memory=0))
    save_detector(detector.fit(toy("a")), family, tmp_path)
    assert stored_bytes(detector)[1] == sum(a.nbytes for a in detector.strategies[0].state.values())
    detector, test = load_detector(tmp_path).update(toy("b", seed=1)), toy("a", "b", seed=2)
    right = detector.names(detector.probabilities(test)) == np.array(test.kinds)[test.kind]
    assert right.mean() > 0.97
    assert detector.stored_rows == 0


def test_trees_are_grown_anew_and_not_added_to():
    detector = DETECTORS["xgboost"](DetectorSettings(strategy="sketch")).fit(toy("a"))
    assert len(detector.update(toy("a", seed=1)).update(toy(seed=2)).stages) == 1
