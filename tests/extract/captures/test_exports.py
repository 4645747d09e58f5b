"""Wireshark's CSV exports."""

import gzip
import subprocess

import numpy as np
import pytest

from rplab.errors import RplabError
from rplab.extract.captures.sources import open_frames
from rplab.extract.features import feature_names
from rplab.extract.frames import ABSENT, BROADCAST, Kind, Reason
from rplab.extract.windows import read_windows
from tests.packets import meaning, name, network, pcap, read

EXPORT = """\
"No.","Time","Source","Destination","Protocol","Length","Rank","Info"
"1","0.5","fe80::201:1:1:1","ff02::1a","ICMPv6","97","128","RPL Control (DODAG Information Object)"
"2","0.51","fe80::201:1:1:1","ff02::1a","ICMPv6","97","128","RPL Control (DODAG Information Object)"
"3","1.5","EquipTra_01:00:01:00:01","Broadcast","IEEE 802.15.4","37","","Enhanced Beacon, Dst: B"
"4","2","::202:2:2:2","fd00::201:1:1:1","CoAP","60","","ACK, MID:1, 2.05 Content"
"5","2.1","","","IEEE 802.15.4","5","","Ack"
"6","3","fe80::202:2:2:2","fe80::201:1:1:1","ICMPv6","76","","RPL Control (Destination Advertisement Object)"
"7","4","fe80::201:1:1:1","fe80::202:2:2:2","ICMPv6","30","","RPL Control (Destination Advertisement Object Acknowledgment)"
"8","5","00:66:00:02:00:02:00:02","0x0001","IEEE 802.15.4","50","","Data, Dst: 0x0001, Bad FCS"
"9","6","fe80::ff:fe00:7","ff02::1a","ICMPv6","20","","RPL Control (DODAG Information Solicitation)"
"""  # noqa: E501


def test_rows_become_frames(tmp_path):
    stream, records = read(tmp_path, EXPORT.encode())
    assert stream.nodes == [name(1), name(2), "0x0007"]
    assert records[["time", "kind", "src", "dst", "rank", "retry"]].tolist() == [
        (0.5, Kind.DIO, 0, BROADCAST, 128, 0),
        (0.51, Kind.DIO, 0, BROADCAST, 128, 1),
        (1.5, Kind.BEACON, 0, BROADCAST, ABSENT, 0),
        (2, Kind.UDP, 1, 0, ABSENT, 0),
        (2.1, Kind.ACK, ABSENT, ABSENT, ABSENT, 0),
        (3, Kind.DAO, 1, 0, ABSENT, 0),
        (4, Kind.DAO_ACK, 0, 1, ABSENT, 0),
        (5, Kind.UNDECODED, ABSENT, ABSENT, ABSENT, 0),
        (6, Kind.DIS, 2, BROADCAST, ABSENT, 0),
    ]
    assert stream.undecoded == {Reason.BAD_FCS: 1}
    assert "rank" in stream.fields and "version" not in stream.fields


def test_spreadsheet_forms_and_small_batches(tmp_path):
    expected = meaning(read(tmp_path, EXPORT.encode())[1])
    german = EXPORT.replace('","', '";"').replace('.5"', ',5"').replace("0.51", "0,51")
    german = "\ufeffMy capture;;;;;;;\n\n" + german.replace('"2.1"', '"2,1"') + ";;;;;;;\n"
    for content in (german.replace("\n", "\r\n").encode(), gzip.compress(EXPORT.upper().encode())):
        assert meaning(read(tmp_path, content)[1]) == expected
        assert (
            meaning(open_frames(tmp_path / "capture.pcap", chunk_bytes=140).records()) == expected
        )


def test_totals_and_units_are_no_frames(tmp_path):
    header, rows = EXPORT.split("\n", 1)
    edited = f"{header}\n,s,,,,bytes,-,\n{rows}Total,24,,,,476,,\n"
    assert meaning(read(tmp_path, edited.encode())[1]) == meaning(
        read(tmp_path, EXPORT.encode())[1]
    )


def test_seconds_since_the_previous_packet_are_refused_and_reordered_frames_are_not(tmp_path):
    rng = np.random.default_rng(0)
    gaps = rng.exponential(0.02, 300)

    def export(times):
        return ("Time,Source,Info\n" + "".join(f"{t:.6f},fe80::1,x\n" for t in times)).encode()

    assert len(read(tmp_path, export(gaps.cumsum() + rng.uniform(0, 0.05, 300)))[1]) == 300
    with pytest.raises(RplabError, match="since the previous packet"):
        read(tmp_path, export(gaps))


@pytest.mark.parametrize(
    ("time", "seconds"), [("2020-01-02 03:04:05.25", 1577934245.25), ("01:00:02.5", 3602.5)]
)
def test_times_of_day(tmp_path, time, seconds):
    _, records = read(tmp_path, f"Time,Source,Info\n{time},fe80::1,x\n".encode())
    assert records["time"].tolist() == [seconds]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("01/02/2024,fe80::1,x,1", "neither seconds"),
        ("1,fe80::1,x,high", "'high' is no valid rank"),
    ],
)
def test_bad_cells_are_named(tmp_path, row, message):
    with pytest.raises(RplabError, match=message):
        read(tmp_path, f"Time,Source,Info,Rank\n{row}\n".encode())


