"""The contract of every registered detector, and of every strategy on those it applies to."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rplab.data.samples import Samples
from rplab.errors import RplabError
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import THRESHOLD, DetectorSettings
from rplab.learn.importance import importances
from rplab.learn.metrics import scores
from rplab.learn.storage import load_detector, save_detector
from rplab.learn.strategies import STRATEGIES
from tests.learn.toy import FEATURES, toy

QUICK = {"trees": 30, "rate": 0.3}
QUICK_NETWORK = {"epochs": 4, "few_rows_epochs": 1, "rate": 0.02, "update_peak": 1.5}
TREES = ["xgboost", "lightgbm", "catboost"]

SUPERVISED = [name for name in DETECTORS.built_in if name != "autoencoder"]


def make(family, **settings):
    options = QUICK_NETWORK if DETECTORS[family].uses_gradients else QUICK
    if family == "lstm":
        options = options | {"update_epochs": 12, "history": 3}
    return DETECTORS[family](DetectorSettings(options=options, memory=100, **settings))


def accuracy(detector, samples):
    return np.mean((detector.score(samples) >= THRESHOLD) == samples.y)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("family", SUPERVISED)
def test_an_update_learns_the_new_attack_and_keeps_the_old(family, named):
    if family == "stump" and not named:
        pytest.skip("one threshold can't find three attacks")
    detector = make(family, named=named).fit(toy("a", "b"))
    assert accuracy(detector, toy("c", seed=1)) < 0.9
    detector.update(toy("c", seed=2))
    test = toy("a", "b", "c", seed=3)
    assert accuracy(detector, test) > 0.98
    truth = np.array(test.kinds)[test.kind] if named else np.where(test.y, "attack", "none")
    assert np.mean(detector.names(detector.probabilities(test)) == truth) > 0.95
    assert max(strategy.stored_rows for strategy in detector.strategies) == 100


@pytest.mark.parametrize("family", DETECTORS.built_in)
def test_a_saved_detector_scores_and_updates_like_the_original(family, tmp_path):
    original = make(family).fit(toy("a"))
    save_detector(original, family, tmp_path)
    loaded, test = load_detector(tmp_path), toy("a", "b", seed=1)
    np.testing.assert_array_equal(loaded.score(test), original.score(test))
    for detector in (original, loaded):
        detector.update(toy("b", seed=2))
    np.testing.assert_allclose(loaded.score(test), original.score(test), atol=1e-6)


@pytest.mark.parametrize("family", [name for name in SUPERVISED if name != "stump"])
def test_benign_rows_alone_correct_false_alarms(family):
    detector = make(family).fit(toy("a"))
    first, second = (Samples.of(FEATURES, toy(seed=n).x + np.array([3, 3, 0, 0])) for n in (1, 2))
    assert accuracy(detector, second) < 0.5
    detector.update(first)
    assert accuracy(detector, second) > 0.98
    assert accuracy(detector, toy("a", seed=3)) > 0.98


@pytest.mark.parametrize("strategy", STRATEGIES.built_in)
@pytest.mark.parametrize("family", ["xgboost", "dnn", "gnn"])
def test_every_strategy_learns_or_is_refused(family, strategy, tmp_path):
    if not DETECTORS[family].supports(strategy):
        with pytest.raises(RplabError, match="needs a neural network"):
            make(family, strategy=strategy)
        return
    save_detector(make(family, strategy=strategy).fit(toy("a")), family, tmp_path)
    detector = load_detector(tmp_path).update(toy("b", seed=1))
    assert accuracy(detector, toy("b", seed=2)) > 0.95


def test_an_update_keeps_the_old_trees():
    detector = make("xgboost").fit(toy("a"))
    before = detector.export()["stage0"].tobytes()
    detector.update(toy("b", seed=1))
    assert detector.export()["stage0"].tobytes() == before
    assert [stage.column for stage in detector.stages if not stage.naming] == [1, 0]


@pytest.mark.parametrize("family", TREES)
def test_the_new_trees_depend_on_the_old_ones(family):
    whole, felled, test = make(family).fit(toy("a")), make(family).fit(toy("a")), toy("a", seed=2)
    felled.stages.clear()
    lifts = []
    for detector in (whole, felled):
        first_new = len(detector.stages)
        detector.update(toy("a", "b", seed=1))
        towards_benign = detector.margin(detector.stages[first_new].booster, test.x)
        lifts.append(towards_benign[test.y == 0].mean() - towards_benign[test.y == 1].mean())
    assert lifts[1] > lifts[0] + 3  # Without the old trees, the new ones must learn "a" themselves.


@pytest.mark.parametrize("family", [*TREES, "dnn", "gnn"])
def test_an_update_with_a_new_attack_also_removes_a_false_alarm(family):
    def task(seed, benign, attack, name):
        x = np.random.default_rng(seed).normal(np.repeat([benign, attack], 200, axis=0), 0.3)
        return Samples.of(("u", "v"), x, np.repeat(["none", name], 200))

    old, new = ((0, 0), (3.7, 0), "bh"), ((9, 0), (9, 5), "hf")
    detector = DETECTORS[family]().fit(task(0, *old))
    assert accuracy(detector, task(1, *new)) < 0.6
    detector.update(task(2, *new))
    for test in (task(3, *old), task(4, *new)):
        named = detector.names(detector.probabilities(test))
        assert np.mean(named == np.array(test.kinds)[test.kind]) > 0.98


def test_exemplars_that_an_update_has_weakened_are_still_defended():
    detector, test = make("xgboost").fit(toy("a")), toy("a", seed=3)
    detector.update(Samples.of(FEATURES, np.tile(toy("a", seed=1).x[-120:], (2, 1))))
    assert detector.score(test)[test.y == 1].mean() < 0.5
    detector.strategies[0].memory.rows = toy("a")  # Without the rows that misled it.
    detector.strategies[0].memory.task = np.zeros(360, np.int64)
    assert accuracy(detector.update(toy("b", seed=2)), test) > 0.98


def test_distillation_holds_trees_nearer_to_the_old_model():
    def drift(strategy):
        options = {"trees": 3, "distillation.strength": 5}
        detector = DETECTORS["xgboost"](DetectorSettings(strategy=strategy, options=options))
        test = toy("a", seed=2)
        before = detector.fit(toy("a")).score(test)
        return abs(detector.update(toy("a", seed=1)).score(test) - before).mean()

    assert drift("replay+distillation") < drift("replay") / 2


def test_an_update_samples_benign_rows_as_a_new_model_does():
    sizes = []

    class Counter(DETECTORS["stump"]):
        def learn(self, new, rng, afresh):
            sizes.append(np.bincount(new.y).tolist())

    x = np.random.default_rng(0).random((20_000, 1))
    samples = Samples.of(("u",), x, np.repeat(["none", "a"], [19_000, 1000]))
    Counter().fit(samples).update(samples)
    assert sizes == [[10_000, 1000]] * 2


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-3, 0), st.booleans()), min_size=2))
def test_a_stump_has_the_best_f1_of_all_thresholds(rows):
    x, attack = np.array(rows)[:, :2], np.array(rows)[:, 2] == 1
    assume(0 < attack.sum() < len(attack))
    sides = [side for u in x.T for cut in set(u) - {u.max()} for side in (u > cut, u <= cut)]
    best = max((scores(attack, side)["f1"] for side in sides), default=0)
    samples = Samples.of(("u", "v"), x, np.where(attack, "a", "none"))
    flagged = DETECTORS["stump"]().fit(samples).score(samples) >= THRESHOLD
    assert scores(attack, flagged)["f1"] == pytest.approx(best)


def test_two_binary_stages_equal_xgboosts_own_continued_training():
    import xgboost

    first, second = toy("a"), toy("b", seed=1)
    options = {"trees": 5, "depth": 3, "rate": 0.3, "gain": 0, "update_share": 1}
    ours = DETECTORS["xgboost"](
        DetectorSettings(strategy="warm-start", named=False, options=options)
    )
    ours.fit(first).update(second)
    parameters = {"objective": "binary:logistic", "max_depth": 3}
    parameters |= {"max_delta_step": 4, "min_child_weight": 0.001}
    parameters["base_score"] = first.y.mean()
    theirs = None
    for part in (first, second):
        theirs = xgboost.train(parameters, xgboost.DMatrix(part.x, part.y), 5, xgb_model=theirs)
    np.testing.assert_allclose(ours.score(second), theirs.inplace_predict(second.x), atol=1e-5)


def test_graphsage_reads_a_label_that_only_the_peers_show():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 2))
    peers = rng.permutation(1200)[:, None]
    samples = Samples.of(("u", "v"), x, np.where(x[peers[:, 0], 0] > 0, "a", "none"), peers)
    detector = make("gnn").fit(samples.take(np.arange(900)))
    assert accuracy(detector, samples.take(np.arange(900, 1200))) > 0.9


def test_bad_data_is_refused_with_its_cause():
    with pytest.raises(RplabError, match="no attack rows"):
        make("xgboost").fit(toy())
    detector = make("xgboost").fit(toy("a"))
    with pytest.raises(RplabError, match="lacks noise"):
        detector.score(Samples.of(FEATURES[:3], np.zeros((1, 3))))
    with pytest.raises(RplabError, match="Unknown strategy 'ewx'"):
        make("dnn", strategy="replay+ewx")


def test_strategies_that_keep_rows_share_one_memory():
    settings = DetectorSettings(strategy="replay+derpp+ewc", memory=40, options={"epochs": 1})
    detector = DETECTORS["dnn"](settings).fit(toy("a"))
    assert [strategy.stored_rows for strategy in detector.strategies] == [20, 20, 0]


@pytest.mark.parametrize("family", ["xgboost", "lightgbm", "catboost"])
def test_shap_values_add_up_to_the_log_odds_and_shuffling_finds_the_feature(family):
    detector, test = make(family).fit(toy("b")), toy("b", seed=1)
    benign, attack = detector.probabilities(test).T
    assert np.ptp(np.log(attack / benign) - detector.shap_values(test).sum(axis=(1, 2))) < 1e-3
    found = importances(detector, test, np.random.default_rng(0))
    assert found["shap"].argmax() == 1
    # With its only useful feature shuffled, PR-AUC falls from 1 to the share of attack rows.
    np.testing.assert_allclose(found["permutation"], [0, 2 / 3, 0, 0], atol=0.08)


def test_a_stump_passes_a_row_that_is_short_of_its_threshold_by_next_to_nothing():
    rows = Samples.of(["decaying"], np.array([[0], [0], [1e-30], [1]]), ["none", "none", "a", "a"])
    detector = DETECTORS["stump"]().fit(rows)
    assert (detector.score(rows) >= 0.5).tolist() == [False, False, True, True]


def test_a_stump_drops_a_rule_that_is_mostly_wrong():
    x = np.c_[np.arange(40) % 2, np.arange(40) == 0]
    rows = Samples.of(["even", "first"], x, ["seen", "unseen", *["none"] * 38])
    for least, flagged in [(0, 21), (0.5, 1)]:
        detector = DETECTORS["stump"](DetectorSettings(options={"least_precision": least}))
        assert (detector.fit(rows).score(rows) >= 0.5).sum() == flagged
