"""The page of `detect --report`."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rplab
from rplab.data.samples import Samples
from rplab.detection import overview as module
from rplab.detection.alerts import Alert
from rplab.detection.chunks import Chunk
from rplab.detection.overview import Overview, Overviews
from rplab.detection.store import ModelFolder
from rplab.detection.verdicts import Verdicts
from rplab.experiments.loop.alert_page import MOST_ALERTS, MOST_FIGURES, MOST_FINDINGS, alert_page
from rplab.reporting import Figure, write_report
from rplab.simulations.runs import load_run


def test_the_page_has_the_suspect_and_its_evidence_and_keeps_names_as_text(cli, trained, runs):
    name = "<img src=x>$\\a$.pcap"
    shutil.copy(load_run(runs["hf-3"]).capture, name)
    printed = cli("detect", trained, name, "--report", "page", "--out", "page/windows.csv").out
    page = Path("page/report.html").read_text()
    (attacker,) = load_run(runs["hf-3"]).scenario.attackers
    assert str(Path("page/report.html")) in printed
    assert f"Hello flood by node {attacker.node}, from 12" in page
    assert "&lt;img src=x&gt;" in page and "<img src=x>" not in page
    assert {file.stem for file in Path("page/figures").iterdir()} == {
        "dodag",
        "timeline",
        "alert-1",
    }

    windows, verdicts = rplab.read_windows(name), pd.read_csv("page/windows.csv")
    (alert,) = rplab.detect(trained, name).alerts
    own = (windows.node == alert.node) & windows.time.between(alert.start, alert.end - 1)
    evidence = pd.read_csv("page/tables/evidence.csv")
    means = windows[own & (verdicts.malicious == 1)][evidence.Feature].mean()
    np.testing.assert_allclose(evidence["Its mean"], means, atol=1e-3)
    assert (evidence["Its mean"] > evidence["Benign median"]).all()
    assert "already holds" in cli("detect", trained, runs["none-1"], "--report", "page").err


def scored(model, time, node, names):
    rng = np.random.default_rng(len(time))
    x = rng.random((len(time), len(model.detector.features)))
    chunk, scores = Chunk(Samples.of(model.detector.features, x), time, node, names), x[:, 1]
    return chunk, Verdicts(scores, np.full(len(time), "a"), scores > 0.5)


def test_the_sums_are_those_of_the_rows_as_bins_grow_and_nodes_are_limited(
    table_model, monkeypatch
):
    monkeypatch.setattr(module, "MOST_NODES", 40)
    monkeypatch.setattr(module, "FIRST_NODES", 20)
    model, rng, rows = ModelFolder(table_model).load(), np.random.default_rng(0), []
    overview, names = Overview("run", model), [f"n{number}" for number in range(60)]
    for times in np.split(np.sort(rng.integers(5000, size=9000)), [1000, 1001, 4000]):
        chunk, verdicts = scored(model, times, rng.integers(60, size=len(times)), names)
        overview.add(chunk, verdicts)
        rows.append(pd.DataFrame({"time": times, "node": chunk.node, "fa": chunk.samples.x[:, 0]}))
    rows = pd.concat(rows).assign(bin=lambda rows: rows.time // 32)
    assert overview.bin_seconds == 32
    for part, means in zip(
        (rows.node == 3, rows.node != 3), overview.means("fa", "n3"), strict=True
    ):
        expected = rows[part].groupby("bin").fa.mean().reindex(range(len(means)))
        np.testing.assert_allclose(means, expected, rtol=1e-5)
    assert sum(np.isfinite(overview.means("fa", name)[0]).any() for name in names) == 40


@pytest.fixture
def crowded(table_model):
    """Overviews of a recording of 5,000 nodes, an alert for each, and one that names no node."""
    model, names = ModelFolder(table_model).load(), [f"<n{number}>" for number in range(5000)]
    first = Alert(1, "run", "", "unknown", 0, 9, 5, 6, 0.9, ("fa",), (2.0,), reason="it is noisy")
    alerts = [first, *(replace(first, id=n, node=name) for n, name in enumerate(names, 2))]
    gathered, rows = Overviews(), np.arange(len(names))
    gathered.add("run", *scored(model, rows, rows, names), model, [("raised", a) for a in alerts])
    gathered.finish()
    gathered.kept[0].parents = {name: names[n // 3] for n, name in enumerate(names[1:])}
    return gathered, alerts


def test_a_page_stays_small_and_shows_an_alert_without_a_node(crowded):
    gathered, alerts = crowded
    alerts[100] = replace(alerts[100], windows=99)
    page = alert_page("", alerts, gathered, [])
    assert "by <n99>" in page.findings[MOST_FINDINGS - 1]
    figures = [b for part in page.sections for b in part.blocks if isinstance(b, Figure)]
    assert (len(page.tables["alerts"]), len(figures)) == (MOST_ALERTS, 2 + MOST_FIGURES)
    assert "of 5,000 nodes are drawn" in figures[0].caption
    text = write_report(alert_page("", alerts[:1], gathered, []), Path()).read_text()
    assert "An unknown attack by no known sender, from 0 to 9 s: it is noisy." in text


def test_a_table_without_times_gets_a_page_that_says_so(table_model, table):
    page = rplab.detect(table_model, table("a"), report="page").report
    assert "There can be no alerts" in page.read_text()
