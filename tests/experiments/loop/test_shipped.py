import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import rplab
from rplab.cache import checksum
from rplab.detection.store import SHIPPED_MODELS
from rplab.experiments.shipping.building import BASIS, changes_since_built
from rplab.experiments.shipping.recipes import RECIPES
from rplab.simulations.attacks.actions import Inject
from rplab.simulations.attacks.hello_flood import HelloFlood
from rplab.simulations.runs import load_run

CASES = Path(__file__).parents[2] / "cases/captures"


def shipped_files():
    return {file: checksum(file) for file in SHIPPED_MODELS.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", RECIPES)
def test_the_shipped_model_is_not_stale(name):
    assert changes_since_built(name) == [], "Run `make model`."


def test_a_change_of_behaviour_or_recipe_makes_it_stale_and_a_comment_does_not(monkeypatch):
    file = shutil.copytree(SHIPPED_MODELS, Path("models")) / "captures" / BASIS
    before, recipe = changes_since_built("captures"), RECIPES["captures"]
    Path("same.toml").write_text(f"# A remark\n{recipe.campaign.read_text()}")
    monkeypatch.setitem(RECIPES, "captures", replace(recipe, campaign=Path("same.toml")))
    assert changes_since_built("captures") == before

    basis = json.loads(file.read_text())
    basis["features"]["dis_rate"] *= 1.1
    file.write_text(json.dumps(basis))
    Path("same.toml").write_text("runs = 1")
    after = changes_since_built("captures", Path("models"))
    assert set(after) == {*before, "the campaign", "the feature dis_rate"}


def test_it_is_small_package_data_without_pickles_or_paths():
    project = tomllib.loads((SHIPPED_MODELS.parents[2] / "pyproject.toml").read_text())
    (pattern,) = project["tool"]["setuptools"]["package-data"]["rplab.detection"]
    files = shipped_files().keys()
    assert files <= set(SHIPPED_MODELS.parent.glob(pattern))
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    assert sum(file.stat().st_size for file in files) < 6e6
    assert not any('"/' in file.read_text() for file in files if file.suffix == ".json")


def test_detect_needs_no_model(cli, runs):
    (attacker,) = load_run(runs["hf-3"]).active_intervals()
    (alert,) = rplab.detect(runs["hf-3"]).alerts
    assert (alert.node, alert.attack) == (attacker, "hf")
    assert rplab.detect("shipped", runs["hf-3"]).alerts == [alert]
    assert rplab.detect(path=[runs["none-3"]]).alerts == []
    printed = cli("detect", runs["hf-3"], runs["none-3"]).out
    assert "Alerts: 1." in printed
    assert "shipped" in printed


def test_a_faulty_model_is_not_replaced_by_the_shipped_one(cli, model, runs):
    assert "modle doesn't exist" in cli("detect", "modle", runs["hf-3"]).err
    assert "no file or folder site.pcap" in cli("detect", "site.pcap").err
    assert "Name it first" in cli("detect", runs["hf-3"], model).err
    assert "Name some data" in cli("detect", model).err
    (model / "model.json").unlink()
    assert "has no model.json" in cli("detect", model, runs["hf-3"]).err


def test_it_is_taught_in_a_folder_of_the_user_and_never_changes(cli, runs):
    before = shipped_files()
    rplab.simulate(out="new", attack="jam", nodes=9, duration=240)
    assert "update --out MODEL --labels" in cli("discover", "new", "--out", "labels.csv").out
    rows = pd.read_csv("labels.csv")
    rows["label"] = rows.node == rows.node[0]
    rows.assign(attack="mine").to_csv("labels.csv", index=False)

    assert "never changed" in cli("update", "--labels", "labels.csv").err
    assert "never changed" in cli("rollback", "shipped").err
    teach = ("update", "--labels", "labels.csv", "--out", "mine", "--tolerance", "1")
    assert "mine is now at version 2" in cli(*teach).out
    assert "isn't empty" in cli(*teach).err
    assert rplab.history("mine")[-1].record["rows"]["mine"] > 0
    assert rplab.rollback("mine") == 1
    assert rplab.detect("mine", runs["hf-3"]).alerts == rplab.detect(runs["hf-3"]).alerts
    assert shipped_files() == before


def test_it_learns_a_new_attack_from_a_few_labels_without_forgetting(tmp_path):
    actions = [{"action": "drop", "frame": "data_down"}]
    attacker = {"attack": "mystery", "node": 6, "start": 200, "stop": 400, "actions": actions}
    run = rplab.simulate(out=tmp_path / "run", nodes=12, duration=600, seed=7, attackers=[attacker])
    rplab.discover(run.capture, out=(labels := tmp_path / "labels.csv"), count=20)
    rows = pd.read_csv(labels)
    rows["label"] = rows.node.str.startswith("00:06") & rows.time.between(200, 399)
    rows.assign(attack="reply-drop").to_csv(labels, index=False)

    update = rplab.update(labels=labels, out=tmp_path / "mine")
    assert not any(change.forgets(0.02) for change in update.old)
    alerts = rplab.detect(tmp_path / "mine", run.capture).alerts
    assert [(alert.number, alert.attack) for alert in alerts] == [(6, "reply-drop")]


def test_it_defends_a_simulated_network(cli):
    words = ("--attack", "hf", "--nodes", "6", "--duration", "180", "--respond", "shipped")
    printed = cli("simulate", *words, "--out", "run").err
    (attacker,) = load_run(Path("run")).scenario.attackers
    assert f"(shipped, version 1) isolated node {attacker.node} at" in printed


@pytest.mark.parametrize("capture", sorted(CASES.glob("*.pcap*")), ids=lambda path: path.name)
def test_it_names_only_the_attackers_of_other_networks(capture):
    if capture.name.startswith("fast-clock"):
        with pytest.raises(rplab.RplabError, match="clock"):
            rplab.detect(capture)
        return
    expected = [(8, "daof")] if capture.name.startswith("opaque") else []
    assert [(alert.number, alert.attack) for alert in rplab.detect(capture).alerts] == expected


@pytest.mark.parametrize("attack", ["diof", "sybil", "clone"])
def test_it_names_the_attackers_radio_and_no_victim(attack):
    run = rplab.simulate(attack=attack, nodes=16, out="run")
    named = {(alert.number, alert.attack) for alert in rplab.detect(run.capture).alerts}
    assert named == {(run.scenario.attackers[0].node, attack)}


def test_it_finds_a_slow_hello_flood():
    run = rplab.simulate({"nodes": 16, "attackers": [{"attack": "hf", "rate": 0.03}]}, "run")
    assert {a.number for a in rplab.detect(run.capture).alerts} == {run.scenario.attackers[0].node}


def test_a_jammer_raises_an_alert_on_no_victim():
    run = rplab.simulate(attack="jam", nodes=10, duration=300, out="run")
    first, *others = rplab.detect(run.capture).alerts
    assert (first.node, first.attack, first.features[0]) == ("", "unknown", "noise")
    assert {alert.number for alert in others} <= {run.scenario.attackers[0].node}


def test_the_owners_of_borrowed_addresses_arent_accused(monkeypatch):
    monkeypatch.setattr(
        HelloFlood, "actions", lambda _: [Inject(frame="dis", rate=1, senders=(2, 3))]
    )
    run = rplab.simulate({"nodes": 9, "attackers": [{"attack": "hf", "node": 5}]}, "run")
    assert {alert.number for alert in rplab.detect(run.capture).alerts} == {5}
