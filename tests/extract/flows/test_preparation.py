"""From a table of flows to a study's input: duplicates, features, splits and the graph."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr

from rplab.errors import RplabError
from rplab.extract.flows import features, literal
from rplab.extract.flows.datasets import load_dataset
from rplab.extract.flows.graph import flow_ends
from rplab.extract.flows.reader import read_flows
from rplab.extract.flows.splits import draw_rows, split_rows, twin_groups
from tests.flowfiles import write_cic, write_unsw


@pytest.fixture(scope="module")
def cic(tmp_path_factory):
    return read_flows(write_cic(tmp_path_factory.mktemp("cic") / "cic.csv", 100), own=True).table


@pytest.fixture
def anonymous(tmp_path):
    cells = pd.read_csv(write_unsw(tmp_path / "raw.csv", 40, seed=1))
    cells.iloc[:, 4:].to_csv(tmp_path / "anonymous.csv", index=False)
    return tmp_path / "anonymous.csv"


def test_a_study_drops_duplicates_and_rows_it_cannot_use(tmp_path, anonymous):
    cells = pd.read_csv(write_unsw(tmp_path / "a.csv", 50))
    cells.loc[0, ["attack_cat", "Label"]] = None
    cells[:10].to_csv(tmp_path / "b.csv", index=False)
    paths = [tmp_path / "a.csv", tmp_path / "b.csv", anonymous]
    summary = load_dataset(paths, "unsw", for_graph=True).summary()
    assert summary["dropped"] == {"unlabelled": 1, "without addresses": 40, "duplicates": 9}
    assert (summary["rows_read"], summary["rows"]) == (100, 50)


def test_a_layout_without_addresses_makes_no_graph(anonymous):
    with pytest.raises(RplabError, match=r"can't make a graph: its layout \(unsw45\)"):
        load_dataset(anonymous, "unsw", for_graph=True)
    with pytest.raises(RplabError, match="can't make a graph"):
        flow_ends(load_dataset(anonymous, "unsw").table)


def test_aligned_features_ignore_identifiers_and_other_rows(cic):
    expected = features.aligned_features(cic)
    renamed = cic.assign(src="a", dst="b", src_port=1, time=0.0, label=0, attack="benign")
    pd.testing.assert_frame_equal(features.aligned_features(renamed[:7]), expected[:7])
    assert tuple(expected) == features.ALIGNED
    size = cic["fwd_bytes"][0] / cic["fwd_packets"][0]
    assert expected["fwd_packet_size"][0] == pytest.approx(np.log(1 + size))


def test_features_that_one_layout_lacks_are_left_out(cic, anonymous):
    common = features.common_features(cic, read_flows(anonymous).table)
    assert set(features.ALIGNED) - set(common) == {n for n in features.ALIGNED if "to_" in n}


def test_pearson_selection_skips_flat_and_redundant_columns():
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(0, 2, 300), rng.normal(size=(3, 300))
    strong = -labels + 0.3 * noise[0]
    table = pd.DataFrame(
        {"noise": noise[2], "flat": 1.0, "weak": labels + 2 * noise[1], "strong": strong}
    ).assign(copy=2 * strong + 0.05 * noise[1])
    found = features.label_correlations(table, labels)
    assert found["strong"] == pytest.approx(pearsonr(strong, labels).statistic, abs=1e-6)
    assert features.select_by_pearson(table, labels, 4)[1:] == ["weak", "noise"]


def test_the_papers_features_are_encoded_by_training_rows_alone(cic):
    train = np.arange(60)
    found = literal.paper_features(cic, train)
    assert found.shape == (100, 11)
    pd.testing.assert_frame_equal(found[:60], literal.paper_features(cic[:60], train))
    assert np.allclose(found["tcp_flags"], np.log1p(cic["ACK Flag Count"].to_numpy(float)))


def test_pearson_features_hold_no_identifier_or_label(cic):
    leaky = cic.assign(**dict.fromkeys(["id", "Attempted Category"], cic["label"]))
    found = literal.pearson_features(leaky, np.arange(60))
    assert found.shape == (100, 11)
    assert not {"id", "Attempted Category", "own_Src Port", "label"} & set(found)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20)), min_size=1), st.integers(0, 9))
def test_a_split_uses_each_row_once_and_parts_no_twins(rows, seed):
    strata, values = np.array(rows).T
    parts = split_rows(strata, seed=seed, groups=twin_groups(values[:, None]))
    assert sorted(np.concatenate(parts)) == list(range(len(rows)))
    assert sum(len(set(values[part])) for part in parts) == len(set(values))


def test_splits_and_draws_keep_the_classes_in_proportion():
    strata = np.repeat([0, 1], [900, 100])
    counts = [np.bincount(strata[part]).tolist() for part in split_rows(strata)]
    assert counts == [[540, 60], [180, 20], [180, 20]]
    assert np.bincount(strata[draw_rows(strata, 50)]).tolist() == [45, 5]
    assert not np.array_equal(split_rows(strata, seed=0)[0], split_rows(strata, seed=1)[0])


def test_ends_agree_exactly_where_addresses_do(cic):
    ends = flow_ends(cic)
    sockets = [cic[side] + ":" + cic[f"{side}_port"].astype(str) for side in ("src", "dst")]
    for numbers, names in zip(ends.T, [cic["src"], cic["dst"], *sockets], strict=True):
        assert np.array_equal(pd.factorize(numbers)[0], pd.factorize(names)[0])
