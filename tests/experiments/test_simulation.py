import gzip
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from rplab.errors import RplabError
from rplab.experiments.simulation import simulate
from rplab.reporting import page_folder
from rplab.simulations.embedded import engine
from rplab.simulations.embedded.engine import EmbeddedEngine
from rplab.simulations.plans import build_scenario
from rplab.simulations.recording import cached_run
from rplab.simulations.runs import load_run

SMALL = {"nodes": 5, "duration": 60}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def simulated(monkeypatch):
    """The scenarios that an engine has been asked to run."""
    scenarios, run = [], EmbeddedEngine.run

    def record(self, scenario, *rest):
        scenarios.append(scenario)
        return run(self, scenario, *rest)

    monkeypatch.setattr(EmbeddedEngine, "run", record)
    return scenarios


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_run_records_its_engine_and_checksum():
    run = simulate(attack="hf", out="a", **SMALL)
    record = json.loads(Path("a/engine.json").read_text())
    assert load_run("a") == run
    assert record["engine"] == {"name": "embedded"}
    assert record["sha256"] == hashlib.sha256(run.capture.read_bytes()).hexdigest()


def test_repeating_a_run_folder_gives_the_same_bytes():
    simulate(attack="vn", topology="random", seed=7, out="a", **SMALL)
    simulate("a", "b")
    assert contents("a") == contents("b")


def test_default_folders_keep_different_runs_apart():
    folders = [simulate(attack="hf", seed=seed, **SMALL).folder for seed in (1, 2, 1)]
    assert folders == [Path("runs/hf"), Path("runs/hf-2"), Path("runs/hf")]


def test_a_run_is_reused_unless_missing_stale_or_forced(simulated, monkeypatch):
    run = simulate(out="a", **SMALL)
    whole = contents("a")
    simulate(out="a", **SMALL)
    assert len(simulated) == 1
    run.capture.unlink()
    simulate(out="a", **SMALL)
    assert contents("a") == whole
    simulate(out="a", force=True, **SMALL)
    monkeypatch.setattr(engine, "source_digest", lambda *_: "other code")
    simulate(out="a", **SMALL)
    assert len(simulated) == 4


@pytest.mark.parametrize("name", ["capture.pcap", "capture.pcap.gz"])
def test_a_replaced_capture_gets_no_old_labels_and_is_not_overwritten(cli, name):
    pack = gzip.compress if name.endswith(".gz") else bytes
    run = simulate(out="a", attack="hf", **SMALL)
    own, other = run.capture.read_bytes(), simulate(out="b", seed=2, **SMALL).capture.read_bytes()
    run.capture.unlink()
    Path("a", name).write_bytes(pack(own))
    assert load_run("a").scenario == run.scenario

    Path("a", name).write_bytes(pack(other))
    before = contents("a")
    for words in (
        "report a",
        "extract a --out w.csv",
        f"extract a/{name} --out w.csv",
        "train a --out model",
        "simulate --attack hf --nodes 5 --duration 60 --out a",
    ):
        result = cli(*words.split())
        assert (result.code, "has changed since it was simulated" in result.err) == (1, True)
    assert contents("a") == before
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b"]


def test_an_engine_record_is_redone_if_damaged_and_refused_if_newer():
    simulate(out="a", **SMALL)
    whole = contents("a")
    for damaged in ("{}", "[1]", "{"):
        Path("a/engine.json").write_text(damaged)
        simulate(out="a", **SMALL)
        assert contents("a") == whole
    Path("a/engine.json").write_text('{"format": 2}')
    with pytest.raises(RplabError, match="has format 2"):
        simulate(out="a", **SMALL)


def test_the_cache_simulates_each_scenario_once(simulated):
    scenarios = [build_scenario(seed=seed, **SMALL) for seed in (901, 902, 901)]
    first, second, again = (cached_run(scenario, EmbeddedEngine()) for scenario in scenarios)
    assert first == again != second
    assert simulated == scenarios[:2]


def test_another_run_is_replaced_only_by_force_and_takes_its_page_along():
    simulate(out="a", **SMALL)
    Path("a", "notes.txt").write_text("text")
    with page_folder(Path("a"), None, force=False) as staged:
        for name in ("report.html", "effect.json"):
            (staged / name).write_text("text")
    before = contents("a")
    with pytest.raises(RplabError, match="--force"):
        simulate(out="a", seed=2, **SMALL)
    assert contents("a") == before
    simulate(out="a", seed=2, force=True, **SMALL)
    assert load_run("a").scenario.seed == 2
    assert before.keys() - contents("a").keys() == {"report.html", "effect.json"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--attack teleport", "Unknown attack 'teleport'"),
        ("--attack blackhole", "Did you mean 'bh'?"),
        ("--attack Version_Number", "Did you mean 'vn'?"),
        ("--attack sinkhol", "Did you mean 'sinkhole'?"),
        ("bh", "use --attack bh"),
        ("--engine ns3", "Unknown engine 'ns3'"),
        ("--csc mine.csc", "--csc needs --engine cooja"),
        ("--csc-topology", "pass --csc"),
        ("--engine cooja --image mine", "--image needs --engine docker"),
        ("--engine cooja --time-limit 0", "greater than 0"),
        ("--nodes 1", "nodes"),
        ("--duration nan", "duration"),
        ("missing.toml", "missing.toml"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, words, cause):
    result = cli("simulate", *words.split())
    assert result.code == 1
    assert cause in result.err
    assert len(result.err.splitlines()) == 1
    assert not list(Path().iterdir())


def test_the_command_prints_only_the_folder_and_loads_no_framework():
    Path("s.toml").write_text('duration = 30\nseed = 4\n[[attackers]]\nattack = "hf"\n')
    words = ["-X", "importtime", "-m", "rplab", "simulate", "s.toml", "--nodes", "4", "--seed", "5"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    assert done.stdout == "runs/hf\n"
    scenario = load_run("runs/hf").scenario
    assert (scenario.nodes, scenario.duration, scenario.seed) == (4, 30, 5)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "rich", "rplab.contiki"}
