import random

import pytest


def traffic(air, dio_shift=0, data_shift=0, lossy=True, lying=range(20, 40), cost=None):
    """Node 2 sends through node 1, with its rank computed as Contiki's link-stats does."""
    rng, etx, transmissions = random.Random(1), 300, 0
    air.dio(0, 0, air.unit)
    air.dio(1, 1, 3 * air.unit)
    for step in range(1, 60):
        for honest in (3, 4, 5):
            air.data(10 * step + honest, honest, 0, 2 * air.unit)
        rank = 3 * air.unit + (cost or max(etx, air.unit))
        if step % 5 == 0:
            air.dio(10 * step, 2, rank + dio_shift * (step in lying))
        attempts = rng.choice([1, 1, 2, 3, 5, 8]) if lossy else 1
        ack = attempts < 8 or step % 2
        air.data(
            10 * step + 2, 2, 1, rank + data_shift * (step in lying), attempts=attempts, ack=ack
        )
        transmissions += attempts
        weight = 10 if transmissions >= 4 else 25
        etx = (etx * (100 - weight) + 128 * (attempts + 12 * (not ack)) * weight) // 100


def accused(air, feature):
    values = air.of(2, feature)
    return [step for step in range(1, 60) if values[10 * step + 2] > 0.2]


@pytest.mark.parametrize("unit", [128, 256])
@pytest.mark.parametrize("lossy", [False, True])
def test_an_honest_node_is_never_accused(air, lossy, unit):
    air.unit = unit
    traffic(air, lossy=lossy)
    assert not air.windows().select(["rank_too_low", "rank_too_high"]).features.any()


@pytest.mark.parametrize("decrease", [100, 400])
@pytest.mark.parametrize("forge_data", [False, True])
def test_a_lie_shows_while_it_lasts_even_where_a_bad_link_hides_it(air, forge_data, decrease):
    traffic(air, -decrease, -decrease * forge_data)
    assert accused(air, "rank_too_low") == list(range(20, 40))
    assert bool(accused(air, "dio_below_data")) != forge_data


def test_forged_data_shows_the_end_of_a_lie_before_the_next_dio(air):
    traffic(air, -200, -200, lying=range(20, 37))
    assert accused(air, "rank_too_low") == list(range(20, 37))


def test_an_increased_rank(air):
    traffic(air, 512)
    assert accused(air, "rank_too_high") == list(range(20, 40))


def test_ranks_are_measured_in_the_dodags_own_unit(air):
    small, large = air, type(air)()
    large.unit = 256
    traffic(small, -50, -50, lossy=False, cost=128)
    traffic(large, -100, -100, lossy=False, cost=256)
    assert 0 < small.of(2, "data_too_low")[302] == large.of(2, "data_too_low")[302] < 1


def test_a_node_may_have_missed_its_parents_later_dios(air):
    air.dio(0, 0, 128)
    air.dio(1, 1, 300)
    for step in range(1, 60):
        if step > 20:
            air.dio(10 * step, 1, 900)
        air.data(10 * step + 2, 2, 1, 428)
    assert accused(air, "rank_too_low") == []


def test_a_lower_rank_is_explained_by_a_new_parent(air):
    air.dio(0, 0, 128)
    air.dio(1, 1, 600)
    air.data(2, 2, 1, 900)
    air.dio(3, 2, 400)
    air.data(4, 2, 0, 400)
    assert air.of(2, "rank_too_low")[4] == 0


def test_only_a_root_may_claim_the_roots_rank(air):
    air.dio(0, 0, 128)
    air.dio(1, 1, 256)
    air.dio(2, 0, 128)
    air.dio(3, 1, 128)
    assert air.of(0, "rank_too_low") == {0: 0, 2: 0}
    assert air.of(1, "rank_too_low")[3] > 0.3


def test_strobes_are_not_taken_for_a_bad_link(air):
    air.dio(0, 0, 128)
    for step in range(1, 60):
        air.data(10 * step + 2, 2, 0, 256, attempts=1 if step < 20 else 30)
        if step == 19:
            air.dis(10 * step + 5, 3, attempts=30)
    assert accused(air, "rank_too_low") == []


def test_a_reboot_forgets_a_bad_link(air):
    traffic(air)
    for step in range(3):
        air.data(600 + step, 2, 1, 2000, attempts=8, ack=False)
    air.dis(610, 2)
    air.data(620, 2, 1, 384 + 256)
    assert air.of(2, "rank_too_low")[620] == 0


@pytest.mark.parametrize("spelled", [0, 3, 0x0103], ids=["zero", "divided", "swapped"])
def test_other_spellings_of_the_rank_in_data_packets_accuse_nobody(air, spelled):
    air.unit = 256
    air.dio(0, 0, 256)
    for step in range(1, 60):
        for node in (2, 3, 4):
            air.dio(10 * step + node / 10, node, 0x0301)
            air.data(10 * step + node, node, 0, spelled)
    windows = air.windows().select(["rank_too_low", "rank_too_high"])
    assert not windows.features[windows.time >= 30].any()
