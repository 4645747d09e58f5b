"""The engine and the local launcher, with a stand-in for Cooja."""

import json
import os
import re
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rplab.contiki.engine import CoojaEngine
from rplab.contiki.installation import COOJA_JAR, EXAMPLE, find_installation
from rplab.errors import RplabError
from rplab.simulations.plans import build_scenario
from rplab.simulations.scenario import Scenario

WITH_CHILD = """
child = subprocess.Popen(["sleep", "60"])
pathlib.Path(os.environ["CONTIKI_NG"], "pids").write_text(f"{os.getpid()} {child.pid}")
start(); say(progress=7); time.sleep(60)
"""


def assert_ended(checkout):
    command = ["ps", "-o", "stat=", "-p", (checkout / "pids").read_text().replace(" ", ",")]
    for _ in range(100):
        states = subprocess.run(command, capture_output=True, text=True).stdout.split()
        if all(state.startswith("Z") for state in states):
            return
        time.sleep(0.05)
    pytest.fail(f"still running: {states}")


def test_a_run(fake_cooja, checkout, scenario, out, tmp_path):
    fake_cooja("print(json.dumps(sys.argv[1:])); start(); dio(); say(progress=30); finish()")
    seen = []
    provenance = CoojaEngine().run(scenario, out, lambda _, done, __: seen.append(done))
    assert seen == [0, 30, 60]
    written = {file.name for file in out.iterdir()}
    assert written == {"capture.pcap", "senders.txt", "channels.bin", "motes.log", "cooja.log"}
    assert (provenance["acts"], provenance["usage"]) == ([5], [{"frames": 1}])
    assert provenance["sources"] == ["gateway.c", "root.c", "sensor.c"]
    assert CoojaEngine().as_run(scenario, provenance).to_json() == scenario.to_json()
    *options, csc = json.loads((out / "cooja.log").read_text())
    assert options == ["--no-gui", f"--contiki={checkout}", f"--logdir={Path(csc).parent}"]
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (
            "> build\nnode.c:3:1: error: unknown type name 'itn'\n"
            "\x1b[1;91mERROR [main] [A.java:1] - Failed to load simulation: Compilation failed\n"
            "ERROR [main] [Cooja.java:2] - TEST a.csc FAILED",
            "node.c:3:1: error: unknown type name 'itn'; Failed to load simulation: Compilation "
            "failed (its",
        ),
        (
            "Error: LinkageError occurred\n\tjava.lang.ClassFormatError: cut\n\tat x",
            "Error: LinkageError occurred; java.lang.ClassFormatError: cut (its",
        ),
        ("Unknown option: '--no-gui'", "Unknown option: '--no-gui'"),
        ("", "it printed nothing"),
    ],
)
def test_a_failure_gives_coojas_cause(fake_cooja, scenario, out, output, cause):
    fake_cooja(f"print({output!r}); sys.exit(3)")
    with pytest.raises(RplabError) as error:
        CoojaEngine().run(scenario, out)
    assert f"Cooja failed with status 3: {cause}" in str(error.value)
    log = Path(re.search(r"log is in (.*)\)", str(error.value))[1])
    assert output.rpartition("\n")[2] in log.read_text()
    assert list(out.iterdir()) == []


@pytest.mark.parametrize(
    ("cause", "message"),
    [
        ("UnsupportedClassVersionError: A (class file version 65.65)", "wrong Java: put Java 21 "),
        ("NoSuchMethodError: 'java.lang.foreign.Arena.x()'", "wrong Java: put Java 21 "),
        ("OutOfMemoryError: Java heap space", "Cooja failed: "),
    ],
)
def test_a_cooja_that_outlives_its_main_thread_is_ended_with_the_cause(
    fake_cooja, checkout, scenario, out, monkeypatch, cause, message
):
    monkeypatch.setattr("rplab.contiki.watch.LAST_WORDS_SECONDS", 0)
    (checkout / COOJA_JAR).parent.mkdir(parents=True)
    with zipfile.ZipFile(checkout / COOJA_JAR, "w") as jar:
        jar.writestr("org/contikios/cooja/Main.class", bytes.fromhex("cafebabe ffff 0041"))
    output = f'Exception in thread "main" java.lang.{cause}\n\tat x'
    fake_cooja(f"print({output!r}, flush=True); time.sleep(60); start(); dio(); finish()")
    with pytest.raises(RplabError, match=message) as error:
        CoojaEngine().run(scenario, out)
    assert cause in str(error.value)


