"""TSCH on the embedded engine, against Contiki-NG's frames, tshark and closed forms."""

import csv
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rplab
from rplab.errors import RplabError
from rplab.experiments.effects.trace import read_trace
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.embedded.simulation import Simulation
from rplab.simulations.embedded.stack import messages
from rplab.simulations.embedded.stack.cells import Orchestra
from rplab.simulations.embedded.stack.frames import NO_SEQUENCE, Beacon, Frame, enhanced_ack
from rplab.simulations.embedded.stack.packets import Packet, payloads
from rplab.simulations.plans import build_scenario
from rplab.simulations.runs import node_number

FIELDS = {
    "time": "frame.time_epoch",
    "type": "wpan.frame_type",
    "sender": "wpan.src64",
    "receiver": "wpan.dst64",
    "asn": "wpan.tsch.asn",
    "channel": "wpan-tap.ch_num",
    "length": "wpan-tap.data_length",
    "fragment": "6lowpan.frag.tag",
    "malformed": "_ws.malformed",
    "fcs": "wpan.fcs_ok",
    "icmp_sum": "icmpv6.checksum.status",
    "udp_sum": "udp.checksum.status",
}
BEACON, DATA, ACK = 0, 1, 2
SCHEDULES = ["minimal", "orchestra"]
CHANNELS = [15, 25, 26, 20]
SEVEN = [16, 17, 23, 18, 26, 15, 25]
LINE = {"topology": "line", "nodes": 3, "traffic": {"interval": 600}}


@pytest.fixture
def simulate(tshark, tmp_path):
    def run(schedule="minimal", channels=CHANNELS, **plan):
        tsch = {"schedule": schedule, "channels": channels, "tap": True}
        made = rplab.simulate(plan, tmp_path / "run", mac="tsch", tsch=tsch, force=True)
        command = [tshark, "-n", "-r", made.capture, "-T", "fields", "-E", "occurrence=f"]
        command += ["-o", "6lowpan.context0:fd00::/64", "-o", "udp.check_checksum:TRUE"]
        command += [word for field in FIELDS.values() for word in ("-e", field)]
        lines = subprocess.check_output(command, text=True).splitlines()
        frames = [SimpleNamespace(**dict(zip(FIELDS, r.split("\t"), strict=True))) for r in lines]
        for frame in frames:
            assert not frame.malformed
            assert not {frame.fcs, frame.icmp_sum, frame.udp_sum} & {"0", "False"}
            frame.time, frame.type = float(frame.time), int(frame.type, 0)
            frame.sender, frame.receiver = node_number(frame.sender), node_number(frame.receiver)
        return frames

    return run


def test_the_default_network_delivers_what_is_due_and_records_its_settings(tmp_path):
    run = rplab.simulate(mac="tsch", out=tmp_path)
    assert (run.scenario.tsch.schedule, run.scenario.traffic.interval) == ("orchestra", 60)
    packets = read_trace(run, []).packets
    delivered = packets[packets["time"].between(300, 840) & packets["delay"].notna()]
    assert delivered["origin"].nunique() == 24
    assert len(delivered) >= 0.95 * 24 * 9


def test_a_stated_interval_stands_and_other_traffic_settings_leave_the_default():
    assert build_scenario(mac="tsch", traffic={"interval": 10}).traffic.interval == 10
    assert build_scenario(mac="TSCH", traffic={"echo": False}).traffic.interval == 60


def test_frames_are_those_that_contiki_ng_sent_under_cooja():
    dis = Packet(messages.dis(5, 0))
    keep_alive = Frame(9, 1, 0xD5, b"", None, True)
    made = [
        Beacon(4, 0x5B7, 1),
        Frame(5, 0, NO_SEQUENCE, payloads(dis, 0, 5, 0, 0)[0], dis, True),
        keep_alive,
        enhanced_ack(keep_alive),
    ]
    assert [frame.data.hex() for frame in made] == [
        "40ebcdabffff0400040004000400003f1188061ab70500000001011c0001c800011b009873",
        "41e9cdabffff05000500050005007a3b3a1a9b00650d0000f01b",
        "21ecd5cdab0100010001000100090009000900090009c5",
        "022ed5cdab0900090009000900020f000052a6",
    ]


