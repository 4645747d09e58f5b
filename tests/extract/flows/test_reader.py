"""Each quirk of the published files, on rows written here in the real layouts."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.experiments.flows import convert_flows
from rplab.extract.flows.reader import read_flows
from rplab.extract.flows.schema import PROTOCOL_NUMBERS, RAW_UNSW_COLUMNS, SCHEMA, class_name
from tests.flowfiles import CIC79, CIC85, CIC91, write_cic, write_unsw

CASES = Path(__file__).parents[2] / "cases" / "flows"
# One flow: 10.0.0.1:4000 to 10.0.0.2:80 over TCP at 18:56 UTC on 7 July 2017, for 1.5 s.
FLOW = {
    "duration_s": 1.5,
    "fwd_packets": 4,
    "bwd_packets": 3,
    "fwd_bytes": 608,
    "bwd_bytes": 1056,
    "label": 1,
}
ENDS = {"src": "10.0.0.1", "src_port": 4000, "dst": "10.0.0.2", "dst_port": 80, "protocol": 6}
TIMED = {"time": 1499453760, "fwd_iat_s": 0.5, "bwd_iat_s": 0.25}
CIC = {
    **dict.fromkeys(["Source IP", "Src IP"], "10.0.0.1"),
    **dict.fromkeys(["Destination IP", "Dst IP"], "10.0.0.2"),
    **dict.fromkeys(["Source Port", "Src Port"], 4000),
    **dict.fromkeys(["Destination Port", "Dst Port"], "80.0"),
    **dict.fromkeys(["Total Fwd Packets", "Total Fwd Packet"], 4),
    **dict.fromkeys(["Total Backward Packets", "Total Bwd packets"], 3),
    **dict.fromkeys(["Total Length of Fwd Packets", "Total Length of Fwd Packet"], 400),
    **dict.fromkeys(["Total Length of Bwd Packets", "Total Length of Bwd Packet"], 900),
    **{"Flow ID": "10.0.0.2-10.0.0.1-80-4000-6", "Protocol": 6, "Timestamp": "7/7/2017 3:56"},
    **{"Flow Duration": 1500000, "Fwd IAT Mean": 500000, "Bwd IAT Mean": 250000},
    **{"Fwd Header Length": 128, "Bwd Header Length": 96, "Init_Win_bytes_forward": 29200},
    **{"Bwd Packets/s": 2, "Bwd Packet Length Mean": 300, "Label": "DDoS", "Attack Type": "DDoS"},
}
UNSW = {
    **{"srcip": "10.0.0.1", "sport": 4000, "dstip": "10.0.0.2", "dsport": 80, "proto": "tcp"},
    **{"dur": 1.5, "sbytes": 608, "dbytes": 1056, "Stime": 1499453760, "service": "-"},
    **{"Spkts": 4, "Dpkts": 3, "Sintpkt": 500, "Dintpkt": 250, "attack_cat": "DoS", "Label": 1},
    **{"spkts": 4, "dpkts": 3, "sinpkt": 500, "dinpkt": 250, "label": 1},
}
NETFLOW = {
    **{"IPV4_SRC_ADDR": "10.0.0.1", "L4_SRC_PORT": 4000, "IPV4_DST_ADDR": "10.0.0.2"},
    **{"L4_DST_PORT": 80, "PROTOCOL": 6, "L7_PROTO": 7.0, "IN_BYTES": 608, "OUT_BYTES": 1056},
    **{"IN_PKTS": 4, "OUT_PKTS": 3, "TCP_FLAGS": 27, "FLOW_DURATION_MILLISECONDS": 1500},
    **{"Label": 1, "Attack": "DoS"},
}
DROPPED = ("Total Backward Packets", "Total Length of Bwd Packets", "Label")
CIC53 = [*dict.fromkeys(name for name in CIC79 if name not in DROPPED), "Attack Type"]
UNSW45 = ["id", "dur", "proto", "spkts", "dpkts", "sbytes", "dbytes", "rate", "sinpkt", "dinpkt"]
UNSW45 += ["attack_cat", "label"]


def text(columns, values, *changes):
    """A header with CIC's stray spaces, and one row for each dictionary of changes."""
    rows = [[str((values | change).get(name, 0)) for name in columns] for change in changes or [{}]]
    return "\n".join([", ".join(columns), *map(",".join, rows)]) + "\n"


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "flows.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_flows(path, **options)

    return run


