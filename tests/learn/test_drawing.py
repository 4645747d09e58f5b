from collections import Counter

import numpy as np
import pytest

from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.detection.holdout import hold_back
from rplab.extract.flows.splits import twin_groups_in
from rplab.learn import drawing
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import DetectorSettings
from rplab.learn.sampling import rarity

NODES, ROWS, RUNS = 5, 2000, 40


def run(number):
    """Its columns are the row's own number, and 1 in a few unusual benign rows."""
    rows = np.arange(ROWS)
    attack = np.where(rows % 10 == 0, "flood", "none")
    attack[1:4] = "rare"
    x = np.stack([number * ROWS + rows, rows == 1007], axis=1)
    peers = np.maximum(rows - 2, -1)[:, None]
    return Samples.of(("row", "odd"), x, attack, peers, places_of(ROWS, node=rows % NODES))


def drawn(model="xgboost", history=None, **settings):
    runs = [run(number) for number in range(RUNS)]
    rows = sum((Counter(one.counts) for one in runs), Counter())
    detector = DETECTORS[model](DetectorSettings(**settings).with_history(history))
    return drawing.draw(iter(runs), rows, detector)


@pytest.fixture
def limit(monkeypatch):
    monkeypatch.setattr(drawing, "MOST_ROWS", 8000)


def test_below_the_limit_all_rows_are_kept():
    samples, weight = drawn()
    assert samples.x[:, 0].tolist() == list(range(ROWS * RUNS))
    assert (weight == 1).all()


def test_rare_attacks_and_unusual_rows_stay_and_weights_give_the_totals(limit):
    samples, weight = drawn()
    assert len(samples.table) == pytest.approx(8000, rel=0.15)
    assert samples.counts["rare"] == 3 * RUNS
    assert samples.x[:, 1].sum() == RUNS
    totals = dict(zip(samples.kinds, np.bincount(samples.kind, weight), strict=True))
    expected = {"none": 1797 * RUNS, "flood": 200 * RUNS, "rare": 3 * RUNS}
    assert totals == pytest.approx(expected, rel=0.1)
    _, held = hold_back(samples, np.random.default_rng(0), weight=weight)
    assert held.weight.sum() == pytest.approx(ROWS * RUNS, rel=0.15)


def test_the_seed_decides_the_rows(limit):
    first, again, other = (drawn(seed=seed).samples.x[:, 0].tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_histories_are_those_of_the_whole_run(limit):
    samples = drawn(history=3).samples
    late = samples.take(samples.x[:, 0] % ROWS >= 2 * NODES)
    assert (late.last(3)[..., 0] == late.x[:, :1] - [2 * NODES, NODES, 0]).all()
    assert len(samples.table) < 1.5 * len(samples)


def test_peers_are_those_of_the_whole_run(limit, monkeypatch):
    monkeypatch.setattr(DETECTORS["stump"], "uses_peers", True)
    samples = drawn("stump").samples
    late = samples.take(samples.x[:, 0] % ROWS >= 2)
    assert (late.table[late.peers[late.rows, 0], 0] == late.x[:, 0] - 2).all()


@pytest.mark.parametrize(
    ("rows", "ratio", "shares"),
    [
        ({"none": 80_000, "a": 100}, 10, {"none": 7900 / 80_000, "a": 1}),
        ({"none": 40_000, "a": 39_000, "b": 1000}, 10, {"none": 0.1, "a": 3 / 39, "b": 1}),
        ({"none": 79_000, "a": 1000}, np.inf, {"none": 0.1, "a": 0.1}),
        ({"none": 80_000}, 10, {"none": 0.1}),
        ({"a": 80_000}, 10, {"none": 0, "a": 0.1}),
    ],
)
def test_shares_keep_the_balance_that_training_would_have(limit, rows, ratio, shares):
    assert drawing.shares_of(rows, ratio) == pytest.approx(shares)


def test_rarity_and_twins_do_not_depend_on_the_pieces_that_rows_come_in(monkeypatch):
    monkeypatch.setattr("rplab.data.samples._CELLS_AT_ONCE", 70)
    x = np.random.default_rng(0).choice([0, 1, 15], (200, 3), p=[0.8, 0.15, 0.05])
    samples = Samples.of("abc", x)
    alike = x[:, None] == x[None]
    assert rarity(samples) == pytest.approx((1 / alike.sum(axis=1)).sum(axis=1))
    groups = twin_groups_in(samples.pieces())
    assert ((groups[:, None] == groups) == alike.all(axis=2)).all()


def test_a_detector_draws_its_own_rows_from_too_many(limit, monkeypatch):
    monkeypatch.setattr("rplab.learn.detectors.base._ROWS_WITHOUT_A_DRAW", 8000)
    learned = []
    monkeypatch.setattr(DETECTORS["stump"], "learn", lambda _, new, *rest: learned.append(new))
    samples = Samples.concat([run(number) for number in range(RUNS)])
    for thin in (True, False):
        DETECTORS["stump"](DetectorSettings(thin=thin)).fit(samples)
    assert [len(new) for new in learned] == [pytest.approx(8000, rel=0.15), ROWS * RUNS]
    assert learned[0].counts["rare"] == 3 * RUNS
