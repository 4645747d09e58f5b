"""What the program saves at its start must change no result, and nothing in a user's Python."""

import os
import re
import subprocess
import sys

import pytest

from rplab.experiments.extraction import extract
from rplab.experiments.simulation import simulate

PROGRAM = """
import sys
from rplab.cli import main
try:
    main()
finally:
    print("loaded:", *sys.modules)
"""


def python(code, *words):
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.rpartition("loaded:")[2].split())


def test_extract_starts_neither_pandas_nor_the_compiler(tmp_path):
    run = simulate(None, tmp_path / "run", attack="hf", nodes=4, duration=120).folder
    extract(run, tmp_path / "expected.csv")  # compiles, on a first run
    loaded = python(PROGRAM, "extract", run, "--out", tmp_path / "found.csv")
    assert "numba" in loaded
    assert not loaded & {"pandas", "scipy.linalg", "numba.np.arraymath"}
    assert (tmp_path / "found.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


@pytest.mark.parametrize(
    ("setting", "spared"),
    [
        ("startup.speed_up('train')", True),
        ("", False),
        ("registry.Registry('kind', {}).register('mine', 1); startup.speed_up('train')", False),
    ],
)
def test_packages_are_spared_only_where_no_user_code_runs(setting, spared):
    code = f"""
import importlib.util, sys
from rplab import registry
from rplab.cli import startup
{setting}
import rplab.learn.detectors.xgboost
assert importlib.util.find_spec("sklearn")
print("loaded:", *sys.modules)
"""
    assert ("sklearn" not in python(code)) == spared


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP is Linux's")
@pytest.mark.parametrize(("users", "spins"), [({}, "3000"), ({"OMP_WAIT_POLICY": "passive"}, "0")])
def test_idle_threads_soon_sleep_unless_the_user_has_chosen(users, spins):
    code = "import sys; sys.modules['sklearn'] = None; import rplab.learn.detectors.xgboost"
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment |= {"OMP_DISPLAY_ENV": "verbose", **users}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr.decode())) == {spins}
