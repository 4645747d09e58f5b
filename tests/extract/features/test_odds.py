"""The columns of odds: they rise with an attack's first signs, and allow for lossy sniffers."""

import random

import numpy as np
import pytest

from rplab.extract.features import belief
from rplab.extract.frames import INFINITE_RANK, RANK_ERROR

EVEN = belief.shown(1.0)


def thin(air, share, seed):
    chance = random.Random(seed)
    air.frames = [frame for frame in air.frames if chance.random() < share]


def likely(air, node, column):
    """The seconds in which the odds are better than even."""
    return [time for time, value in air.of(node, column).items() if value > EVEN]


def test_the_filter_is_the_forward_algorithm():
    chance, record = random.Random(1), np.zeros(1, belief.BELIEF).view(np.recarray)[0]
    state = np.array([1.0, 0, 0, 0])
    for _ in range(40):
        elapsed, ratios = chance.uniform(0, 300), [chance.uniform(0.1, 8) for _ in range(3)]
        ended = elapsed / (elapsed + belief.ATTACK_SECONDS)
        moves = np.diag([1, *[1 - ended] * 3])
        moves[1:, 0], moves[0, 1:] = ended, belief.PRIOR * ended
        state = state @ moves * [1, *ratios]
        belief.wait(record, record.time + elapsed)
        for way, ratio in enumerate(ratios):
            belief.weigh(record, way, ratio)
        assert record.odds == pytest.approx(state[1:] / state[0])


def relay(air, dropped, steps=200, **more):
    """Every two seconds, node 2 hands a packet to node 1, which also sends its own."""
    for node in range(3):
        air.dio(node / 4, node, 128 * (node + 1))
    for step in range(1, steps):
        air.data(2 * step, 2, 1, 384, **more)
        if not dropped(step):
            air.data(2 * step + 0.05, 1, 0, 256, origin=2)
        if step % 2:
            air.data(2 * step + 1, 1, 0, 256)


def test_a_blackhole_is_likely_from_its_third_drop_until_it_forwards_again(air):
    relay(air, lambda step: 100 <= step < 150)
    seconds = likely(air, 1, "drop_odds")
    assert 200 < seconds[0] <= 207 and 299 <= seconds[-1] <= 306
    assert not likely(air, 2, "drop_odds")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("attacked", [False, True])
def test_half_the_frames_tell_a_blackhole_from_an_honest_node(air, attacked, seed):
    relay(air, lambda step: attacked and step >= 100)
    thin(air, 0.5, seed)
    seconds, heard = likely(air, 1, "drop_odds"), air.of(1, "drop_odds")
    assert all(second > 200 for second in seconds)
    assert {second for second in heard if second > 250 and attacked} <= set(seconds)
    assert bool(seconds) == attacked


@pytest.mark.parametrize(("rank", "excused"), [(200, True), (900, False)])
def test_a_second_error_of_rank_excuses_a_drop(air, rank, excused):
    relay(air, lambda step: step >= 100)
    for frame in air.frames:
        if frame.get("src") == 2 and frame["time"] >= 200:
            frame |= {"hop_flags": RANK_ERROR, "sender_rank": rank}
    assert bool(likely(air, 1, "drop_odds")) != excused


def test_packets_that_never_arrive_are_no_drops_for_a_lossy_sniffer(air):
    relay(air, lambda step: False, steps=100)
    thin(air, 0.5, 1)
    for step in range(100, 150):
        air.data(2 * step, 2, 1, 384, attempts=8, ack=False)
        air.data(2 * step + 1, 1, 0, 256)
    assert not likely(air, 1, "drop_odds")


def line(air, data=lambda time: 0, dio=lambda time: 0, parent=lambda time: 0):
    """Node 2 is a perfect link from node 1. Each function shifts a claim, by the time."""
    air.dio(0, 0, 128)
    for time in range(10, 600, 10):
        for honest in (3, 4, 5):
            air.data(time + honest, honest, 0, 256)
        if time % 50 == 10:
            air.dio(time, 1, 640 + parent(time))
            air.dio(time + 1, 2, 768 + dio(time))
        air.data(time + 2, 2, 1, 768 + data(time))


