import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.detection.alerts import AFTERMATH, Alerts
from rplab.detection.chunks import Chunk
from rplab.detection.second_opinion import LEAST_DEEDS, SecondOpinion
from rplab.detection.verdicts import judge
from rplab.extract.features import describe

CONDUCT = ("log_frames", "excess_dis", "excess_dao", "noise")
FLOOR = np.log1p(LEAST_DEEDS)


def run(x, features=("a", "b"), attack=None):
    places = places_of(len(x), node=np.zeros(len(x), np.int32), time=np.arange(len(x)))
    return Samples.of(features, np.array(x, float), attack, places=places)


def test_the_margin_is_twice_what_a_run_left_out_passes_the_others_by():
    peaks = [1, 2, 3, 4, 5, 6, 7, 10]
    opinion = SecondOpinion.of_runs(run([[0, 0], [peak, 0]]) for peak in peaks)
    assert (opinion.high[0], opinion.low[0]) == pytest.approx((10 + 2 * 3, 0 - 2 * 3))


@given(st.integers(0, 999), st.integers(1, 12))
def test_no_benign_row_passes_and_the_excess_is_that_of_brute_force(seed, runs):
    rng = np.random.default_rng(seed)
    benign = [run(rng.normal(size=(20, 2))) for _ in range(runs)]
    opinion = SecondOpinion.from_json(
        json.loads(json.dumps(SecondOpinion.of_runs(benign).to_json()))
    )
    assert not any(opinion.excess(one)[0].any() for one in benign)
    rows = run(rng.normal(scale=10, size=(30, 2)))
    beyond = np.maximum(rows.x - opinion.high, opinion.low - rows.x) / opinion.spread
    excess, feature = opinion.excess(rows)
    np.testing.assert_allclose(excess, beyond.max(axis=1).clip(0), atol=1e-5)
    assert (feature == beyond.argmax(axis=1))[excess > 0].all()
    assert not opinion.widened(rows).excess(rows)[0].any()


def test_an_attacks_victims_widen_nothing():
    attacked = run([[0, 0], [1, 1], [9, 9], [50, 50]], attack=["none", "none", "x", "none"])
    assert SecondOpinion.of_runs([attacked]).high.max() < 5
    assert SecondOpinion.of_runs([run([[1, 1]], attack=["x"])]) is None


def test_beside_conduct_no_count_is_watched():
    opinion = SecondOpinion.of_runs([run(np.zeros((9, 4)), CONDUCT)])
    rows = run([[9, 0, 0, 0], [0, FLOOR - 0.1, 0, 0], [0, FLOOR + 0.5, 0, 0]], CONDUCT)
    assert opinion.excess(rows)[0] == pytest.approx([0, 0, 0.5], abs=1e-6)


class Blind:
    uses_gradients = False

    def probabilities(self, samples):
        return np.tile([0.9, 0.1], (len(samples), 1))

    def names(self, probabilities):
        return np.full(len(probabilities), "x")


def alerts_of(*spells, sender=None):
    """Each spell is a node, its times, and a feature with its value then."""
    rows = sorted((t, node, f, value) for node, times, f, value in spells for t in times)
    x = np.zeros((len(rows), len(CONDUCT)))
    for at, (_, _, feature, value) in enumerate(rows):
        x[at, CONDUCT.index(feature)] = value
    time, node = np.array([row[:2] for row in rows]).T
    samples, tracker = Samples.of(CONDUCT, x), Alerts()
    verdicts = judge(Blind(), samples, SecondOpinion.of_runs([run(np.zeros((9, 4)), CONDUCT)]))
    assert ((verdicts.scores >= 0.5) == (verdicts.attacks == "unknown")).all()
    radio = None if sender is None else np.full(len(node), sender)
    tracker.add("run", Chunk(samples, time, node, "abc", sender=radio), verdicts, None)
    tracker.finish(None)
    return tracker.ended


def test_an_unknown_attack_is_alerted_with_its_reason_against_the_radio():
    (alert,) = alerts_of((0, range(10, 20), "excess_dao", 2), sender=2)
    assert (alert.node, alert.attack, alert.start, alert.raised) == ("c", "unknown", 10, 12)
    assert (alert.features, alert.reason) == (("excess_dao",), describe("excess_dao"))


@pytest.mark.parametrize(
    ("second", "named"),
    [
        ((1, range(50, 60), "excess_dao", 2), "a"),  # as a victim would
        ((1, range(50, 60), "excess_dao", 4), "ab"),  # far beyond that
        ((1, range(50, 60), "excess_dis", 2), "ab"),  # as no victim does
        ((1, range(41 + AFTERMATH, 50 + AFTERMATH), "excess_dao", 2), "ab"),
        ((1, range(50, 60), "noise", 5), "a"),
    ],
)
def test_whoever_deviates_first_explains_its_victims(second, named):
    assert "".join(a.node for a in alerts_of((0, range(10, 40), "excess_dao", 2), second)) == named


def test_a_disturbance_is_one_alert_that_names_no_victim():
    noise = [(node, range(10, 40), "noise", 5) for node in range(2)]
    (alert,) = alerts_of(*noise, (2, range(20, 40), "excess_dao", 2))
    assert (alert.node, alert.attack, alert.features) == ("", "unknown", ("noise",))
