import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB

from rplab.data import loading as data
from rplab.data import splits
from rplab.experiments.cil import tuning
from rplab.experiments.cil.regimes import Trial
from rplab.experiments.cil.study import cil_eval
from rplab.experiments.extraction import extract
from rplab.experiments.simulation import simulate
from rplab.extract.features import feature_names
from rplab.learn.detectors.base import DetectorSettings
from tests.learn.toy import ATTACKS, FEATURES, toy

QUICK = ("--models", "xgboost", "--seeds", 1, "--jobs", 1)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for attack in ("hf", "vn", "none"):
        for seed in (1, 2, 3):
            simulate(
                out=folder / f"{attack}-{seed}", attack=attack, nodes=9, duration=450, seed=seed
            )
    return folder


@pytest.fixture
def tables(tmp_path):
    (folder := tmp_path / "tables").mkdir()
    for seed, attack in enumerate(ATTACKS):
        samples = toy(attack, seed=seed, rows=60)
        table = pd.DataFrame(samples.x, columns=FEATURES).assign(label=samples.y)
        table = table.rename(columns=str.upper).iloc[:, ::-1] if seed else table
        table.to_csv(folder / f"{attack}.csv", index=False)
    return folder


def test_from_runs_to_a_report(runs, tmp_path, cli):
    out = tmp_path / "out"
    done = cli("cil-eval", runs, *QUICK, "--out", out)
    assert done.code == 0
    assert "Recovery %" in done.out
    results = pd.read_csv(out / "results.csv")
    assert results[["model", "attack", "seed"]].values.tolist() == [
        ["xgboost", "hf", 0],
        ["xgboost", "vn", 0],
    ]
    assert (results.f1_r3 > 0.8).all()
    assert (results.f1_r2 < 0.5).all()
    np.testing.assert_allclose(results.delta, results.f1_r3 - results.f1_r2)
    np.testing.assert_allclose(results.gap, results.f1_r1 - results.f1_r3, atol=1e-12)
    np.testing.assert_allclose(
        results.forgetting, results.old_f1_before - results.old_f1_after, atol=1e-12
    )

    assert (results.seconds_to_detection >= 1).all()
    for measure in ("precision", "recall"):
        loss = results[f"old_{measure}_before"] - results[f"old_{measure}_after"]
        np.testing.assert_allclose(results[f"worst_{measure}_loss"], loss, atol=1e-12)
    counts = pd.read_csv(out / "runs.csv").query("regime == 'r3' and scored == attack")
    total = counts.groupby(["model", "attack"])[["tp", "fp", "fn"]].sum()
    f1 = 2 * total.tp / (2 * total.tp + total.fp + total.fn)
    np.testing.assert_allclose(f1["xgboost"], results.f1_r3)
    np.testing.assert_allclose(f1["stump"], pd.read_csv(out / "control.csv").f1_r3)
    assert "One threshold on one feature scores" in " ".join(done.out.split())

    counts = pd.read_csv(out / "runs.csv").query("regime == 'r2_opinion' and model == 'xgboost'")
    total = counts.groupby("attack")[["tp", "fp", "fn"]].sum()
    np.testing.assert_allclose(2 * total.tp / (total.tp + total.sum(axis=1)), results.f1_r2_opinion)
    assert results.f1_r2_opinion[0] > 0.8
    assert (results.benign_flagged_r2_opinion == 0).all()
    assert results.columns.get_loc("f1_r2") == 4
    assert f"to {results.f1_r2_opinion[0]:.3f} on hf" in " ".join(done.out.split())
    assert f"Features: {len(feature_names('rpl,-conduct'))}." in (out / "report.html").read_text(
        "utf-8"
    )

    page = (out / "report.html").read_bytes()
    (out / "report.html").unlink()
    assert cli("report", out).code == 0
    assert (out / "report.html").read_bytes() == page
    assert b"The split is by run" in page


def test_tables_with_an_ablation_and_a_sequence(tables, tmp_path):
    options = {"models": ["xgboost"], "seeds": 1, "jobs": 1, "binary": True}
    out = cil_eval(tables, tmp_path / "out", ablate=["strategy"], sequence=True, **options)
    results, ablation = pd.read_csv(out / "results.csv"), pd.read_csv(out / "ablation.csv")
    assert len(results) == 3
    assert results.f1_r3.min() > 0.95
    assert results.worst_forgetting.max() < 0.05
    stored = ablation.groupby("value").stored_rows.mean().to_dict()
    assert stored.items() >= {"warm-start": 0, "distillation": 0, "retrain": 252}.items()
    sequence = pd.read_csv(out / "sequence.csv")
    assert len(sequence) == 3 * 3 * 3
    assert sequence.query("position <= step").f1.min() > 0.9
    assert sequence.query("position > step").f1.mean() < 0.3
    assert "split by row" in (out / "report.html").read_text(encoding="utf-8")


def test_tuning_sees_no_test_run_and_findings_name_xgboost(runs, tmp_path, monkeypatch, undrawn):
    loaded, seen = data.load_data([runs]), set()
    tested = splits.tested_rows(loaded.recordings, 0)
    updates_only = tuning.updates_only

    def watched(trial):
        seen.update(
            trial.split.training(trial.attacks).rows, *map(trial.split.test_rows, trial.attacks)
        )
        return updates_only(trial)

    monkeypatch.setattr(tuning, "updates_only", watched)
    out = cil_eval(runs, tmp_path / "out", models=["stump", "xgboost"], seeds=1, jobs=1, tune=True)
    assert seen == set(np.flatnonzero(~tested))
    assert set(out.table("tuning").option) == {"defaults", "trees", "depth"}
    assert "xgboost scores F1" in out.report.findings[0]


