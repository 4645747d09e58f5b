"""Each attack leaves its signature in the capture, as tshark reads it, on both engines."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from rplab.experiments.simulation import simulate
from rplab.simulations.attacks import ATTACKS, csma_attacks
from rplab.simulations.runs import node_address

START, STOP = 90, 210
FIELDS = {
    "number": "frame.number",
    "time": "frame.time_epoch",
    "source": "wpan.src64",
    "next_hop": "wpan.dst64",
    "origin": "ipv6.src",
    "destination": "ipv6.dst",
    "code": "icmpv6.code",
    "rank": "icmpv6.rpl.dio.rank",
    "version": "icmpv6.rpl.dio.version",
    "sequence": "icmpv6.rpl.dao.sequence",
    "udp": "udp.checksum",
    "dtsn": "icmpv6.rpl.dio.dtsn",
    "down": "ipv6.opt.rpl.flag.o",
    "rank_error": "ipv6.opt.rpl.flag.r",
    "length": "frame.len",
    "asn": "wpan.tsch.asn",
    "malformed": "_ws.malformed",
    "fcs_ok": "wpan.fcs_ok",
    "icmp_ok": "icmpv6.checksum.status",
    "udp_ok": "udp.checksum.status",
}
ROOT_IP = "fd00::201:1:1:1"
DIS, DIO, DAO = "012"
SET = ("1", "True")  # a flag, in older and newer versions of tshark


def line(nodes):
    return [[30 * place, 0] for place in range(nodes)]


# Where the line of four doesn't do: the positions, and further settings of the attacker.
LAYOUTS = {
    "clone": (line(6), {"node": 5, "victim": 2}),
    "wormhole": (line(7), {"node": 7, "partner": 2}),
    "wp": ([[0, 0], [0, 30], [30, 0], [70, 0]], {}),  # 2 and 3 hear the root and each other
}


def decode(tshark, capture):
    command = [tshark, "-n", "-r", capture, "-T", "fields", "-E", "occurrence=f"]
    command += ["-o", "6lowpan.context0:fd00::/64", "-o", "udp.check_checksum:TRUE"]
    command += [word for field in FIELDS.values() for word in ("-e", field)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [SimpleNamespace(**dict(zip(FIELDS, line.split("\t"), strict=True))) for line in lines]


def is_invalid(frame):
    return frame.malformed or {frame.fcs_ok, frame.icmp_ok, frame.udp_ok} & {"0", "False"}


class Traffic:
    """Unless `LAYOUTS` says otherwise, node 3 of a line of four attacks, with node 4 behind it."""

    def __init__(self, frames, senders, invalid):
        self.frames = frames
        self.invalid = invalid
        for frame in frames + invalid:
            frame.sent_by = senders[int(frame.number) - 1]

    def sent(self, node, start=START, stop=STOP, **fields):
        return [
            frame
            for frame in self.frames
            if frame.source == node_address(node)
            and start <= float(frame.time) < stop
            and all(getattr(frame, name) == value for name, value in fields.items())
        ]

    def ranks(self, **period):
        return [int(frame.rank) for frame in self.sent(3, code=DIO, **period)]

    def relayed(self, **period):
        frames = self.sent(3, origin="fd00::204:4:4:4", destination=ROOT_IP, **period)
        return [frame for frame in frames if frame.udp]


def hello_flood(traffic):
    assert 105 <= len(traffic.sent(3, code=DIS)) <= 135
    assert len(traffic.sent(3, code=DIS, start=STOP, stop=999)) == 0
    assert len(traffic.sent(2, code=DIO)) >= 12


def decreased_rank(traffic):
    assert set(traffic.ranks()) == {129}
    assert traffic.ranks(stop=START + 5)
    assert min(traffic.ranks(start=0, stop=START)) >= 384


def version_number(traffic):
    assert {frame.version for frame in traffic.sent(1, code=DIO, start=0, stop=START)} == {"240"}
    assert traffic.sent(3, code=DIO, version="241", stop=START + 1)
    assert traffic.sent(2, code=DIO, version="241")
    assert traffic.sent(3, code=DIO, version="242")


def blackhole(traffic):
    assert sum(bool(frame.udp) for frame in traffic.sent(4, next_hop=node_address(3))) >= 10
    assert not traffic.relayed(start=START + 1)
    assert traffic.relayed(start=0, stop=START)
    assert traffic.relayed(start=STOP, stop=999)


def sinkhole(traffic):
    decreased_rank(traffic)
    blackhole(traffic)


def increased_rank(traffic):
    assert min(traffic.ranks()) >= 384 + 512
    assert traffic.ranks(start=0, stop=START)[-1] < 384 + 512


def dao_flood(traffic):
    for node in (3, 2):
        assert len({frame.sequence for frame in traffic.sent(node, code=DAO)}) >= 100


def local_repair(traffic):
    poisoned = traffic.sent(3, code=DIO, rank="65535", next_hop="")
    assert 5 <= len(poisoned) <= 8
    assert traffic.sent(4, code=DIO, rank="65535") or traffic.sent(4, code=DIS)


def dio_flood(traffic):
    assert 220 <= len(traffic.sent(3, code=DIO, next_hop="")) <= 260
    assert len(traffic.sent(3, code=DIO, next_hop="", start=STOP, stop=999)) <= 2


def data_flood(traffic):
    for node in (3, 2):
        sent = traffic.sent(node, origin="fd00::203:3:3:3", destination=ROOT_IP)
        assert 500 <= sum(bool(frame.udp) for frame in sent) <= 750


def sybil(traffic):
    for identity in range(5, 10):
        assert 4 <= len(traffic.sent(identity, code=DIS, sent_by=3)) <= 6
        dios = traffic.sent(identity, code=DIO, sent_by=3)
        assert 4 <= len(dios) <= 6
        assert {dio.origin for dio in dios} == {"fe80::20N:N:N:N".replace("N", str(identity))}
        assert not traffic.sent(identity, start=0, stop=START)
    assert len(traffic.sent(2, code=DIO)) >= 12


def clone(traffic):
    assert 10 <= len(traffic.sent(2, code=DIO, rank="256", sent_by=5)) <= 15
    data = traffic.sent(2, origin="fd00::202:2:2:2", next_hop=node_address(4), sent_by=5)
    assert 10 <= sum(bool(frame.udp) for frame in data) <= 15
    assert traffic.sent(6, next_hop=node_address(2)), "node 6 takes the clone for a neighbour"


def wormhole(traffic):
    assert traffic.sent(1, code=DIO, rank="128", sent_by=7)
    shortcut = traffic.sent(6, next_hop=node_address(1), origin="fd00::206:6:6:6")
    assert {frame.sent_by for frame in shortcut if frame.udp} == {6, 2}
    assert not traffic.sent(6, next_hop=node_address(1), start=0, stop=START)


def worst_parent(traffic):
    def next_hops(**period):
        return {frame.next_hop for frame in traffic.relayed(**period)}

    assert next_hops(start=START - 30, stop=START) == {node_address(1)}
    assert next_hops(start=START + 20) == {node_address(2)}


def dio_replay(traffic):
    replayed = [traffic.sent(node, code=DIO, sent_by=3) for node in (2, 4)]
    for node, dios in zip((2, 4), replayed, strict=True):
        assert 50 <= len(dios) <= 70
        original = traffic.sent(node, code=DIO, next_hop="", start=0, stop=START)[-1]
        assert {dio.rank for dio in dios} == {original.rank}


def dao_induction(traffic):
    dtsns = [int(frame.dtsn) for frame in traffic.sent(3, code=DIO)]
    assert dtsns == sorted(dtsns)
    assert 10 <= len(set(dtsns)) <= 15
    assert len({frame.sequence for frame in traffic.sent(4, code=DAO)}) >= 9


def dag_inconsistency(traffic):
    assert len(traffic.relayed()) >= 10
    assert all(frame.down in SET and frame.rank_error in SET for frame in traffic.relayed())
    assert not any(frame.down in SET for frame in traffic.relayed(start=0, stop=START))
    assert len(traffic.sent(2, code=DIO, next_hop=node_address(3))) >= 10


def jamming(traffic):
    assert {(frame.sent_by, frame.length) for frame in traffic.invalid} == {(3, "127")}
    assert all(START <= float(frame.time) < STOP for frame in traffic.invalid)
    assert 0.27 <= len(traffic.invalid) * 0.004 / (STOP - START) <= 0.31


SIGNATURES = {
    "hf": hello_flood,
    "dr": decreased_rank,
    "vn": version_number,
    "bh": blackhole,
    "sinkhole": sinkhole,
    "ir": increased_rank,
    "daof": dao_flood,
    "lr": local_repair,
    "diof": dio_flood,
    "udpf": data_flood,
    "sybil": sybil,
    "clone": clone,
    "wormhole": wormhole,
    "wp": worst_parent,
    "replay": dio_replay,
    "daoi": dao_induction,
    "dagi": dag_inconsistency,
    "jam": jamming,
}


def flood(code, least, most):
    """Under TSCH each frame waits for its cell, so fewer are sent."""

    def signature(traffic):
        own = traffic.sent(3, code=code, sent_by=3)
        assert least <= len([f for f in own if f.origin.endswith("203:3:3:3")]) <= most

    return signature


def relayed_flood(code, least):
    def signature(traffic):
        assert len(traffic.sent(2, code=code, origin="fd00::203:3:3:3")) >= least

    return signature


def slotted_hello_flood(traffic):
    flood(DIS, 95, 120)(traffic)
    assert len(traffic.sent(2, code=DIO)) >= 12


def slot_jamming(traffic):
    assert {(frame.sent_by, frame.length) for frame in traffic.invalid} == {(3, "127")}
    assert 0.28 <= len(traffic.invalid) * 0.01 / (STOP - START) <= 0.32


def forged_beacons(traffic):
    def clocks(node):
        beacons = (frame for frame in traffic.sent(node) if frame.asn)
        return [round(int(frame.asn) - 100 * float(frame.time) - origin) for frame in beacons]

    origin = 0
    origin = clocks(1)[0]
    assert 45 <= clocks(3).count(1) <= 62
    assert not [frame for frame in traffic.sent(4, start=START + 5) if frame.udp]
    assert [frame for frame in traffic.sent(4, start=0, stop=START) if frame.udp]


def cell_jamming(traffic):
    def delivered(**period):
        frames = traffic.sent(2, destination=ROOT_IP, **period)
        return [frame for frame in frames if frame.udp and frame.origin != "fd00::202:2:2:2"]

    assert len(traffic.invalid) >= (STOP - START) * 100 // 17
    assert delivered(start=0, stop=START)
    assert not delivered(start=START + 5)


def hidden_root(traffic):
    """On the way to node 2, the attacker may try its own child."""
    next_hops = {frame.next_hop for frame in traffic.relayed(start=START + 20)}
    assert next_hops - {node_address(4)} == {node_address(2)}


TSCH_SIGNATURES = SIGNATURES | {
    "wp": hidden_root,
    "hf": slotted_hello_flood,
    "diof": flood(DIO, 160, 240),
    "daof": relayed_flood(DAO, 60),
    "udpf": relayed_flood("", 100),
    "jam": slot_jamming,
    "beacon": forged_beacons,
    "celljam": cell_jamming,
}
JOINING = 400  # seconds that a network under TSCH is given first


def test_every_attack_has_a_signature():
    assert SIGNATURES.keys() == set(csma_attacks())
    assert TSCH_SIGNATURES.keys() == set(ATTACKS.built_in)


@pytest.mark.parametrize("attack", SIGNATURES)
@pytest.mark.parametrize("engine", ["embedded", "cooja"])
def test_signature(engine, attack, tshark, tmp_path):
    if engine == "cooja" and not os.environ.get("CONTIKI_NG"):
        pytest.skip("needs Cooja: set CONTIKI_NG")
    SIGNATURES[attack](attacked(attack, 0, tshark, tmp_path, engine=engine))


@pytest.mark.parametrize("attack", TSCH_SIGNATURES)
@pytest.mark.parametrize("engine", ["embedded", "cooja"])
def test_signature_under_orchestra(engine, attack, tshark, tmp_path):
    csc = os.environ.get("RPLAB_ORCHESTRA_CSC") if engine == "cooja" else None
    if engine == "cooja" and not csc:
        pytest.skip("needs Cooja: set RPLAB_ORCHESTRA_CSC to a .csc of rpl-udp with Orchestra")
    options = {"engine": engine, "csc": csc, "mac": "tsch", "tsch": {"schedule": "orchestra"}}
    options["traffic"] = {"interval": 10}
    TSCH_SIGNATURES[attack](attacked(attack, JOINING, tshark, tmp_path, **options))


def attacked(attack, delay, tshark, tmp_path, **options):
    """Return the traffic of an attack that comes `delay` late, on a clock that starts as late."""
    positions, settings = LAYOUTS.get(attack, (line(4), {}))
    if attack == "wp" and delay:  # By then, node 2's last DIO may pass for a descendant's.
        settings = {"actions": [{"action": "hide", "neighbours": [1]}]}
    attacker = {"attack": attack, "node": 3, "start": delay + START, "stop": delay + STOP}
    scenario = {"positions": positions, "duration": delay + 260, "attackers": [attacker | settings]}
    run = simulate(scenario, tmp_path / "run", **options)
    senders = [int(word) for word in (run.folder / "senders.txt").read_text().split()]
    everything = decode(tshark, run.capture)
    for frame in everything:
        frame.time = max(float(frame.time) - delay, 0)
    invalid = list(filter(is_invalid, everything))
    assert invalid == [] or attack in ("jam", "celljam")
    assert all(conduct.acts and conduct.heard for conduct in run.truth.attackers)
    return Traffic([frame for frame in everything if frame.source], senders, invalid)
