"""Each deed accuses the node that does it and no other, and a prompted one accuses no one."""

import numpy as np
import pytest

from rplab.detection.second_opinion import LEAST_DEEDS
from rplab.extract.features import CONDUCT
from rplab.extract.frames import BROADCAST, DOWN, INFINITE_RANK, RANK_ERROR, Kind, Reason

PARENT = {1: 0, 2: 0, 3: 1, 4: 1, 5: 2}
RANK = {0: 128, 1: 256, 2: 256, 3: 384, 4: 384, 5: 384}
START, END = 200, 400


def network(air, deed=None, relay=lambda origin: {}, parents=PARENT, ranks=RANK):
    """Every 10 s each node reports, and then `deed(time)` is done. `relay` is what node 1 does."""
    for time in range(10, END, 10):
        late = time >= START
        for node, rank in RANK.items() if time in (10, 30, 70, 150) else ():
            air.dio(time + node / 10, node, rank)
        up, rank = (parents, ranks) if late else (PARENT, RANK)
        for node, parent in up.items():
            air.data(time + node, node, parent, rank[node], hop_limit=64)
            hops = 0
            while parent and (changes := relay(node) if late and parent == 1 else {}) is not None:
                hops, at, parent = hops + 1, parent, up[parent]
                air.data(time + node + hops / 10, at, parent, rank[at], node, hop_limit=64 - hops)
                air.frames[-2] |= changes
        if late and deed:
            deed(time + 7)


def accused(air):
    """Each node's columns that pass the least of bounds."""
    windows = air.windows("conduct")
    rows, columns = np.nonzero(windows.features > np.log1p(LEAST_DEEDS))
    return {(windows.sender[row], CONDUCT[at]) for row, at in zip(rows, columns, strict=True)}


def test_an_orderly_network_has_no_deeds(air):
    network(air)
    assert air.windows("conduct").features.max() < 0.1


def often(times, deed):
    return lambda air, time: [deed(air, time + 2 * at / times) for at in range(times)]


def sending(kind, dst, **fields):
    return lambda air, time: air.send(time, kind, 3, dst, **fields)


def advertising(**fields):
    usual = {"rank": 384, "version": 240, "min_hop_rank_increase": 128, "dodag": 0}

    def deed(air, time):
        if time % 20 == 7:  # a new value resets Trickle
            given = {name: value(time) for name, value in fields.items()}
            air.send(time, Kind.DIO, 3, BROADCAST, **usual | given)

    return deed


