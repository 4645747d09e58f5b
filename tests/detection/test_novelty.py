from dataclasses import replace

import numpy as np
import pytest

from rplab.detection.holdout import hold_back
from rplab.detection.novelty import NO_REASON, Novelty, find
from rplab.detection.propagation import spread
from rplab.detection.reference import ReferenceSet
from rplab.detection.second_opinion import SecondOpinion
from rplab.detection.selection import with_probes
from rplab.detection.spells import Pool
from rplab.detection.store import Model
from rplab.learn.detectors import DETECTORS
from tests.learn.toy import toy


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    training, held = hold_back(toy("a", rows=400), rng)
    return Model(
        "xgboost", DETECTORS["xgboost"]().fit(training), held, ReferenceSet.of(training, rng), {}
    )


def unplaced(samples):
    rows = len(samples)
    return Pool(samples, np.zeros(rows, int), np.arange(rows), np.zeros(rows))


def findings(model, samples, count, pool=None):
    departures, reasons = Novelty(model).measure(samples, model.detector.score(samples))
    return found_in(departures, count, pool, reasons != NO_REASON)


def found_in(departures, count, pool=None, unknown=None):
    unknown = np.zeros(len(departures), bool) if unknown is None else unknown
    return find(pool or unplaced(departures), departures, unknown, count, np.random.default_rng(0))


def test_each_new_attack_is_a_cluster_and_gets_a_question_first(model):
    samples = toy("a", "b", "c", seed=1)
    found = findings(model, samples, 2)
    assert sorted(samples.take(found.questions).attacks) == ["b", "c"]
    for question in found.questions:
        members = found.cluster == found.cluster[question]
        same = samples.kind == samples.kind[question]
        assert members[same].mean() > 0.75
        assert same[members & (samples.kind > 1)].mean() > 0.95