@pytest.mark.parametrize(
    ("row", "message"),
    [("4,2,,,ACK,5,,Ack", "frame 4 is out of order"), ("10,24,,,,476,,", "no frame")],
)
def test_a_spreadsheets_sorting_and_stray_rows_are_refused(tmp_path, row, message):
    with pytest.raises(RplabError, match=message):
        read(tmp_path, (EXPORT + row).encode())


def test_without_destinations_there_are_no_features_of_them(tmp_path):
    stream, _ = read(tmp_path, b"Time,Source,Info\n1,fe80::1,x\n")
    assert "multicast_share" not in feature_names("counts", stream.fields)


def test_a_broadcast_is_known_without_a_column_of_short_addresses(tmp_path):
    text = f"Time,Source,Destination,wpan.dst64,Info\n1,::1,ff02::1a,,x\n2,::1,::5,{name(2)},x\n"
    stream, records = read(tmp_path, text.encode())
    assert records["dst"].tolist() == [BROADCAST, stream.nodes.index(name(2))]


def test_a_tunnel_counts_as_its_inner_packet(tmp_path):
    text = 'Time,Source,Info,Hop Limit\n1.5,"fd00::201:1:1:1,fd00::202:2:2:2",x,"64,62"\n2.5,,x,\n'
    stream, records = read(tmp_path, text.encode())
    assert (stream.nodes, records["hop_limit"].tolist()) == ([name(2)], [62, ABSENT])


def test_windows_have_the_features_that_the_columns_allow(tmp_path):
    read(tmp_path, EXPORT.encode())
    windows = read_windows(tmp_path / "capture.pcap")
    assert set(feature_names("counts")) <= set(windows.feature_names) < set(feature_names("rpl"))
    with pytest.raises(RplabError, match="version"):
        windows.select(feature_names("rpl"))


def test_the_unit_of_rank_is_the_roots_even_if_its_child_is_heard_first(tmp_path):
    row = "{},fe80::{},ff02::1a,{},RPL Control (DODAG Information Object)\n"
    rows = [row.format(time, node, 128 * node) for time, node in enumerate([2, 1, 3] * 5)]
    read(tmp_path, "".join(["Time,Source,Destination,Rank,Info\n", *rows]).encode())
    assert not read_windows(tmp_path / "capture.pcap").select(["rank_too_low"]).features.any()


def test_a_listing_of_tshark_fields(tshark, tmp_path):
    _, expected = read(tmp_path, pcap(network(3)))
    fields = "frame.time_epoch wpan.src64 wpan.dst64 wpan.dst16 ipv6.src ipv6.dst frame.len"
    fields += " _ws.col.Protocol _ws.col.Info icmpv6.rpl.dio.rank icmpv6.rpl.dio.version"
    command = [tshark, "-r", tmp_path / "capture.pcap", "-Tfields", "-Eheader=y"]
    command += [f"-e{field}" for field in fields.split()]
    _, records = read(tmp_path, subprocess.run(command, capture_output=True, check=True).stdout)
    shared_fields = ["time", "kind", "src", "dst", "origin", "length", "rank", "version"]
    assert records[shared_fields].tolist() == expected[shared_fields].tolist()


def test_a_real_export_matches_its_capture(shared):
    export, capture = (
        open_frames(shared / f"captures/kiraz/raw/VN-10N1R.{x}") for x in ("csv", "pcap")
    )
    rows, frames = export.records(), capture.records()
    assert export.nodes == capture.nodes
    assert (
        rows[["kind", "src", "dst", "length"]].tolist()
        == frames[["kind", "src", "dst", "length"]].tolist()
    )
    assert (rows["retry"] == frames["retry"]).mean() > 0.99


@pytest.mark.parametrize(("seconds", "messages"), [(0.125, 1), (10, 20)])
def test_a_strobe_is_one_broadcast_and_an_unbroken_flood_is_many(tmp_path, seconds, messages):
    row = "{:.4f},fe80::1,ff02::1a,RPL Control (DODAG Information Solicitation)\n"
    times = np.delete(np.arange(0, seconds, 1 / 256), range(5, 25))  # Some copies go unheard.
    read(tmp_path, "".join(["Time,Source,Destination,Info\n", *map(row.format, times)]).encode())
    for size in (1 << 20, 20_011):
        records = open_frames(tmp_path / "capture.pcap", chunk_bytes=size).records()
        assert (records["retry"] == 0).sum() == messages


def test_a_link_layer_address_as_source_names_no_origin(tmp_path):
    text = f"Time,Source,Info\n1,fd00::202:2:2:2,x\n2,{name(2)},x\n3,0x0007,x\n"
    _, records = read(tmp_path, text.encode())
    assert records[["src", "origin"]].tolist() == [(0, 0), (0, ABSENT), (1, ABSENT)]
