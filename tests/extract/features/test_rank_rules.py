"""One case for each rule of the rank features, which goes wrong without that rule.

Node 2 is under test. Its parent is node 1, of rank 640, over a link that is perfect from 0 s on.
"""

import math

import pytest

from rplab.extract.features import belief
from rplab.extract.frames import RANK_ERROR, Kind

TRUE = 768
EVEN = belief.shown(1.0)


@pytest.fixture
def net(air):
    """A DODAG whose claims have fitted for long enough to trust the estimate of links."""
    air.dio(0, 0, 128)
    air.dio(1, 1, 640)
    air.dio(2, 3, 256)
    air.dio(3, 2, TRUE + 128)
    for step in range(40):
        rank = round(128 * 0.9**step)
        air.data(10 + step, 2, 1, TRUE + rank)
        air.data(10.5 + step, 3, 0, 256 + rank)
    return air


def send(air, times, rank=TRUE, dst=1, **more):
    for time in times:
        air.data(time, 2, dst, rank, **more)


def at(air, second, column):
    return air.of(2, column)[second]


def lossy(air):
    """Let a tenth of node 3's ACKs answer no frame, and a third of node 2's frames go unheard."""
    for step in range(60):
        air.frames.append({"time": 51 + step / 10, "kind": Kind.ACK, "sequence": 7})
        air.sequences[2] += step % 2
        air.data(58 + step / 2, 2, 1, TRUE)


def restless(air, time):
    """Node 1 sends packets back to node 2, as in a loop."""
    for step in range(12):
        air.data(time + step / 20, 1, 2, 640)


def test_a_queued_packet_may_carry_the_rank_from_before_a_failure(net):
    send(net, [100, 110], attempts=3)
    send(net, [120], TRUE + 50, attempts=8, ack=False)
    send(net, [130], TRUE + 290, attempts=8, ack=False)
    send(net, [131], TRUE + 290)
    send(net, [140], TRUE + 200)
    send(net, [150], TRUE + 100)
    assert at(net, 131, "data_too_low") == 0 < at(net, 150, "data_too_low")


def test_a_new_link_is_estimated_faster(net):
    net.dio(60, 4, 640)
    for time in (100, 110):
        send(net, [time], 1000, dst=4)
    send(net, [120], 640 + 200, dst=4)
    net.dio(121, 2, 640 + 384)
    assert at(net, 121, "rank_too_high") > 0.1


def test_a_packet_that_is_never_acknowledged_costs_twelve_attempts_more(net):
    send(net, [100], attempts=8, ack=False)
    send(net, [110], TRUE + 243, attempts=8, ack=False)
    send(net, [120], TRUE + 243 + 80)
    assert at(net, 110, "data_too_low") == 0 and at(net, 120, "data_too_low") == 1


@pytest.mark.parametrize(("since", "excused"), [(2, False), (13, True)])
def test_a_liar_must_follow_every_rise_in_cost_until_it_has_reformed(net, since, excused):
    send(net, range(100, 300, 5), TRUE - 100)
    for time in range(100, 400, 10):
        for honest in (3, 4, 5):
            net.data(time + honest / 4, honest, 0, 256)
    send(net, range(300, 300 + 5 * since, 5))
    send(net, [400, 401], attempts=8, ack=False)
    send(net, [410])
    assert (at(net, 410, "data_too_low") == 0) == excused


def test_a_lossy_sniffer_takes_no_node_for_a_known_liar(net):
    lossy(net)
    send(net, range(100, 120, 5), TRUE - 100)
    send(net, [200, 201], attempts=8, ack=False)
    send(net, [210])
    assert at(net, 210, "data_too_low") == 0


def follow_a_failure(air):
    """Node 2 shows that it counts attempts as Contiki-NG does, so that it is held to them."""
    send(air, [60], attempts=8, ack=False)
    for step in range(50):
        send(air, [65 + 4 * step], TRUE + round(243 * 0.9**step))


def test_attempts_that_end_early_without_an_ack_may_not_have_counted(net):
    follow_a_failure(net)
    send(net, range(300, 400, 10), attempts=3, ack=False)
    assert not any(net.of(2, "data_too_low").values())


@pytest.mark.parametrize("strobes", [False, True])
def test_repeats_are_no_attempts_where_broadcasts_are_repeated_too(net, strobes):
    follow_a_failure(net)
    net.dis(290, 5, attempts=30 if strobes else 1)
    send(net, range(300, 350, 10), attempts=4)
    assert (at(net, 340, "data_too_low") == 0) == strobes