def during(shift):
    return lambda time: shift * (310 <= time < 460)


@pytest.mark.parametrize(
    ("column", "lies"),
    [
        ("low_rank_odds", {"dio": during(-200)}),
        ("low_rank_odds", {"dio": during(-200), "data": during(-200)}),
        ("low_rank_odds", {"dio": during(-639), "data": during(-639)}),
        ("high_rank_odds", {"dio": during(256)}),
    ],
    ids=["in DIOs", "forged", "impossible", "high"],
)
def test_a_lie_is_likely_while_it_lasts(air, column, lies):
    line(air, **lies)
    seconds = likely(air, 2, column)
    assert 311 <= seconds[0] <= 332 and 452 <= seconds[-1] <= 482
    assert set(range(332, 460, 10)) <= set(seconds)
    assert not likely(air, 2, "high_rank_odds" if "low" in column else "low_rank_odds")


@pytest.mark.parametrize("follows", [True, False])
@pytest.mark.parametrize("shift", [-200, 200])
def test_a_node_may_follow_its_parents_rank_or_miss_the_news(air, shift, follows):
    own = during(shift * follows)
    line(air, own, own, during(shift))
    assert not likely(air, 2, "low_rank_odds") + likely(air, 2, "high_rank_odds")


@pytest.mark.parametrize("provoked", [False, True])
def test_poisons_are_suspect_unless_the_parent_provoked_them(air, provoked):
    line(air)
    for time in range(303, 500, 20):
        if provoked:
            air.dio(time, 1, INFINITE_RANK)
        air.dio(time + 1, 2, INFINITE_RANK)
        if provoked:
            air.dis(time + 2, 2)
    seconds = likely(air, 2, "poison_odds")
    assert not seconds if provoked else seconds[0] <= 324 and seconds[-1] >= 484


@pytest.mark.parametrize("keeps_route", [False, True])
def test_a_node_that_asks_for_a_route_may_keep_saying_that_it_has_none(air, keeps_route):
    line(air)
    air.frames = [frame for frame in air.frames if frame["time"] < 302]
    air.dio(302, 1, INFINITE_RANK)
    for time in range(303, 500, 2):
        air.dio(time, 2, INFINITE_RANK)
        if time % 60 == 3:
            air.dis(time + 0.5, 2)
        if keeps_route and time % 10 == 5:
            air.data(time + 1, 2, 1, 384)
    assert bool(likely(air, 2, "poison_odds")) == keeps_route


def test_a_leaf_may_advertise_an_infinite_rank_all_along(air):
    air.dio(0, 0, 128)
    for time in range(10, 200, 10):
        air.dio(time, 2, INFINITE_RANK)
        air.data(time + 1, 2, 0, 256)
    assert not likely(air, 2, "poison_odds")


@pytest.mark.parametrize("looped", [False, True])
def test_daos_are_suspect_unless_they_have_come_back_round_a_loop(air, looped):
    line(air)
    air.dao(300, 2, 1, 50)
    air.frames[-2]["hop_limit"] = 64
    for step in range(1, 30):
        air.dao(300 + step, 2, 1, 50 + (-1 - step % 5 if looped else step))
        air.frames[-2]["hop_limit"] = 60 if looped else 64
    seconds = likely(air, 2, "dao_odds")
    assert not seconds if looped else seconds[0] <= 304 and seconds[-1] < 400


def test_forged_versions_stay_likely_through_those_that_go_unheard(air):
    line(air)
    for step, time in enumerate(range(305, 500, 10)):
        if step not in (6, 7, 8):
            air.dio(time, 2, 768, version=241 + step % 14)
    assert set(range(322, 500, 10)) <= set(likely(air, 2, "version_odds"))
    assert not likely(air, 1, "version_odds")
