import platform
import shutil
from pathlib import Path

import pandas as pd
import pytest

from rplab.detection.labelling import read_answers
from rplab.detection.store import ModelFolder
from rplab.errors import RplabError
from rplab.experiments.loop import discovery
from rplab.experiments.loop.detection import detect
from rplab.experiments.loop.discovery import discover
from rplab.experiments.loop.updating import rollback, update
from rplab.extract.windows import read_windows
from rplab.learn.metrics import scores
from rplab.simulations.runs import load_run


@pytest.fixture(scope="module")
def asked(trained, runs, tmp_path_factory):
    """A model that has looked through two bare captures of daof, and its questions, answered."""
    folder = tmp_path_factory.mktemp("asked")
    shutil.copytree(trained, folder / "model")
    for name in ("daof-1", "daof-2"):
        (folder / "captures" / name).mkdir(parents=True)
        shutil.copy(load_run(runs[name]).capture, folder / "captures" / name)
    discover(folder / "model", folder / "captures", folder / "questions.csv", count=12)
    table = pd.read_csv(folder / "questions.csv")
    assert table[["label", "attack"]].isna().all(axis=None)
    truth = pd.concat(read_windows(runs[n]).to_frame().assign(run=n) for n in set(table.run))
    table["label"] = table[["run", "time", "node"]].merge(truth).label
    return folder, table


@pytest.fixture
def model(asked, tmp_path):
    return shutil.copytree(asked[0] / "model", tmp_path / "model")


def f1(model, run):
    """Of the classifier alone."""
    known = ~detect(model, run).windows.attack.isin(["none", "unknown"])
    return scores(read_windows(run).label, known)["f1"]


def test_a_dozen_labels_teach_an_attack(cli, asked, model, runs):
    assert (len(asked[1]), f1(model, runs["daof-3"])) == (12, 0)
    asked[1].to_csv("labels.csv", index=False)
    assert "12 labels" in cli("update", model, "--labels", "labels.csv").err
    assert min(f1(model, runs["daof-3"]), f1(model, runs["hf-3"])) > 0.9
    assert detect(model, runs["none-3"], "benign.csv").alerts == []


def test_questions_and_clusters_carry_the_second_opinions_reason(cli, asked, model, runs):
    folder, table = asked
    (alert,) = detect(model, runs["daof-1"]).alerts
    assert "DAO" in alert.reason
    assert set(table.reason.dropna()) == {alert.reason}
    assert table.label[table.reason.notna()].mean() > 0.8
    said = cli("discover", model, folder / "captures" / "daof-1", "--out", "it; again.csv").out
    assert said.endswith(" --labels 'it; again.csv'\n")
    assert alert.reason in " ".join(said.split())


def test_labels_widen_the_second_opinion_only_where_they_clear_a_node(asked, model, runs):
    def bounds():
        return ModelFolder(model).load().opinion.high.tolist()

    before = bounds()
    asked[1].to_csv("labels.csv", index=False)
    update(model, labels="labels.csv")
    assert bounds() == before
    rollback(model)
    asked[1].assign(label=0).to_csv("benign.csv", index=False)
    update(model, labels="benign.csv")
    assert detect(model, runs["daof-1"]).alerts == []


def test_more_answers_are_learned_but_a_changed_one_needs_a_rollback(cli, asked, model):
    asked[1][:8].to_csv("some.csv", index=False)
    asked[1].to_csv("all.csv", index=False)
    asked[1].assign(label=1 - asked[1].label)[8:].to_csv("changed.csv", index=False)
    assert "with --labels" in cli("update", model, "all.csv").err
    for name in ("some.csv", "all.csv"):
        update(model, labels=name, tolerance=1)
    with pytest.raises(RplabError, match="'rplab rollback --to 2' first"):
        update(model, labels="changed.csv", tolerance=1)
    rollback(model, 2)
    assert update(model, labels="changed.csv", tolerance=1).parent == 2


def test_one_name_is_enough_and_the_captures_may_be_named_again(asked, model):
    folder, table = asked
    names = pd.Series({table.label.idxmax(): "DAO storm"})
    table.assign(attack=names).to_csv("labels.csv", index=False)
    result = update(model, folder / "captures", labels="labels.csv")
    assert set(result.rows) == {"none", "dao-storm"}


def test_a_run_with_labels_of_its_own_is_learned_from_those(asked, model, runs):
    asked[1].to_csv("labels.csv", index=False)
    data = [runs["daof-1"], runs["daof-2"]]
    result = update(model, data, labels="labels.csv")
    assert result.rows["daof"] == sum(read_windows(run).label.sum() for run in data)
    assert set(result.rows) == {"none", "daof"}