@pytest.mark.parametrize("sharp", [False, True])
def test_the_parents_rank_that_a_claim_singled_out_is_remembered(net, sharp):
    net.dio(60, 4, 640)
    send(net, range(100, 200, 5) if sharp else [100], TRUE + 128 * (not sharp), dst=4)
    for time in range(200, 300, 10):
        net.dio(time, 4, 1200)
    send(net, [310], TRUE + 128 * (not sharp), dst=4)
    assert at(net, 310, "data_too_low") == (not sharp)


@pytest.mark.parametrize("gap", [False, True])
def test_a_parents_dio_may_have_gone_unheard(net, gap):
    lossy(net)
    net.data(90, 1, 0, 640)
    net.sequences[1] += gap
    net.data(100, 1, 0, 400)
    send(net, [101], 528)
    assert (at(net, 101, "data_too_low") == 0) == gap


def test_a_dis_may_mean_a_reboot_which_forgets_the_links_cost(net):
    send(net, range(100, 140, 5), 2000, attempts=8, ack=False)
    send(net, range(140, 150, 5), 700)
    net.dis(160, 2)
    send(net, [170], TRUE + 128)
    assert at(net, 170, "data_too_low") == 0


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_node_knows_the_rank_in_a_dio_that_it_acknowledged(net, acknowledged):
    net.dio(100, 1, 1200, dst=2)
    if not acknowledged:
        net.frames.pop()
    send(net, [110])
    assert at(net, 110, "data_too_low") == acknowledged


@pytest.mark.parametrize("flags", [0, RANK_ERROR])
def test_a_packet_with_an_error_of_rank_tells_its_senders_rank(net, flags):
    net.data(100, 1, 2, 300)
    net.frames[-2]["hop_flags"] = flags
    send(net, [110], 428)
    assert at(net, 110, "data_too_low") == (not flags)


def test_one_wrong_claim_weighs_by_what_supports_it(net):
    send(net, [100], TRUE + 600, attempts=8, ack=False)
    send(net, [104], TRUE + 243, attempts=8, ack=False)
    send(net, [110], TRUE + 100)  # only the link's cost speaks against it
    send(net, [120, 130, 140], 600)  # below its parent
    assert at(net, 110, "rank_too_low") == pytest.approx(0.25 + 0.75 * 0.4)
    assert at(net, 120, "rank_too_low") == pytest.approx(0.4 + 0.75 * 0.64)


@pytest.mark.parametrize(("neighbour", "weight"), [(False, 0.4), (True, 0.25)])
def test_a_low_dio_weighs_more_if_no_neighbour_explains_it(net, neighbour, weight):
    if neighbour:
        net.dio(90, 2, TRUE, dst=3)
    net.dio(100, 2, 550)
    assert at(net, 100, "rank_too_low") == pytest.approx(weight)


def test_claims_in_a_burst_raise_the_running_mean_little(net):
    send(net, [100])
    send(net, [100.1 + step / 20 for step in range(15)], 600)
    assert 0 < at(net, 100, "low_data") < 0.15


def test_a_claim_counts_for_twenty_minutes(net):
    send(net, [100], 600)
    for time in (1290, 1310):
        net.send(time, Kind.OTHER, 2, 1)
    assert at(net, 1290, "data_too_low") == 1 and at(net, 1310, "data_too_low") == 0


def test_a_dio_may_be_by_way_of_the_parent_that_the_next_packet_shows(net):
    """Node 5 sends no data, so its DIO can only be set against its parents' ranks."""
    net.dao(80, 5, 1, 1)
    net.dio(85, 5, 900)
    net.dao(90, 5, 1, 2)
    net.dio(100, 5, 520)
    net.dao(110, 5, 3, 3)
    too_low = net.of(5, "rank_too_low")
    assert too_low[100] > 0 == too_low[110]


def test_a_forger_that_stops_is_no_liar_in_dios_alone(net):
    send(net, range(100, 150, 10), 600)
    net.dio(145, 2, 600)
    send(net, [150])
    assert at(net, 150, "rank_too_low") == at(net, 150, "dio_below_data") == 0


def test_a_habitual_liars_dio_need_only_differ_from_its_packets(net):
    for time in range(100, 150, 10):
        net.dio(time, 2, 550)
        send(net, [time + 5])
    net.dio(150, 1, 420)
    net.dio(151, 2, 550)
    assert at(net, 151, "rank_too_low") > 0.9


