"""What sniffers do to a capture: frames out of order, heard twice, or on a wrong clock."""

import gzip
import random
import struct
from pathlib import Path

import numpy as np
import pytest

from rplab.errors import RplabError
from rplab.experiments.inspection import inspect
from rplab.experiments.simulation import simulate
from rplab.extract.captures.sources import open_frames
from rplab.extract.frames import Kind
from rplab.extract.windows import read_windows
from tests import packets as p
from tests.packets import meaning, pcap, read

CASES = Path(__file__).parents[2] / "cases/captures"


def timed_frames(content):
    """(time, frame with its FCS) for each packet of a pcap file."""
    order, at, frames = ">" if content[0] == 0xA1 else "<", 24, []
    while at < len(content):
        second, micro, size, _ = struct.unpack_from(order + "4I", content, at)
        frames.append((second + micro / 1e6, content[at + 16 : at + 16 + size]))
        at += 16 + size
    return frames


def decoded(folder, frames, **options):
    return read(folder, pcap(frames, wrap=bytes), **options)


def merged(*sniffers):
    """As `editcap -t` and `mergecap` would join each sniffer's (clock offset, frames)."""
    frames = [(time + offset, frame) for offset, heard in sniffers for time, frame in heard]
    return sorted(frames, key=lambda frame: frame[0])


@pytest.fixture(scope="module", params=["rpl-lite", "rpl-classic"])
def benign(request, tmp_path_factory):
    """A lossy network, whose retries look much like copies."""
    scenario = {"stack": request.param, "radio": {"rx_success": 0.7}}
    run = simulate(scenario, tmp_path_factory.mktemp("run"), nodes=9, duration=200, seed=5)
    return timed_frames(run.capture.read_bytes())


@pytest.mark.parametrize("seconds", [0.05, 1.5])
def test_frames_out_of_order_are_sorted(tmp_path, benign, seconds):
    chance = random.Random(1)
    frames = list(dict(benign).items())  # equal times have no order to restore
    shuffled = sorted(frames, key=lambda frame: frame[0] + chance.uniform(0, seconds))
    _, expected = decoded(tmp_path, frames)
    stream, records = decoded(tmp_path, shuffled)
    columns = ["time", "kind", "retry", "sequence", "packet"]
    assert len(records) == len(frames)
    assert records[columns][200:].tolist() == expected[columns][200:].tolist()
    assert "out of order" in stream.notes[0]
    assert meaning(decoded(tmp_path, shuffled, chunk_bytes=997)[1]) == meaning(records)


def test_frames_out_of_order_are_no_dropped_packets():
    assert read_windows(CASES / "reordered.pcap.gz").to_frame().drop_share.max() == 0


