import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import rplab
from rplab.experiments import studies
from rplab.reporting import Figure as FigureBlock
from rplab.reporting import style


@pytest.fixture(autouse=True)
def no_pages(tmp_path, monkeypatch):
    """Drawing takes most of the time, and one test is enough for it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(studies, "write_report", lambda report, folder: None)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Four networks, each benign and under two attacks. Seeds 1 and 2 are for training."""
    folder = tmp_path_factory.mktemp("runs")
    sweep = {"attack": ["none", "hf", "bh"]}
    for name, seeds in (("train", [1, 2]), ("test", [3, 4])):
        campaign = {"seeds": seeds, "nodes": 9, "duration": 300, "sweep": sweep}
        rplab.campaign(campaign | {"vary": {"hf.rate": [0.5, 2]}}, folder / name, jobs=1)
    return folder


@pytest.fixture(scope="module")
def study(runs):
    models = {"trees": "xgboost", "bayes": GaussianNB()}
    options = {"by": "hf.rate", "ablate": "control", "false_alarm_rate": 0.01, "jobs": 1}
    return rplab.evaluate(runs / "train", runs / "test", runs / "study", models=models, **options)


def test_every_result_follows_from_the_predictions_by_scikit_learn(study, runs):
    predictions = study.predictions.astype({"run": str})
    manifest = pd.read_csv(runs / "test/manifest.csv", dtype=str).set_index("run")
    groups = predictions.run.map(manifest["hf.rate"].fillna("unset"))
    holds = predictions.run.map(manifest.attack)
    results = study.results.dropna(subset="f1")
    assert {*results.group} == {"all", "0.5", "2", "unset"}
    assert {*results.model} == {
        m + w for m in ("xgboost", "bayes") for w in ("", " without control")
    }
    for row in results.itertuples():
        own = predictions[
            (predictions.model == row.model)
            & ((groups == row.group) | (row.group == "all"))
            & (holds.isin([row.attack, "none"]) | (row.attack == "all"))
        ]
        false, true, _ = metrics.roc_curve(own.label, own.score, drop_intermediate=False)
        expected = {
            "f1": metrics.f1_score(own.label, own.malicious),
            "precision": metrics.precision_score(own.label, own.malicious, zero_division=0),
            "recall": metrics.recall_score(own.label, own.malicious),
            "pr_auc": metrics.average_precision_score(own.label, own.score),
            "roc_auc": metrics.roc_auc_score(own.label, own.score),
            "recall_at_far": true[false <= 0.01].max(),
            "false_alarm_rate": own.malicious[own.label == 0].mean(),
            "windows": len(own),
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected)


def test_the_predictions_are_of_the_windows_that_extract_gives(study, runs):
    keys = ["run", "time", "node", "label", "attack"]
    ours = study.predictions.query("model == 'xgboost'")[keys].astype(str)
    assert (
        ours.to_numpy().tolist()
        == rplab.read_windows(runs / "test")[keys].astype(str).to_numpy().tolist()
    )
    sides = study.table("splits").groupby("side").run.agg(set)
    assert sides["test"] == set(ours.run) and len(sides["train"] - sides["test"]) == 6
    cells = study.table("confusion").query("model == 'xgboost'")
    assert cells.groupby("attack").windows.sum().to_dict() == ours.attack.value_counts().to_dict()


def test_data_without_an_option_is_trained_on_unless_it_could_be_for_testing(runs, cli):
    assert cli("evaluate", runs / "train", "--folds", 2, "--jobs", 1, "--out", "out").code == 0
    result = cli("evaluate", "--train", runs / "train", "--test", runs / "test", "more")
    assert result.code == 1 and "Is more to train or to test on?" in result.err


