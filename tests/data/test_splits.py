import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.data import splits
from rplab.data.places import places_of
from rplab.data.recordings import Data, Recording
from rplab.data.samples import Samples
from rplab.data.splits import Split, StudyRows, check_split
from rplab.errors import RplabError


def run(network, *attacks):
    names = ["none", *attacks]
    places = places_of(len(names), node=np.zeros(len(names)), time=np.arange(len(names)))
    samples = Samples.of(("f",), np.zeros((len(names), 1)), names, places=places)
    return Recording("run", samples, str(network), node_names=("x",))


def runs_tested(recordings, seed):
    starts = np.cumsum([0, *(len(one.samples) for one in recordings)])
    mask = splits.tested_rows(recordings, seed)
    sides = [set(side.tolist()) for side in np.split(mask, starts[1:-1])]
    assert all(len(side) == 1 for side in sides), "a run is on both sides"
    return np.array([side.pop() for side in sides])


@given(st.lists(st.integers(3, 9), min_size=2, max_size=4), st.booleans())
def test_three_seeds_test_each_run_once(counts, same_networks):
    counts = [counts[0]] * len(counts) if same_networks else counts
    recordings = [
        run(number if same_networks else (attack, number), f"a{attack}")
        for attack, count in enumerate(counts)
        for number in range(count)
    ]
    assert (sum(runs_tested(recordings, seed) for seed in range(3)) == 1).all()


@given(st.lists(st.sets(st.integers(0, 7), min_size=1), min_size=2, max_size=4), st.integers(0, 9))
def test_no_network_is_on_both_sides(networks, seed):
    recordings = [run(n, f"a{attack}") for attack, some in enumerate(networks) for n in some]
    sides = set(
        zip((one.network for one in recordings), runs_tested(recordings, seed), strict=True)
    )
    assert len(sides) == len(set().union(*networks))


def test_identical_rows_of_tables_stay_on_one_side():
    x = np.repeat(np.arange(100.0), 2)[:, None]
    parts = {a: Samples.of(("f",), x, ["none"] * 100 + [a] * 100) for a in "ab"}
    tables = [Recording(a, samples, None, is_table=True) for a, samples in parts.items()]
    tested, values = splits.tested_rows(tables, seed=0), np.concatenate([x, x])
    assert tested.mean() == 0.3
    assert not set(values[tested].flat) & set(values[~tested].flat)


def test_an_unseen_attack_takes_its_whole_runs_out_of_training():
    pool = StudyRows.of(Data([run(1, "a"), run(2, "a", "b"), run(3, "b"), run(4)]))
    training = Split(pool, np.zeros(len(pool.samples), bool)).training(["a"], unseen=["b"])
    assert pool.recording_of(training.rows).tolist() == [0, 0, 3]
    tested = Split(pool, np.ones(len(pool.samples), bool)).test_rows("a")
    assert pool.recording_of(tested).tolist() == [0, 0, 1, 1, 3]
    assert pool.samples.take(tested).attacks == ["a"]


def test_a_single_run_of_an_attack_is_refused():
    recordings = [run(1, "a"), run(2, "a"), run(3, "b")]
    split = Split(StudyRows.of(Data(recordings)), splits.tested_rows(recordings, 0))
    with pytest.raises(RplabError, match=r"Too few runs of 'b'.*there is 1"):
        check_split(split, ["a", "b"])
