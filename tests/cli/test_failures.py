"""Troubles of the computer end in one message, whichever command meets them."""

import errno
import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        (MemoryError(), "The memory ran out"),
        (OSError(errno.EDQUOT, "Disk quota exceeded"), "The disk is full"),
        (UnicodeEncodeError("utf-8", "caf\udce9", 3, 4, "surrogates not allowed"), r"'caf\udce9'"),
    ],
)
def test_a_trouble_is_put_in_words(cli, monkeypatch, trouble, message):
    def fail(*_, **__):
        raise trouble

    monkeypatch.setattr("rplab.experiments.simulation.simulate", fail)
    result = cli("simulate")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert message in result.err


def test_a_loop_of_links_is_named(cli, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    result = cli("extract", loop, "--out", loop / "windows.csv")
    assert (result.code, str(loop) in result.err) == (1, True)


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        command = [sys.executable, "-m", "rplab", "--version"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: Broken pipe.\n")