def test_a_node_starts_a_new_version_afresh(net):
    net.dio(100, 2, 2000, version=241)
    assert at(net, 100, "dio_above_data") == at(net, 100, "rank_too_high") == 0


def test_a_high_dio_may_be_a_passing_rise_where_links_cannot_be_estimated(air):
    air.unit = 256
    air.dio(0, 0, 256)
    air.dio(1, 2, 512)
    send(air, [10], 512, dst=0)
    air.dio(15, 2, 1024)
    send(air, [20], 512, dst=0)
    assert at(air, 20, "high_dios") == pytest.approx(0.2)


@pytest.mark.parametrize("busy", [False, True])
def test_links_are_not_estimated_where_most_nodes_count_hops(air, busy):
    """One node that fits gets no more of a say by sending more."""
    air.dio(0, 0, 128)
    for time in range(10, 300, 10):
        for node in (2, 4, 5):
            air.data(time + node, node, 0, 256, attempts=4)
        for step in range(20 if busy else 1):
            air.data(time + 6 + step / 10, 3, 0, 256)
    assert at(air, 292, "data_too_low") == 0


def test_ranks_in_data_are_ignored_where_most_are_far_from_the_dios(air):
    air.dio(0, 0, 128)
    for time in range(10, 200, 10):
        air.dio(time, 2, 0x0130)
        air.data(time + 1, 2, 0, 0x3001)
    assert at(air, 191, "dio_below_data") == at(air, 191, "rank_too_low") == 0


def odds(air, second, column="low_rank_odds"):
    """The odds of a lie, from the column."""
    least, most = 0.03, 100
    return least * math.exp(at(air, second, column) * math.log(most / least))


@pytest.mark.parametrize(("rank", "packets"), [(129, 2), (600, 3)], ids=["impossible", "sudden"])
def test_a_plain_lie_is_likely_within_a_few_packets(net, rank, packets):
    send(net, range(110, 110 + 10 * packets, 10), rank)
    assert odds(net, 110) > 0.07 and odds(net, 100 + 10 * packets) > 5


def test_a_fall_that_only_an_old_rank_of_the_parent_explains_counts(net):
    net.dio(60, 1, 300)
    net.dio(70, 1, 640)
    send(net, [300], 428)
    assert odds(net, 300) > 0.2 and at(net, 300, "data_too_low") == 0


def test_the_end_of_an_impossible_lie_is_seen_at_once(net):
    send(net, range(100, 200, 10), 129)
    send(net, [191])
    assert odds(net, 190) > 50 and at(net, 191, "low_rank_odds") == 0


def test_lies_in_a_burst_count_as_one(net):
    send(net, [60 + step / 20 for step in range(15)], 600)
    assert odds(net, 60) < 1


@pytest.mark.parametrize("unheard", [False, True])
def test_a_lie_from_the_start_takes_longer_where_a_dio_may_be_unheard(net, unheard):
    if unheard:
        lossy(net)
    net.dio(95, 4, 1200)
    send(net, range(100, 300, 10), dst=4)
    assert (odds(net, 150) > 1) != unheard and odds(net, 290) > 1


@pytest.mark.parametrize("stalled", [False, True])
def test_in_a_loop_low_claims_count_slowly_and_not_at_all_from_a_stalled_queue(net, stalled):
    net.dio(95, 1, 1200)
    for time in range(100, 160, 4):
        restless(net, time)
        send(net, [time + 1])
        if stalled:
            net.frames.append(net.frames[-2] | {"time": time + 3.5, "retry": 1})
    assert odds(net, 113) < 1 and (odds(net, 157) > 1) != stalled


@pytest.mark.parametrize("unheard", [False, True])
def test_in_a_loop_fitting_claims_clear_a_liar_and_more_slowly_if_frames_go_unheard(net, unheard):
    if unheard:
        lossy(net)
    send(net, range(100, 150, 10), 600)
    for time in range(150, 200, 4):
        restless(net, time)
        send(net, [time + 1])
    assert (odds(net, 163) > 1) == unheard and odds(net, 199) < 1


@pytest.mark.parametrize(
    ("rank", "column"), [(500, "low_rank_odds"), (TRUE + 300, "high_rank_odds")]
)
def test_one_dio_unlike_the_packets_on_both_sides_is_enough(net, rank, column):
    send(net, [299])
    net.dio(300, 2, rank)
    send(net, [301])
    assert 0.1 < odds(net, 300, column) < 1 < odds(net, 301, column)
