"""Each attack leaves its signature in the capture, as tshark reads it, on both engines."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from rplab.experiments.simulation import simulate
from rplab.simulations.runs import node_address

START, STOP = 90, 210
FIELDS = {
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
}
INVALID = "_ws.malformed || wpan.fcs_ok == 0 || icmpv6.checksum.status == 0"
INVALID += " || udp.checksum.status == 0"
ROOT_IP = "fd00::201:1:1:1"
DIS, DIO, DAO = "012"


def decode(tshark, capture, only="wpan.src64"):
    command = [tshark, "-n", "-r", capture, "-Y", only, "-T", "fields", "-E", "occurrence=f"]
    command += ["-o", "6lowpan.context0:fd00::/64", "-o", "udp.check_checksum:TRUE"]
    command += [word for field in FIELDS.values() for word in ("-e", field)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [SimpleNamespace(**dict(zip(FIELDS, line.split("\t"), strict=True))) for line in lines]


class Traffic:
    """Node 3 of a line of four attacks, with node 4 behind it."""

    def __init__(self, frames):
        self.frames = frames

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


SIGNATURES = {
    "hf": hello_flood,
    "dr": decreased_rank,
    "vn": version_number,
    "bh": blackhole,
    "sinkhole": sinkhole,
    "ir": increased_rank,
    "daof": dao_flood,
    "lr": local_repair,
}


@pytest.mark.parametrize("attack", SIGNATURES)
@pytest.mark.parametrize("engine", ["embedded", "cooja"])
def test_signature(engine, attack, tshark, tmp_path):
    if engine == "cooja" and not os.environ.get("CONTIKI_NG"):
        pytest.skip("needs Cooja: set CONTIKI_NG")
    scenario = {
        "positions": [[0, 0], [30, 0], [60, 0], [90, 0]],
        "duration": 260,
        "attackers": [{"attack": attack, "node": 3, "start": START, "stop": STOP}],
    }
    run = simulate(scenario, tmp_path / "run", engine=engine)
    SIGNATURES[attack](Traffic(decode(tshark, run.capture)))
    assert decode(tshark, run.capture, INVALID) == []