@pytest.mark.parametrize(
    "stamp",
    [lambda time, n: time - 0.066 * (n % 2), lambda time, n: time // 1 + (time + 0.4) % 1],
    ids=["written when they end", "early Cooja"],
)
def test_a_right_order_is_kept_whatever_the_times(tmp_path, stamp):
    frames = [(stamp(time, n), frame) for n, (time, frame) in enumerate(p.network())]
    stream, records = read(tmp_path, pcap(frames))
    assert records["time"].tolist() == pytest.approx([time for time, _ in frames], abs=1e-5)
    assert not stream.notes


@pytest.mark.parametrize("lag", [0, 0.1, 1, 7, 30])
def test_each_frame_of_two_sniffers_counts_once(tmp_path, benign, lag):
    expected = decoded(tmp_path, benign)[1]
    both = merged((0, benign), (lag, benign))
    stream, records = decoded(tmp_path, both)
    assert f"differ by {lag:.3f} s" in stream.notes[0]
    assert len(records) - len(expected) in range(12)
    later = [meaning(found[found["time"] > 60]) for found in (records, expected)]
    assert later[0] == later[1] or lag == 0.1  # a retry may then trade places with a copy
    first = [found[(found["retry"] == 0) & (found["src"] >= 0)] for found in (records, expected)]
    assert meaning(first[0]) == meaning(first[1])
    assert meaning(decoded(tmp_path, both, chunk_bytes=997)[1]) == meaning(records)


@pytest.mark.parametrize("lags", [(0.02,), (0.3,), (20,), (0.7, 12)])
def test_sniffers_that_start_late_and_drift(tmp_path, benign, lags):
    frames = [frame for frame in benign if frame[0] > 60]
    drifting = [(time * (1 + 1e-4), frame) for time, frame in frames[3:]]
    records = decoded(tmp_path, merged((0, frames), *((lag, drifting) for lag in lags)))[1]
    assert len(records) - len(frames) in range(100)
    assert np.sum(records["time"] > 120) == sum(time > 120 for time, _ in frames)


def test_a_frame_that_only_the_late_sniffer_heard_gets_its_true_time(tmp_path, benign):
    expected = decoded(tmp_path, benign)[1]
    missed = (expected["src"] == 1) & (expected["sequence"] % 8 == 0) & (expected["time"] > 60)
    missed &= expected["time"] < 150
    early = [frame for frame, lost in zip(benign, missed, strict=True) if not lost]
    records = decoded(tmp_path, merged((0, early), (30, benign)))[1]
    times = [
        found["time"][(found["src"] == 1) & (found["time"] > 60)] for found in (records, expected)
    ]
    assert missed.any() and times[0] == pytest.approx(times[1], abs=1e-4)


def test_a_late_frame_is_known_by_the_copy_of_its_ack(tmp_path, benign):
    """Each node's silence outlasts the lag, so its later frames tell nothing."""
    expected = decoded(tmp_path, benign)[1]
    answered = np.append(expected["kind"][1:] == Kind.ACK, False)
    missed = answered & (expected["kind"] == Kind.UDP) & (expected["time"] > 60)
    missed &= np.arange(len(benign)) % 5 == 0
    early = [frame for frame, lost in zip(benign, missed, strict=True) if not lost]
    both = merged((0, early), (0.4, benign))
    records = decoded(tmp_path, both)[1]
    errors = np.abs(expected["time"][missed, None] - records["time"]).min(axis=1)
    assert missed.sum() > 20 and np.mean(errors < 1e-4) > 0.9
    assert meaning(decoded(tmp_path, both, chunk_bytes=997)[1]) == meaning(records)


def test_a_first_attempt_that_only_the_late_sniffer_heard_is_no_retry(tmp_path, benign):
    expected = decoded(tmp_path, benign)[1]
    missed = (expected["retry"] == 0) & (expected["kind"] == Kind.UDP) & (expected["time"] > 60)
    retried = {*expected[expected["retry"] == 1][["src", "sequence", "packet"]].tolist()}
    missed &= [frame in retried for frame in expected[["src", "sequence", "packet"]].tolist()]
    early = [frame for frame, lost in zip(benign, missed, strict=True) if not lost]
    records = decoded(tmp_path, merged((0, early), (2, benign)))[1]
    first = [
        found["time"][(found["retry"] == 0) & (found["src"] >= 0)] for found in (records, expected)
    ]
    # An attempt within the lag's jitter of the next may pass for its copy.
    assert missed.sum() > 20 and first[0] == pytest.approx(first[1], abs=0.011)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """The frames of eight nodes in a line, and who sent each."""
    run = simulate(None, tmp_path_factory.mktemp("run"), nodes=8, topology="line", duration=250)
    senders = map(int, (run.folder / "senders.txt").read_text().split())
    return list(zip(timed_frames(run.capture.read_bytes()), senders, strict=True))


@pytest.mark.parametrize("lag", [0.1, 0.4, 7, 30])
@pytest.mark.parametrize("late_half", [0, 1])
def test_sniffers_that_hear_different_nodes_are_put_on_one_clock(tmp_path, chain, late_half, lag):
    halves = [
        [frame for frame, node in chain if node in heard] for heard in (range(6), range(3, 9))
    ]
    both = merged((0, halves[1 - late_half]), (lag, halves[late_half]))
    stream, records = decoded(tmp_path, both)
    true = np.array([time for (time, _), _ in chain if time > 120])
    found = records["time"][records["time"] > 120]
    assert "moved back in time" in stream.notes[1]
    assert len(found) == pytest.approx(len(true), rel=0.01)
    assert np.mean(np.abs(found[:, None] - true).min(axis=1) < 1e-3) > 0.97
    table = read_windows(tmp_path / "capture.pcap").to_frame()
    assert table.filter(like="_odds").to_numpy().max() < 0.4
    assert meaning(decoded(tmp_path, both, chunk_bytes=9973)[1]) == meaning(records)


@pytest.mark.parametrize("attack", ["wormhole", "replay", "hf"])
def test_what_attackers_repeat_is_no_copy(tmp_path, attack):
    run = simulate(None, tmp_path, attack=attack, nodes=16, duration=400, seed=5)
    stream = open_frames(run.capture)
    assert len(stream.records()) == len(timed_frames(run.capture.read_bytes()))
    assert not stream.notes


def test_no_frame_of_a_real_capture_is_taken_for_a_copy(shared):
    for capture in [*shared.glob("cooja/firmware/*.gz"), *shared.glob("captures/*/*.pcap*")]:
        stream = open_frames(capture)
        stream.records()
        assert not [note for note in stream.notes if "merged" in note or "sorted" in note]


def test_a_fast_clock_is_refused_by_name(tmp_path):
    fast = CASES / "fast-clock.pcap.gz"
    with pytest.raises(RplabError, match=r"clock of .*faster than real time"):
        read_windows(fast)
    assert "faster than real time" in inspect(fast).stream.notes[0]
    frames = timed_frames(gzip.decompress(fast.read_bytes()))
    decoded(tmp_path, [(20 * (time - frames[0][0]), frame) for time, frame in frames])
    assert read_windows(tmp_path / "capture.pcap").to_frame().dis_needless.max() == 1


@pytest.mark.parametrize("attack", ["diof", "replay", "sybil"])
def test_a_flood_of_dios_is_no_fast_clock_even_if_frames_are_stamped_at_their_end(tmp_path, attack):
    scenario = {"attackers": [{"attack": attack, "rate": 5}]}
    run = simulate(scenario, tmp_path / "run", nodes=9, duration=200, seed=5)
    frames = timed_frames(run.capture.read_bytes())
    decoded(tmp_path, merged((0, [(t + 32e-6 * (len(frame) + 6), frame) for t, frame in frames])))
    assert len(read_windows(tmp_path / "capture.pcap")) > 100