@pytest.mark.parametrize(
    ("layout", "content", "known"),
    [
        ("cic85", text(CIC85, CIC), ENDS | TIMED),
        ("cic91", text(CIC91, CIC, {"Timestamp": "2017-07-07 18:56:00.000000"}), ENDS | TIMED),
        ("cic79", text(CIC79, CIC), {"dst_port": 80, "fwd_iat_s": 0.5, "bwd_iat_s": 0.25}),
        ("cic53", text(CIC53, CIC), {"dst_port": 80, "fwd_iat_s": 0.5, "bwd_iat_s": 0.25}),
        ("unsw49", text(RAW_UNSW_COLUMNS, UNSW), ENDS | TIMED),
        ("unsw49", "\ufeff" + text(RAW_UNSW_COLUMNS, UNSW).split("\n", 1)[1], ENDS | TIMED),
        ("unsw45", text(UNSW45, UNSW), {"protocol": 6, "fwd_iat_s": 0.5, "bwd_iat_s": 0.25}),
        ("netflow", text(NETFLOW, NETFLOW), ENDS),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_every_layout_gives_the_same_flow_in_the_same_units(read, layout, content, known):
    flows = read(content)
    assert list(flows.table) == list(SCHEMA)
    [row] = flows.table.drop(columns="attack").dropna(axis=1).to_dict("records")
    assert row == {"layout": layout} | FLOW | known
    assert flows.files[0].has_addresses == ("src" in known)


def test_own_columns_follow_under_their_own_names(read):
    table = read(text(CIC85, CIC), own=True).table
    assert table.shape == (1, len(SCHEMA) + 85)
    assert table.loc[0, ["Fwd Header Length", "Fwd Header Length.1"]].tolist() == [128, 128]
    assert table.loc[0, ["own_Label", "own_Protocol", "Flow Duration"]].tolist() == [
        "DDoS",
        6,
        1.5e6,
    ]
    assert table["Destination Port"].dtype == "Int64"
    assert list(read(text(CIC85, CIC), own=["flow duration"]).table)[16:] == ["Flow Duration"]


def test_a_column_of_notes_stays_text(read):
    table = read(text([*CIC79, "Note"], CIC, {"Note": "seen twice"}), own=True).table
    assert table["Note"].tolist() == ["seen twice"]


def test_infinities_and_negative_values_are_repaired_and_counted(read):
    changes = [{"Flow Bytes/s": cell} for cell in ("Infinity", "inf", "NaN", "")]
    changes += [{"Flow Duration": -1}, {"Fwd Header Length": -1929349973}]
    flows = read(text(CIC79, CIC, *changes), own=True)
    assert flows.table["Flow Bytes/s"].isna().tolist() == [True] * 4 + [False] * 2
    assert flows.table["duration_s"][4] == 0
    assert flows.table["fwd_bytes"][5] == 400 + 4 * 40
    assert flows.files[0].repairs == {
        "infinite numbers made missing": 2,
        "blank or NaN numbers left missing": 2,
        "negative durations or counts set to 0": 1,
        "impossible TCP header lengths taken as 20 bytes a packet": 1,
    }


def test_udp_has_28_bytes_of_headers_whatever_the_meter_says(read):
    assert read(text(CIC85, CIC, {"Protocol": 17})).table["fwd_bytes"][0] == 400 + 4 * 28
    assert read(text(CIC79, CIC, {"Init_Win_bytes_forward": -1})).table["fwd_bytes"][0] == 512


@pytest.mark.parametrize(
    "dash", [b"\x96", b"\xc2\x96", b"\xef\xbf\xbd", b"\xc3\xaf\xc2\xbf\xc2\xbd", b"-"]
)
def test_the_web_attack_dash_in_every_encoding(read, dash):
    content = text(CIC79, CIC, {"Label": "Web Attack ~ XSS"}).encode().replace(b"~", dash)
    assert read(content, own=True).table["attack"].tolist() == ["web-attack-xss"]


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["BENIGN", "Normal", "Benign", "Normal Traffic", "0"], "benign"),
        (["PortScan", "Portscan", "Port Scanning"], "portscan"),
        (["Bot", "Bots", "Botnet"], "botnet"),
        (["Backdoor", "Backdoors"], "backdoor"),
        ([" Fuzzers", " Fuzzers "], "fuzzers"),
        (["Déni", "De\u0301ni"], "déni"),
    ],
)
def test_editions_agree_on_class_names(spellings, name):
    assert set(map(class_name, spellings)) == {name}