def test_tuning_goes_on_past_its_first_step(monkeypatch):
    def score(trial, options):
        return -abs(np.log(options.get("trees", 30) / 120)) - (options.get("depth", 2) != 1)

    monkeypatch.setattr(tuning, "_validation_f1", score)
    options, _ = tuning.tune(Trial("xgboost", DetectorSettings(), None, []))
    assert options == {"trees": 120, "depth": 1}


def test_other_data_under_the_same_name_replaces_no_results(tables, tmp_path, cli, undrawn):
    assert cli("cil-eval", tables, *QUICK, "--out", tmp_path / "out").code == 0
    (tables / "c.csv").unlink()
    assert "--force" in cli("cil-eval", tables, *QUICK, "--out", tmp_path / "out").err


def test_windows_are_reused_and_a_copied_run_counts_once(runs, tmp_path, monkeypatch):
    first = data.load_data([runs / "hf-1"])
    monkeypatch.setattr(data, "open_frames", None)
    again = data.load_data([runs / "hf-1", shutil.copytree(runs / "hf-1", tmp_path / "copy")])
    np.testing.assert_array_equal(again.samples().x, first.samples().x)
    assert "copy is left out" in again.notes[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing"], "no file or folder missing"),
        (["hf-1", "hf-2", "none-1"], "only 'hf'"),
        (["hf-1", "hf-2", "vn-1"], "Too few runs of 'vn'"),
        ([".", "--attacks", "hf,dr"], "no attack 'dr'"),
        (["--attacks", "hf,teleport"], "Unknown attack 'teleport'"),
        ([".", "--models", "svm"], "Unknown model 'svm'"),
        ([".", "--models", "xgboost", "--strategy", "ewc"], "needs a neural network"),
        ([".", "--features", "all"], "Unknown feature"),
        ([".", "--ablate", "depth"], "Can't ablate 'depth'"),
        (["hf-1", "hf-2", "vn-1", "vn-2", "--tune"], "at least three runs"),
        ([".", "--paper-protocol"], "only for feature tables"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(words, cause, runs, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(runs)
    failed = cli("cil-eval", *words, "--out", tmp_path / "out")
    assert failed.code == 1
    assert cause in failed.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_the_papers_protocol_repeats_its_table(shared, tmp_path, undrawn):
    options = {"models": ["xgboost"], "seeds": 5, "jobs": 1, "paper_protocol": True}
    out = cil_eval(shared / "captures/paper", tmp_path / "out", **options)
    means = pd.read_csv(out / "results.csv").groupby("attack").mean(numeric_only=True)
    assert means.forgetting["dr"] > 0.2
    published = {
        "hf": ([0.9934, 0.9533, 0.9924], 0.03),
        "dr": ([0.5161, 0.4615, 0.5333], 0.12),
        "vn": ([0.9532, 0.6745, 0.9463], 0.05),
    }
    for attack, (scores, noise) in published.items():
        ours = means.loc[attack, ["f1_r1", "f1_r2", "f1_r3"]].tolist()
        assert ours == pytest.approx(scores, abs=noise)


def test_own_models_on_a_table_of_runs_with_every_prediction_and_the_split(runs, tmp_path, undrawn):
    extract(runs, tmp_path / "windows.parquet", features="counts,dis_rate")
    models = {"bayes": GaussianNB(), "faulty": GaussianNB(var_smoothing=-1)}
    options = {"models": models, "seeds": 1, "ablate": "dis_rate", "jobs": 1}
    study = cil_eval(tmp_path / "windows.parquet", tmp_path / "out", **options)
    results, predictions = study.results, study.predictions.query("model == 'bayes'")
    assert set(results.model) == {"bayes"} and "'faulty' failed" in study.report.findings[0]
    assert (results.attackers_found[0], results.seconds_to_detection[0] >= 1) == (1, True)
    for row in results.itertuples():
        for regime in ("r1", "r2", "r3", "retrain"):
            own = predictions[(predictions.learned == row.attack) & (predictions.regime == regime)]
            assert getattr(row, f"f1_{regime}") == pytest.approx(f1_score(own.label, own.malicious))
    assert set(predictions.run) == set(study.table("splits").query("side == 'test'").run)
    assert study.report.tables["ablation-columns"].Columns.tolist() == ["all", "without dis_rate"]


def test_runs_that_stay_on_disk_give_the_same_results(runs, tmp_path, monkeypatch, undrawn):
    options = {"models": "stump", "seeds": 1, "jobs": 1}
    held = cil_eval(runs, tmp_path / "held", **options)
    monkeypatch.setattr("rplab.data.recordings.MOST_ROWS", 0)
    stored = cil_eval(runs, tmp_path / "stored", **options)
    untimed = [name for name in held.results if not name.endswith(("_seconds", "_per_window"))]
    pd.testing.assert_frame_equal(stored.results[untimed], held.results[untimed])
    pd.testing.assert_frame_equal(stored.predictions, held.predictions)
