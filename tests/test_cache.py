"""The cache only ever saves time: damaged or read-only, it changes no result."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.cache import cache_folder, sealed, unsealed
from rplab.data.loading import load_data
from rplab.errors import RplabError
from rplab.extract import kernel_store
from rplab.simulations.engines import choose_engine
from rplab.simulations.plans import build_scenario
from rplab.simulations.recording import cached_run


def damaged(content):
    """Emptied, cut short, and with zeros in the middle, as after a power cut."""
    middle = len(content) // 2
    return b"", content[:middle], content[:middle] + bytes(8) + content[middle + 8 :]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("RPLAB_CACHE", str(tmp_path))
    scenario = build_scenario(attack="hf", nodes=3, topology="line", duration=60)
    return lambda: cached_run(scenario, choose_engine()).folder


@given(st.binary(max_size=40), st.data())
def test_a_seal_shows_any_flipped_bit_and_any_cut(content, data):
    entry = bytearray(sealed(content))
    assert unsealed(bytes(entry)) == content
    place = data.draw(st.integers(0, len(entry) - 1))
    cut = entry[:place]
    entry[place] ^= 1 << data.draw(st.integers(0, 7))
    for other in (entry, cut, bytes(len(entry))):
        with pytest.raises(ValueError, match="damaged"):
            unsealed(bytes(other))


def test_a_run_is_simulated_again_whichever_file_is_damaged(run):
    whole = {path: path.read_bytes() for path in run().iterdir()}
    assert len(whole) == 7
    for path, content in whole.items():
        for other in (*damaged(content), b"[]", None):
            path.unlink() if other is None else path.write_bytes(other)
            assert {path: path.read_bytes() for path in run().iterdir()} == whole


def test_damaged_windows_are_extracted_again(run, tmp_path):
    [expected] = load_data(run()).recordings
    [entry] = (tmp_path / "windows").iterdir()
    for other in damaged(entry.read_bytes()):
        entry.write_bytes(other)
        [found] = load_data(run()).recordings
        assert np.array_equal(found.samples.x, expected.samples.x)
        assert unsealed(entry.read_bytes())


@pytest.fixture
def no_cache(tmp_path, monkeypatch):
    """A path below a file can't be written, not even by root."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("RPLAB_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path / f"rplab-cache-{os.getuid()}"


def test_a_stand_in_that_others_can_write_is_refused(no_cache):
    no_cache.mkdir()
    no_cache.chmod(0o777)
    with pytest.raises(RplabError, match="Set TMPDIR"):
        cache_folder("runs")


def test_code_stays_out_of_a_cache_that_may_be_shared(tmp_path, monkeypatch):
    monkeypatch.setenv("RPLAB_CACHE", str(tmp_path / "shared"))
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "own"))
    store = kernel_store.KernelStore(damaged)
    assert [folder.is_relative_to(tmp_path / "own") for folder in store._folders()] == [False, True]


KERNELS = """
import importlib, pathlib, sys
import tiny

def compiles():
    double = importlib.reload(tiny).double
    assert double(21) == 42
    return len(double._cache_misses)

assert (compiles(), compiles()) == (1, 0)
[code] = pathlib.Path(sys.argv[1]).rglob("*.kernel")
for damage in (
    lambda content: content[:-20],
    lambda content: content.replace(b"ELF", b"\\0\\0\\0").replace(b"double", b"dooble"),
):
    code.write_bytes(damage(code.read_bytes()))
    assert (compiles(), compiles()) == (1, 0)
"""


def test_kernels_are_kept_without_a_home_and_compiled_again_when_damaged(no_cache, tmp_path):
    source = "from rplab.extract.kernels import kernel\n@kernel\ndef double(n): return 2 * n\n"
    (tmp_path / "tiny.py").write_text(source)
    (tmp_path / kernel_store.FOLDER).touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "file"))
    command = [sys.executable, "-c", KERNELS, no_cache]
    subprocess.run(command, cwd=tmp_path, env=os.environ | nowhere, check=True)
    assert no_cache.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("edited", "counts"), [("far", True), ("near", True), ("named", True), ("unrelated", False)]
)
def test_a_kernel_is_outdated_by_any_module_that_it_draws_on(tmp_path, monkeypatch, edited, counts):
    sources = {
        "top": "from rplab.near import step\nfrom rplab import (\n    named,\n)\n",
        "near": "from rplab.far import LIMIT\n",
        "far": "from rplab.top import circle\n",
        "named": "",
        "unrelated": "",
    }
    versions = []
    for root, change in ((tmp_path / "before", ""), (tmp_path / "after", "LIMIT = 2\n")):
        (root / "rplab").mkdir(parents=True)
        for name, text in sources.items():
            (root / "rplab" / f"{name}.py").write_text(text + change * (name == edited))
        monkeypatch.setattr(kernel_store, "_ROOT", root)
        versions.append(kernel_store._version(root / "rplab" / "top.py"))
    assert (versions[0] != versions[1]) == counts


BUILD = """
import runpy, sys
from rplab.extract.kernel_store import KernelStore

asked, load = set(), KernelStore.load
def noted(store, signature, context):
    asked.add((store._name, signature))
    return load(store, signature, context)
KernelStore.load = noted

runpy.run_module("rplab.cli.compiling", run_name="__main__")
assert not {"pandas", "pyarrow", "pydantic", "typer", "rich"} & set(sys.modules)
built = set(asked)

import rplab
rplab.detect(sys.argv[1])
assert asked == built, asked - built
"""


def test_the_build_compiles_all_that_a_capture_needs_without_the_other_libraries(run):
    subprocess.run([sys.executable, "-c", BUILD, run()], check=True)