@given(st.text("abotBOT01 .-\x96\ufffd"))
def test_class_names_are_final(spelling):
    assert class_name(class_name(spelling)) == class_name(spelling)


def test_empty_rows_and_repeated_headers_are_dropped_and_counted(read):
    content = text(CIC85, CIC)
    flows = read(content + ("," * 84 + "\n") * 3 + "\n" + content.replace("\n", "\r\n"))
    assert (flows.files[0].rows, flows.files[0].empty_rows) == (2, 5)


@pytest.mark.parametrize("block", [700, 1 << 22])
def test_totals_units_and_the_size_of_blocks_change_nothing(read, monkeypatch, block):
    changes = [{"dsport": "0xc0a8", "ct_ftp_cmd": " "}, {"Sload": "-", "srcip": " a "}, {}] * 4
    header, rows = text(RAW_UNSW_COLUMNS, UNSW | {"sport": " 4000"}, *changes).split("\n", 1)
    clean = read(f"{header}\n{rows}", own=True)
    monkeypatch.setattr("rplab.extract.tables.reader.BLOCK_BYTES", block)
    units, total = ",,,,,,s,B,B" + "," * 40, "Total,,,,,,18" + ",0" * 42
    for content in (f"{header}\n{units}\n{rows}{total}", f"{units}\n{header}\n{rows}  \n"):
        edited = read(content, own=True)
        pd.testing.assert_frame_equal(clean.table, edited.table)
        assert (edited.files[0].repairs, edited.files[0].empty_rows) == (clean.files[0].repairs, 1)


def test_rows_above_the_header_are_not_lost_in_silence():
    with pytest.raises(RplabError, match="line 1 holds data"):
        read_flows(CASES / "header-below-rows.csv")


def test_the_third_netflow_edition_has_times():
    table = read_flows(CASES / "netflow-v3.csv").table
    assert table["time"].tolist() == pytest.approx([1424242193.04, 1424242199.04], abs=1e-3)
    assert table["fwd_iat_s"].tolist() == [0.001] * 2


@pytest.mark.parametrize("other", ["edition", "packed", "converted"])
def test_a_folder_with_the_same_flows_twice_is_refused(tmp_path, other):
    (tmp_path / "friday.csv").write_text(text(CIC85, CIC))
    write_unsw(tmp_path / "another-dataset.csv", 3)
    assert len(read_flows(tmp_path).table) == 4
    if other == "edition":
        (tmp_path / "ml.csv").write_text(text(CIC79, CIC))
    elif other == "packed":
        (tmp_path / "friday.csv.gz").write_bytes(gzip.compress(text(CIC85, CIC).encode()))
    else:
        convert_flows(tmp_path / "friday.csv", tmp_path / "out.parquet")
    with pytest.raises(RplabError, match="count twice"):
        read_flows(tmp_path)


def test_no_input_is_written_over(tmp_path):
    path = write_unsw(tmp_path / "a.csv", 3)
    before = path.read_bytes()
    for source in (path, tmp_path):
        with pytest.raises(RplabError, match="is an input"):
            convert_flows(source, path, force=True)
    for _ in range(2):
        assert len(convert_flows(tmp_path, tmp_path / "out.csv", force=True).table) == 3
    assert path.read_bytes() == before


@pytest.mark.parametrize("unquoted", [0, 2000])
def test_line_breaks_within_cells_survive_the_parsers_blocks(read, unquoted):
    row = text(NETFLOW, NETFLOW).splitlines()[1]
    note = "\n".join([row] * 20)  # Each of its lines would pass for a flow.
    changes = [{}] * unquoted + [{"Attack": f'"{note}"'}] * 2000
    table = read(text(NETFLOW, NETFLOW, *changes), own=True).table
    assert table["own_Attack"].value_counts()[note] == len(table) - unquoted == 2000


def test_the_table_can_be_edited(read):
    table = read(text(CIC85, CIC, {"Flow Bytes/s": 0.5}), own=True).table
    table.loc[0, ["time", "Flow Bytes/s"]] = 2.5
    assert table.loc[0, "Flow Bytes/s"] == 2.5


