"""The features for Wireshark exports, on lists of packets that are written out here."""

import numpy as np
import pytest

from rplab.extract.captures.sources import open_frames
from rplab.extract.features import FEATURES, feature_names
from rplab.extract.windows import Windows, windows_from_frames

INFO = {
    "dis": "ICMPv6,RPL Control (DODAG Information Solicitation)",
    "dio": "ICMPv6,RPL Control (DODAG Information Object)",
    "dao": "ICMPv6,RPL Control (Destination Advertisement Object)",
    "udp": "UDP,Data",
}


def row(time, node, kind, to=None, rank=""):
    prefix = "fd00" if kind == "udp" else "fe80"
    receiver = f"{prefix}::{to}" if to else "ff02::1a"
    return time, f"{time:.3f},{prefix}::{node},{receiver},{INFO[kind]},{rank}"


def line():
    """Nodes 1 to 5 in a line, in storing mode. Each sends the root a packet every 10 s."""
    rows = [row(node, node, "dio", rank=256 * node) for node in range(1, 6)]
    for node in range(2, 6):
        rows += [row(node + 0.5 + (node - by) / 10, by, "dao", by - 1) for by in range(2, node + 1)]
        rows += [row(time + node, node, "udp", 1) for time in range(10, 200, 10)]
    return rows


@pytest.fixture
def measured(tmp_path):
    """The windows of these rows, which must be the same wherever the file is cut."""

    def measure(rows):
        header = "Time,Source,Destination,Protocol,Info,Rank"
        (file := tmp_path / "list.csv").write_text(
            "\n".join([header, *(r for _, r in sorted(rows))])
        )
        whole, cut = (
            Windows.concat([*windows_from_frames(open_frames(file, chunk_bytes=size), "listing")])
            for size in (1 << 20, 4001)
        )
        np.testing.assert_allclose(cut.features, whole.features, atol=1e-6)
        table = whole.to_frame()
        return table.assign(node=table.node.str[-1].astype(int))

    return measure


def showing(table, feature):
    return set(table.node[table[feature] > 0])


def test_they_are_computed_only_when_asked_for():
    assert set(feature_names("listing")).isdisjoint({*feature_names("rpl"), *FEATURES})
    assert set(feature_names("listing")) < set(feature_names("export"))


def test_an_honest_network_shows_nothing(measured):
    assert not measured(line()).drop(columns=["time", "node"]).to_numpy().any()


@pytest.mark.parametrize(("rank", "below_all"), [(256, True), (768, False)])
def test_one_false_dio_counts_until_the_next_true_one(measured, rank, below_all):
    table = measured([*line(), row(50, 4, "dio", rank=rank), row(100, 4, "dio", rank=1024)])
    lying = table[table.below_parent_times > 0]
    assert (set(lying.node), lying.time.tolist()) == ({4}, [50, 54, 64, 74, 84, 94])
    assert np.expm1(lying.below_parent_seconds).round().tolist() == [1, 5, 15, 25, 35, 45]
    assert (lying.below_all_parents == below_all).all()


def test_a_move_to_a_better_parent_is_cleared_by_its_dao(measured):
    table = measured([*line(), row(50, 4, "dio", rank=512), row(52, 4, "dao", 1)])
    assert table.time[table.below_parent_times > 0].tolist() == [50]


def test_a_data_flood_is_set_against_the_others_and_its_echo_is_not_one(measured):
    flood = [row(time, 3, "udp", 1) for time in np.arange(50.5, 200)]
    table = measured([*line(), *flood, *(row(time + 0.1, 1, "udp", 3) for time, _ in flood)])
    assert showing(table, "data_flood") == {3}
    everyone = [row(time, node, "udp", 1) for time, _ in flood for node in range(2, 6)]
    assert showing(measured([*line(), *everyone]), "data_flood") == set()


def test_a_dao_flood_is_not_laid_at_its_forwarders_door(measured):
    flood = [row(t + (4 - by) / 10, by, "dao", by - 1) for t in range(50, 200) for by in (4, 3, 2)]
    assert showing(measured([*line(), *flood]), "dao_flood") == {4}
    heard_by_root = [row(1, 1, "dio", rank=256), *flood[2::3]]
    assert showing(measured(heard_by_root), "dao_flood") == set()


def test_dios_that_a_dis_has_prompted_are_no_flood(measured):
    dios = [row(time, 2, "dio", rank=512) for time in range(50, 200)]
    assert showing(measured([*line(), *dios]), "dio_flood") == {2}
    asking = [row(time, 3, "dis") for time in range(49, 200, 5)]
    assert showing(measured([*line(), *dios, *asking]), "dio_flood") == set()
