import shutil

import numpy as np
import pandas as pd
import pytest

from rplab.data.loading import load_data
from rplab.experiments.extraction import extract
from rplab.experiments.simulation import simulate
from rplab.experiments.transfer.domains import read_domains
from rplab.extract.labels import save_labels
from rplab.progress import quiet


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two networks, each under two attacks."""
    folder = tmp_path_factory.mktemp("runs")
    for attack in ("hf", "vn"):
        for seed in (1, 2):
            simulate(
                out=folder / f"{attack}-{seed}", attack=attack, nodes=9, duration=360, seed=seed
            )
    return folder


def sides(data):
    networks = {}
    for recording in data.recordings:
        networks.setdefault(recording.network, []).append(recording.name)
    return sorted(networks.values())


def test_runs_of_one_network_are_known_as_such_in_a_table_too(runs, tmp_path):
    extract(runs, tmp_path / "table.parquet")
    for path in (runs, tmp_path / "table.parquet"):
        assert sides(load_data([path])) == [["hf-1", "vn-1"], ["hf-2", "vn-2"]]


def test_runs_that_open_with_idle_rows_stay_apart(tmp_path):
    x = np.concatenate([np.zeros(100), np.arange(100), np.zeros(100), -np.arange(100)])
    table = {"run": np.repeat(["a", "b"], 200), "x": x, "label": (x != 0).astype(int)}
    pd.DataFrame(table).to_csv(tmp_path / "hf.csv", index=False)
    assert sides(load_data([tmp_path / "hf.csv"])) == [["a"], ["b"]]


def test_the_transfer_study_keeps_a_network_on_one_side(runs, tmp_path):
    target = simulate(out=tmp_path / "target", attack="hf", nodes=4, duration=60).folder
    source, _ = read_domains([[runs], [target]], quiet)
    owners = source.timeline.owners
    for seed in range(4):
        training, _, test = source.split(seed)
        # Each run has nine owners, and the runs come as hf-1, hf-2, vn-1, vn-2.
        found = sorted(sorted(set(owners[rows] // 9)) for rows in (training, test))
        assert found == [[0, 2], [1, 3]]


def test_a_labelled_capture_in_a_run_folder_is_not_taken_for_the_run(runs, tmp_path):
    folder = shutil.copytree(runs / "hf-1", tmp_path / "run")
    save_labels(shutil.copy(runs / "vn-2" / "capture.pcap", folder / "field.pcap"), ["3:mine"])
    [recording] = load_data([folder / "field.pcap"]).recordings
    assert (recording.name, recording.attacks) == ("field.pcap", ("mine",))


def test_a_shuffled_table_has_the_history_of_its_capture(runs, tmp_path):
    extract([runs / "hf-1", runs / "vn-2"], tmp_path / "sorted.csv")
    pd.read_csv(tmp_path / "sorted.csv").sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv")
    table, capture = (load_data(path).recordings[0] for path in (tmp_path / "t.csv", runs / "hf-1"))
    assert (table.is_table, capture.is_table) == (True, False)

    def pasts(one):
        order = np.lexsort([np.array(one.node_names)[one.samples.node], one.samples.time])
        return one.samples.last(4)[order]

    np.testing.assert_allclose(pasts(table), pasts(capture), atol=1e-6)
