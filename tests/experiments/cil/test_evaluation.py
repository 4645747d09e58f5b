from types import SimpleNamespace

import numpy as np
import pytest

from rplab.data.places import places_of
from rplab.data.recordings import Data, Recording
from rplab.data.samples import Samples
from rplab.data.splits import Split, StudyRows
from rplab.experiments.cil.evaluation import Verdicts, trivial_scores
from rplab.extract.labels import Attacker, Labels
from rplab.learn.detectors.base import Detector


class Echo(Detector):
    """Its score is the feature."""

    def learn(self, new, rng, afresh):
        pass

    def predict(self, samples):
        return np.hstack([1 - samples.x, samples.x])


def recording(*windows, attackers=()):
    time, node, score, attack = map(np.array, zip(*windows, strict=True))
    samples = Samples.of(
        ("score",), score[:, None], attack, None, places_of(len(time), 0, node, time)
    )
    source = SimpleNamespace(labels=Labels(attackers), is_labelled=True)
    return Recording("run", samples, "net", source=source, node_names=tuple("xyz"))


def test_every_figure_of_a_case_worked_by_hand():
    attacked = recording(
        *[(10, 0, 0.1, "a"), (13, 0, 0.2, "a"), (17, 0, 0.9, "a"), (18, 0, 0.8, "a")],
        *[(10, 1, 0.3, "a"), (1, 2, 0.7, "none")],
        attackers=(Attacker("y", "a", 2), Attacker("x", "a", 15, 20), Attacker("x", "a", 4, 14)),
    )
    benign = recording((0, 0, 0.6, "none"), (5, 1, 0.0, "none"), (899, 0, 0.0, "none"))
    pool = StudyRows.of(Data([attacked, benign]))
    split = Split(pool, np.ones(9, bool))
    verdicts = Verdicts(Echo().fit(pool.samples), split, ["a"])
    expected = {"accuracy": 4 / 9, "precision": 2 / 4, "recall": 2 / 5, "f1": 4 / 9}
    assert verdicts.scores("a") == pytest.approx(expected)
    assert verdicts.auc("a") == pytest.approx(14 / 20)
    counts = [(run["tp"], run["fp"], run["fn"], run["benign_run"]) for run in verdicts.by_run("a")]
    assert counts == [(2, 1, 3, 0), (0, 1, 0, 1)]
    service = verdicts.in_service("a")
    assert service.pop("microseconds_per_window") > 0
    assert service == pytest.approx(
        {
            "benign_flagged": 1 / 3,
            "false_alarms_per_node_hour": 2,
            "attackers_found": 0.5,
            "seconds_to_detection": 18 - 4,
            "named_correctly": 1,
        }
    )
    assert trivial_scores(split, "a") == pytest.approx(
        {"f1_trivial": 10 / 14, "accuracy_trivial": 5 / 9}
    )
