import shlex
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rplab
from rplab.cache import cache_folder
from rplab.data.samples import Samples
from rplab.experiments.benchmark.clock import ClockDetector
from rplab.experiments.benchmark.methods import methods_of
from rplab.experiments.benchmark.trials import Bench
from rplab.extract.classes import BENIGN

QUICK = {"orders": 2, "jobs": 1, "binary": True}


class Threshold(rplab.Detector):
    """Flags what is above `bound` in the columns that stood out in its training rows."""

    defaults: ClassVar = {"bound": 10}
    candidates = ({"bound": 2}, {"bound": 20}, {"bound": 30})
    learned: ClassVar = []

    def learn(self, new, rng, afresh):
        self.learned.append(new.x)
        self.columns = self.training_rows(new).x.max(axis=0) > 2

    def predict(self, samples):
        flagged = (samples.x[:, self.columns] > self.options["bound"]).any(axis=1)
        return np.eye(self.classes)[flagged.astype(int)]


@pytest.fixture
def trained(monkeypatch):
    """The methods and orders that have been run."""
    names, run = [], Bench.run

    def noting(self, job):
        names.append((job.method.name, job.number))
        return run(self, job)

    monkeypatch.setattr(Bench, "run", noting)
    return names


def test_a_stream_whose_scores_are_known(tasks, tmp_path, undrawn):
    asked = {"models": {"<b>own": Threshold}, "strategies": "replay", "memory": "0,60"}
    out = rplab.benchmark(tasks, tmp_path / "out", **asked, **QUICK)
    results = out.results
    assert [*results][:6] == ["model", "strategy", "order", "stored_rows", "final_f1", "forgetting"]
    means = results.groupby("method")[["final_f1", "forgetting_recall", "stored_rows"]].mean()
    assert means.loc["<b>own replay 60"].tolist() == [1, 0, 60]
    assert means.loc["<b>own replay 0"].tolist() == pytest.approx([1 / 3, 1, 0])
    assert means.loc["<b>own warm-start"].tolist() == pytest.approx([1 / 3, 1, 0])
    assert means.final_f1["<b>own joint"] == 1
    assert means.final_f1["clock joint"] < results.trivial_f1[0] + 0.05

    matrix = out.table("matrix").query("method == '<b>own warm-start' and order == 1")
    assert matrix.f1.tolist() == np.eye(3).ravel().tolist()
    tuning = out.table("tuning").query("model == '<b>own'")
    assert set(tuning.groupby("method").size()) == {3}
    assert set(tuning.options[tuning.chosen == 1]) == {"bound = 2"}

    report = out.report
    groups = report.tables["ranking"].set_index("Method").Group
    assert groups["<b>own joint"] == groups["<b>own replay 60"] < groups["<b>own warm-start"]
    assert "&lt;b&gt;own replay 60, with a final F1 of 1.000" in report._repr_html_()
    assert "3 continual methods fall into 2 groups" in report.findings[1]
    report.sections[0].blocks[-1].draw(figure := Figure())
    assert figure.axes[0].lines[0].get_xydata().ravel() == pytest.approx([0, 1 / 3, 60, 1])


def test_no_test_row_is_learned_from(tasks, tmp_path, undrawn):
    Threshold.learned.clear()
    out = rplab.benchmark(tasks, tmp_path / "out", models=Threshold, strategies="joint", **QUICK)
    learned = set(np.concatenate(Threshold.learned)[:, 0])
    tested = set(out.table("runs").run)
    for path in tasks.glob("*/*.csv"):
        shared = learned & set(pd.read_csv(path).a.astype(np.float32))
        assert (len(shared) < 3) == (path.relative_to(tasks).as_posix() in tested)


def test_a_method_joins_without_the_others_running_again(tasks, tmp_path, undrawn, trained, cli):
    @dataclass(eq=False)
    class Idle(rplab.Strategy):
        needs_gradients = False

    out = tmp_path / "out"
    before = rplab.benchmark(tasks, out, models="stump", strategies="replay", **QUICK).results
    trained.clear()
    after = rplab.benchmark(
        tasks, out, models="stump", strategies=[Idle, "replay"], **QUICK
    ).results
    assert trained == [("stump Idle", 0), ("stump Idle", 1)]
    pd.testing.assert_frame_equal(after[after.strategy != "Idle"], before)

    with pytest.raises(rplab.RplabError, match="other orders or settings") as refusal:
        rplab.benchmark(tasks, out, models="stump", jobs=1)
    command = str(refusal.value).partition("made by: rplab ")[2].partition(". Give")[0]
    again = cli(*shlex.split(command), "--models=stump", "--strategies=replay", "--out", out)
    assert (again.code, len(trained)) == (0, 2)
    assert "stump Idle" in again.out


