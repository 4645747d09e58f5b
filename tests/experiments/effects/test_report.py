import json
import shutil

import pytest

from rplab.errors import RplabError
from rplab.experiments.effects import chance
from rplab.experiments.effects.analysis import measure_effect
from rplab.experiments.effects.measures import Period
from rplab.experiments.effects.report import draw, report_run
from rplab.experiments.simulation import simulate
from rplab.progress import quiet
from rplab.simulations.engines import choose_engine
from rplab.simulations.plans import build_scenario

LINE = {"nodes": 5, "topology": "line", "duration": 450}


@pytest.mark.parametrize(
    ("attack", "sign"),
    [
        ("hf", "control"),
        ("vn", "control"),
        ("daof", "control"),
        ("lr", "captured"),
        ("bh", "swallowed"),
        ("sinkhole", "swallowed"),
        ("dr", "captured"),
        ("ir", "captured"),
        ("diof", "control"),
        ("udpf", "airtime"),
        ("sybil", "control"),
        ("clone", "control"),
        ("wormhole", "hops"),
        ("wp", "hops"),
        ("replay", "control"),
        ("daoi", "control"),
        ("dagi", "control"),
        ("jam", "retries"),
    ],
)
def test_each_attack_with_its_defaults_shows_its_effect(tmp_path, monkeypatch, attack, sign):
    monkeypatch.setattr(chance, "PLACEBOS", 2)
    run = simulate(attack=attack, duration=450, out=tmp_path)
    assert sign in measure_effect(run.folder).changed


def test_what_chance_does_on_lossy_links_is_no_effect(tmp_path):
    lossy = {"nodes": 9, "duration": 450, "radio": {"rx_success": 0.5}}
    large = 0
    for seed in range(3):
        flood = build_scenario(attack="hf", seed=seed, **lossy)
        harmless = chance.placebo(flood, Period.of(flood), 9)
        effect = measure_effect(simulate(harmless, tmp_path / str(seed)).folder)
        assert not effect.changed
        large += effect.values["large"].sum()
    assert large > 0


def test_chance_is_measured_also_if_the_attacker_has_no_dio_to_repeat(tmp_path, monkeypatch):
    monkeypatch.setattr(chance, "PLACEBOS", 3)
    settings = {
        "attackers": [{"attack": "hf", "node": 4, "start": 0, "stop": 6}],
        "radio": {"rx_success": 0.5},
    }
    run = simulate(settings, tmp_path, nodes=4, duration=60)
    period = Period.of(run.scenario)
    assert not chance._spread(run, period, True, quiet).any()
    assert chance.chance_spread(run, period, same_start=True, progress=quiet).any()


def test_the_page_and_summary_of_a_blackhole(tmp_path):
    run = simulate({"attackers": [{"attack": "bh", "node": 3}]}, tmp_path / "<b>run", **LINE)
    report = report_run(run.folder)
    summary = json.loads((run.folder / "effect.json").read_text())
    assert summary["had_effect"] is True
    # Of three honest senders, the two behind the blackhole are lost.
    ratio = summary["measures"]["delivery_ratio"]
    assert (ratio["benign"], ratio["attacked"]) == pytest.approx((1, 1 / 3), abs=0.03)
    assert summary["measures"]["captured"]["attacked"] == 2
    assert "Nodes 4, 5 delivered under half" in " ".join(report.findings)
    page = (run.folder / "report.html").read_text()
    assert page.count("<img") == 3
    assert "&lt;b&gt;run" in page
    assert "<b>" not in page


def test_a_blackhole_that_no_one_routes_through_had_no_effect(tmp_path):
    run = simulate({"attackers": [{"attack": "bh", "node": 5}]}, tmp_path, **LINE)
    verdict, cause, idle, *_ = draw(measure_effect(run.folder)).findings
    assert verdict.startswith("The attack had no effect")
    assert cause.startswith("No node routed through an attacker")
    assert idle.startswith("Attack bh was idle at node 5")


def test_sniffers_hide_nothing_from_the_comparison(tmp_path):
    whole = simulate(out=tmp_path / "a", attack="hf", **LINE)
    heard = simulate(out=tmp_path / "b", attack="hf", sniffers=[{"node": 1, "range": 1}], **LINE)
    assert heard.capture.stat().st_size < whole.capture.stat().st_size
    effect = measure_effect(heard.folder)
    assert effect.values.equals(measure_effect(whole.folder).values)
    assert "Attack hf went unheard at node" in " ".join(draw(effect).findings)