def test_a_saved_model_has_the_scores_and_alerts_of_detect(runs, cli):
    rplab.train(runs / "train", "model", window=2)
    assert cli("evaluate", "--saved", "model", "--test", runs / "test", "--out", "out").code == 0
    found, out = rplab.detect("model", runs / "test"), studies.StudyFolder("out")
    np.testing.assert_allclose(out.predictions.score, found.windows.score, atol=2e-6)
    raised = {(alert.run, alert.node): alert.raised for alert in reversed(found.alerts)}
    alerted = out.table("attackers").dropna(subset="alert_delay")
    assert len(alerted) >= 2
    for one in alerted.itertuples():
        start = (
            rplab.simulate(runs / "test" / one.run, "again", force=True).scenario.attackers[0].start
        )
        assert (one.start, one.alert_delay) == (start, raised[one.run, one.node] - start)
    with pytest.raises(rplab.RplabError, match="is in the training data of model too"):
        rplab.evaluate(test=runs / "train", saved="model")


def test_a_network_on_both_sides_is_refused_in_any_form(runs):
    hf, bh = (next((runs / "train").glob(f"{attack}-*s1")) for attack in ("hf", "bh"))
    rplab.extract_to(bh, "bh.csv")
    shutil.copy(bh / "capture.pcap", "bare.pcap")
    rplab.save_labels("bare.pcap", [])
    rplab.extract_to([bh, runs / "test"], "several.parquet")
    for test in (hf, bh, "bh.csv", "bare.pcap", "several.parquet"):
        with pytest.raises(rplab.RplabError, match="whose network is in --train too"):
            rplab.evaluate(hf, test, "out")


def test_folds_test_each_row_once_and_keep_a_network_together(runs):
    out = rplab.evaluate([runs / "train", runs / "test"], models="xgboost", seeds=2, jobs=1)
    splits, rows = out.table("splits"), out.predictions
    assert (splits.groupby(["seed", "fold", "network"]).side.nunique() == 1).all()
    assert (splits.query("side == 'test'").groupby(["seed", "run"]).size() == 1).all()
    assert len(rows) == len(rows.groupby(["seed", "run", "row"], observed=True))
    assert (len(rows), splits.network.nunique()) == (splits.rows.sum() / 3, 4)


class Reads(rplab.Detector):
    """Its one feature is its score."""

    def learn(self, new, rng, afresh):
        pass

    def predict(self, samples):
        return np.column_stack([1 - samples.x[:, 0], samples.x[:, 0]])


def test_a_tables_attackers_alerts_and_delays_have_their_closed_forms():
    table = pd.DataFrame(
        itertools.product("abc", "xyz", range(100)), columns=["run", "node", "time"]
    )
    table["label"] = table.eval("node == 'x' and time >= 40 and run != 'c'").astype(int)
    hit = table.eval("label == 1 and (run == 'a' and time >= 50 or run == 'b' and time == 60)")
    false = table.eval("run == 'c' and node == 'y' and time % 50 < 6")
    table["shown"] = (hit | false) * 0.8 + np.linspace(0, 0.1, len(table))
    table.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    total = rplab.evaluate("t.csv", models=Reads, jobs=1).results.iloc[0]
    assert (total.attackers_found, total.delay_seconds) == (1, (11 + 21) / 2)
    assert (total.attackers_alerted, total.alert_delay_seconds) == (0.5, 16)
    assert total.false_alerts_per_node_day == pytest.approx(2 / (9 * 100 / 86_400))


def test_a_table_without_runs_is_dealt_by_rows_and_gets_no_interval():
    x = np.random.default_rng(0).random((150, 2)).repeat(2, axis=0)
    pd.DataFrame({"u": x[:, 0], "v": x[:, 1], "label": x[:, 0] > 0.7}).to_csv("t.csv", index=False)
    out = rplab.evaluate("t.csv", models=[Reads, "xgboost"], features="-v", jobs=1)
    rows = out.predictions.query("model == 'Reads'").sort_values("row")
    np.testing.assert_allclose(rows.score, x[:, 0], atol=1e-6)
    assert (rows.fold.to_numpy().reshape(-1, 2).std(axis=1) == 0).all()
    assert {*out.table("importance").feature} == {"u"}
    assert "no intervals or tests" in out.report.findings[-1]
    assert out.report.tables["comparisons"].p.isna().all()


