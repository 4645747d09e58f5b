import shutil

import numpy as np
import pandas as pd
import pytest

import rplab
from rplab.data.loading import load_data
from rplab.extract.captures.sources import open_frames
from rplab.extract.finder import find_one
from rplab.extract.frames import Kind
from rplab.extract.hearing import Hearing
from rplab.simulations.runs import node_number


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    scenario = {"topology": "line", "radio": {"rx_success": 0.7}}
    return rplab.simulate(
        scenario, tmp_path_factory.mktemp("run"), attack="hf", nodes=8, duration=240
    )


def heard(run, **shares):
    stream = Hearing(**shares).open(find_one(run.folder))
    frames = pd.DataFrame(stream.records())
    return frames.assign(node=[src >= 0 and node_number(stream.nodes[src]) for src in frames.src])


def test_a_seed_decides_which_share_of_the_frames_is_heard(run):
    everything, half = open_frames(run.folder).records(), heard(run, frames=0.5)
    assert heard(run).time.tolist() == everything["time"].tolist()
    assert len(half) / len(everything) == pytest.approx(0.5, abs=0.03)
    assert half.time.isin(everything["time"]).all()
    assert half.equals(heard(run, frames=0.5))
    assert not half.time.equals(heard(run, frames=0.5, seed=1).time)


def test_a_retry_whose_first_attempt_is_missed_looks_like_one(run):
    everything, half = heard(run), heard(run, frames=0.5)
    retries = half[half.time.isin(everything.time[everything.retry == 1]) & (half.src >= 0)]
    assert 0.2 < retries.retry.mean() < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_half_the_nodes_are_neighbours_and_only_their_acks_are_heard(run, seed):
    everything, part = heard(run), heard(run, nodes=0.5, seed=seed)
    nodes = sorted(set(part.node[part.src >= 0]))
    assert nodes == list(range(nodes[0], nodes[0] + 4))
    assert (part.src >= 0).sum() / everything.node.isin(nodes).sum() > 0.98
    node_of = everything[everything.src >= 0].groupby("src").node.first()
    receiver = everything.dst.map(node_of).groupby(everything.sequence).ffill()
    acks = everything.time[(everything.kind == Kind.ACK) & receiver.isin(nodes)]
    assert np.mean(part.time[part.kind == Kind.ACK].isin(acks)) > 0.98


def test_a_worse_recording_is_of_the_same_network_and_is_cached(run, monkeypatch):
    whole, worse = load_data(run.folder, also_heard_by=[Hearing(frames=0.3)]).recordings
    assert (whole.hearing, worse.name) == (None, f"{whole.name} (30% of frames)")
    assert (worse.network, worse.attacks) == (whole.network, ("hf",))
    assert 0.3 < len(worse.samples) / len(whole.samples) < 0.9
    other = load_data(run.folder, also_heard_by=[Hearing(frames=0.3, seed=1)]).recordings[1]
    assert not np.array_equal(other.time, worse.time)
    monkeypatch.delattr(Hearing, "open")
    again = load_data(run.folder, also_heard_by=[Hearing(frames=0.3)]).recordings[1]
    assert np.array_equal(again.samples.x, worse.samples.x)


def test_a_worse_sniffer_may_miss_a_labelled_attacker_or_everything(run, tmp_path):
    capture = shutil.copy(run.capture, tmp_path / "site.pcap")
    rplab.save_labels(capture, ["2:hf", "8:hf"])
    assert len(load_data(capture, also_heard_by=[Hearing(nodes=0.1)]).recordings) == 2
    assert len(load_data(capture, also_heard_by=[Hearing(frames=1e-9)]).recordings) == 1
