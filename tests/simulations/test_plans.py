import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.simulations.plans import build_scenario
from rplab.simulations.scenario import Scenario
from rplab.simulations.topology import depths, links

TOML = """
seed = 4
duration = 600
stack = "rpl-classic"

[topology]
kind = "line"
nodes = 6

[radio]
rx_success = 0.8

[[attackers]]
attack = "HF"
rate = 2
depth = 3
start = 100
stop = 250
on = 40
off = 20

[[events]]
kind = "reboot"
time = 50
"""


@pytest.fixture
def plan(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text(TOML)
    return path


def times(scenario):
    return [(attacker.start, attacker.stop) for attacker in scenario.attackers]


def test_a_file_resolves_to_one_attacker_entry_per_burst(plan):
    scenario = build_scenario(plan)
    assert scenario.positions == tuple((30.0 * i, 0.0) for i in range(6))
    assert times(scenario) == [(100, 140), (160, 200), (220, 250)]
    assert {(a.attack, a.node, a.parameters["rate"]) for a in scenario.attackers} == {("hf", 4, 2)}
    assert 2 <= scenario.events[0].node <= 6


def test_a_file_saved_on_windows_reads_the_same(plan):
    clean = build_scenario(plan)
    plan.write_bytes(b"\xef\xbb\xbf" + TOML.replace("\n", "\r\n").encode())
    assert build_scenario(plan) == clean


def test_choices_may_be_written_in_any_case():
    scenario = build_scenario({"stack": "RPL-Classic", "objective": "OF0", "topology": " Line"})
    assert scenario == build_scenario(stack="rpl-classic", objective="of0", topology="line")


def test_options_override_the_file_and_tables_merge(plan):
    scenario = build_scenario(plan, nodes=8, seed=9, duration=None, radio={"tx_range": 40})
    assert (scenario.nodes, scenario.seed, scenario.duration) == (8, 9, 600)
    assert (scenario.radio.tx_range, scenario.radio.rx_success) == (40, 0.8)
    assert scenario.positions[-1] == (210, 0)


def test_a_tsch_scenario_can_be_repeated_under_csma():
    slotted = build_scenario(mac="tsch", tsch={"schedule": "minimal"})
    assert build_scenario(slotted, mac="csma") == build_scenario(traffic={"interval": 60})


def test_another_attack_keeps_the_place_and_schedule_but_not_the_parameters(plan):
    resolved = build_scenario(plan)
    for source in (plan, resolved):
        scenario = build_scenario(source, attack="vn")
        assert times(scenario) == times(resolved)
        assert {(a.node, a.parameters["rate"]) for a in scenario.attackers} == {(4, 0.1)}
    assert build_scenario(plan, attack="hf") == resolved
    assert build_scenario(plan, attack="none") == resolved.benign()


def test_a_file_may_use_the_command_lines_words():
    words = {"attack": "hf, bh", "nodes": 12, "topology": "random"}
    scenario = build_scenario(words)
    assert scenario == build_scenario(**words)
    assert scenario.attack == "bh+hf"
    assert scenario == build_scenario(attack="hf+bh", topology={"kind": "random", "nodes": 12})
    assert len({attacker.node for attacker in scenario.attackers}) == 2


@pytest.mark.parametrize(
    ("stated", "expected"),
    [({}, (300, 600)), ({"start": 700}, (700, 900)), ({"stop": 100}, (0, 100))],
)
def test_default_times(stated, expected):
    assert times(build_scenario({"attackers": [{"attack": "hf"} | stated]})) == [expected]


def test_only_stated_settings_count_as_set():
    assert "stack" not in build_scenario(build_scenario(seed=2)).model_fields_set
    assert "stack" in build_scenario(stack="rpl-lite").model_fields_set
    again = build_scenario(build_scenario(trickle={"doublings": 3}))
    assert again.trickle.model_fields_set == {"doublings"}


@given(
    seed=st.integers(0, 2**32),
    nodes=st.integers(4, 40),
    topology=st.sampled_from(["grid", "random", "line"]),
    attack=st.sampled_from(["none", "dr", "sinkhole,lr", "daof"]),
)
def test_scenario_json_resolves_to_itself(seed, nodes, topology, attack):
    scenario = build_scenario(seed=seed, nodes=nodes, topology=topology, attack=attack)
    stored = json.loads(scenario.to_json())
    assert Scenario.parse(stored, "stored") == build_scenario(stored) == scenario
    assert len(depths(links(scenario.positions, 50))) == nodes


@given(st.lists(st.tuples(st.floats(-200, 200), st.floats(-200, 200)), max_size=30))
def test_links_match_brute_force(positions):
    found = {(a, b) for a, near in links(positions, 50).items() for b in near}
    pairs = [(a, b) for a in range(len(positions)) for b in range(len(positions)) if a != b]
    distances = {(a + 1, b + 1): math.dist(positions[a], positions[b]) for a, b in pairs}
    assert {pair for pair, distance in distances.items() if distance < 49.999} <= found
    assert all(distances[pair] <= 50 for pair in found)


@pytest.mark.parametrize("seed", range(5))
def test_attackers_are_placed_where_they_matter(seed):
    def node(attack, **settings):
        return build_scenario(settings, attack=attack, seed=seed).attackers[0].node

    # Node 3 alone leads to nodes 4 and 5; node 2 is a leaf.
    positions = [(0, 0), (-40, 0), (40, 0), (80, 0), (80, 20)]
    assert node("bh", positions=positions) == 3
    assert node("dr", positions=positions) in (4, 5)
    # RPL Lite never reaches the far end of a long line.
    assert 8 <= node("daof", topology="line", nodes=40) <= 10
    assert node("daof", topology="line", nodes=40, stack="rpl-classic") > 25


def attacker(**settings):
    return {"attackers": [{"attack": "hf"} | settings]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"attack": "warp"}, "Unknown attack 'warp'"),
        ({"duraton": 5}, "did you mean 'duration'"),
        ({"radio": {"rx_sucess": 1}}, "'radio.rx_sucess'; did you mean 'rx_success'"),
        ({"radio": {"rx_success": 60}}, "radio.rx_success: input should be less than or equal"),
        ({"duration": float("nan")}, "duration"),
        ({"format": 2, "mobility": True}, "upgrade rplab"),
        ({"nodes": 1}, "topology.nodes"),
        ({"topology": "ring"}, "'grid', 'random' or 'line'"),
        ({"nodes": 3, "positions": [(0, 0), (1, 1)]}, "topology or positions"),
        ({"positions": [(0, 0), (30, 0), (200, 0)]}, "node 3 can't reach the root"),
        ({"topology": {"kind": "random", "spacing": 5000}}, "too sparse"),
        (attacker(speed=1), "unknown setting 'speed'; there are: rate"),
        (attacker(on=True, off=5), "on must be a number, not true"),
        (attacker(rate=0), "attack hf: rate"),
        (attacker(node=26), "no node 26"),
        (attacker(node=1), "root"),
        (attacker(node=3, depth=2), "excludes depth"),
        (attacker(depth=9), "deepest is at depth 4"),
        (attacker(count=25), "no node is left"),
        (attacker(start=900), "the run ends at 900"),
        (attacker(start=50, stop=20), "must come after start"),
        (attacker(on=5), "both on and off"),
        (attacker(attack="dr", rank=200, decrease=5), "not both"),
        (attacker(attack="x", actions=[], strat=5), "unknown setting 'strat'"),
        ({"events": [{"kind": "reboot", "time": 901}]}, "the run ends at 900"),
        ({"events": [{"kind": "global_repair", "time": 9, "node": 2}]}, "only the root"),
        ({"sniffers": [{"position": (900, 900)}]}, "hears no node"),
    ],
)
def test_bad_settings_get_one_line_that_names_the_cause(settings, message):
    with pytest.raises(RplabError, match=message) as error:
        build_scenario(settings)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.toml", None, "No such file"),
        ("a.toml", b"# nothing\n", "is empty"),
        ("a.toml", b"seed = ", "isn't valid TOML"),
        ("a.toml", "seed = 1".encode("utf-16"), "save it as UTF-8"),
        ("a.json", b"[1]", "table of settings"),
        pytest.param("a.json", b"[" * 100_000, "isn't valid JSON", id="deep"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RplabError, match=message):
        build_scenario(tmp_path / name)
