import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.extract.features import FEATURE_SETS, PEERS, describe, feature_names
from rplab.extract.frames import FIELDS, Frames, FrameStream, Kind, blank_records
from rplab.extract.windows import Windows, read_windows, windows_from_frames

NODES = 16
SEEDS = st.integers(0, 2**32 - 1)


def noise(seed, count=600):
    """Frames whose fields are each possible, in combinations that mostly aren't."""
    rng, records = np.random.default_rng(seed), blank_records(count)
    records["time"] = np.cumsum(rng.exponential(rng.choice([0.01, 0.1, 3]), count))
    records["kind"] = rng.choice([*Kind, *[Kind.DIO, Kind.UDP, Kind.ACK] * 4], count)
    records["retry"] = rng.random(count) < 0.2
    for name in ("src", "dst", "origin", "destination", "target", "parent"):
        records[name] = rng.integers(-2 if name == "dst" else -1, rng.choice([3, NODES]), count)
    for name in ("rank", "sender_rank", "min_hop_rank_increase"):
        records[name] = rng.choice([-1, 0, 1, 128, 256, 300, 700, 0xFFFE, 0xFFFF], count)
    for name in ("sequence", "version", "dao_sequence", "hop_flags", "lifetime", "packet"):
        records[name] = rng.choice([-1, 0, 1, 64, 128, 255], count)
    records["dodag"] = rng.integers(-1, 2, count)
    records["length"] = rng.choice([0, 5, 127, 2**31 - 1], count)
    return records


def chunks_of(records, size=10**6, features="rpl", fields=FIELDS):
    parts = [Frames(records[at : at + size], records[:0]) for at in range(0, len(records), size)]
    nodes = [str(node) for node in range(NODES)]
    stream = FrameStream("x", fields=fields, nodes=nodes, dodags=["a", "b"], chunks=iter(parts))
    return list(windows_from_frames(stream, features))


def windows_of(records, **options):
    return Windows.concat(chunks_of(records, **options))


def rows(windows):
    return np.column_stack([windows.time, windows.node, windows.features, windows.peers])


@given(SEEDS)
def test_features_are_small_and_finite_whatever_the_frames(seed):
    features = windows_of(noise(seed)).features
    assert features.dtype == np.float32
    assert ((features >= 0) & (features <= 10)).all()


@given(SEEDS, st.integers(5, 200))
def test_rows_do_not_depend_on_the_chunks(seed, size):
    records = noise(seed, 200)
    records["time"][seed % 200] = 4e9
    chunks = chunks_of(records, size)
    assert np.array_equal(rows(Windows.concat(chunks)), rows(windows_of(records)))
    assert [c.first_row for c in chunks] == np.cumsum([0, *map(len, chunks[:-1])]).tolist()


@given(SEEDS, st.integers(1, 599))
def test_cutting_a_capture_short_changes_no_earlier_row(seed, cut):
    records = noise(seed)
    whole, short = rows(windows_of(records)), rows(windows_of(records[:cut]))
    second = np.floor(records["time"][cut])
    assert np.array_equal(short[short[:, 0] < second], whole[whole[:, 0] < second])


@given(SEEDS)
def test_neither_node_numbers_nor_the_clock_reach_the_features(seed):
    records = noise(seed)
    records["time"] = np.round(records["time"] * 1024) / 1024  # so that the shift is exact
    other, order = records.copy(), np.random.default_rng(seed).permutation(NODES)
    other["time"] += 1_700_000_000
    for name in ("src", "dst", "origin", "destination", "target", "parent"):
        other[name] = np.where(records[name] >= 0, order[records[name]], records[name])
    assert np.array_equal(windows_of(other).features, windows_of(records).features)


@given(SEEDS)
def test_windows_and_peers_against_brute_force(seed):
    records = noise(seed, 150)
    windows = windows_of(records)
    sent = records[(records["src"] >= 0) & (records["kind"] != Kind.ACK)]
    frames = [(int(f["time"]), int(f["src"]), int(f["dst"])) for f in sent]
    keys = list(dict.fromkeys((second, src) for second, src, _ in frames))
    assert list(zip(windows.time, windows.node, strict=True)) == keys
    for (second, node), peers in zip(keys, windows.peers.tolist(), strict=True):
        pairs = [(a, b) for time, a, b in frames if time <= second and b >= 0 and a != b]
        partners = dict.fromkeys(a + b - node for a, b in reversed(pairs) if node in (a, b))
        latest = {src: row for row, (time, src) in enumerate(keys) if 0 <= second - time <= 60}
        expected = [latest[partner] for partner in list(partners)[:8] if partner in latest]
        assert peers == (expected + [-1] * PEERS)[:PEERS]


def test_counts_are_the_first_rpl_features_and_all_are_described():
    counts, rpl = windows_of(noise(1), features="counts"), windows_of(noise(1))
    assert np.array_equal(rpl.select(counts.feature_names).features, counts.features)
    assert rpl.features.shape[1] == len(set(rpl.feature_names))
    assert all(describe(name) != name for name in rpl.feature_names)


def test_a_source_with_fewer_fields_gives_fewer_features_and_says_which_are_missing():
    windows = windows_of(noise(1), fields={"time", "src", "dst", "kind", "length"})
    assert "dis_rate" in windows.feature_names
    with pytest.raises(RplabError, match=r"lack the features .*version_rate.*rank_too_low"):
        windows.select(feature_names())


def test_labels_are_the_last_columns_where_known():
    windows = windows_of(noise(1))
    assert windows.label is None
    assert list(windows.to_frame()) == ["time", "node", *feature_names()]
    labelled = replace(windows, attack=np.where(windows.node == 1, "hf", "none")).to_frame()
    assert list(labelled)[-2:] == ["label", "attack"]
    assert (labelled.label == (labelled.node == "1")).all()


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_no_frames_give_an_empty_table(features):
    assert windows_of(blank_records(0), features=features).to_frame().shape[0] == 0


def test_an_unknown_feature_set():
    with pytest.raises(RplabError, match="choose from: rpl, neutral, counts"):
        read_windows("absent.pcap", "best")


def test_a_cooja_run_against_tshark(shared, tshark):
    run = shared / "cooja/runs/hf-01"
    fields = ["-e", "frame.time_epoch", "-e", "wpan.src64"]
    command = [tshark, "-r", run / "capture.pcap.gz", "-Y", "wpan.src64", "-T", "fields", *fields]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    expected = Counter((int(float(time)), node) for time, node in map(str.split, lines))
    table = read_windows(run).to_frame()
    counts = np.expm1(table.log_frames).round()
    assert dict(zip(zip(table.time, table.node, strict=True), counts, strict=True)) == expected
    attacking = (table.node == "00:09:00:09:00:09:00:09") & table.time.between(375, 899)
    assert table.attack.tolist() == np.where(attacking, "hf", "none").tolist()


def test_an_encrypted_capture_gives_counts_but_no_rpl_features(shared):
    capture = shared / "captures/sniffer/rpl_wismote.pcap"
    assert len(read_windows(capture, "counts")) > 100
    with pytest.raises(RplabError, match="850 encrypted"):
        read_windows(capture)


def test_the_manual_lists_every_feature():
    manual = (Path(__file__).parents[2] / "docs/features.md").read_text(encoding="utf-8")
    assert [name for name in feature_names() if f"`{name}`" not in manual] == []
