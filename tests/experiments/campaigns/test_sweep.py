import tomllib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.experiments.campaigns.sources import plan_campaign
from rplab.simulations.attacks import ATTACKS, csma_attacks


def plan(text):
    return {run.name: run for run in plan_campaign(tomllib.loads(text)).runs}


def test_a_sweep_is_a_product_in_which_parameters_apply_to_their_own_attack():
    runs = plan("""
        seeds = [3, 8]
        duration = 300
        attacker.start = 50
        [sweep]
        attack = ["none", "hf", "dr"]
        nodes = [6, 9]
        "radio.rx_success" = [0.8]
        hf.rate = [0.5, 2]
        dr = [{ rank = 140 }, { decrease = 200 }, { decrease = 300 }]
    """)
    assert Counter(run.attack for run in runs.values()) == {"none": 4, "hf": 8, "dr": 12}
    flood = runs["hf-nodes9-rx_success0.8-rate2-s8"].scenario
    assert (flood.nodes, flood.radio.rx_success, flood.seed, flood.duration) == (9, 0.8, 8, 300)
    assert [(a.start, a.parameters) for a in flood.attackers] == [(50, {"rate": 2})]
    assert flood.benign() == runs["none-nodes9-rx_success0.8-s8"].scenario
    [liar] = runs["dr-nodes6-rx_success0.8-dr2-s3"].scenario.attackers
    assert liar.parameters["decrease"] == 200


def test_settings_of_tsch_apply_to_its_own_runs_when_the_mac_is_swept():
    runs = plan('tsch.schedule = "minimal"\nsweep.mac = ["csma", "tsch"]')
    assert runs["csma-s1"].scenario.tsch is None
    assert runs["tsch-s1"].scenario.tsch.schedule == "minimal"
    with pytest.raises(RplabError, match="needs mac"):
        plan('tsch.schedule = "minimal"\nmac = "csma"')


def test_groups_inherit_and_override():
    runs = plan("""
        sweep.nodes = [4, 5]
        topology = "line"
        [[group]]
        attack = "hf+vn"
        [[group]]
        name = "big"
        nodes = 7
        seeds = 2
        attackers = [{ attack = "bh", node = 2 }]
        bh.drop = 0.5
    """)
    assert list(runs) == ["hf+vn-nodes4-s1", "hf+vn-nodes5-s1", "big-s1", "big-s2"]
    big = runs["big-s2"].scenario
    assert big.positions[-1] == (180, 0)
    assert big.attackers[0].parameters == {"drop": 0.5}


def test_a_groups_setting_beats_a_table_that_the_campaign_varies():
    [run] = plan("""
        vary.traffic = [{ interval = 5, echo = false }]
        sweep.radio = [{ rx_success = 0.5 }]
        [[group]]
        traffic.interval = 30
        vary.radio.rx_success = [0.9]
    """).values()
    traffic = run.scenario.traffic
    assert (traffic.interval, traffic.echo, run.scenario.radio.rx_success) == (30, False, 0.9)
    assert (run.settings["traffic.interval"], run.settings["radio.rx_success"]) == (30, 0.9)


def test_listed_attackers_get_their_own_attacks_settings_and_no_others():
    runs = plan("""
        sweep = { hf.rate = [5], dr.rank = [200, 300], attacker.start = [7] }
        [[group]]
        attackers = [{ attack = "HF" }]
        [[group]]
        name = "benign"
    """)
    assert list(runs) == ["rate5-start7-s1", "benign-s1"]
    run = runs["rate5-start7-s1"]
    assert (run.attack, run.scenario.attackers[0].parameters) == ("hf", {"rate": 5})


def test_an_attack_named_like_a_setting_hides_no_setting():
    ATTACKS.register("topology", ATTACKS["hf"])
    assert plan('attack = "topology"\nnodes = 4')["topology-s1"].scenario.nodes == 4


