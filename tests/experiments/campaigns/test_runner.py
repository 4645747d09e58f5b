import csv
import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from rplab.errors import RplabError
from rplab.experiments.campaigns.default import default_runs
from rplab.experiments.campaigns.runner import plan_campaign, run_campaign
from rplab.simulations.runs import find_runs, load_run

SWEEP = {"seeds": 2, "nodes": 6, "duration": 90, "sweep": {"attack": ["none", "hf"]}}
LONGER = SWEEP | {"seeds": 6, "nodes": 9, "duration": 200}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def longer(tmp_path_factory):
    return contents(run_campaign(LONGER, tmp_path_factory.mktemp("reference"), jobs=1).folder)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_the_manifest_checks_out_and_repeats_the_campaign():
    result = run_campaign(SWEEP, "a", jobs=1)
    assert sorted(result.runs) == find_runs("a")
    files = contents("a")
    sums = dict(reversed(line.split()) for line in Path("a/SHA256SUMS").read_text().splitlines())
    assert len(sums) == 8
    assert sums.items() <= files.items()
    for row in csv.DictReader(Path("a/manifest.csv").read_text().splitlines()):
        scenario = load_run(Path("a", row["run"])).scenario
        assert (row["attack"], int(row["seed"])) == (scenario.attack, scenario.seed)
        assert (row["status"], row["sha256"]) == ("finished", files[f"{row['run']}/capture.pcap"])
    run_campaign("a/manifest.json", "b", jobs=1)
    assert contents("b") == files


def test_a_campaign_grows_freely_but_loses_runs_only_by_force():
    run_campaign(SWEEP, "a", jobs=1)
    assert run_campaign(SWEEP | {"seeds": 3}, "a", jobs=1).reused == 4
    Path("a/hf-s3/notes.txt").write_text("mine")
    before = contents("a")
    for changed in ({"seeds": 1}, {"seeds": 3, "duration": 91}):
        with pytest.raises(RplabError, match="--force"):
            run_campaign(SWEEP | changed, "a", jobs=1)
        assert contents("a") == before
    assert run_campaign(SWEEP | {"seeds": 1}, "a", jobs=1, force=True).reused == 2
    assert [run.name for run in find_runs("a")] == ["hf-s1", "none-s1"]
    assert list(contents("a/hf-s3")) == ["notes.txt"]


def test_failed_runs_are_reported_and_stop_no_other(cli):
    Path("c.toml").write_text(
        'nodes = 4\nduration = 30\n[sweep]\ntopology.spacing = [30, 500]\nmac = ["csma", "tsch"]'
    )
    result = cli("campaign", "c.toml", "--jobs", 1)
    assert (result.code, result.out) == (1, "campaigns/c\n")
    assert "3 of 4 runs failed" in result.err
    rows = json.loads(Path("campaigns/c/manifest.json").read_text())["runs"]
    assert [row["status"] for row in rows] == ["finished", "failed", "failed", "failed"]
    assert "tsch" in rows[1]["error"].lower()
    assert "can't reach the root" in rows[2]["error"]
    assert [run.name for run in find_runs("campaigns/c")] == ["spacing30-csma-s1"]


@pytest.mark.parametrize("change", [{"mac": "tsch"}, {"topology": {"spacing": 500}}])
def test_a_campaign_without_a_possible_run_writes_nothing(change):
    with pytest.raises(RplabError):
        run_campaign(SWEEP | change, "a")
    assert not list(Path().iterdir())


def test_a_folder_of_the_users_is_refused():
    Path("manifest.csv").write_text("mine")
    with pytest.raises(RplabError, match="other files"):
        run_campaign(SWEEP, ".")


def test_a_dry_run_lists_and_writes_nothing(cli):
    Path("c.toml").write_text('attack = "vn"\nseeds = 2')
    assert "vn-s2" in cli("campaign", "c.toml", "--dry-run").out
    assert list(contents(".")) == ["c.toml"]


def test_a_killed_campaign_resumes_to_the_same_bytes(longer):
    Path("c.json").write_text(json.dumps(LONGER))
    command = [sys.executable, "-m", "rplab", "campaign", "c.json", "--jobs", "2", "--out", "a"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as client:
        wait_until(lambda: list(Path().glob("a/[!.]*/capture.pcap")))
        os.killpg(client.pid, signal.SIGKILL)
    finished = len(find_runs("a"))
    assert run_campaign(LONGER, "a", jobs=2).reused == finished >= 1
    assert contents("a") == longer


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(longer):
    distributed = pytest.importorskip("distributed")
    elsewhere = Path("elsewhere").resolve()
    elsewhere.mkdir()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file = elsewhere / "scheduler.json"
    with ExitStack() as stack:

        def start(*words):
            command = [sys.executable, "-m", *words, *local, "--scheduler-file", file]
            process = subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("distributed.cli.dask_scheduler", "--port", "0")
        worker = ("distributed.cli.dask_worker", "--no-nanny", "--nthreads", "1")
        workers = [start(*worker, "--local-directory", elsewhere) for _ in range(2)]
        with distributed.Client(scheduler_file=file, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address

        def kill_midway(stage, done, total):
            if done == 3:
                workers[0].kill()

        result = run_campaign(LONGER, "a", scheduler=address, progress=kill_midway)
        assert [process.poll() for process in workers] == [-signal.SIGKILL, None]
    assert not result.failures
    assert contents("a") == longer
    assert not list(elsewhere.rglob("capture.pcap"))


def test_default_runs_simulate_only_what_is_missing():
    counts = []
    first = default_runs(["hf"], limit=1, jobs=1)
    second = default_runs(["bh", "HF"], limit=1, jobs=1, progress=lambda *at: counts.append(at[1:]))
    assert [folder.name for folder in second] == ["none-01", "bh-01", "hf-01"]
    assert set(first) < set(second)
    assert counts == [(2, 3), (3, 3)]
    planned = {run.name: run.scenario for run in plan_campaign().runs}
    assert all(load_run(folder).scenario == planned[folder.name] for folder in second)


def test_a_manifest_of_a_newer_format_is_refused():
    Path("manifest.json").write_text(json.dumps({"format": 2, "campaign": SWEEP}))
    with pytest.raises(RplabError, match="has format 2"):
        run_campaign("manifest.json", "a")