def test_the_original_times_are_day_first_local_and_on_a_12_hour_clock(read):
    spelled = {
        "6/7/2017 10:40": "2017-07-06 13:40",
        "6/7/2017 12:05": "2017-07-06 15:05",
        "6/7/2017 1:05": "2017-07-06 16:05",
        "03/07/2017 08:55:58": "2017-07-03 11:55:58",
        "7/6/2017 1:05": "2017-07-06 16:05",
        "06/07/2017 01:05:00 PM": "2017-07-06 16:05",
        "2017-07-06 01:05:00": "2017-07-06 16:05",
        "14/02/2018 03:00:00": "2018-02-14 03:00",
    }
    table = read(text(CIC85, CIC, *({"Timestamp": cell} for cell in spelled))).table
    assert table["time"].tolist() == [pd.Timestamp(time).timestamp() for time in spelled.values()]


def test_attempted_attacks_are_benign_unless_asked(read):
    content = text(CIC91, CIC, {"Label": "DoS Hulk - Attempted"})
    assert read(content).table.loc[0, ["label", "attack"]].tolist() == [0, "benign"]
    assert read(content).files[0].repairs == {"attempted attacks counted as benign": 1}
    table = read(content, attempted="attack").table
    assert table.loc[0, ["label", "attack"]].tolist() == [1, "dos-hulk-attempted"]


def test_rows_without_a_label_are_not_called_benign(read):
    assert read(text(CIC91[:-2], CIC)).table["label"].isna().all()
    table = read(text(CIC91, CIC, {"Label": ""}, {"Label": "NeedManualLabel"})).table
    assert table[["label", "attack"]].isna().all(axis=None)


def test_unsw_ports_blanks_protocols_and_categories(read):
    changes = [
        {"dsport": "0xc0a8", "sport": "-", "proto": "icmp", "attack_cat": "", "Label": 0},
        {"ct_ftp_cmd": " ", "is_ftp_login": "", "proto": "arp", "attack_cat": "0", "Label": 0},
        {"dsport": "0x20205321", "is_ftp_login": 2, "proto": "ospf", "attack_cat": ""},
    ]
    table = read(text(RAW_UNSW_COLUMNS, UNSW, *changes), own=True).table.fillna({"src_port": -1})
    assert table["src_port"].tolist() == [-1, 4000, 4000]
    assert table["dst_port"].fillna(-1).tolist() == [49320, 80, -1]
    assert table["protocol"].fillna(-1).tolist() == [1, -1, 89]
    assert table["attack"].tolist() == ["benign", "benign", "attack"]
    assert table["is_ftp_login"].fillna(-1).tolist() == [0, -1, 2]
    assert table["service"].tolist() == ["-"] * 3


def test_an_unknown_protocol_is_counted(read):
    flows = read(text(RAW_UNSW_COLUMNS, UNSW, {"proto": "udp."}, {"proto": "ARP"}, {}))
    assert flows.files[0].repairs == {"unknown protocols made missing": 1}


def test_protocol_numbers_are_ianas():
    expected = {"udp": 17, "ipv6": 41, "gre": 47, "pim": 103, "vrrp": 112, "sctp": 132}
    assert {name: PROTOCOL_NUMBERS[name] for name in expected} == expected


