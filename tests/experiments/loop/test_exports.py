"""Wireshark exports, judged by what they have."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rplab
from rplab.experiments.shipping.exporting import export_run, export_runs
from rplab.extract.windows import read_windows

DEFAULT = {
    name: f"_ws.col.{name}" for name in ("Time", "Source", "Destination", "Protocol", "Info")
}
MORE = {
    "Rank": "icmpv6.rpl.dio.rank",
    "Version": "icmpv6.rpl.dio.version",
    "Sender": "wpan.src64",
    "Receiver": "wpan.dst64",
    "Length": "frame.len",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    attackers = [{"attack": "hf", "rate": 0.2}, {"attack": "dr"}]
    folder = tmp_path_factory.mktemp("exported") / "run"
    return rplab.simulate(
        out=folder, attackers=attackers, nodes=9, duration=300, stack="rpl-classic"
    )


@pytest.fixture(scope="module")
def listed(run, tshark):
    """The run as Wireshark lists it."""
    fields = [f"-e{field}" for field in (DEFAULT | MORE | {"Time": "frame.time_epoch"}).values()]
    text = subprocess.check_output([tshark, "-r", run.capture, "-Tfields", *fields], text=True)
    return pd.DataFrame([line.split("\t") for line in text.splitlines()], columns=[*DEFAULT, *MORE])


def judged(rows, model=None):
    rows.to_csv("export.csv", index=False)
    found = rplab.detect(model, "export.csv")
    seen, hidden = found.notes[-1].split("It can't see:")
    return {alert.attack: alert.number for alert in found.alerts}, seen, hidden


def attackers(run):
    return {one.attack: one.node for one in run.scenario.attackers}


def test_the_exports_that_are_learned_from_read_as_wiresharks_own(run, listed):
    listed.drop(columns=["Sender", "Receiver"]).to_csv("real.csv", index=False)
    made = read_windows(*export_runs([run.folder], {"dr": "below_parent_times"}, Path()), "export")
    real = read_windows("real.csv", "export")
    assert made.to_frame()[["time", "node"]].equals(real.to_frame()[["time", "node"]])
    np.testing.assert_allclose(made.features, real.features, atol=1e-3)
    labelled = made.to_frame().query("label == 1")
    assert (set(labelled.attack), labelled.node.nunique()) == ({"dr"}, 1)
    assert (labelled.below_parent_times > 0).all()


@pytest.mark.parametrize("empty", [False, True])
def test_the_default_columns_show_a_flood_and_are_said_not_to_show_ranks(run, listed, empty):
    named, seen, hidden = judged(listed[[*DEFAULT]].assign(**{"Rank": ""} if empty else {}))
    assert named == {"hf": attackers(run)["hf"]}
    assert "Hello flood" in seen and "Data flood" in seen
    assert all(text in hidden for text in ("Decreased rank", "Blackhole", "icmpv6.rpl.dio.rank"))


@pytest.mark.parametrize("form", ["ranks", "no acks", "only rpl", "link sources", "both sources"])
def test_a_column_of_ranks_shows_the_liar_too(run, listed, form):
    rows = listed[[*DEFAULT, "Rank"]]
    receivers = listed.Receiver.replace("", "Broadcast")
    rows = {
        "ranks": rows,
        "no acks": rows[rows.Info != "Ack"],
        "only rpl": rows[rows.Protocol == "ICMPv6"],
        "link sources": rows.assign(Source=listed.Sender, Destination=receivers),
        "both sources": listed.rename(columns=MORE),
    }[form]
    named, seen, hidden = judged(rows)
    assert named == attackers(run)
    assert "Sinkhole" in seen
    assert ("Data flood" in hidden) == (form in ("only rpl", "link sources"))
    assert ("Version number" in seen) == (form == "both sources")


def test_a_model_of_captures_judges_an_export_too(run, listed, trained):
    named, seen, hidden = judged(listed[[*DEFAULT, "Rank"]], trained)
    assert list(named.values()) == [attackers(run)["hf"]]
    assert seen.endswith("only: Hello flood. ")
    assert "Without MODEL" in hidden


def test_a_folder_of_captures_and_exports_has_each_note_once(run):
    Path("site").mkdir()
    Path("site/b.pcap").write_bytes(run.capture.read_bytes())
    for name in ("a", "c"):
        export_run(run.folder, Path(f"site/{name}.csv"))
    found = rplab.detect("site")
    for name in ("a.csv", "b.pcap", "c.csv"):
        assert {a.number for a in found.alerts if a.run == name} == set(attackers(run).values())
    (note,) = (note for note in found.notes if "can't see" in note)
    assert note.startswith(f"{Path('site/a.csv')}, {Path('site/c.csv')}: In ")


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("tsch-csv/DFA.csv", [(13, "hf")]),
        ("uos-sinkhole/SingleAttacker_Small_SingleDODAG_12.csv", [(12, "dr")]),
        ("uos-sinkhole/Normal_Small_SingleDODAG.csv", []),
        ("kiraz/raw/VN-10N1R.csv", []),
    ],
)
def test_other_peoples_exports(shared, file, expected):
    assert [
        (a.number, a.attack) for a in rplab.detect(shared / "captures" / file).alerts
    ] == expected
