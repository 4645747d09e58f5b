import pandas as pd
import pytest

from rplab.experiments import flows
from rplab.extract.flows.reader import read_flows
from tests.flowfiles import write_cic, write_unsw


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_mixed_layouts_make_one_table_that_reads_back(cli, tmp_path, name):
    files = [write_cic(tmp_path / "a.csv", 20)]
    files += [write_unsw(tmp_path / copy, 30) for copy in ("b.csv", "c.csv")]
    expected = read_flows(files, own=True).table
    for _ in range(2):  # The second run doesn't take its own output for input.
        done = cli("flows", tmp_path, "--out", tmp_path / name)
        assert "Wrote 80 flows" in done.out
    pd.testing.assert_frame_equal(read_flows(tmp_path / name, own=True).table, expected)
    if name.endswith("parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), expected)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_row_may_change_a_type_or_bring_a_column(cli, tmp_path, monkeypatch, name):
    monkeypatch.setattr(flows, "_ROWS_AT_ONCE", 10)
    cells = pd.read_csv(write_unsw(tmp_path / "a.csv", 10))
    cells.assign(extra=1).to_csv(tmp_path / "a.csv", index=False)
    cells.assign(extra=1.5).to_csv(tmp_path / "b.csv", index=False)
    cells.assign(note="late").to_csv(tmp_path / "c.csv", index=False)
    assert "Wrote 30 flows" in cli("flows", tmp_path, "--out", tmp_path / name).out
    written = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert written["extra"].fillna(0).tolist() == [1] * 10 + [1.5] * 10 + [0] * 10
    assert written["note"].fillna("").tolist() == [""] * 20 + ["late"] * 10
    assert len(list(tmp_path.iterdir())) == 4


def test_it_says_what_it_repaired_and_what_makes_no_graph(cli, tmp_path):
    cells = pd.read_csv(write_unsw(tmp_path / "raw.csv", 10)).iloc[:, 4:]
    cells.loc[0, "dur"] = -1
    cells.to_csv(tmp_path / "set.csv", index=False)
    done = cli("flows", tmp_path / "set.csv", "--no-own", "--out", tmp_path / "out.csv")
    assert "negative durations or counts set to 0: 1" in done.out
    assert "unsw45 rows have no addresses, so they can't make a graph" in done.out
    assert pd.read_csv(tmp_path / "out.csv").shape == (10, 16)


def test_a_refusal_writes_nothing_and_overwrites_nothing(cli, tmp_path):
    source = write_cic(tmp_path / "cic.csv", 10)
    before = source.read_bytes()
    assert "is an input" in cli("flows", source, "--out", source, "--force").err
    assert "no file" in cli("flows", tmp_path / "no.csv", "--out", tmp_path / "out.csv").err
    assert (list(tmp_path.iterdir()), source.read_bytes()) == ([source], before)
