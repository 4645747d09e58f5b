"""A Dask cluster in this process, on loopback. The campaigns' tests use separate processes."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rplab.errors import RplabError
from rplab.experiments.parallel import map_jobs
from rplab.jobs import cluster
from rplab.jobs.grid import run_jobs
from tests.jobs.test_jobs import has_ended, wait_until

distributed = pytest.importorskip("distributed")


@pytest.fixture
def start(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "PAUSE_SECONDS", 0)
    monkeypatch.setattr("rplab.jobs.remote.IDLE_SECONDS", 0.2)
    started = []

    def start(workers, threads):
        local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        made = distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=False,
            memory_limit=0,
            local_directory=tmp_path,
            scheduler_kwargs={"dashboard": False},
            **local,
        )
        started.append(made)
        return made

    yield start
    for made in started:
        made.close()


def pause(made, name):
    worker = made.workers[name]
    made.loop.add_callback(setattr, worker, "status", distributed.Status.paused)
    wait_until(lambda: made.scheduler.workers[worker.address].status.name == "paused")


def test_a_workers_threads_run_jobs_side_by_side_and_a_deadly_job_fails_alone(start, tmp_path):
    def job(name):
        if name == "deadly":
            os.kill(os.getpid(), signal.SIGKILL)
        (tmp_path / name).touch()
        for _ in range(3000):
            if (tmp_path / "a").exists() and (tmp_path / "b").exists():
                return os.getpid()
            time.sleep(0.01)
        raise RplabError("The other job didn't run meanwhile.")

    pids, address = {}, start(1, 2).scheduler_address
    [failure] = run_jobs(job, ["a", "deadly", "b", "c"], pids.__setitem__, scheduler=address)
    assert (failure.item, set(pids)) == ("deadly", {"a", "b", "c"})
    assert "died 3 times" in failure.message
    wait_until(lambda: all(map(has_ended, pids.values())))


def test_jobs_leave_a_paused_worker_and_it_is_an_error_when_all_are_paused(start, tmp_path):
    def job(number):
        try:
            (tmp_path / "first").touch(exist_ok=False)
        except FileExistsError:
            return number
        (tmp_path / f"{os.getpid()}.pid").touch()
        time.sleep(60)
        return None

    made = start(2, 1)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(map_jobs, job, [7], scheduler=made.scheduler_address)
        wait_until(lambda: list(tmp_path.glob("*.pid")))
        [busy] = (name for name, worker in made.workers.items() if worker.state.executing)
        pause(made, busy)
        assert result.result() == [7]
    wait_until(lambda: all(has_ended(int(path.stem)) for path in tmp_path.glob("*.pid")))
    pause(made, 1 - busy)
    with pytest.raises(RplabError, match=r"paused for lack of memory.*--memory-limit"):
        map_jobs(job, [7], scheduler=made.scheduler_address)