def test_a_run_may_outlive_another_thread(fake_cooja, scenario, out):
    fake_cooja("""print('Exception in thread "AWT-EventQueue-0" x'); start(); dio(); finish()""")
    assert CoojaEngine().run(scenario, out)["acts"] == [5]


def test_a_clean_exit_before_the_end_is_a_failure(fake_cooja, scenario, out):
    fake_cooja("start(); (work / 'capture.pcap').write_text('half')")
    with pytest.raises(RplabError, match="stopped early"):
        CoojaEngine().run(scenario, out)
    assert list(out.iterdir()) == []


def test_the_time_limit_ends_every_process(fake_cooja, checkout, scenario, out):
    fake_cooja(WITH_CHILD)
    with pytest.raises(RplabError, match="time limit of 2 s, having simulated 7 s"):
        CoojaEngine(time_limit=2).run(scenario, out)
    assert_ended(checkout)


def test_an_interrupt_ends_every_process(fake_cooja, checkout, scenario, out, tmp_path):
    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    fake_cooja(WITH_CHILD)
    with pytest.raises(KeyboardInterrupt):
        CoojaEngine().run(scenario, out, interrupt)
    assert_ended(checkout)
    assert list((tmp_path / "temporary").iterdir()) == []


def test_parallel_runs_build_in_turn_and_simulate_together(fake_cooja, scenario, tmp_path):
    fake_cooja("""
checkout = pathlib.Path(os.environ["CONTIKI_NG"])
(checkout / "building").mkdir(); time.sleep(0.1); (checkout / "building").rmdir()
start(); dio(); (checkout / f"running{os.getpid()}").touch()
while len(list(checkout.glob("running*"))) < 2: time.sleep(0.01)
finish()
""")

    def run(name):
        (tmp_path / name).mkdir()
        return CoojaEngine(time_limit=20).run(scenario, tmp_path / name)["cooja"]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, "ab")) == ["4.9", "4.9"]


@pytest.mark.parametrize(
    "setting",
    [
        {"stack": "rpl-classic"},
        {"mac": "tsch"},
        {"objective": "of0"},
        {"trickle": {"doublings": 4}},
        {"traffic": {"echo": False}},
    ],
)
def test_other_firmware_needs_a_csc(fake_cooja, checkout, setting):
    fake_cooja("")
    scenario = build_scenario(nodes=4, attack="none", **setting)
    with pytest.raises(RplabError, match=f"{next(iter(setting))}[.a-z]*: give --csc"):
        CoojaEngine().check(scenario)
    CoojaEngine(csc=checkout / EXAMPLE).check(scenario)


@pytest.mark.parametrize(
    ("reports", "message"),
    [
        ("start('rpl-classic')", "stack is rpl-classic, and the scenario's rpl-lite"),
        ("start(None)", "neither RPL Lite nor RPL Classic"),
        ("start(mac='tsch')", "mac is tsch, and the scenario's csma"),
        ("start(); start('rpl-classic')", "a scenario has one stack"),
        ("start(); dio(3)", "node 3 started the DODAG"),
        ("start(); dio(objective=0)", "objective is of0"),
        ("start(); dio(doublings=3)", "trickle.doublings is 3, and the scenario's 8"),
        ("start(); say(secured=True)", "link-layer security"),
        ("start()", "no DIO was sent in 60 s"),
    ],
)
def test_firmware_that_doesnt_fit(fake_cooja, checkout, scenario, out, reports, message):
    fake_cooja(f"{reports}; finish()")
    stated = Scenario.parse(json.loads(scenario.to_json()), "scenario")
    with pytest.raises(RplabError, match=message):
        CoojaEngine(csc=checkout / EXAMPLE).run(stated, out)


