import numpy as np
import pytest

from rplab.data.places import places_of
from rplab.data.recordings import Data, Recording
from rplab.data.samples import Samples
from rplab.data.splits import Split, StudyRows
from rplab.experiments.cil.evaluation import Verdicts
from rplab.experiments.cil.opinions import flagged, without_conduct
from rplab.learn.detectors import DETECTORS
from tests.learn.toy import toy

ROWS = 10


@pytest.fixture
def split():
    """Runs of one feature. The odd benign values are in b's training run, and in the test runs."""
    runs = [
        ("none", False, 0, 0),
        ("a", False, 0, -99),
        ("b", False, 9, 9),
        ("none", True, 9, 0),
        ("a", True, 0, -99),
        ("b", True, 9, 9),
    ]
    recordings = []
    for number, (attack, _, odd, last) in enumerate(runs):
        x, names = np.r_[odd, np.zeros(ROWS - 2), last][:, None], ["none"] * (ROWS - 1) + [attack]
        places = places_of(ROWS, node=np.zeros(ROWS), time=np.arange(ROWS))
        samples = Samples.of(["f"], x, names, places=places)
        recordings.append(Recording("", samples, str(number), node_names=("x",)))
    return Split(StudyRows.of(Data(recordings)), np.repeat([run[1] for run in runs], ROWS))


def test_the_opinion_learns_from_no_test_run_and_no_run_of_the_unseen_attack(split):
    found = flagged(split, ["a", "b"])
    assert (found["a"].tolist(), found["b"].tolist()) == ([49], [30, 50, 59])


def test_false_positives_are_counted_apart_in_benign_and_attacked_runs(split):
    alone = Verdicts(DETECTORS["stump"]().fit(split.training(["a"])), split, ["b"])
    joined = alone.also_flagging(np.array([30, 50, 51, 59]))
    assert joined.false_positives("b") == {"benign_flagged": 1 / 10, "victims_flagged": 2 / 9}
    assert (joined.scores("b")["recall"], alone.scores("b")["recall"]) == (1, 0)


def test_a_tables_own_column_named_like_one_of_conduct_is_not_hidden():
    pool = StudyRows.of(Data([Recording("", toy("a"), None)]))
    assert "noise" in without_conduct(pool).samples.features