def test_packing_and_resaving_change_nothing(tmp_path):
    plain = write_unsw(tmp_path / "plain.csv", 30)
    expected, cells = read_flows(plain, own=True).table, pd.read_csv(plain)
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    cells.to_parquet(tmp_path / "typed.parquet")
    cells.to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False)
    (tmp_path / "titled.csv").write_text("Flows of Monday\n\n" + plain.read_text())
    bare = write_unsw(tmp_path / "bare.csv", 30, header=False)
    (tmp_path / "trailing.csv").write_text(bare.read_text().replace("\n", ",\n"))
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.write(plain, "CSV Files/UNSW-NB15_1.csv")
        archive.writestr("CSV Files/NUSW-NB15_features.csv", b"No.,Name,Type ,Description\x92")
        archive.writestr("__MACOSX/._UNSW-NB15_1.csv", b"\0")
    flows = read_flows([tmp_path, plain], own=True)
    assert [file.rows for file in flows.files] == [30] * 8
    pd.testing.assert_frame_equal(flows.table, pd.concat([expected] * 8, ignore_index=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            text(RAW_UNSW_COLUMNS, UNSW, {"dur": 0.5}, {"dur": "5.864.748"}).replace(",", ";"),
            "data row 2: 'dur' holds '5.864.748', so a spreadsheet",
        ),
        (text(CIC85, CIC, {}, {"Flow Duration": "long"}), "row 2: 'Flow Duration' holds 'long'"),
        (text(CIC85, CIC, {"Timestamp": "12:06.8"}), "not a date"),
        (text(RAW_UNSW_COLUMNS, UNSW, {"Stime": 1499453760000}), "not seconds since 1970"),
        (text(RAW_UNSW_COLUMNS, UNSW, {"Label": 7}), "neither 0 nor 1"),
        (text(CIC85, CIC, {}, {})[:-30], "cells where the header has 85"),
        (text(CIC85[:9], CIC), "no column for totallengthoffwdpackets"),
        (text(CIC85, CIC).split("\n")[0], "No flows in"),
        ("name,age\nAda,36\n", "not a flow file"),
        ("", "is empty"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_files_are_refused_with_the_cause(read, content, cause):
    with pytest.raises(RplabError, match=cause):
        read(content)


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.zip", "cut.parquet"])
def test_an_incomplete_download_is_refused(tmp_path, name):
    packed = gzip.compress(write_cic(tmp_path / "whole.csv").read_bytes())
    (tmp_path / name).write_bytes(packed[:-500])
    with pytest.raises(RplabError, match=f"{name} can't be read"):
        read_flows(tmp_path / name)


@pytest.mark.parametrize(
    ("folder", "layout", "rows", "attacks"),
    [
        ("cic85", "cic85", 2972, 2673),
        ("cic79", "cic79", 24186, 4551),
        ("cic53_kaggle_cleaned", "cic53", 12000, 2027),
        ("cic_improved/Botnet_736.csv.gz", "cic91", 736, 736),
        ("unsw49", "unsw49", 23720, 1689),
        ("unsw49_sampled", "unsw49", 8330, 7830),
        ("unsw45", "unsw45", 22063, 16182),
        ("nf_unsw_v1", "netflow", 24347, 1086),
    ],
)
def test_real_files(shared, folder, layout, rows, attacks):
    table = read_flows(shared / "flows" / folder).table
    assert (set(table["layout"]), len(table), table["label"].sum()) == ({layout}, rows, attacks)
    measures = table[["duration_s", "fwd_packets", "bwd_packets", "fwd_bytes", "bwd_bytes"]]
    assert np.all(measures.to_numpy(float) >= 0)


def test_the_real_damaged_file_is_refused(shared):
    with pytest.raises(RplabError, match="spreadsheet"):
        read_flows(shared / "flows" / "damaged")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_last_block_may_change_a_columns_type(tmp_path, monkeypatch, name):
    monkeypatch.setattr("rplab.extract.tables.reader.BLOCK_BYTES", 500)
    monkeypatch.setattr("rplab.experiments.flows._ROWS_AT_ONCE", 16)
    early = {"whole": 3, "halves": 3, "gaps": 3, "note": "", "FLOW_DURATION_MILLISECONDS": -1}
    late = {"whole": 4, "halves": 0.5, "gaps": "", "note": "odd"}
    path = tmp_path / "in.csv"
    path.write_text(text([*NETFLOW, *late], NETFLOW, *[early] * 49, late))
    done = convert_flows(path, tmp_path / name)
    for table in (done.table, read_flows(path, own=True).table):
        assert [*map(str, table[[*late]].dtypes)] == ["Int64", "float64", "Int64", "string"]
        assert table[[*late]].iloc[-1].dropna().tolist() == [4, 0.5, "odd"]
        assert table[[*late]].count().tolist() == [50, 50, 49, 1]
    assert done.classes == {"dos": 50}
    assert done.files[0].repairs["negative durations or counts set to 0"] == 49
    path.write_text(text([*NETFLOW, *late], NETFLOW, *[early] * 49, {"whole": "many"}))
    with pytest.raises(RplabError, match="data row 50: 'whole' holds 'many'"):
        convert_flows(path, tmp_path / "refused.csv")
    assert sorted(tmp_path.iterdir()) == [path, tmp_path / name]
