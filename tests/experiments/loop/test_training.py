import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rplab.detection import schema
from rplab.detection.store import ModelFolder
from rplab.errors import RplabError
from rplab.experiments.extraction import extract
from rplab.experiments.loop.detection import detect
from rplab.experiments.loop.training import train
from rplab.experiments.loop.updating import rollback, update
from rplab.learn.storage import load_detector
from rplab.learn.strategies import STRATEGIES
from rplab.registry import REGISTERED


def test_a_model_holds_only_json_and_safetensors(trained):
    assert {path.suffix for path in trained.rglob("*.*")} == {".json", ".safetensors"}
    record = ModelFolder(trained).load().record
    assert (record["feature_set"], record["data"]) == ("rpl", ["none-1", "hf-1", "hf-2"])


def test_held_back_rows_are_no_exemplars(trained_on_tables):
    model = ModelFolder(trained_on_tables).load()
    exemplars = {row.tobytes() for row in model.detector.strategies[0].memory.rows.x}
    held = {row.tobytes() for row in model.held_back.samples.x}
    assert (len(held | exemplars), held & exemplars) == (600, set())
    assert 40 < len(held) < 80


def test_another_model_is_displaced_only_by_force_and_is_kept(cli, table, table_model):
    other = table("b")
    refused = cli("train", other, "--out", table_model)
    assert (refused.code, "already holds another model" in refused.err) == (1, True)
    assert cli("train", other, "--out", table_model, "--force").code == 0
    assert cli("train", other, "--out", table_model).code == 0  # the same request again
    assert ModelFolder(table_model).load().detector.kinds == ("none", "b")
    rollback(table_model, to=1)
    assert ModelFolder(table_model).load().detector.kinds == ("none", "a")


def test_a_folder_of_other_files_is_left_alone(table):
    Path("mine").mkdir()
    Path("mine/thesis.tex").write_text("text")
    with pytest.raises(RplabError, match="other files"):
        train(table("a"), "mine")
    train(table("a"), "mine", force=True)
    assert Path("mine/thesis.tex").read_text() == "text"


def test_a_model_appears_whole_in_an_empty_folder_too(table, monkeypatch):
    def fail(*_):
        raise OSError("The disk is full.")

    Path("model").mkdir()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(ModelFolder, "_write_index", fail)
        train(table("a"), "model")
    assert not list(Path("model").iterdir())
    assert train(table("a"), "model").version == 1


def test_data_without_an_attack_writes_nothing(runs):
    with pytest.raises(RplabError, match="no attack rows"):
        train(runs["none-1"], "model")
    assert not list(Path().iterdir())


def test_a_model_of_extracted_tables_scores_captures_and_their_tables_alike(runs):
    extract(runs["hf-1"], "hf-1.csv")
    extract(runs["hf-3"], "hf-3.parquet")
    train("hf-1.csv", "model")
    from_table = detect("model", "hf-3.parquet", "table.csv")
    from_capture = detect("model", runs["hf-3"], "capture.csv")
    one, other = pd.read_csv("table.csv"), pd.read_csv("capture.csv")
    pd.testing.assert_frame_equal(one.drop(columns="row"), other)
    assert [a.windows for a in from_table.alerts] == [a.windows for a in from_capture.alerts] != []


def test_a_model_of_other_tables_refuses_captures(table_model, runs):
    with pytest.raises(RplabError, match=r"trained on feature tables.*fa, fb, fc, noise"):
        detect(table_model, runs["hf-1"], "out.csv")
    with pytest.raises(RplabError, match="trained on feature tables"):
        update(table_model, runs["hf-1"])


def test_only_a_model_of_newer_features_is_refused(trained, runs, monkeypatch):
    monkeypatch.setattr(schema, "FEATURE_VERSION", schema.FEATURE_VERSION + 1)
    assert detect(trained, runs["hf-1"]).alerts
    monkeypatch.setattr(schema, "FEATURE_VERSION", 0)
    with pytest.raises(RplabError, match="Upgrade rplab"):
        detect(trained, runs["hf-1"])


def test_a_changed_or_missing_file_is_named(table_model):
    rng = np.random.default_rng(0)
    files = sorted((table_model / "versions/1").iterdir())
    assert len(files) == 5
    for file in files:
        content = file.read_bytes()
        flipped = bytearray(content)
        flipped[rng.integers(len(content))] ^= 1
        for damaged in (flipped, content[:-1], None):
            file.unlink() if damaged is None else file.write_bytes(damaged)
            with pytest.raises(RplabError, match=f"damaged.*{file.name}"):
                ModelFolder(table_model).load()
        file.write_bytes(content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade rplab"),
        ({"current": 7}, "damaged"),
        ({"current": []}, "damaged"),
        ({"versions": {"1": {"parent": None}}}, "damaged"),
        ({"versions": None}, "damaged"),
        ({"kind": "ttl-ids"}, "only 'rplab detect' takes"),
    ],
)
def test_a_faulty_index_is_refused(table_model, change, message):
    index = table_model / "model.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(RplabError, match=message):
        ModelFolder(table_model).load()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"colour": 1}, "unknown setting 'colour'"),
        ({"settings": {"colour": 1}}, "unknown setting 'colour'"),
        ({"settings": {"options": {"replay.colour": 1}}}, "colour"),
        ({"settings": None}, "settings must be"),
        ({"kinds": 3}, "kinds must be"),
    ],
)
def test_a_description_that_this_release_didnt_write_is_refused(table_model, change, named):
    file = table_model / "versions/1/detector.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(RplabError, match=rf"detector\.json was edited.*{named}"):
        load_detector(file.parent)


def test_a_folder_that_is_no_model_is_refused_and_gains_no_file(cli, runs):
    Path("empty").mkdir()
    for words in (["update", "empty", runs["hf-1"]], ["rollback", "empty"]):
        assert "is no model" in cli(*words).err
    assert not list(Path("empty").iterdir())


def test_a_model_scores_without_its_users_strategy_and_is_updated_only_with_it(table):
    STRATEGIES.register("mine", STRATEGIES["replay"])
    train(table("a"), "model", strategy="mine")
    detect("model", table("a", seed=1), "with.csv")
    REGISTERED.clear()
    assert detect("model", table("a", seed=1), "without.csv").malicious > 150
    assert Path("with.csv").read_bytes() == Path("without.csv").read_bytes()
    with pytest.raises(RplabError, match="Unknown strategy 'mine'"):
        update("model", table("b"))
