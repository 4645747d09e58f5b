import json
import os
import subprocess
import sys
import time

import pandas as pd
import pytest

from rplab.errors import RplabError
from rplab.outputs import (
    added_to,
    atomic_file,
    atomic_folder,
    check_folder,
    default_folder,
    read_provenance,
)
from rplab.tables import write_table


def write(path, text, force=False):
    with atomic_file(path, force) as staged:
        staged.write_text(text)


def fill(folder, settings, names, force=False):
    with atomic_folder(folder, "study", settings, force) as staged:
        for name in names:
            (staged / name).write_text(str(settings))


def test_a_file_is_replaced_only_when_asked_or_when_nothing_is_lost(tmp_path):
    path = tmp_path / "a.txt"
    path.touch()
    write(path, "one")
    write(path, "one")
    with pytest.raises(RplabError, match="--force"):
        write(path, "two")
    assert path.read_text() == "one"
    write(path, "two", force=True)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a.txt", "two")]


def test_an_interrupted_output_leaves_nothing(tmp_path):
    for writing in (atomic_file(tmp_path / "f"), atomic_folder(tmp_path / "d", "study", {})):
        with pytest.raises(KeyboardInterrupt), writing as staged:
            (staged / "half" if staged.is_dir() else staged).write_text("half")
            raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_folder_is_refreshed_by_the_same_request_and_refused_for_another(tmp_path):
    folder = tmp_path / "out"
    fill(folder, {"seeds": 1}, ["results", "ablation"])
    (folder / "notes").write_text("mine")
    fill(folder, {"seeds": 1}, ["results", "ablation"])
    with pytest.raises(RplabError, match="another study"):
        fill(folder, {"seeds": 2}, ["results"])
    assert default_folder(folder, "study", {"seeds": 1}) == folder
    assert default_folder(folder, "study", {"seeds": 2}) == tmp_path / "out-2"
    fill(folder, {"seeds": 2}, ["results"], force=True)
    assert {path.name for path in folder.iterdir()} == {"results", "notes", "provenance.json"}
    assert (folder / "notes").read_text() == "mine"


def test_a_folder_of_the_users_is_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(RplabError, match="other files"):
        fill(tmp_path, {}, ["results"])


def test_a_newer_format_is_refused(tmp_path):
    fill(tmp_path, {}, [])
    record = read_provenance(tmp_path) | {"format": 2}
    (tmp_path / "provenance.json").write_text(json.dumps(record))
    with pytest.raises(RplabError, match="Upgrade"):
        read_provenance(tmp_path)


def test_text_is_no_formula_in_a_csv_and_is_unchanged_in_parquet(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "@x", "plain", "-"], "value": [-1.5, 2, 3, 4]})
    write_table(table, tmp_path / "t.csv")
    write_table(table, tmp_path / "t.parquet")
    read = pd.read_csv(tmp_path / "t.csv")
    assert read.name.tolist() == ["'=1+1", "'@x", "plain", "-"]
    assert read.value.tolist() == [-1.5, 2, 3, 4]
    assert pd.read_parquet(tmp_path / "t.parquet").name.tolist() == table.name.tolist()
    with pytest.raises(RplabError, match=r"\.csv or \.parquet"):
        write_table(table, tmp_path / "t.xlsx")


def test_a_file_in_place_of_a_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RplabError, match="a part of that path is a file"):
        write(tmp_path / "file" / "deeper" / "a.txt", "one")


def test_a_terminated_command_leaves_nothing(tmp_path):
    words = ["simulate", "--nodes", "50", "--duration", "2000000", "--out", "run"]
    with subprocess.Popen([sys.executable, "-m", "rplab", *words], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.rglob("capture.pcap")):
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())


def test_an_edited_table_is_replaced_only_when_asked(tmp_path):
    folder = tmp_path / "out"
    fill(folder, {}, ["table.tex", "results.csv"])
    (folder / "table.tex").write_text("mine")
    with pytest.raises(RplabError, match=r"your changes to table\.tex\. "):
        fill(folder, {}, ["table.tex", "results.csv"])
    assert default_folder(folder, "study", {}) == tmp_path / "out-2"
    assert (folder / "table.tex").read_text() == "mine"
    fill(folder, {}, ["table.tex"], force=True)
    assert (folder / "table.tex").read_text() == "{}"


@pytest.mark.parametrize("recorded", [True, False])
def test_added_files_replace_only_our_own_unedited_ones(tmp_path, recorded):
    def add(text, force=False):
        with added_to(tmp_path, "report", force) as staged:
            (staged / "page.html").write_text(text)
            (staged / "table.tex").write_text(text)

    def texts():
        return [(tmp_path / name).read_text() for name in ("page.html", "table.tex", "results.csv")]

    fill(tmp_path, {}, ["results.csv"])
    if not recorded:
        (tmp_path / "provenance.json").unlink()
    (tmp_path / "results.csv").write_text("filtered")
    add("one")
    add("two")
    (tmp_path / "table.tex").write_text("mine")
    with pytest.raises(RplabError, match=r"table\.tex isn't as rplab wrote it"):
        add("three")
    assert texts() == ["two", "mine", "filtered"]
    add("three", force=True)
    assert texts() == ["three", "three", "filtered"]
    assert read_provenance(tmp_path)["kind"] == ("study" if recorded else "report")
    assert len(list(tmp_path.iterdir())) == 4


def test_an_existing_folder_is_staged_within_itself_as_it_may_be_a_disk_of_its_own(tmp_path):
    (tmp_path / ".partial-of-a-killed-run").mkdir()
    with atomic_folder(tmp_path, "study", {}) as staged:
        assert staged.is_relative_to(tmp_path)
        (staged / "results").touch()
    assert read_provenance(tmp_path)["files"] == ["results"]
    assert not staged.exists()


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: path != tmp_path)
    for output in (
        atomic_file(tmp_path / "a.csv"),
        atomic_folder(tmp_path / "new", "study", {}),
        atomic_folder(tmp_path, "study", {}),
    ):
        with pytest.raises(RplabError, match=f"{tmp_path.name} is read-only"), output:
            pass


WRITER = """
import pathlib, sys
from rplab.outputs import atomic_file, atomic_folder
with atomic_folder(pathlib.Path("study"), "study", {}) as folder:
    with atomic_file(pathlib.Path("table.csv")) as file:
        file.write_text("half")
        (folder / "results").write_text("half")
        print(flush=True)
        sys.stdin.read()
"""


def test_what_a_killed_command_left_is_cleared_and_a_living_ones_work_is_not(tmp_path):
    def halves():
        return [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()].count(b"half")

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        write(tmp_path / "other", "one")
        assert halves() == 2
        writer.kill()
    assert halves() == 2
    write(tmp_path / "other", "one")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


@pytest.mark.parametrize("writer", ["another-computer", ""])
def test_a_folder_whose_writer_cant_be_asked_is_cleared_only_when_old(tmp_path, writer):
    theirs, users = tmp_path / ".partial-theirs", tmp_path / ".partial-results"
    theirs.mkdir()
    users.mkdir()
    (theirs / ".writer").write_text(writer)
    write(tmp_path / "other", "one")
    assert theirs.exists()
    for folder in (theirs, users):
        os.utime(folder, (0, 0))
    write(tmp_path / "other", "one")
    assert (theirs.exists(), users.exists()) == (False, True)


def test_a_read_only_place_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: path != tmp_path)
    with pytest.raises(RplabError, match=f"{tmp_path.name} is read-only"):
        check_folder(tmp_path / "models" / "new", "model", {})
