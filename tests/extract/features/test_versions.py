import pytest


def start(air, version=240):
    for node in range(3):
        air.dio(node, node, 128 * (node + 1), version)


def test_a_repair_by_the_root_accuses_nobody(air):
    start(air)
    for step in range(1, 6):
        for node in range(3):
            air.dio(20 * step + node, node, 128 * (node + 1), 240 + step)
    assert not air.windows().select(["version_streak", "version_leads"]).features.any()


@pytest.mark.parametrize("versions", [(240, 241, 242), (255, 0, 1), (127, 0, 1)])
def test_the_first_to_announce_is_accused_and_its_followers_are_not(air, versions):
    old, forged, answer = versions
    start(air, old)
    air.dio(100, 2, 384, forged)
    air.dio(102, 1, 256, forged)
    air.dio(104, 0, 128, answer)
    air.dio(106, 1, 256, answer)
    assert air.of(2, "version_ongoing") == {2: 0, 100: 0.25}
    assert air.of(2, "version_copied")[100] == 0.5
    assert not any(air.of(1, "version_streak").values())
    assert not any(air.of(0, "version_streak").values())


def test_a_straggler_and_a_late_joiner_lead_nothing(air):
    start(air)
    air.dio(10, 0, 128, 241)
    air.dio(500, 2, 384, 240)
    air.dio(600, 3, 256, 241)
    assert not air.windows().select(["version_streak"]).features.any()


def test_each_dodag_has_its_own_versions(air):
    start(air)
    air.dio(10, 4, 256, version=7, dodag=1)
    assert air.of(4, "version_streak") == {10: 0}


def test_a_deaf_sniffer_may_have_missed_the_roots_repair(air):
    start(air)
    for step in range(20):
        air.data(5 + step, 2, 1, 384)
    air.frames = [frame for frame in air.frames if "sender_rank" not in frame]
    air.dio(50, 1, 270, 241)
    air.dio(60, 2, 384, 242)
    assert air.of(1, "version_ongoing")[50] == 0
    assert air.of(2, "version_ongoing")[60] > 0


def test_a_second_forger_shows_by_never_registering_in_the_version(air):
    start(air)
    air.dio(20, 0, 128, 241)
    air.dao(22, 1, 0, number=1)
    air.dio(25, 1, 256, 241)
    air.dio(26, 2, 384, 241)
    air.frames = [frame | {"mode": 1} for frame in air.frames]
    assert air.of(1, "version_ongoing")[25] == 0
    assert air.of(2, "version_ongoing")[26] > 0


def test_out_of_the_roots_range_its_repair_is_soon_forgiven_but_a_steady_forger_is_not(air):
    air.dio(1, 1, 256)
    air.dio(100, 1, 256, 241)
    air.dao(103, 1, 0, number=1)
    for time in (110, 130, 160, 230):
        air.dio(time, 1, 256, 241)
    for time in range(102, 200, 2):
        air.dio(time, 2, 384, 242)
    air.dio(2, 2, 384)
    ongoing = air.of(1, "version_ongoing")
    assert ongoing[160] == ongoing[230] == 0
    assert air.of(2, "version_ongoing")[198] == 1
