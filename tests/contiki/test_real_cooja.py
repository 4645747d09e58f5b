"""Real Cooja. Set CONTIKI_NG to run these, and RPLAB_TEST_IMAGE to run them in Docker too."""

import os
import signal
import subprocess
import sys
import time
from itertools import groupby
from pathlib import Path

import pytest

from rplab.contiki.installation import EXAMPLE
from rplab.errors import RplabError
from rplab.experiments.simulation import simulate
from rplab.simulations.runs import load_run, node_address

IMAGE = os.environ.get("RPLAB_TEST_IMAGE")
LINE = {"positions": [[0, 0], [30, 0], [60, 0]], "duration": 60, "attackers": []}

pytestmark = pytest.mark.skipif(
    not os.environ.get("CONTIKI_NG"), reason="needs Cooja: set CONTIKI_NG"
)
needs_docker = pytest.mark.skipif(not IMAGE, reason="needs Docker: set RPLAB_TEST_IMAGE")


def fields(tshark, run, only, *names):
    command = [tshark, "-r", run.capture, "-Y", only, "-T", "fields"]
    command += [word for name in names for word in ("-e", name)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [tuple(line.split("\t")) for line in output.splitlines()]


def test_a_run_of_the_reference_is_repeated_frame_for_frame(shared, tshark, tmp_path):
    reference = load_run(shared / "cooja/runs/none-01")
    run = simulate(reference.folder, tmp_path / "run", engine="cooja", duration=60)
    wanted = ("frame.time_epoch < 59", "frame.time_epoch", "wpan.fcs")
    assert sorted(fields(tshark, run, *wanted)) == sorted(fields(tshark, reference, *wanted))


def test_events_and_sniffers(tshark, tmp_path):
    events = [
        {"kind": "late_join", "node": 3, "time": 20},
        {"kind": "reboot", "node": 2, "time": 70},
        {"kind": "global_repair", "time": 120},
    ]
    sniffers = [{"position": [x, 0], "range": 10} for x in (0, 60)]
    run = simulate(
        LINE, tmp_path / "run", engine="cooja", duration=180, events=events, sniffers=sniffers
    )
    lines = (run.folder / "motes.log").read_text().splitlines()
    boots = [line.split("\t") for line in lines if "Starting Contiki-NG" in line]
    assert sorted((node, int(time) // 10**6) for time, node, _ in boots) == [
        ("1", 0),
        ("2", 0),
        ("2", 70),
        ("3", 20),
    ]
    senders = fields(tshark, run, "wpan.src64", "wpan.src64")
    assert set(senders) == {(node_address(1),), (node_address(3),)}
    for node in (1, 3):
        only = f"wpan.src64 == {node_address(node)} && icmpv6.code == 1"
        versions = fields(tshark, run, only, "icmpv6.rpl.dio.version")
        assert [version for (version,), _ in groupby(versions)] == ["240", "241"]


def test_a_failed_build_gives_its_cause(tmp_path):
    example = (Path(os.environ["CONTIKI_NG"]) / EXAMPLE).read_text()
    (tmp_path / "a.csc").write_text(example.replace("<commands>", "<commands>no-such-tool "))
    with pytest.raises(RplabError, match='Cannot run program "no-such-tool"'):
        simulate(LINE, tmp_path / "run", engine="cooja", csc=tmp_path / "a.csc")
    assert not (tmp_path / "run").exists()


@needs_docker
def test_docker_gives_the_same_capture(tmp_path):
    here = simulate(LINE, tmp_path / "here", engine="cooja", attack="hf")
    there = simulate(LINE, tmp_path / "there", engine="docker", image=IMAGE, attack="hf")
    assert there.capture.read_bytes() == here.capture.read_bytes()
    assert there.capture.stat().st_uid == os.getuid()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
@pytest.mark.parametrize("engine", ["cooja", pytest.param("docker", marks=needs_docker)])
def test_nothing_outlives_rplab(engine, ending, tmp_path):
    def remains():
        processes = subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True)
        if engine == "docker":
            import docker

            containers = docker.from_env().api.containers(all=True, filters={"label": "rplab"})
            processes += str(containers)
        return f"--logdir={tmp_path}" in processes

    command = [sys.executable, "-m", "rplab", "simulate", "--engine", engine, "--nodes", "4"]
    command += ["--duration", "2000000", "--out", tmp_path / "run"]
    command += ["--image", IMAGE] if engine == "docker" else []
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as rplab:
        while not list(tmp_path.glob("rplab-cooja-*/capture.pcap")):
            assert rplab.poll() is None
            time.sleep(0.1)
        assert remains()
        rplab.send_signal(ending)
    deadline = time.monotonic() + (20 if ending == signal.SIGKILL else 0)
    while remains():
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert not (tmp_path / "run").exists()
