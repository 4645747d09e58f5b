import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from functools import partial

import psutil
import pytest

from rplab.errors import RplabError
from rplab.experiments.parallel import map_jobs
from rplab.jobs import threads
from rplab.jobs.grid import run_jobs
from rplab.jobs.local import Lane
from rplab.registry import Registry


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("jobs", [1, 2])
def test_failed_jobs_are_reported_and_the_rest_run(jobs):
    def job(number):
        print("chatter must not disturb the replies")
        if number == 3:
            raise RplabError("Three is refused.")
        return 12 // number

    results = {}
    failures = run_jobs(job, range(5), results.__setitem__, jobs=jobs)
    assert results == {1: 12, 2: 6, 4: 3}
    assert [failure.item for failure in failures] == [0, 3]
    assert failures[0].message.startswith("ZeroDivisionError")
    assert "in job" in failures[0].details
    assert (failures[1].message, failures[1].details) == ("Three is refused.", "")


def test_map_raises_the_first_failure():
    def job(number):
        raise RplabError(f"No {number}.")

    with pytest.raises(RplabError, match="No 0"):
        map_jobs(job, range(2), jobs=1)


def test_workers_are_reused_and_get_shared_input_once():
    def job(seen, number):
        seen.append(number)
        return os.getpid(), len(seen), number

    results = map_jobs(partial(job, []), range(8), jobs=2)
    assert [number for *_, number in results] == list(range(8))
    pids = {pid for pid, *_ in results}
    assert len(pids) == 2
    assert os.getpid() not in pids
    for pid in pids:
        counts = [count for worker, count, _ in results if worker == pid]
        assert counts == list(range(1, len(counts) + 1))
        assert has_ended(pid)


@pytest.mark.parametrize("jobs", [1, 2])
def test_threads_depend_on_the_grid_and_not_on_the_workers(jobs, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 7)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    seen = map_jobs(lambda _: os.environ["OMP_NUM_THREADS"], "abc", jobs=jobs)
    assert seen == ["2"] * 3
    assert "OMP_NUM_THREADS" not in os.environ


def test_a_lost_worker_loses_no_job_and_a_deadly_job_fails_alone(tmp_path):
    def job(name):
        marker = tmp_path / name
        if name == "always" or (name == "once" and not marker.exists()):
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return threading.Lock() if name == "unsendable" else name.upper()

    results = {}
    failures = run_jobs(job, ["always", "once", "unsendable", "fine"], results.__setitem__, jobs=2)
    assert results == {"once": "ONCE", "fine": "FINE"}
    assert [failure.item for failure in failures] == ["always", "unsendable"]
    assert "died 3 times" in failures[0].message


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)],
    ids=["ctrl-c", "client killed"],
)
def test_jobs_clean_up_and_no_process_is_left(tmp_path, send, number):
    script = tmp_path / "unguarded.py"
    script.write_text(
        textwrap.dedent("""
            import os, pathlib, signal, time
            from rplab.experiments.parallel import map_jobs

            def job(_):
                marker = pathlib.Path(f"{os.getpid()}.pid")
                try:
                    marker.touch()
                    time.sleep(60)
                finally:
                    marker.unlink()

            signal.signal(signal.SIGINT, signal.default_int_handler)
            map_jobs(job, range(4), jobs=2, threads=1)
        """)
    )
    with subprocess.Popen(
        [sys.executable, script], cwd=tmp_path, start_new_session=True, stderr=subprocess.DEVNULL
    ) as client:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        pids = [int(path.stem) for path in tmp_path.glob("*.pid")]
        send(client.pid, number)
    wait_until(lambda: all(map(has_ended, pids)), seconds=8)
    assert not list(tmp_path.glob("*.pid"))


def test_what_the_user_registered_reaches_the_workers():
    Registry("greeting", {}).register("mine", lambda name: f"hello {name}")
    results = map_jobs(lambda name: Registry("greeting", {})["mine"](name), "ab", jobs=2)
    assert results == ["hello a", "hello b"]


def test_lanes_share_no_process_and_keep_to_their_number():
    lanes = {"a": Lane("card", most=1), "b": Lane("cores")}
    pids = map_jobs(lambda _: os.getpid(), "aaaabb", jobs=3, lane=lanes.get)
    assert len(set(pids[:4])) == 1
    assert len({*pids, os.getpid()}) == 4


def test_zero_jobs_is_refused():
    with pytest.raises(RplabError, match="at least 1"):
        map_jobs(str, [1], jobs=0)


def test_a_missing_cluster_extra_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(RplabError, match=r"pip install .*cluster"):
        map_jobs(str, [1], scheduler="tcp://127.0.0.1:1")


def test_a_job_that_exits_fails_alone():
    results = {}
    failures = run_jobs(lambda n: n or sys.exit(3), range(3), results.__setitem__, jobs=2)
    assert ([failure.item for failure in failures], results) == ([0], {1: 1, 2: 2})


def test_ctrl_c_doesnt_reach_a_worker_that_is_starting(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 2)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert map_jobs(str, [1], lane=lambda _: Lane()) == ["1"]
    assert capfd.readouterr().err == ""


def test_joblib_keeps_its_own_workers_and_we_keep_ours():
    script = """
import sys, joblib
from joblib.externals.loky.backend import get_context
from rplab.experiments.parallel import map_jobs
assert type(get_context()).__module__.startswith("joblib.")
assert map_jobs(lambda _: "joblib" in sys.modules, [0, 1], jobs=2) == [False, False]
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
