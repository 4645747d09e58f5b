"""`rplab inspect` and the DODAG that it draws."""

from hypothesis import given
from hypothesis import strategies as st

from rplab.experiments.inspection import inspect
from rplab.extract.captures.addresses import short_names
from rplab.extract.frames import Kind
from rplab.reporting.capture import describe
from rplab.reporting.dodag import tree_layout
from tests import packets as p
from tests.packets import EVERYONE, mac, name, network, pcap


def inspected(folder, content):
    (folder / "capture.pcap").write_bytes(content)
    return inspect(folder / "capture.pcap")


def test_nodes_dodags_and_parents(tmp_path):
    later = [
        (30, mac(3, EVERYONE, p.multicast(p.dio(400, 241)))),
        (31, mac(9, EVERYONE, p.multicast(p.dio(root=9)))),
        (32, mac(2, 1, p.routed(5, 1, 256, p.dao(5, parent=3), 58))),
        (33, mac(2, 3, p.routed(1, 3, 256, p.udp(), flags=0x80))),
        (34, mac(2, 3, p.unicast(p.dao(2, lifetime=0)))),
    ]
    found = inspected(tmp_path, pcap(network() + later))
    assert found.parents == {name(2): name(1), name(3): name(2), name(5): name(3)}
    node = found.nodes[name(3)]
    assert (node.kinds, node.retries) == ({Kind.DIO: 21, Kind.UDP: 40}, 20)
    assert (node.rank, node.version, found.nodes[name(2)].forwarded) == (400, 241, 22)
    assert [len(dodag.members) for dodag in found.dodags.values()] == [3, 1]
    assert found.dodags["fd00::201:1:1:1", 30].versions == {240: name(1), 241: name(3)}


def test_a_wild_timestamp_is_no_duration(tmp_path):
    frames = [(time * 100, frame) for time, frame in network()]
    frames[50] = (2**32 - 1, frames[50][1])
    found = inspected(tmp_path, pcap(frames))
    assert (found.long_gaps, found.backward_steps, found.timeline.sum()) == (2, 1, 200)
    assert 1900 < found.duration < 2000


def test_captures_without_rpl_say_why(tmp_path):
    assert "holds no frames" in describe(inspected(tmp_path, pcap([]))).findings[0]
    secret = mac(2, 3, b"\x05" + bytes(20), flags=0x48)
    assert "1 encrypted" in describe(inspected(tmp_path, pcap([secret]))).findings[1]


def test_the_command_writes_a_page(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a&b.pcap").write_bytes(pcap(network(2)))
    result = cli("inspect", "a&b.pcap")
    assert "20 frames from 3 nodes" in result.out and "non-storing, MRHOF" in result.out
    (folder,) = (tmp_path / "results").iterdir()
    assert "a&amp;b.pcap" in (folder / "report.html").read_text(encoding="utf-8")
    assert (folder / "figures/dodag.pdf").is_file()


@given(st.dictionaries(st.sampled_from("abcdefgh"), st.sampled_from("abcdefghi")))
def test_any_parents_get_distinct_places(parents):
    places = tree_layout("z", parents)
    assert set(places) == {"z", *parents, *parents.values()}
    assert len(set(places.values())) == len(places)
    below_top = [node for node, (_, y) in places.items() if y < 0]
    assert all(places[parents[node]][1] == places[node][1] + 1 for node in below_top)


def test_short_names():
    names = [name(11), "00:12:74:05:00:05:05:05", "00:12:4b:00:04:1e:af:89", "0x0007"]
    assert list(short_names(names).values()) == ["11", "5", "af:89", "0x0007"]


def test_forged_addresses_are_counted_and_not_listed(tmp_path):
    addresses = (number.to_bytes(8, "big") for number in range(2**40, 2**40 + 1200))
    forged = [(30, mac(address, 1, p.unicast(p.dao(2)))) for address in addresses]
    found = inspected(tmp_path, pcap(network() + forged))
    report = describe(found)
    assert len(found.nodes) == 1203
    assert report.tables["nodes"]["Address"].tolist() == [name(1), name(2), name(3)]
    assert "other 1,200 addresses sent 1,200 frames, at most 1 each" in report.findings[-1]
