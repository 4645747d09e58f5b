import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.simulations.plans import build_scenario
from rplab.simulations.runs import find_runs, load_run, node_address, node_number

ATTACKERS = [
    {"attack": "homemade", "node": 2, "start": 50, "stop": 60, "knob": 3},
    {"attack": "hf", "node": 2, "start": 10, "stop": 20},
]


def make_run(folder, capture="capture.pcap"):
    folder.mkdir(parents=True)
    scenario = {"format": 1, "positions": [[0, 0], [30, 0]], "attackers": ATTACKERS}
    (folder / "scenario.json").write_text(json.dumps(scenario))
    (folder / capture).touch()
    return folder


def test_a_run_with_an_unregistered_attack_loads_for_labelling(tmp_path):
    run = load_run(make_run(tmp_path / "run", "capture.pcap.gz"))
    intervals = run.active_intervals()["00:02:00:02:00:02:00:02"]
    assert [(a.attack, a.start, a.stop) for a in intervals] == [
        ("hf", 10, 20),
        ("homemade", 50, 60),
    ]
    assert (run.name, run.capture.name) == ("run", "capture.pcap.gz")


def test_each_run_is_found_once_and_unfinished_ones_never(tmp_path):
    runs = [make_run(tmp_path / "a" / "deep"), make_run(tmp_path / "b")]
    make_run(tmp_path / ".staging")
    (tmp_path / "c").symlink_to(tmp_path)
    (tmp_path / "d").symlink_to(tmp_path / "b")
    assert find_runs(tmp_path) == runs
    assert find_runs(runs[0]) == runs[:1]


def test_what_a_folder_lacks_is_named(tmp_path):
    with pytest.raises(RplabError, match="no folder"):
        find_runs(tmp_path / "absent")
    with pytest.raises(RplabError, match=r"no scenario\.json"):
        load_run(tmp_path)
    with pytest.raises(RplabError, match=r"no capture\.pcap"):
        load_run(make_run(tmp_path / "run", "notes.txt"))


@given(st.integers(1, 4000))
def test_addresses_and_numbers_correspond(node):
    assert node_number(node_address(node).upper()) == node


def test_other_addresses_have_no_number():
    assert node_address(267) == "01:0b:01:0b:01:0b:01:0b"
    assert node_number("00:12:74:02:00:02:02:02") is node_number("fe80::1") is None


def test_the_reference_runs_load_as_they_are(shared):
    runs = [load_run(folder) for folder in find_runs(shared / "cooja")]
    assert len(runs) >= 53
    assert all(build_scenario(run.folder) == run.scenario for run in runs)
