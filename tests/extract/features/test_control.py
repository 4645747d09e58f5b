from math import log1p

import numpy as np
import pytest


def chatter(air, until):
    air.dio(0.1, 0, 128)
    for second in range(1, until):
        air.data(second + 0.9, 1, 0, 256)


@pytest.mark.parametrize("period", [0.25, 2, 20])
def test_a_flood_is_ongoing_between_its_frames_and_ends_a_period_after_the_last(air, period):
    chatter(air, 320)
    for time in np.arange(50, 250, period):
        air.dis(time, 1)
    ongoing = air.of(1, "dis_ongoing")
    assert not any(ongoing[second] for second in range(1, 50))
    assert all(ongoing[second] == 1 for second in range(int(50 + 3 * period), 249))
    assert not any(ongoing[second] for second in range(int(251 + 0.2 * period), 320))
    assert air.of(1, "dis_rate")[240] == pytest.approx(log1p(60 / period), abs=0.1)


def test_one_unheard_frame_leaves_the_rate_alone(air):
    for time in [*range(10, 30, 2), *range(32, 40, 2)]:
        air.dis(time, 1)
    assert air.of(1, "dis_rate")[38] == pytest.approx(log1p(30), abs=0.1)


def test_link_layer_repeats_are_one_message(air):
    air.dis(3, 1, attempts=20)
    assert air.of(1, "dis_streak") == {3: pytest.approx(log1p(1))}


def test_a_dis_is_suspect_only_from_a_node_that_has_a_parent(air):
    air.dis(0.5, 1)
    chatter(air, 20)
    air.dis(20.0, 1)
    air.dio(21, 1, 0xFFFF)
    air.dis(60, 1)
    attached = air.of(1, "dis_needless")
    assert (attached[0], attached[60]) == (0, 0)
    assert attached[20] > 0.4


def test_only_new_daos_that_name_the_same_parent_count(air):
    for step in range(6):
        air.dao(step, 1, 0, number=step)
        air.dao(step + 0.1, 2, 0, number=7)  # retries
        air.dao(step + 0.2, 3, step % 2, number=step)  # changes of parent
        air.dao(step + 0.3, 4, 0, number=step, target=5)  # forwarded, in storing mode
    streaks = [air.of(node, "dao_streak")[5] for node in (1, 2, 3, 4)]
    assert streaks == pytest.approx([log1p(5), 0, 0, 0])
    assert air.of(3, "parent_switches")[5] > 1.5


def test_poison_is_false_if_data_follows_without_a_new_registration(air):
    air.dio(0, 0, 128)
    for node in (1, 2):
        air.dao(1 + node / 10, node, 0, number=1)
        air.dio(10 + node / 10, node, 0xFFFF)
        air.data(20 + node / 10, node, 0, 256)
    air.dao(15, 2, 0, number=2)
    assert air.of(1, "false_poisons")[20] == pytest.approx(log1p(1))
    assert air.of(2, "false_poisons")[20] == 0


@pytest.mark.parametrize(("period", "needless"), [(5, 1), (15, 0), (60, 0)])
def test_a_node_without_a_parent_may_solicit_only_so_often(air, period, needless):
    for step in range(10):
        air.dis(period * step, 1)
    assert air.of(1, "dis_needless")[9 * period] == needless


def test_a_dao_that_the_parent_asked_for_is_not_needless(air):
    for step in range(6):
        air.dio(10 * step, 0, 128, version=240 + step)
        air.dao(10 * step + 3, 1, 0, number=step)
    assert not any(air.of(1, "dao_streak").values())