def test_it_resumes_after_an_interruption(tasks, tmp_path, undrawn, trained):
    def interrupt(stage, done, total):
        if (stage, done) == ("Training", 3):
            raise KeyboardInterrupt

    asked = {"models": "stump", "strategies": "replay", "seed": 7, **QUICK}
    with pytest.raises(KeyboardInterrupt):
        rplab.benchmark(tasks, tmp_path / "out", progress=interrupt, **asked)
    assert not (tmp_path / "out").exists()
    resumed = rplab.benchmark(tasks, tmp_path / "out", **asked)
    assert len(trained) == len(set(trained)) == 8
    assert not any(cache_folder("benchmark").iterdir())
    whole = rplab.benchmark(tasks, tmp_path / "whole", **asked)
    assert (resumed / "matrix.csv").read_bytes() == (whole / "matrix.csv").read_bytes()


def test_a_broken_method_is_named_and_the_others_go_on(tasks, tmp_path, undrawn):
    class Broken(Threshold):
        def predict(self, samples):
            raise ValueError("no luck")

    asked = {"strategies": "joint", "tune": 1, **QUICK}
    with pytest.raises(rplab.RplabError, match=r"'Broken joint' failed\. ValueError: no luck"):
        rplab.benchmark(tasks, tmp_path / "alone", models=Broken, **asked)
    out = rplab.benchmark(tasks, tmp_path / "out", models=[Broken, "stump"], **asked)
    assert set(out.results.model) == {"stump", "clock"}
    assert "no luck" in out.report.findings[0]


def test_each_strategy_runs_on_the_models_that_take_it_and_the_controls_always():
    asked, controls = methods_of("stump,dnn", "ewc,replay,retrain", [500, 0])
    assert [one.name for one in asked] == [
        *("dnn ewc", "stump replay 0", "stump replay 500", "dnn replay 0", "dnn replay 500"),
        *("stump retrain", "dnn retrain"),
    ]
    assert {one.name for one in controls} == {
        *("dnn joint", "dnn warm-start", "stump joint", "stump warm-start", "clock joint")
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": "stump", "strategies": "ewc"}, "needs a neural network"),
        ({"strategies": [len]}, "is no strategy"),
        ({"models": {"clock": Threshold}}, "another name"),
        ({"memory": "-5"}, "whole numbers"),
        ({"memory": "many"}, "whole numbers"),
        ({"stream": "attack"}, "Choose from: attacks-v1"),
        ({"by": "nodes"}, "Name their folder"),
        ({"tune": 0}, "at least 1"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, cause, tmp_path):
    with pytest.raises(rplab.RplabError, match=cause):
        rplab.benchmark(out=tmp_path / "out", **{"models": "stump", **options})


def test_the_clock_finds_an_attack_that_is_always_in_mid_run():
    time = np.tile(np.arange(128), 3)
    rows = Samples.of(["clock"], time[:, None], np.where(time // 32 == 1, "hf", BENIGN))
    assert ClockDetector().fit(rows).score(rows).tolist() == rows.y.tolist()


def test_runs_that_stay_on_disk_give_the_same_results(tmp_path, monkeypatch, undrawn):
    sweep = {"runs": 2, "nodes": 5, "duration": 120, "sweep": {"attack": ["hf", "daof"]}}
    rplab.campaign(sweep, runs := tmp_path / "runs", jobs=1)
    options = {"models": "stump", "strategies": "replay", "history": 2, "orders": 1, "jobs": 1}
    held = rplab.benchmark(runs, tmp_path / "held", **options)
    monkeypatch.setattr("rplab.data.recordings.MOST_ROWS", 0)
    stored = rplab.benchmark(runs, tmp_path / "stored", **options)
    assert (stored / "study.json").read_bytes() == (held / "study.json").read_bytes()
    assert {"clock joint", "stump replay 500"} <= set(stored.results.method)
    for name in ("matrix", "runs"):
        pd.testing.assert_frame_equal(stored.table(name), held.table(name))