def test_a_run_without_records_draws_with_estimated_energy(tmp_path):
    run = simulate(out=tmp_path / "new", attack="bh", **LINE)
    (tmp_path / "old").mkdir()
    for name in ("capture.pcap", "scenario.json"):
        shutil.copy(run.folder / name, tmp_path / "old")
    old, new = (measure_effect(tmp_path / name) for name in ("old", "new"))
    assert (old.is_energy_recorded, new.is_energy_recorded) == (False, True)
    traffic = ["sent", "delivered", "control", "captured", "swallowed", "hops"]
    assert old.values["attacked"][traffic].equals(new.values["attacked"][traffic])
    assert "Shortest battery life (days)" not in list(draw(old).tables["effect-summary"]["Measure"])


def test_a_run_from_elsewhere_says_what_it_is_compared_with(tmp_path):
    ours = simulate(out=tmp_path / "ours", attack="vn", **LINE)
    foreign = shutil.copytree(
        ours.folder, tmp_path / "foreign", ignore=shutil.ignore_patterns("engine.json", "prov*")
    )
    [caveat] = measure_effect(foreign).caveats
    assert "comes from the embedded engine" in caveat
    benign = simulate(out=tmp_path / "benign", **LINE)
    given = measure_effect(foreign, baseline=benign.folder)
    assert "another seed or engine" in given.caveats[0]
    assert given.values["benign"].equals(measure_effect(ours.folder).values["benign"])
    assert not measure_effect(ours.folder, baseline=benign.folder).caveats
    other = simulate(out=tmp_path / "other", **LINE | {"nodes": 4})
    with pytest.raises(RplabError, match="differs from the run in its positions"):
        measure_effect(foreign, baseline=other.folder)
    with pytest.raises(RplabError, match="has attackers"):
        measure_effect(foreign, baseline=ours.folder)


def test_an_upgrade_matters_only_if_the_engine_now_makes_another_capture(tmp_path):
    run = simulate(out=tmp_path / "run", attack="hf", nodes=3, duration=90)
    record = json.loads((run.folder / "engine.json").read_text())
    (run.folder / "engine.json").write_text(json.dumps(record | {"fingerprint": "older"}))
    assert not measure_effect(run.folder).caveats
    scenario = json.loads((run.folder / "scenario.json").read_text())
    (run.folder / "scenario.json").write_text(json.dumps(scenario | {"seed": 2}))
    assert "The engine has changed" in measure_effect(run.folder).caveats[0]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("run/bh", "There is no folder run/bh."),
        ("runs", "Name one, such as runs/bh."),
        ("runs/bh/capture.pcap", "Name its run's folder, runs/bh."),
        ("site.pcap", "use 'rplab inspect'"),
    ],
)
def test_what_is_no_run_gets_advice(tmp_path, monkeypatch, cli, name, advice):
    monkeypatch.chdir(tmp_path)
    shutil.copy(simulate(out="runs/bh", nodes=2, duration=5).capture, "site.pcap")
    assert advice in cli("report", name).err


def test_a_benign_run_too_short_for_any_traffic_gets_a_page(tmp_path):
    report = report_run(simulate(out=tmp_path, nodes=2, duration=0.5).folder)
    assert report.findings[0].startswith("A benign run. 0 of 0 data packets")
    assert json.loads((tmp_path / "effect.json").read_text())["had_effect"] is None


def test_another_page_is_not_overwritten(tmp_path):
    run = simulate(out=tmp_path / "run", nodes=2, duration=5)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(RplabError, match="other files"):
        report_run(run.folder, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_downloaded_run_cant_have_its_own_csc_built(tmp_path, monkeypatch):
    run = simulate(out=tmp_path / "run", attack="hf", nodes=3, topology="line", duration=90)
    record = json.loads((run.folder / "engine.json").read_text())
    record["engine"] = {"name": "cooja", "csc": str(run.folder / "theirs.csc")}
    (run.folder / "engine.json").write_text(json.dumps(record))
    [caveat] = measure_effect(run.folder).caveats
    assert "you haven't run" in caveat
    assert "comes from the embedded engine" in caveat

    monkeypatch.delenv("CONTIKI_NG", raising=False)
    engine = choose_engine(**record["engine"])
    with pytest.raises(RplabError, match="CONTIKI_NG"):
        engine.run(run.scenario, tmp_path)
    [caveat] = measure_effect(run.folder).caveats
    assert "you haven't run" not in caveat