@pytest.mark.parametrize("identical", [False, True])
def test_clusters_dont_depend_on_how_a_processor_sorts_ties(model, monkeypatch, identical):
    """NumPy's default sort orders equal values one way with AVX-512, and another with AVX2."""
    samples, rng, argsort = toy("a", "b", "c", seed=1), np.random.default_rng(0), np.argsort
    if identical:
        samples = samples.take(np.arange(len(samples)) // 20 * 20)
    expected = findings(model, samples, 2)

    def shuffling_ties(values, axis=-1, kind=None):
        if kind or np.ndim(values) > 1:
            return argsort(values, axis, kind)
        return np.lexsort((rng.random(len(values)), values))

    monkeypatch.setattr(np, "argsort", shuffling_ties)
    for _ in range(10):
        found = findings(model, samples, 2)
        assert found.cluster.tolist() == expected.cluster.tolist()
        assert found.questions.tolist() == expected.questions.tolist()


def test_known_rows_are_asked_about_only_if_the_model_is_unsure(model):
    known = model.reference.samples
    scores = known.y.astype(float)
    assert not len(found_in(Novelty(model).measure(known, scores)[0], 50).questions)
    scores[:20] = 0.5
    (question,) = found_in(Novelty(model).measure(known, scores)[0], 50).questions
    assert question < 20


def test_a_few_strays_get_no_question(model):
    assert not len(findings(model, toy("b", rows=2, seed=1), 50).questions)


def test_identical_rows_get_one_question():
    found = found_in(np.full((100, 3), 2, np.float32), 50)
    assert found.stands_for.tolist() == [100]


def test_an_attack_that_nobody_labelled_is_not_taught_as_benign(model):
    samples = toy("b", "c", seed=1)
    names, asked = np.array(samples.kinds)[samples.kind], findings(model, samples, 6).questions
    answers = [None if name == "c" else str(name) for name in names[asked]]
    rows, kept = spread(unplaced(samples), asked, answers, model)
    assert (np.array(rows.kinds)[rows.kind] == names)[kept].mean() > 0.99
    assert (kept[names == "b"].mean() > 0.9, kept[names == "c"].any()) == (True, False)


def network(*spells):
    """A pool of nodes, each as (recording, class, rows of that class), between benign rows."""
    samples, parts, margin = toy("a", "b", "c", seed=1, rows=1500), [], 30
    left = {n: iter(np.flatnonzero(samples.kind == k)) for k, n in enumerate(samples.kinds)}
    for _, name, rows in spells:
        parts.append([next(left[n]) for n in ["none"] * margin + [name] * rows + ["none"] * margin])
    track = np.repeat(np.arange(len(parts)), [*map(len, parts)])
    recording = np.array([spell[0] for spell in spells])[track]
    time = np.concatenate([np.arange(len(part), dtype=float) for part in parts])
    return Pool(samples.take(np.concatenate(parts)), recording, track, time)


def taught(model, pool, count):
    """The true class of each row, and the one that it is taught as, or "" for none."""
    truth = np.array(pool.samples.kinds)[pool.samples.kind]
    asked = findings(model, pool.samples, count, pool).questions
    rows, kept = spread(pool, asked, truth[asked].tolist(), model)
    return truth, np.where(kept, np.array(rows.kinds)[rows.kind], "")


def test_a_talkative_attacker_leaves_questions_for_those_of_other_captures():
    sizes = [1000, 20, 20, 20]
    track = np.repeat(np.arange(4), sizes)
    pool = Pool(None, track, track, np.arange(len(track), dtype=float))
    departures = np.random.default_rng(0).normal(5, 0.3, (len(track), 3)).astype(np.float32)
    asked = found_in(departures, 4, pool).questions
    assert sorted(track[asked]) == [0, 1, 2, 3]


def test_an_answer_covers_its_spell_with_the_windows_that_show_nothing(model):
    pool = network((0, "b", 100), (0, "none", 100), (1, "b", 100))
    quiet = np.flatnonzero(pool.samples.y)[5::10]
    pool.samples.rows[quiet] = pool.samples.rows[pool.track == 1][: len(quiet)]
    truth, labels = taught(model, pool, 4)
    assert set(labels[quiet]) == {"b"}
    assert (labels == truth).mean() > 0.95


def test_an_attack_that_the_model_knows_is_not_taught_as_benign(model):
    truth, labels = taught(model, network((0, "b", 100), (0, "a", 100), (1, "a", 100)), 1)
    assert (labels[truth == "b"] == "b").mean() > 0.95
    assert (labels[truth == "a"] == "none").mean() < 0.05


def test_a_second_attacker_that_got_no_question_is_not_taught_as_benign(model):
    truth, labels = taught(model, network((0, "b", 100), (0, "b", 100), (0, "c", 100)), 1)
    assert (labels[truth != "none"] == "none").mean() < 0.05
    assert (labels[truth == "none"] == "none").mean() > 0.9


def test_windows_under_a_borrowed_address_are_told_from_its_owners(model):
    """Both kinds remember the attack in fb. Only the attacker's own, two in three, show fc."""
    pool = network(*[(recording, "b", 90) for recording in range(4)])
    spell, samples = np.flatnonzero(pool.samples.y), pool.samples
    owners, forged = spell[1::3], np.setdiff1d(spell, spell[1::3])
    samples.table[samples.rows[forged], samples.features.index("fc")] += 3
    samples.kind[owners] = 0
    pool = replace(pool, samples=replace(samples))
    _, labels = taught(model, pool, 20)
    assert min((labels[forged] == "b").mean(), (labels[owners] == "none").mean()) > 0.9


@pytest.mark.parametrize("attack", ["a", "b"])
def test_strays_are_asked_about_if_only_the_second_opinion_flags_them(model, attack):
    watchful = replace(model, opinion=SecondOpinion.of_runs([toy(rows=400)]))
    samples = toy(attack, rows=2, seed=1)
    asked = findings(watchful, samples, 50).questions
    assert samples.take(asked).attacks == ([] if attack == "a" else ["b"])


def test_the_node_that_the_second_opinion_blames_is_asked_about_before_a_stranger_victim():
    track = np.repeat([0, 1], 50)
    pool = Pool(None, 0 * track, track, np.arange(100.0))
    departures = np.random.default_rng(0).normal(np.diag([8, 5])[track], 0.2).astype(np.float32)
    assert track[found_in(departures, 1, pool).questions] == 0
    assert track[found_in(departures, 1, pool, track == 1).questions] == 1


def test_probes_go_where_unlike_windows_alternate():
    track, time = np.repeat(np.arange(16), 10), np.tile(np.arange(10.0), 16)
    departures = np.random.default_rng(0).normal(5, 0.1, (len(track), 2)).astype(np.float32)
    departures[(track == 11) & (time % 2 == 0)] += 5
    asked = with_probes(Pool(None, track, track, time), departures, np.flatnonzero(time == 5), 16)
    assert sorted(time[asked][track[asked] == 11] % 2) == [0, 1]
