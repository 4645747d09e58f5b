import gzip
import io
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest

import rplab
from rplab.data.loading import load_data
from rplab.detection import chunks as sources
from rplab.detection.live import ReloadingModel
from rplab.detection.store import ModelFolder
from rplab.errors import RplabError
from rplab.experiments.loop.detection import detect
from rplab.experiments.loop.training import train
from rplab.experiments.loop.updating import update
from rplab.extract.captures import blocks
from rplab.extract.flows.features import ALIGNED
from rplab.extract.windows import read_windows
from rplab.learn.detectors import DETECTORS
from rplab.simulations.runs import load_run
from rplab.tables import write_table
from tests.flowfiles import write_unsw


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(blocks, "IDLE_SECONDS", 0.02)


def capture_of(run):
    capture = load_run(run).capture
    return (
        gzip.decompress(capture.read_bytes()) if capture.suffix == ".gz" else capture.read_bytes()
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_rows(path):
    return Path(path).exists() and Path(path).read_text().count("\n") > 100


def test_windows_and_alerts_match_the_scenario(cli, trained, runs):
    words = ("--out", "out.csv", "--alerts", "alerts.csv", "--alerts", "alerts.jsonl")
    printed = cli("detect", trained, runs["hf-3"], *words).out
    rows, truth = pd.read_csv("out.csv"), read_windows(runs["hf-3"]).to_frame()
    assert list(rows) == ["time", "node", "score", "malicious", "attack", "model_version"]
    assert rows[["time", "node"]].equals(truth[["time", "node"]].astype(rows.dtypes[:2]))
    assert (rows.malicious != truth.label).sum() < 0.1 * truth.label.sum()
    assert (rows.malicious == (rows.score >= 0.5)).all()

    ((attacker, (burst,)),) = load_run(runs["hf-3"]).active_intervals().items()
    (alert,) = pd.read_csv("alerts.csv").itertuples()
    assert (alert.node, alert.attack, "dis" in alert.features) == (attacker, "hf", True)
    assert (alert.start, alert.end) == pytest.approx((burst.start, burst.stop), abs=10)
    raised, ended = map(json.loads, Path("alerts.jsonl").read_text().splitlines())
    assert (raised["event"], ended["event"], ended["end"]) == ("raised", "ended", alert.end)
    assert attacker in printed


def test_json_lines_on_standard_output_are_all_that_is_there(cli, trained, runs):
    printed = cli("detect", trained, runs["hf-3"], "--out", "out.csv", "--alerts", "-").out
    assert [json.loads(line)["event"] for line in printed.splitlines()] == ["raised", "ended"]


@pytest.mark.parametrize(("family", "history"), [*dict.fromkeys(DETECTORS).items(), ("gnn", 3)])
def test_scores_are_the_same_wherever_the_stream_is_cut(family, history, runs, monkeypatch):
    train(runs["hf-1"], "model", model=family, history=history)
    whole = detect("model", runs["hf-3"], "whole.csv", alerts=["whole.jsonl"])
    monkeypatch.setattr(sources, "open_frames", partial(sources.open_frames, chunk_bytes=20_011))
    detect("model", runs["hf-3"], "cut.csv", alerts=["cut.jsonl"])
    assert Path("cut.csv").read_text() == Path("whole.csv").read_text()
    assert Path("cut.jsonl").read_text() == Path("whole.jsonl").read_text()

    expected = ModelFolder("model").load().detector.score(load_data(runs["hf-3"]).samples())
    known = (table := pd.read_csv("cut.csv")).attack != "unknown"
    np.testing.assert_allclose(table.score[known], expected[known], atol=1e-5)
    assert whole.alerts


def test_a_model_with_a_history_scores_a_shuffled_table_as_it_does_the_capture(runs):
    train(runs["hf-1"], "model", model="lstm")
    table = rplab.read_windows(runs["hf-3"]).sample(frac=1, random_state=0)
    table.to_csv("table.csv", index=False)
    expected = detect("model", runs["hf-3"]).windows.score[table.index]
    np.testing.assert_allclose(detect("model", "table.csv").windows.score, expected, atol=1e-5)


def test_standard_input_gives_the_same_file(trained, runs, monkeypatch):
    detect(trained, runs["hf-3"], "file.csv")
    with load_run(runs["hf-3"]).capture.open("rb") as capture:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(capture))
        detect(trained, "-", "piped.csv")
    assert Path("piped.csv").read_text() == Path("file.csv").read_text()
    with pytest.raises(RplabError, match="already exists"):
        detect(trained, "-", "piped.csv")