SAVED = {
    "semicolons": lambda t: t.to_csv(sep=";", decimal=",", index=False),
    "a title, a BOM and CRLF": lambda t: "\ufeffLabels\r\n\r\n" + t.to_csv(lineterminator="\r\n"),
    "capitals": lambda t: t.to_csv(index=False).upper(),
    "sorted, with few columns": lambda t: t[["label", "id"]][::-1].to_csv(sep="\t", index=False),
    "decimals": lambda t: t.astype({"label": float}).to_csv(sep=";", decimal=",", index=False),
    "truth values": lambda t: t.astype({"label": bool}).to_csv(index=False),
    "words": lambda t: t.assign(label=t.label.map({0: " Benign", 1: "yes "})).to_csv(index=False),
    "twice": lambda t: t.to_csv(index=False) + ",,,\n" + t.to_csv(index=False),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_labels_are_read_however_they_were_saved(asked, save):
    folder, table = asked
    table = table.assign(label=[0, 1] * 6)
    Path("labels.csv").write_bytes(save(table).encode())
    (answers,) = read_answers(Path("labels.csv"), folder / "model").values()
    numbers = table.id.str.split("-").str[1].astype(int) - 1
    assert answers.classes == dict(zip(numbers, ["none", "attack"] * 6, strict=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(label=None), "no labels yet"),
        (lambda t: t.assign(label=2), "has the label '2'"),
        (lambda t: t.assign(label=-1), "has the label '-1'"),
        (lambda t: t.assign(label="maybe"), "has the label 'maybe'"),
        (lambda t: t.drop(columns="id"), "columns id and label"),
        (lambda t: t.assign(id=7), "Leave that column"),
        (lambda t: t.assign(id=t.id + "00"), "no such question"),
        (lambda t: t.assign(id="q00000000-1"), "wasn't written for this model"),
        (lambda t: pd.concat([t, t.assign(label=1 - t.label)]), "twice, with different labels"),
    ],
)
def test_faulty_labels_are_refused(asked, change, message):
    change(asked[1]).to_csv("labels.csv", index=False)
    with pytest.raises(RplabError, match=message):
        read_answers(Path("labels.csv"), asked[0] / "model")


def test_filled_in_labels_are_not_overwritten(cli, asked, model):
    asked[1].to_csv("labels.csv", index=False)
    assert "exists" in cli("discover", model, asked[0] / "captures", "--out", "labels.csv").err
    assert pd.read_csv("labels.csv").label.notna().all()


def test_a_read_only_model_asks_and_is_taught_in_a_copy(table_model, table, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode, **_: Path(path) != table_model)
    before, new = sorted(table_model.rglob("*")), table("b", seed=1)
    discover(table_model, new, "labels.csv", count=8)
    rows = pd.read_csv("labels.csv")
    rows.assign(attack=pd.read_csv(new).attack[rows.row - 1].values).to_csv("labels.csv")
    with pytest.raises(RplabError, match=r"is read-only.*--out FOLDER"):
        update(table_model, labels="labels.csv")
    assert update(table_model, labels="labels.csv", out="mine").rows["b"] > 150
    assert sorted(table_model.rglob("*")) == before


def test_what_killed_commands_left_doesnt_stop_a_copy(table_model, table):
    for folder in (table_model / "discoveries", Path("mine")):
        (left := folder / ".partial-0").mkdir(parents=True)
        (left / ".writer").write_text(platform.node())
    assert update(table_model, table("b"), out="mine").version == 2
    assert not list(Path("mine").rglob(".partial*"))


def test_probes_make_no_cluster_of_the_familiar_windows(trained, runs):
    result = discover(trained, runs["daof-1"], "questions.csv")
    asked = pd.read_csv("questions.csv").cluster.value_counts().to_dict()
    assert asked.pop(0)
    assert {cluster.number: cluster.questions for cluster in result.clusters} == asked
    with pytest.raises(RplabError, match="at least 1"):
        discover(trained, runs["daof-1"], "none.csv", count=0)


def test_tables_are_looked_through_in_bounded_memory(table_model, table, monkeypatch):
    monkeypatch.setattr(discovery, "POOL_ROWS", 450)
    paths = [table("b", seed=1), table("c", seed=2)]
    result = discover(table_model, paths, "questions.parquet", count=8)
    assert result.rows == 1200
    assert {cluster.features[0] for cluster in result.clusters[:2]} == {"fb", "fc"}
    questions = pd.read_parquet("questions.parquet")
    questions["attack"] = [pd.read_csv(q.path).attack[q.row - 1] for q in questions.itertuples()]
    questions.to_parquet("labels.parquet")
    rows = update(table_model, labels="labels.parquet").rows
    assert (sum(rows.values()) <= 450, min(rows["b"], rows["c"]) > 150) == (True, True)
