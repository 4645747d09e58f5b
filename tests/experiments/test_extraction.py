"""`rplab extract`, through the command line."""

import re

import numpy as np
import pandas as pd
import pytest

from rplab.data.feature_tables import read_feature_table
from rplab.extract.captures.sources import open_frames
from rplab.extract.features import feature_names
from rplab.extract.windows import read_windows
from tests.packets import ack, fcs, mac, name, network, pcap


@pytest.fixture
def capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.pcap").write_bytes(pcap(network()))
    return tmp_path / "mine.pcap"


@pytest.mark.parametrize(("out", "read"), [("f.csv", pd.read_csv), ("f.parquet", pd.read_parquet)])
def test_frames(cli, capture, out, read):
    assert cli("extract", capture, "--frames", "--out", out).out == f"Wrote 200 frames to {out}.\n"
    table = read(out).iloc[:6, :7].astype(object)
    assert list(table) == ["time", "src", "dst", "kind", "length", "rank", "version"]
    assert table.iloc[1].tolist() == [10.125, name(2), "broadcast", "dio", 65, 256, 240]
    assert table.iloc[5].isna().tolist() == [False, True, True, False, False, True, True]


def test_a_table_of_frames_reads_back(cli, capture):
    cli("extract", capture, "--frames", "--out", "f.csv")
    again, first = open_frames("f.csv").records(), open_frames(capture).records()
    fields = ["time", "kind", "src", "dst", "origin", "rank", "version", "sequence"]
    assert again[fields].tolist() == first[fields].tolist()


@pytest.mark.parametrize("features", ["rpl", "counts"])
def test_windows(cli, capture, features):
    assert cli("extract", capture, "--features", features, "--out", "w.csv").code == 0
    table = pd.read_csv("w.csv")
    assert list(table) == ["time", "node", *feature_names(features)]
    assert table["node"].tolist() == [name(1), name(2), name(3)] * 20
    assert np.array_equal(
        table.iloc[:, 2:].to_numpy(np.float32), read_windows(capture, features).features
    )


def test_labelling_and_a_folder_of_labelled_captures(cli, capture, tmp_path):
    result = cli("extract", capture, "--attacker", "3:hf:12-15", "--save-labels", "--out", "w.csv")
    assert "Malicious: 3." in result.out
    malicious = pd.read_csv("w.csv").query("label == 1")
    assert malicious[["time", "node", "attack"]].values.tolist() == [
        [t, name(3), "hf"] for t in (12, 13, 14)
    ]

    (tmp_path / "calm.pcap").write_bytes(pcap(network(2)))
    assert cli("extract", "calm.pcap", "--benign", "--save-labels", "--out", "b.csv").code == 0
    (tmp_path / "new.pcap").write_bytes(pcap(network(2)))
    assert "new.pcap" in cli("extract", tmp_path, "--out", "all.parquet").err
    both = read_feature_table(tmp_path / "all.parquet")
    assert both.runs.tolist() == ["calm.pcap"] * 6 + ["mine.pcap"] * 60
    assert (both.attacks, both.samples.features) == (("hf",), feature_names("rpl"))


def test_the_advice_for_a_capture_without_labels_works_as_it_is_written(cli, capture):
    advice = re.search(r"'rplab (.*)'", cli("train", capture, "--out", "model").err)[1].split()
    filled = {"CAPTURE": capture, "NODE:ATTACK": "3:hf"}
    assert "--out" in cli("extract", capture).err
    assert cli(*(filled.get(word, word) for word in advice)).code == 0
    assert "Malicious: 20." in cli("extract", capture, "--out", "w.csv").out


def test_faults_are_shown(cli, capture):
    secret = mac(2, 3, b"\x05" + bytes(20), flags=0x48)
    capture.write_bytes(pcap([*network(1), (12, secret), (13, ack())])[:-2])
    result = cli("extract", capture, "--out", "w.csv")
    assert "cut off" in result.err and "1 of 11 frames are undecoded: 1 encrypted" in result.err


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (pcap([ack()]), [], "no readable RPL"),
        (pcap([mac(2, 3, b"\x05" + bytes(20), flags=0x48)]), [], "1 encrypted"),
        (pcap(network(), wrap=fcs) + b"\xff" * 20, [], "damaged after frame 200"),
        (None, ["--features", "all"], "counts"),
        (None, ["--attacker", "9"], "no node that transmits"),
        (None, ["--attacker", "3", "--benign"], "isn't benign"),
        (None, ["--attacker", "3", "--frames"], "nor frames"),
        (None, ["--save-labels"], "no labels to save"),
    ],
)
def test_bad_input_writes_nothing(cli, capture, content, options, message):
    if content:
        capture.write_bytes(content)
    result = cli("extract", capture, *options, "--out", "w.csv")
    assert (result.code, list(capture.parent.iterdir())) == (1, [capture])
    assert message in result.err


def test_nothing_of_the_users_is_overwritten(cli, capture, tmp_path):
    (tmp_path / "w.csv").write_text("mine")
    assert "--force" in cli("extract", capture, "--out", "w.csv").err
    assert "is an input" in cli("extract", "w.csv", "--out", "w.csv", "--force").err
    assert (tmp_path / "w.csv").read_text() == "mine"