@given(st.lists(st.integers(2, 9), min_size=1, max_size=5), st.integers(1, 3))
def test_varied_values_are_dealt_evenly_and_more_runs_change_no_earlier_one(deck, rounds):
    count = len(deck) * rounds
    runs = plan(f"runs = {count}\nvary.nodes = {deck}")
    assert Counter(run.scenario.nodes for run in runs.values()) == Counter(deck * rounds)
    more = plan(f"runs = {count + 1}\nvary.nodes = {deck}")
    assert all(more[name] == run for name, run in runs.items())


def test_runs_that_share_a_seed_share_their_varied_network():
    runs = plan('seeds = 4\nsweep.attack = ["none", "hf"]\nvary.nodes = [4, 5, 6, 7]')
    for seed in range(1, 5):
        assert runs[f"hf-s{seed}"].scenario.benign() == runs[f"none-s{seed}"].scenario


def test_a_name_cannot_leave_the_folder():
    assert list(plan('name = "../../up/=x"')) == ["_.._up_x-s1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('sweep.attack = ["hf", "teleport"]', "Unknown attack 'teleport'"),
        ('attack = ["hf", "dr"]', r"under \[sweep\]"),
        ('attack = "hf"\nsweep.hf.rat = [1]', "did you mean 'rate'"),
        ("sweep.node = [4]", "did you mean 'nodes'"),
        ("sweep.duraton = [1]", "did you mean 'duration'"),
        ("sweep.hf.rate = [1]", "no attack is"),
        ("sweep.nodes = []", "no values"),
        ("sweep.nodes = [5, 5]", "two runs would be named"),
        ("sweep.seed = [1, 2]", "seeds ="),
        ("sweep.nodes = [5]\nvary.nodes = [6]", "both swept and varied"),
        ("seeds = 2\nruns = 2", "not both"),
        ("seeds = 0", "seeds: input should be greater"),
        ('seeds = [1, "a"]', r"seeds\[1\]: input should be a valid integer"),
        ("format = 2", "upgrade rplab"),
        ("nodes = [4, 5]", r"goes under \[sweep\]"),
        ("sweeps.nodes = [4]", "did you mean 'sweep'"),
        ("sweep.rx_success = [0.5]", "did you mean 'radio.rx_success'"),
        ('attack = "hf"\nstart = 3', "did you mean 'attacker.start'"),
        ('attack = "hf"\nattacker.strat = 3', "did you mean 'start'"),
        ('[group]\nattack = "hf"', "double brackets"),
        ('seeds = 60000\nsweep.attack = ["none", "hf"]', "over 100,000 runs"),
        ("radio = 3\nsweep.radio.tx_range = [5]", "must be a table"),
        ('attack = "hf"\nhf = 3', "hf must be a table"),
        ("seeds = 100000\nsweep.nodes = [5, 6]", "over 100,000 runs"),
        ("a.b.c.d.e.f.g.h.i = 1", "nested too deeply"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(RplabError, match=cause):
        plan(text)


def test_the_default_campaign_is_varied_and_repeats_no_network():
    runs = plan_campaign().runs
    assert len({run.scenario.seed for run in runs}) == len(runs)
    for attack in ("none", *csma_attacks()):
        scenarios = [run.scenario for run in runs if run.attack == attack]
        assert len(scenarios) >= 12
        assert {scenario.stack for scenario in scenarios} == {"rpl-lite", "rpl-classic"}
        assert {scenario.traffic.interval for scenario in scenarios} >= {10, 60}
        assert {scenario.radio.rx_success for scenario in scenarios} >= {0.6, 1}
    for attack in ("none", *ATTACKS):
        slotted = [run.scenario for run in runs if run.attack == attack and run.scenario.tsch]
        assert {scenario.tsch.schedule for scenario in slotted} == {"minimal", "orchestra"}
    events = {event.kind for run in runs if run.attack == "none" for event in run.scenario.events}
    assert events == {"global_repair", "reboot", "late_join"}