def test_two_tables_hold_one_attack_whatever_their_files_are_called():
    for seed, name in enumerate(("train.csv", "test.csv")):
        u = np.random.default_rng(seed).random(200)
        pd.DataFrame({"u": u, "label": 1 * (u > 0.7)}).to_csv(name, index=False)
    results = rplab.evaluate("train.csv", "test.csv", jobs=1).results
    assert results.model.unique().tolist() == ["xgboost", "stump"]
    assert results.attack.unique().tolist() == ["all", "attack"] and results.f1.min() > 0.9
    shutil.copy("train.csv", "copy.csv")
    with pytest.raises(rplab.RplabError, match="in --train too"):
        rplab.evaluate("train.csv", "copy.csv")


class FailsLate(GaussianNB):
    def fit(self, x, y):
        if len(x) > 1000:
            raise MemoryError("too many rows")
        return super().fit(x, y)


def test_models_that_fail_cost_no_others_results(runs):
    models = {"early": GaussianNB(var_smoothing=-1), "late": FailsLate(), "fine": GaussianNB()}
    out = rplab.evaluate(runs / "train", runs / "test", models=models, jobs=1)
    assert {*out.results.model} == {*out.predictions.model} == {"fine"}
    assert out.report.findings[1] == "The model 'late' failed. MemoryError: too many rows."
    with pytest.raises(rplab.RplabError, match="'late' failed"):
        rplab.evaluate(runs / "train", runs / "test", models={"late": FailsLate()}, jobs=1)


def test_benign_runs_alone_can_train_an_anomaly_detector_and_test_any(runs):
    train, test = (list((runs / side).glob("none-*")) for side in ("train", "test"))
    out = rplab.evaluate(train, test, models="autoencoder", jobs=1)
    assert out.results.f1.isna().all()
    assert "hold no attack" in out.report.findings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "colour"}, "no 'colour' to group by.*radio.rx_success"),
        ({"ablate": "rpl"}, "no feature is left"),
        ({"features": "rpl,-nothing"}, "Unknown feature 'nothing'"),
        ({"window": 0.5}, "whole seconds"),
        ({"models": 3}, "is no model"),
        ({"saved": "model"}, "no option of training"),
    ],
)
def test_bad_options_are_refused_with_their_cause(options, message, runs):
    with pytest.raises(rplab.RplabError, match=message):
        rplab.evaluate(runs / "train", runs / "test", "out", **options)


def test_figures_come_in_both_widths_with_no_text_on_other_text_or_off_the_page(study):
    blocks = [block for section in study.report.sections for block in section.blocks]
    figures = [block for block in blocks if isinstance(block, FigureBlock)]
    assert {"attacks", "groups", "curves", "confusion-1", "shap"} <= {f.name for f in figures}
    assert "Hello flood" in (study / "report.html").read_text(encoding="utf-8")
    for block in figures:
        assert (study / "figures" / f"{block.name}-1col.pdf").is_file()
        for size in (block.size, (style.ONE_COLUMN, block.column_height)):
            figure = Figure(size, layout="constrained")
            renderer, boxes = FigureCanvasAgg(figure).get_renderer(), []
            block.draw(figure)
            figure.get_layout_engine().execute(figure)
            figure.set_layout_engine(None)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Text, "draw", lambda text, _, seen=boxes: seen.append(text))
                figure.draw(renderer)
            boxes = [
                t.get_window_extent(renderer) for t in boxes if t.get_text() and t.get_visible()
            ]
            assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2)), block.name
            assert all(
                figure.bbox.contains(*corner) for box in boxes for corner in box.get_points()
            )


def test_features_that_stay_on_disk_give_the_same_scores(runs, monkeypatch):
    options = {
        "models": "xgboost",
        "history": 2,
        "features": "counts",
        "ablate": "log_dis",
        "jobs": 1,
    }
    held = rplab.evaluate(runs / "train", runs / "test", "held", **options)
    monkeypatch.setattr("rplab.data.recordings.MOST_ROWS", 0)
    stored = rplab.evaluate(runs / "train", runs / "test", "stored", **options)
    pd.testing.assert_frame_equal(stored.predictions, held.predictions)
