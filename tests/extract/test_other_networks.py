"""Networks unlike the default one: several instances or PANs, and addresses of their own."""

from pathlib import Path

import numpy as np
import pytest

from rplab.experiments.inspection import inspect
from rplab.extract.features import feature_names
from rplab.extract.frames import BROADCAST, Kind
from rplab.extract.labels import label_capture
from rplab.extract.windows import read_windows
from tests import packets as p
from tests.packets import EVERYONE, mac, multicast, pcap, read

CASES = Path(__file__).parents[1] / "cases/captures"
ACCUSING = "version_|rank_too|_dios|_data$|drop_|switches"
OPAQUE = bytes.fromhex("5bb1e09ae59391bb")


def evidence(windows):
    """The largest value of the features that accuse a node, for each node with any."""
    table = windows.to_frame().set_index("node")[list(feature_names("rpl,-counts,-conduct"))]
    table = table.filter(regex=ACCUSING)
    most = table.max(axis=1).groupby("node").max()
    return most[most > 0].to_dict()


def two_instances(air, instances, rank=768):
    """In one, 0 - 1 - 2 is a line. In the other, with twice the unit, it is 0 - 2 - 1."""
    for step in range(1, 20):
        for instance, line, unit in zip(instances, ("012", "021"), (128, 256), strict=True):
            root, near, far = map(int, line)
            time, more = 10 * step + unit / 64, {"instance": instance}
            ranks = {root: unit, near: 2 * unit, far: 3 * unit if unit == 128 else rank}
            for place, node in enumerate(ranks):
                fields = {"rank": ranks[node], "version": unit // 2, "min_hop_rank_increase": unit}
                air.send(time + place / 8, Kind.DIO, node, BROADCAST, dodag=0, **fields, **more)
            if instance >= 128:
                more = {"instance": instance | 0x40}
            air.data(time + 0.5, far, near, ranks[far], **more)
            air.data(time + 0.6, near, root, ranks[near], origin=far, **more)


@pytest.mark.parametrize("instances", [(0, 1), (30, 129)])
def test_each_instance_has_its_own_versions_ranks_and_parents(air, instances):
    two_instances(air, instances)
    assert evidence(air.windows()) == {}
    assert np.expm1(air.windows().to_frame().log_dio).sum() == pytest.approx(19 * 6)


def test_a_lie_in_the_second_instance_shows(air):
    two_instances(air, (0, 1), rank=520)
    assert evidence(air.windows()) == {"1": 1.0}


def test_a_second_instance_in_another_version_forges_nothing():
    table = read_windows(CASES / "two-instances.pcap.gz").to_frame()
    assert table.filter(like="version_").to_numpy().max() == 0


def test_a_short_address_belongs_to_its_pan():
    capture = CASES / "two-pans.pcap"
    found = inspect(capture)
    assert found.stream.nodes == ["0x0001", "0x0002", "0x0001@0x2222", "0x0002@0x2222"]
    assert [len(dodag.members) for dodag in found.dodags.values()] == [2, 2]
    assert evidence(read_windows(capture)) == {}
    assert label_capture(capture, ["0x0002@0x2222:hf"]).attackers[0].node == "0x0002@0x2222"


def test_two_pans_may_share_a_dodag_identifier_but_a_long_address_is_one_node(tmp_path):
    def other(frame):
        return frame.replace(b"\xcd\xab", b"\x22\x22", 1)

    advert = mac(2, EVERYONE, multicast(p.dio()))
    data = mac(2, b"\0\x07", b"\x7a\x76\x11\0\x07" + p.udp())
    no_pan = mac(2, b"", multicast(p.dio()), edition=2, pans=(False, False))
    stream, records = read(tmp_path, pcap([advert, data, other(advert), other(data), no_pan]))
    assert stream.nodes == [p.name(2), "0x0007", "0x0007@0x2222"]
    assert stream.dodags == ["fd00::201:1:1:1", "fd00::201:1:1:1@0x2222"]
    assert records["dodag"].tolist() == [0, -1, 1, -1, 1]
    assert records["destination"][[1, 3]].tolist() == [1, 2]


def test_a_dao_flood_from_an_opaque_address_is_its_senders():
    table = read_windows(CASES / "opaque-addresses.pcap.gz").to_frame()
    flooding = table[table.dao_ongoing == 1]
    assert set(flooding.node) == {p.name(8)}
    assert flooding.time.between(200, 415).all() and len(flooding) > 100
    assert len(inspect(CASES / "opaque-addresses.pcap.gz").parents) == 15


def sent(src, address, hop_limit=64):
    packet = p.ipv6(p.GLOBAL + address, p.GLOBAL + p.iid(1), p.udp(), 17, hop_limit)
    return mac(src, 1, b"\x41" + packet)


def registered(src, address):
    return mac(src, 1, p.unicast(p.dao(9).replace(p.iid(9), address)))


@pytest.mark.parametrize(
    ("frames", "owners"),
    [
        ([sent(2, OPAQUE, 63), sent(3, OPAQUE), sent(2, OPAQUE, 63)], [None, 3, 3]),
        ([sent(3, OPAQUE, 255), sent(2, OPAQUE)], [3, 3]),
        ([sent(2, p.iid(2)), sent(2, OPAQUE)], [2, None]),
        ([sent(3, p.iid(3)), sent(2, p.iid(3))], [3, 3]),
        ([registered(3, OPAQUE), registered(2, OPAQUE)], [3, 3]),
        ([registered(2, OPAQUE), sent(3, OPAQUE), registered(2, OPAQUE)], [2, 3, 3]),
        ([registered(2, OPAQUE), sent(2, p.iid(2)), registered(2, OPAQUE)], [2, 2, None]),
        ([registered(2, p.iid(9))], [9]),
    ],
    ids=["first hop", "kept", "forged", "stolen", "DAO", "corrected", "disproved", "child"],
)
def test_whose_a_global_address_is(tmp_path, frames, owners):
    stream, records = read(tmp_path, pcap(frames))
    nodes = np.where(records["kind"] == Kind.DAO, records["target"], records["origin"])
    expected = [p.name(owner) if owner else "59:b1:e0:9a:e5:93:91:bb" for owner in owners]
    assert [stream.nodes[node] for node in nodes] == expected


@pytest.mark.parametrize(("objective", "rank", "lies"), [(1, 384, 0), (1, 256, 1), (0, 384, 1)])
def test_mrhof_may_add_less_than_the_unit(air, objective, rank, lies):
    settings = {"dodag": 0, "version": 240, "min_hop_rank_increase": 256, "objective": objective}
    air.dao(1, 1, 0, 1)
    for time in range(10, 200, 10):
        air.send(time, Kind.DIO, 0, BROADCAST, rank=256, **settings)
        air.send(time + 1, Kind.DIO, 1, BROADCAST, rank=rank, **settings)
        air.data(time + 2, 1, 0, rank)
    assert max(air.of(1, "rank_too_low").values()) == lies


def test_contiki_2_7_lies_about_no_rank(shared):
    table = read_windows(shared / "captures/contiki-2.7/radiolog-1433317010920.pcap").to_frame()
    assert table.rank_too_low.max() == 0


@pytest.mark.parametrize("acked", [True, False])
@pytest.mark.parametrize(("rise", "lies"), [(0, False), (40, False), (-100, True)])
def test_a_stack_may_punish_retries_less(air, acked, rise, lies):
    """Node 2 needs eight attempts for one packet, and then changes its rank by `rise`."""
    for step in range(1, 41):
        time, rank = 10 * step, 384 + rise * (step > 25)
        for node, own in enumerate((128, 256, rank)):
            air.dio(time + node, node, own)
        air.data(time + 3, 1, 0, 256)
        air.data(time + 4, 2, 1, rank, attempts=8 if step == 25 else 1, ack=acked or step != 25)
    assert (max(air.of(2, "rank_too_low").values()) > 0) == lies