def test_a_folder_gives_every_capture_labelled_or_not(trained, runs):
    shutil.copytree(runs["hf-3"], "all/run")
    Path("all/own.pcap").write_bytes(capture_of(runs["hf-3"]))
    result = detect(trained, "all", "out.parquet")
    rows = pd.read_parquet("out.parquet")
    own, run = (part.drop(columns="run").to_numpy() for _, part in rows.groupby("run"))
    assert (own == run).all()
    assert [(alert.id, alert.run) for alert in result.alerts] == [(1, "own.pcap"), (2, "run")]


@pytest.mark.parametrize("other", [{"window": 5}, {"history": 3}, {"features": "counts"}])
def test_a_follower_keeps_its_version_if_the_next_reads_other_rows(model, runs, other):
    told = []
    latest = ReloadingModel(ModelFolder(model), "cpu", told.append)
    train(runs["hf-1"], model, force=True, **other)
    assert latest.refresh().version == 1
    assert told == ["Version 2 reads other features or windows. Version 1 carries on."]


def test_a_follower_takes_up_a_new_version_and_loses_no_window(model, runs):
    detect(model, runs["daof-3"], "old.csv")
    content, stop, told = capture_of(runs["daof-3"]), Event(), []
    Path("live.pcap").write_bytes(content[: len(content) // 3])
    with ThreadPoolExecutor() as pool:
        following = pool.submit(
            detect, model, "live.pcap", "live.csv", follow=True, stop=stop, tell=told.append
        )
        try:
            wait_until(lambda: has_rows("live.csv") or following.done())
            index = (model / "model.json").read_text()
            (model / "model.json").write_text("{")
            wait_until(lambda: any("Version 1 carries on" in line for line in told))
            (model / "model.json").write_text(index)
            update(model, [runs["daof-1"], runs["daof-2"]])
            wait_until(lambda: "Version 2 of the model takes over." in told)
            with Path("live.pcap").open("ab") as file:
                file.write(content[len(content) // 3 :])
        finally:
            stop.set()
    assert [alert.attack for alert in following.result().alerts] == ["daof"]
    detect(model, runs["daof-3"], "new.csv")
    live, old, new = map(pd.read_csv, ("live.csv", "old.csv", "new.csv"))
    first = (live.model_version == 1).sum()
    assert 0 < first < len(live)
    pd.testing.assert_frame_equal(live, pd.concat([old[:first], new[first:]]))


def test_a_followed_file_that_is_replaced_keeps_its_rows(trained, runs):
    Path("live.pcap").write_bytes(capture_of(runs["hf-3"]))
    detect(trained, "live.pcap", "whole.parquet")
    told = []

    def cut(message):
        told.append(message)
        Path("live.pcap").write_bytes(b"")

    with pytest.raises(RplabError, match=r"replaced or cut.*are in live.parquet"):
        detect(trained, "live.pcap", "live.parquet", follow=True, tell=cut)
    assert told[0].startswith("Alert 1: hf")
    assert pd.read_parquet("live.parquet").equals(pd.read_parquet("whole.parquet"))


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_on_a_quiet_pipe_loses_nothing_and_one_framework_is_loaded(trained, runs):
    detect(trained, runs["hf-3"], "file.csv")
    command = [sys.executable, "-X", "importtime", "-m", "rplab", "detect", trained, "-"]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(
            [*command, "--out", "live.csv"], stdin=subprocess.PIPE, stderr=log
        ) as child,
    ):
        child.stdin.write(capture_of(runs["hf-3"]))
        child.stdin.flush()
        wait_until(lambda: has_rows("live.csv"))
        child.send_signal(signal.SIGINT)
        assert child.wait(120) == 0
    assert Path("live.csv").read_text() == Path("file.csv").read_text()
    imported = {line.split("|")[-1].strip() for line in Path("log").read_text().splitlines()}
    assert imported & {"xgboost.core", "torch", "keras", "lightgbm", "catboost"} == {"xgboost.core"}


def test_a_table_needs_no_labels_and_may_be_saved_another_way(table_model, table):
    frame = pd.read_csv(path := table("a", seed=5))
    result = detect(table_model, path, "plain.csv")
    assert (result.alerts, pd.read_csv("plain.csv").row.tolist()) == (None, [*range(1, 601)])
    assert (pd.read_csv("plain.csv").malicious == frame.label).mean() > 0.97
    other = frame[["noise", "fc", "fb", "fa"]].rename(columns=str.upper)
    header, rows = other.to_csv(sep=";", decimal=",", index=False).split("\n", 1)
    total = ";".join(map(str, other.sum())).replace(".", ",")
    Path("other.csv").write_text(f"Survey\n\n{header}\ns;s;-;%\n{rows}{total}\n")
    detect(table_model, "other.csv", "other-out.csv")
    assert Path("other-out.csv").read_text() == Path("plain.csv").read_text()
    frame.drop(columns="fb").to_csv("short.csv")
    with pytest.raises(RplabError, match="lacks 1 of the model's 4 features: fb"):
        detect(table_model, "short.csv", "out.csv")


def test_an_export_that_can_show_none_of_a_models_attacks_is_refused(runs):
    train(runs["hf-1"], "model", features="ranks,log_dis")
    Path("export.csv").write_text(
        '"No.","Time","Source","Destination","Protocol","Length","Info"\n'
        '"1","0.5","fe80::202:2:2:2","ff02::1a","ICMPv6","64",'
        '"RPL Control (DODAG Information Solicitation)"\n'
    )
    with pytest.raises(RplabError, match=r"none of this model's attacks.*rank_too_low"):
        detect("model", "export.csv", "out.csv")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("name", ["dates.csv", "dates.parquet"])
def test_a_table_with_dates_raises_the_alerts_of_one_with_seconds(table_model, table, name):
    frame = pd.read_csv(path := table("a", seed=5)).sort_values("label")
    frame = frame.assign(run="r", node="n", time=1_700_000_000 + np.arange(len(frame)))
    write_table(frame, Path("seconds.csv"))
    write_table(frame.assign(time=pd.to_datetime(frame.time, unit="s")), Path(name))
    expected = detect(table_model, "seconds.csv", "a.csv").alerts
    assert expected
    assert detect(table_model, name, "b.csv").alerts == expected
    assert Path("b.csv").read_text() == Path("a.csv").read_text()
    assert "no alerts" in detect(table_model, path, "c.csv", alerts=["d.csv"]).notes[0]


def test_no_output_replaces_an_input_or_a_file_of_the_user(table_model, table):
    path = table("a")
    with pytest.raises(RplabError, match="is an input"):
        detect(table_model, path, path, force=True)
    with pytest.raises(RplabError, match="named twice"):
        detect(table_model, path, "out.csv", alerts=["out.csv"])
    Path("mine.jsonl").write_text("mine")
    with pytest.raises(RplabError, match="already exists"):
        detect(table_model, path, "out.csv", alerts=["mine.jsonl"])
    assert Path("mine.jsonl").read_text() == "mine"


def test_a_model_of_the_transfer_study_scores_flows(cli):
    from rplab.experiments.transfer.scoring import score_file
    from rplab.learn.transfer.model import Architecture, Classifier
    from rplab.learn.transfer.store import save_model

    shape = Architecture(fields=ALIGNED[:2], timing=(), payload=0, length=1, width=16)
    save_model(Classifier(shape), "flows", Path("model"))
    flows = write_unsw(Path("flows.csv"), 40, seed=0)
    assert cli("detect", "model", flows, "--out", "out.csv").code == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").score, score_file("model", flows).score, 1e-6)
    assert "raises no alerts" in cli("detect", "model", flows, "--out", "o.csv", "--follow").err


def test_alerts_are_printed_by_node_number_and_time_since_the_beginning(cli, trained, runs):
    content, at, epoch = bytearray(capture_of(runs["hf-3"])), 24, 1_700_000_000
    order = "<" if content[0] != 0xA1 else ">"
    first = struct.unpack_from(f"{order}I", content, at)[0]
    while at < len(content):
        seconds, _, size = struct.unpack_from(f"{order}III", content, at)
        struct.pack_into(f"{order}I", content, at, seconds + epoch)
        at += 16 + size
    Path("dated.pcap").write_bytes(content)
    (plain,) = detect(trained, runs["hf-3"]).alerts
    (attacker,) = load_run(runs["hf-3"]).scenario.attackers
    assert (plain.number, plain.elapsed) == (attacker.node, plain.start)

    printed = cli("detect", trained, "dated.pcap", "--alerts", "alerts.csv").out
    (row,) = (line.split() for line in printed.splitlines() if "dated.pcap" in line)
    times = [str(plain.start - first), str(plain.end - first)]
    assert row[1:6] == [str(attacker.node), plain.node, "hf", *times]
    (saved,) = pd.read_csv("alerts.csv").itertuples()
    assert (saved.node, saved.start) == (plain.node, plain.start + epoch)
    assert (saved.number, saved.elapsed) == (attacker.node, plain.start - first)