def cell_of(frame, schedule, channels):
    """The period, slot and channel offset that the schedule's rules give a frame."""
    if schedule == "minimal":
        return 7, 0, 0
    if frame.type == BEACON:
        return 397, frame.sender, 1
    if frame.receiver is None:
        return 31, 0, 0
    return 17, frame.receiver % 17, 2 + frame.receiver % (len(channels) - 2)


@pytest.mark.parametrize(
    ("schedule", "channels", "stack"),
    [
        ("minimal", CHANNELS, "rpl-classic"),
        ("orchestra", CHANNELS, "rpl-lite"),
        ("orchestra", SEVEN, "rpl-classic"),
    ],
)
def test_every_frame_is_valid_and_in_its_cell_even_an_attackers(
    simulate, schedule, channels, stack
):
    names = [name for name in ATTACKS if name not in ("jam", "celljam", "beacon")]
    attackers = [{"attack": name, "start": 500, "stop": 540} for name in names]
    plan = {"nodes": 22, "duration": 560, "traffic": {"payload": 80, "interval": 120}}
    frames = simulate(schedule, channels, **plan, stack=stack, attackers=attackers)
    first = next(frame for frame in frames if frame.type == BEACON)
    for frame in frames:
        asn = int(first.asn) + int(frame.time * 100) - int(first.time * 100)
        if frame.type == BEACON:
            assert int(frame.asn) == asn
        if frame.type != ACK:
            period, slot, offset = cell_of(frame, schedule, channels)
            assert round(frame.time * 1e6) % 10_000 == 2120
            assert asn % period == slot
            assert int(frame.channel) == channels[(asn + offset) % len(channels)]
    assert sum(bool(frame.fragment) for frame in frames) > 20
    assert len({frame.sender for frame in frames if frame.type == BEACON}) > 8


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_beacons_settle_at_12_to_16_s_and_make_keep_alives_needless(simulate, schedule):
    late = [frame for frame in simulate(schedule, **LINE) if frame.time > 600]
    for node in (1, 2, 3):
        times = [frame.time for frame in late if frame.type == BEACON and frame.sender == node]
        assert 18 <= len(times) <= 25
        assert all(11.9 < later - time < 20 for time, later in pairwise(times))
    assert not [frame for frame in late if frame.length == "23"]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_node_whose_time_source_fails_tries_to_reach_it_and_leaves(simulate, schedule):
    frames = simulate(schedule, **LINE, events=[{"kind": "fail", "node": 2, "time": 500}])
    after = [frame for frame in frames if frame.time > 500 and frame.sender == 3]
    assert sum(frame.length == "23" and frame.receiver == 2 for frame in after) >= 8
    assert after[-1].time < 500 + 120


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_nodes_find_a_rebooted_roots_new_time(simulate, schedule):
    frames = simulate(schedule, **LINE, events=[{"kind": "reboot", "node": 1, "time": 300.03}])
    last = {frame.sender: frame for frame in frames if frame.type == BEACON}
    assert last[2].time > 880
    assert int(last[2].asn) == int((last[2].time - 300.03) * 100)
    # Node 2 tries node 3 for a parent, and under Orchestra loses its link there. So it is on Cooja.
    assert (last[3].time > 880) == (schedule == "minimal")


def test_a_sniffer_hears_only_its_channels(simulate):
    everything = simulate(**LINE, duration=200)
    sniffer = {"node": 2, "channels": [15, 26]}
    heard = simulate(**LINE, duration=200, sniffers=[sniffer])
    assert heard == [frame for frame in everything if frame.channel in ("15", "26")] != []


def test_tap_changes_nothing_but_the_wrapping(tmp_path):
    runs = [
        rplab.simulate(LINE, tmp_path / str(tap), mac="tsch", tsch={"tap": tap}, duration=100)
        for tap in (False, True)
    ]
    plain, wrapped = (rplab.read_frames(run.capture) for run in runs)
    assert len(plain) > 20
    assert plain.equals(wrapped)
    assert not (runs[0].folder / "channels.bin").exists()