def tsch_firmware(fake_cooja, slotframes):
    schedule = f"dict(slotframes={slotframes}, slot=10000, channels=[20, 25])"
    fake_cooja(f"start(mac='tsch'); say(tsch={schedule}); dio(); finish()")


def test_a_tsch_firmwares_schedule_is_adopted_unless_another_is_stated(fake_cooja, checkout, out):
    tsch_firmware(fake_cooja, [397, 17, 31])
    engine, scenario = CoojaEngine(csc=checkout / EXAMPLE), build_scenario(nodes=4, attack="beacon")
    as_run = engine.as_run(scenario, engine.run(scenario, out))
    assert (as_run.mac, as_run.tsch.schedule, as_run.tsch.channels) == (
        "tsch",
        "orchestra",
        (20, 25),
    )
    with pytest.raises(RplabError, match="schedule is orchestra, and the scenario's minimal"):
        engine.run(build_scenario(nodes=4, mac="tsch", tsch={"schedule": "minimal"}), out)


def test_an_unknown_schedule_allows_only_what_needs_no_cell(fake_cooja, checkout, out):
    tsch_firmware(fake_cooja, [101])
    engine = CoojaEngine(csc=checkout / EXAMPLE)
    assert "tsch" not in engine.run(build_scenario(nodes=4, attack="bh"), out)["firmware"]
    with pytest.raises(RplabError, match=r"\[101\] .* action inject of attack hf .* your firmware"):
        engine.run(build_scenario(nodes=4, attack="hf"), out)


def test_tschs_own_attacks_are_refused_on_csma_firmware(fake_cooja, checkout, out):
    fake_cooja("start(); dio(); finish()")
    with pytest.raises(RplabError, match="attack celljam needs TSCH"):
        CoojaEngine(csc=checkout / EXAMPLE).run(build_scenario(nodes=4, attack="celljam"), out)


@pytest.mark.parametrize("traffic", [{"intervals": {2: 5}}, {"spread": 2}, {"peer_share": 0.1}])
def test_only_the_stock_firmwares_traffic_can_be_shaped(fake_cooja, checkout, traffic):
    fake_cooja("")
    scenario = build_scenario(nodes=4, traffic=traffic)
    CoojaEngine().check(scenario)
    with pytest.raises(RplabError, match=f"traffic.{next(iter(traffic))} can't be set"):
        CoojaEngine(csc=checkout / EXAMPLE).check(scenario)


def test_attacks_take_turns_at_a_variable(fake_cooja, checkout):
    def check(second_start):
        common = {"node": 3, "firmware": {"at_start": {"rank": 1}}}
        attackers = [
            common | {"attack": "a", "start": second_start, "stop": 50},
            common | {"attack": "b", "start": 10, "stop": 30},
        ]
        CoojaEngine(csc=checkout / EXAMPLE).check(build_scenario(nodes=4, attackers=attackers))

    fake_cooja("")
    check(30)
    with pytest.raises(RplabError, match="two attacks of node 3 set rank at the same time"):
        check(29)


def in_firmware(**firmware):
    attacker = {"attack": "theirs", "node": 3, "start": 10, "firmware": firmware}
    return build_scenario(nodes=4, duration=60, attackers=[attacker])