DEEDS = {
    "excess_dis": lambda air, time: air.dis(time, 3),
    "excess_dio": lambda air, time: air.dio(time, 3, 384),
    "excess_probes": often(4, lambda air, time: air.dio(time, 3, 384, dst=4)),
    "excess_dao": lambda air, time: (
        air.dao(time, 3, 1, time // 10),
        air.dao(time + 0.1, 1, 0, 0, 3),
    ),
    "excess_dao_acks": sending(Kind.DAO_ACK, 4),
    "excess_icmp": often(8, sending(Kind.ICMP, 4)),
    "excess_beacons": often(6, sending(Kind.BEACON, BROADCAST, sequence=-1)),
    "excess_other": often(20, sending(Kind.OTHER, 4)),
    "unprompted_dtsn": advertising(dtsn=lambda time: time // 20),
}


@pytest.mark.parametrize("feature", DEEDS)
def test_a_deed_accuses_its_doer_alone(air, feature):
    if feature == "unprompted_dtsn":
        air.send(190, Kind.DIO, 3, BROADCAST, rank=384, version=240, dodag=0, dtsn=0)
    network(air, lambda time: DEEDS[feature](air, time))
    assert accused(air) == {(3, feature)}


def test_the_bucket_holds_the_deeds_less_its_leak(air):
    network(air, lambda time: air.dis(time, 3))
    deeds, seconds = (END - START) // 10 - 1, END - START - 10  # the first DIS may be due
    assert air.of(3, "excess_dis")[END - 3] == pytest.approx(
        np.log1p(deeds - (seconds - 10) / 120), abs=0.01
    )


def test_what_most_nodes_do_is_the_networks_habit(air):
    network(air, lambda time: [air.dis(time + node / 10, node) for node in PARENT])
    assert accused(air) == set()


def test_dios_that_a_dis_prompts_accuse_the_solicitor(air):
    network(air, lambda time: (air.dis(time, 3), air.dio(time + 2, 4, 384)))
    assert accused(air) == {(3, "excess_dis")}


def test_a_version_accuses_who_made_it_up_and_not_who_follows(air):
    def forge(time):
        air.dio(time, 3, 384, version=time // 10)
        air.dio(time + 2, 4, 384, version=time // 10)

    network(air, forge)
    assert accused(air) == {(3, "own_version"), (3, "new_values")}


def test_a_roots_new_versions_accuse_no_one(air):
    network(air, lambda time: [air.dio(time + n / 10, n, r, time // 10) for n, r in RANK.items()])
    assert accused(air) == set()


@pytest.mark.parametrize(
    ("relay", "features"),
    [
        (lambda origin: None, {"unrelayed_up", "singled_out"}),
        (lambda origin: None if origin == 3 else {}, {"unrelayed_up", "singled_out"}),
        (lambda origin: {"hop_limit": 5}, {"altered"}),
        (lambda origin: {"hop_flags": RANK_ERROR}, {"false_flags"}),
        (lambda origin: {"hop_flags": DOWN}, {"false_flags"}),
        (lambda origin: {"packet": 9999}, {"invented", "unrelayed_up", "singled_out"}),
    ],
)
def test_what_a_relay_changes_accuses_it(air, relay, features):
    network(air, relay=relay)
    assert accused(air) == {(1, feature) for feature in features}


def test_frames_that_the_sniffer_missed_are_no_drops(air):
    network(air, relay=lambda origin: {"src": -1})
    assert accused(air) == set()


@pytest.mark.parametrize(
    ("rank", "feature"),
    [(260, "data_under_parent"), (1, "data_under_parent"), (900, "rank_over_parent")],
)
def test_a_rank_is_held_against_the_parents(air, rank, feature):
    network(air, ranks=RANK | {3: rank})
    assert accused(air) == {(3, feature)}


def test_a_rank_isnt_held_against_a_parent_that_has_lost_its_route(air):
    network(air, lambda time: time % 30 == 27 and air.dis(time, 1), ranks=RANK | {3: 260})
    assert (3, "data_under_parent") not in accused(air)


@pytest.mark.parametrize(("hops", "blamed"), [(10, {(1, "unrelayed_dao_acks")}), (11, set())])
def test_a_source_route_that_is_too_long_to_relay_is_no_drop(air, hops, blamed):
    route = {"origin": 0, "destination": 7, "segments_left": hops}
    air.dio(1, 7, 1536)
    network(air, lambda time: air.send(time, Kind.DAO_ACK, 0, 1, packet=time, **route))
    assert accused(air) == blamed


def test_poisons_without_a_reason_count(air):
    network(air, lambda time: air.dio(time, 3, INFINITE_RANK))
    assert (3, "unprompted_poisons") in accused(air)
    assert {node for node, _ in accused(air)} == {3}


def test_leaving_a_working_parent_for_a_worse_one_is_a_detour(air):
    network(air, parents=PARENT | {2: 1}, ranks=RANK | {2: 384, 5: 512})
    assert (2, "detour") in accused(air)
    assert {node for node, _ in accused(air)} == {2}


@pytest.mark.parametrize("address", [5, 7])
def test_a_radio_is_known_by_its_counter_under_another_address(air, address):
    def pose(time):
        air.dio(time, 3, 384)
        air.frames[-1]["src"] = address

    network(air, pose)
    windows = air.windows("conduct")
    posing = (windows.node == address) & (windows.time % 10 == 7) & (windows.time > START + 20)
    assert set(windows.sender[posing]) == {3}
    assert {node for node, _ in accused(air)} == {3}


@pytest.mark.parametrize(("crowd", "frames"), [(0, 2), (34, 2), (114, 4)])
def test_among_many_counters_it_takes_more_frames_to_show_a_forger(air, crowd, frames):
    """A forged frame adds 1, as does the next own one, or a third among 120 nodes. 1.5 show it."""

    def pose(time):
        air.dio(time, 3, 384)
        air.frames[-1]["src"] = 7

    air.dio(1, 7, 384)
    for node in range(8, 8 + crowd):
        air.sequences[node] = 0
        for time in (10, 30, 70):
            air.dio(time + node / 200, node, 384)
    network(air, pose)
    windows = air.windows("conduct")
    known = windows.sender[(windows.node == 7) & (windows.time > START)] == 3
    assert known.tolist() == [False] * (frames - 1) + [True] * (len(known) - frames + 1)


def test_a_radio_is_known_by_its_ipv6_address_where_two_counters_could_be_its(air):
    def pose(time):
        air.sequences[4] = air.sequences[3] - 1
        air.data(time, 4, 1, 384)
        air.data(time + 0.1, 1, 0, 256, origin=4)
        air.dis(time + 1, 3, origin=3)
        air.frames[-1]["src"] = 6 + time // 10 % 2

    network(air, pose)
    windows = air.windows("conduct")
    assert set(windows.sender[(windows.node >= 6) & (windows.time > START + 50)]) == {3}


@pytest.mark.parametrize("start", range(235, 240))
def test_a_forger_isnt_credited_with_the_frames_of_a_counter_that_passes_its_own(air, start):
    def pose(time):
        air.data(time, 5, 0, 384)
        air.frames[-2]["src"] = 7

    air.sequences |= {5: 30, 1: start}
    network(air, pose)
    windows = air.windows("conduct")
    assert set(windows.node[windows.sender == 5]) == {5, 7}


def test_a_beacon_is_held_against_the_parents_clock(air):
    def beacons(time):
        for node in RANK:
            slot = (time + node) * 100 + (node == 3 and time > START + 50)
            air.send(time + node, Kind.BEACON, node, BROADCAST, sequence=-1, slot_number=slot)
            air.sequences[node] -= 1

    network(air, beacons)
    assert accused(air) == {(3, "false_beacons")}


def test_a_jammer_is_the_node_in_whose_frames_no_noise_begins(air):
    network(air)
    for frame in [f for f in air.frames if f["time"] > START - 100 and f.get("src", 1) != 1]:
        noise = {"kind": Kind.UNDECODED, "reason": Reason.BAD_FCS, "length": 127}
        air.frames.append(noise | {"time": frame["time"] + 0.001})
    assert {found for found in accused(air) if found[1] != "noise"} == {(1, "spared")}