@pytest.mark.parametrize(
    ("schedule", "cells"), [("minimal", 1 / 7), ("orchestra", 1 - 16 / 17 * 30 / 31)]
)
def test_the_radio_is_on_in_its_cells_or_all_the_time_while_scanning(tmp_path, schedule, cells):
    deaf = [{"kind": "fade", "node": 2, "time": 0, "duration": 900, "loss": 1}]
    plan = {"nodes": 2, "mac": "tsch", "tsch": {"schedule": schedule}, "events": deaf}
    with (rplab.simulate(plan, tmp_path / "run").folder / "energy.csv").open() as file:
        root, scanner = (float(row["listen_s"]) for row in csv.DictReader(file))
    assert root == pytest.approx(90_000 * cells * 0.0022, rel=0.01)
    assert 899 <= scanner <= 900


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 9999), st.integers(0, 2000))
def test_listening_slots_are_counted_as_one_by_one(node, source, first, slots):
    schedule = Orchestra(node, 4)
    schedule.follow(source)
    expected = sum(
        asn % 397 == source % 256 or asn % 17 == node % 256 % 17 or asn % 31 == 0
        for asn in range(first, first + slots)
    )
    assert schedule.count_listening(first, first + slots) == expected


def test_orchestra_loses_the_old_time_sources_slot_until_a_new_neighbour_has_it():
    schedule = Orchestra(5, 4)
    for neighbour in (2, 19, 3):
        schedule.add_neighbour(neighbour)
    schedule.follow(2)
    schedule.follow(3)
    schedule.add_neighbour(19)
    assert [slot for slot in range(17) if schedule.has_link(slot)] == [3]
    schedule.add_neighbour(36)
    assert [slot for slot in range(17) if schedule.has_link(slot)] == [2, 3]


EVENT = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["reboot", "isolate", "burst", "fade"]),
        "time": st.floats(0, 299),
        "node": st.integers(2, 6),
    }
)


@settings(max_examples=30)
@given(
    st.fixed_dictionaries(
        {
            "seed": st.integers(0, 1000),
            "stack": st.sampled_from(["rpl-lite", "rpl-classic"]),
            "attack": st.sampled_from(list(ATTACKS)),
            "tsch": st.fixed_dictionaries(
                {
                    "schedule": st.sampled_from(SCHEDULES),
                    "channels": st.lists(st.integers(11, 26), min_size=1, max_size=4),
                }
            ),
            "radio": st.fixed_dictionaries(
                {"rx_success": st.floats(0, 1), "tx_success": st.floats(0.7, 1)}
            ),
            "events": st.lists(EVENT, max_size=3),
        }
    )
)
def test_any_scenario_repeats_exactly_and_uses_no_more_time_than_it_has(plan):
    def run():
        parts = []
        scenario = build_scenario(plan, mac="tsch", topology="random", nodes=6, duration=300)
        simulation = Simulation(scenario, parts.append)
        simulation.scheduler.run_until(300_000_000)
        simulation.capture.flush()
        return b"".join(parts), simulation.usage()

    capture, usages = run()
    assert (capture, usages) == run()
    assert all(0 <= one["transmitting"] <= one["radio_on"] <= one["powered"] for one in usages)


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"tsch": {"schedule": "orchestra"}}, 'tsch needs mac = "tsch"'),
        ({"sniffers": [{"node": 2, "channels": [15]}]}, 'channels needs mac = "tsch"'),
        ({"mac": "tsch", "sniffers": [{"node": 2, "channels": [11]}]}, "channel 11, but"),
        ({"mac": "tsch", "tsch": {"channels": [10]}}, "tsch.channels"),
        ({"attack": "beacon"}, "attack beacon needs TSCH"),
        ({"attack": "celljam"}, "attack celljam needs TSCH"),
    ],
)
def test_what_needs_tsch_or_its_channels_says_so(tmp_path, plan, cause):
    with pytest.raises(RplabError, match=cause):
        rplab.simulate(plan, tmp_path / "run")
    assert not list(tmp_path.iterdir())
