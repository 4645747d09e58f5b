"""Signals at the worst moments. Each is raised by the code at that place, so no clock matters."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rplab.learn.detectors import DETECTORS
from rplab.outputs import atomic_folder
from tests.learn.toy import toy

PROGRAM = """
import ctypes, pathlib, signal, sys, time
from rplab.interrupts import interruptible

signal.signal(signal.SIGINT, signal.default_int_handler)
def now(): signal.raise_signal(signal.{signal})

class Destructor:
    def __del__(self): now()

def converted():
    try: now()
    except KeyboardInterrupt: raise ValueError from None

with interruptible(work_ends_process=True):
    try:
        {moment}
        time.sleep(60)
        print("went on")
    finally:
        now()
        print("cleaned up")
"""


@pytest.mark.parametrize(
    ("name", "moment", "printed"),
    [
        ("SIGHUP", "now()", ""),
        ("SIGINT", "Destructor()", ""),
        ("SIGTERM", "ctypes.CFUNCTYPE(None)(now)()", ""),
        ("SIGINT", "converted()", ""),
        ("SIGINT", "import library", "loaded\n"),
    ],
)
def test_the_program_cleans_up_and_ends_in_silence(tmp_path, name, moment, printed):
    (tmp_path / "library.py").write_text("import __main__; __main__.now(); print('loaded')")
    code = PROGRAM.format(signal=name, moment=moment)
    if name == "SIGHUP":  # The tests may be running under nohup.
        code = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)" + code
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (130, printed + "cleaned up\n", "")


@pytest.fixture
def ctrl_c():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("callback", ["next", "reset"])
def test_xgboosts_callbacks_lose_no_interrupt(ctrl_c, monkeypatch, callback):
    from xgboost.data import SingleBatchInternalIter

    usual = getattr(SingleBatchInternalIter, callback)
    monkeypatch.setattr(SingleBatchInternalIter, callback, lambda *a: ctrl_c() or usual(*a))
    with pytest.raises(KeyboardInterrupt):
        DETECTORS["xgboost"]().fit(toy("a"))


def test_an_interrupt_leaves_no_mixture_of_two_outputs(ctrl_c, tmp_path, monkeypatch):
    def fill(text):
        with atomic_folder(tmp_path, "study", {}) as staged:
            for name in "abc":
                (staged / name).write_text(text)

    fill("old")
    usual = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (usual(*paths), ctrl_c()))
    with pytest.raises(KeyboardInterrupt):
        fill("new")
    assert [path.read_text() for path in tmp_path.glob("?")] == ["new"] * 3
    assert len(list(tmp_path.iterdir())) == 4