@pytest.mark.parametrize(
    ("value", "size", "message"),
    [
        (1, None, "node 3 has no variable rate to set"),
        (1, 40, "rate has 40 bytes, so it isn't an integer"),
        (256, 1, "rate has 8 bits, too few for 256"),
        (-32769, 2, "rate has 16 bits, too few for -32769"),
    ],
)
@pytest.mark.parametrize("when", ["at_start", "at_stop"])
def test_a_variable_that_cant_be_set(fake_cooja, checkout, out, when, value, size, message):
    fake_cooja(f"start(); say(variables=dict(entry=0, sizes=dict(rate={size}))); dio(); finish()")
    with pytest.raises(RplabError, match=message):
        CoojaEngine(csc=checkout / EXAMPLE).run(in_firmware(**{when: {"rate": value}}), out)
    assert list(out.iterdir()) == []


def test_an_attack_in_the_firmware_needs_a_csc_but_no_csma(fake_cooja, checkout, out):
    fake_cooja("""
start(mac="tsch"); say(variables=dict(entry=0, sizes=dict(low=1, high=1))); dio()
for name in ("capture.pcap", "motes.log", "senders.txt", "channels.bin"): (work / name).touch()
say(finished={"acts": {}, "usage": []})
""")
    scenario = in_firmware(at_start={"low": -128, "high": 255})
    with pytest.raises(RplabError, match="needs --csc"):
        CoojaEngine().check(scenario)
    assert CoojaEngine(csc=checkout / EXAMPLE).run(scenario, out)["acts"] == [None]


def test_a_false_rank_is_not_run_under_another_root_rank(fake_cooja, checkout, out):
    fake_cooja("start(); dio(objective=0); finish()")
    scenario = build_scenario(attack="dr", nodes=4, duration=60)  # claims 129; OF0's root has 256
    with pytest.raises(RplabError, match="set objective in the scenario"):
        CoojaEngine(csc=checkout / EXAMPLE).run(scenario, out)


def test_open_settings_follow_the_users_firmware(fake_cooja, checkout, scenario, out):
    fake_cooja("start('rpl-classic'); dio(objective=0, doublings=3, redundancy=10); finish()")
    with pytest.raises(RplabError, match="rpl-udp example was changed"):
        CoojaEngine().run(scenario, out)
    ran = CoojaEngine().as_run(scenario, CoojaEngine(csc=checkout / EXAMPLE).run(scenario, out))
    assert (ran.stack, ran.objective) == ("rpl-classic", "of0")
    assert ran.trickle.model_dump() == {"interval_min": 12, "doublings": 3, "redundancy": None}


def test_the_default_command_runs_the_checkouts_jar(checkout):
    with pytest.raises(RplabError, match=r"cooja\.jar: build Cooja"):
        find_installation()
    (checkout / COOJA_JAR).parent.mkdir(parents=True)
    (checkout / COOJA_JAR).touch()
    command = find_installation().command
    assert (command[0], *command[-2:]) == ("java", "-jar", str(checkout / COOJA_JAR))


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("CONTIKI_NG", "", "CONTIKI_NG is not set"),
        ("CONTIKI_NG", sys.executable, "not a folder"),
        ("CONTIKI_NG", str(Path(__file__).parent), "has no examples/rpl-udp"),
        ("RPLAB_COOJA_COMMAND", "java 'open", "can't be split"),
        ("RPLAB_COOJA_COMMAND", "no-such-java -jar x", "no program 'no-such-java'"),
    ],
)
def test_missing_installation(fake_cooja, monkeypatch, scenario, variable, value, message):
    fake_cooja("")
    monkeypatch.setenv(variable, value)
    with pytest.raises(RplabError, match=message):
        CoojaEngine().check(scenario)


def test_fingerprint_follows_sources_but_not_builds(fake_cooja, checkout):
    fake_cooja("")
    folder = (checkout / EXAMPLE).parent
    before = CoojaEngine().fingerprint()
    (folder / "root.o").write_bytes(os.urandom(4))
    assert CoojaEngine().fingerprint() == before
    (folder / "project-conf.h").write_text("#define CHANGED")
    assert CoojaEngine().fingerprint() != before
