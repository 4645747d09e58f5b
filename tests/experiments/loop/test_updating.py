import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rplab.detection.store import ModelFolder
from rplab.errors import RplabError
from rplab.experiments.loop.detection import detect
from rplab.experiments.loop.training import train
from rplab.experiments.loop.updating import Forgetting, rollback, update
from tests.learn.toy import toy


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.name != ".lock"}


def recall(folder, attack):
    samples = toy(attack, seed=9)
    return (ModelFolder(folder).load().detector.score(samples)[samples.y == 1] > 0.5).mean()


def test_an_update_adds_an_attack_and_a_rollback_takes_it_away(cli, model, runs):
    def named(run):
        return [alert.attack for alert in detect(model, runs[run], "out.csv", force=True).alerts]

    assert "now at version 2" in cli("update", model, runs["daof-1"], runs["daof-2"]).out
    assert (named("daof-3"), named("hf-3"), named("none-3")) == (["daof"], ["hf"], [])
    assert "now at version 1" in cli("rollback", model).out
    assert named("daof-3") == ["unknown"]
    assert "none before it" in cli("rollback", model).err
    assert "no version 5" in cli("rollback", model, "--to", 5).err
    assert cli("rollback", model, "--to", 2).code == 0
    assert named("daof-3") == ["daof"]


def test_a_rollback_follows_parents_and_not_numbers(table_model, table):
    update(table_model, table("b", seed=1))
    rollback(table_model)
    assert update(table_model, table("c", seed=2)).version == 3
    assert rollback(table_model) == 1


def test_a_rollback_rescues_a_damaged_version(cli, table_model, table):
    update(table_model, table("b", seed=1))
    (table_model / "versions/2/detector.safetensors").write_bytes(b"")
    with pytest.raises(RplabError, match="rplab rollback"):
        ModelFolder(table_model).load()
    rollback(table_model)
    assert recall(table_model, "a") > 0.95
    with pytest.raises(RplabError, match="damaged"):
        rollback(table_model, to=2)
    listed = " ".join(cli("rollback", table_model, "--list").out.split())
    assert "1 (current)" in listed
    assert listed.endswith("by train none 400, a 200 2 1 damaged or removed")


def test_poisoned_labels_are_refused(table_model, table):
    before = contents(table_model)
    with pytest.raises(Forgetting, match="fall: a from") as refusal:
        update(table_model, [table("a", seed=seed, poisoned=True) for seed in (1, 2)])
    assert [change.attack for change in refusal.value.old] == ["a"]
    assert contents(table_model) == before


def test_an_attack_that_an_update_taught_is_guarded_too(table_model, table):
    update(table_model, table("b", seed=1))
    poison = table("b", seed=2, poisoned=True)
    with pytest.raises(Forgetting, match=r"fall: .*b from"):
        update(table_model, poison, strategy="warm-start")
    assert update(table_model, poison, strategy="warm-start", tolerance=1).version == 3
    assert recall(table_model, "b") < 0.5


def test_a_warm_start_that_forgets_is_refused_where_the_default_passes(cli, table):
    train(table("a"), "model", model="dnn")
    new = table("b", seed=1)
    refused = cli("update", "model", new, "--strategy", "warm-start")
    assert (refused.code, "stays at version 1" in refused.err) == (1, True)
    assert cli("update", "model", new).code == 0
    assert min(recall("model", "a"), recall("model", "b")) > 0.95


def test_a_strategy_that_needed_preparing_is_refused(table_model, table):
    with pytest.raises(RplabError, match="kept nothing for 'retrain'"):
        update(table_model, table("b"), strategy="retrain")


def test_distillation_that_joins_a_network_acts_at_once(table):
    def weights(name, first, then):
        train(table("a"), name, model="dnn", strategy=first)
        update(name, table("b", seed=1), strategy=then, tolerance=1)
        return ModelFolder(name).load().detector.export()["weights"].tolist()

    both = "replay+distillation"
    assert weights("joined", "replay", both) == weights("always", both, both)


def test_two_updates_at_once_both_count(table_model, table):
    with ThreadPoolExecutor() as pool:
        tables = [table("b", seed=1), table("c", seed=2)]
        results = list(pool.map(lambda path: update(table_model, path), tables))
    assert sorted((result.parent, result.version) for result in results) == [(1, 2), (2, 3)]
    assert min(recall(table_model, attack) for attack in "abc") > 0.95


KILL_AT_EVERY_STEP = """
import itertools, os, shutil, signal, sys
import filelock, pandas, xgboost
from rplab.experiments.loop.updating import update

model, data = sys.argv[1:]
for last in itertools.count():
    copy = os.path.abspath(shutil.copytree(model, f"killed/{last:03}"))
    if not os.fork():
        steps = itertools.count()

        def die(event, arguments):
            reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            touches = event in ("open", "os.rename", "os.mkdir", "os.remove") and not reads
            if touches and str(arguments[0]).startswith(copy) and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(die)
        update(copy, data)
        os._exit(0)
    if os.waitstatus_to_exitcode(os.wait()[1]) != -signal.SIGKILL:
        break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_an_update_that_is_killed_before_any_write_leaves_a_working_model(table_model, table):
    new = table("b", seed=1)
    subprocess.run([sys.executable, "-c", KILL_AT_EVERY_STEP, table_model, new], check=True)
    copies = sorted(Path("killed").iterdir())
    versions = [ModelFolder(copy).load().version for copy in copies]
    assert (len(copies) > 10, versions[0], versions[-1]) == (True, 1, 2)
    assert min(recall(copy, "a") for copy in copies) > 0.95
    assert [round(recall(copy, "b")) + 1 for copy in copies] == versions
    for copy in (copies[5], copies[versions.index(2) - 1]):  # half written, and never listed
        update(copy, new)
        assert (recall(copy, "b") > 0.95, rollback(copy)) == (True, 1)
