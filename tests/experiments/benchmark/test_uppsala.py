"""Uppsala's layout, on made-up tables."""

import itertools

import numpy as np
import pandas as pd
import pytest

import rplab
from rplab.data.loading import load_data
from rplab.experiments.benchmark import uppsala
from rplab.experiments.benchmark.streams import Side

DOMAINS = ("blackhole_var10_oo", "disflooding_var5_oo", "localrepair_var5_oo")
NUMBERS = (2, 12, 13, 17, 22)


@pytest.fixture
def checkout(tmp_path):
    """Each network has a rank of its own, which an attack raises by a fifth."""
    rng = np.random.default_rng(0)
    for domain, number in itertools.product(DOMAINS, NUMBERS):
        label = np.arange(120) >= 80
        rank = rng.uniform(200, 2000) * (1 + 0.2 * label) + rng.normal(size=120)
        table = pd.DataFrame({"rank": rank, "rank.1": rng.random(120), "label": label * 1.0})
        table.loc[5, "rank.1"] = np.nan
        (tmp_path / "data" / domain).mkdir(parents=True, exist_ok=True)
        path = tmp_path / "data" / domain / f"{number}_features_timeseries_60_sec.csv"
        table.to_csv(path, index_label="Unnamed: 0")
    return tmp_path / "data"


def test_each_order_holds_the_48_domains_once():
    attacks = "blackhole", "disflooding", "localrepair", "worstparent"
    parts = itertools.product(attacks, (5, 10, 15, 20), ("base", "dec", "oo"))
    domains = sorted(f"{attack}_var{nodes}_{variant}" for attack, nodes, variant in parts)
    assert [sorted(order) for order in uppsala.ORDERS.values()] == [domains] * 3


def test_a_runs_number_decides_its_side_and_nothing_is_scaled(checkout):
    stream = uppsala.uppsala_stream(load_data([checkout]))
    sides = [Side.TRAINING, Side.TRAINING, Side.VALIDATION, Side.TEST, Side.TEST]
    assert stream.side[::120].tolist() == sides * 3
    assert stream.samples.features == ("rank", "rank.1")
    last = pd.read_csv(checkout / DOMAINS[-1] / "22_features_timeseries_60_sec.csv")
    np.testing.assert_allclose(stream.samples.x[-120:, 0], last["rank"], rtol=1e-6)


def test_the_benchmark_takes_their_orders_and_compares_a_run_with_its_past(
    checkout, tmp_path, undrawn
):
    asked = {"models": "stump", "strategies": "joint", "tune": 1, "jobs": 1}
    past = rplab.benchmark(checkout, tmp_path / "past", **asked).table("results")
    raw = rplab.benchmark(checkout, tmp_path / "raw", inputs="raw", order="toggle", **asked)
    assert set(past.order_name) == {"best-to-worst", "worst-to-best", "toggle"}
    assert past.query("model == 'stump'").final_f1.min() > 0.95
    assert raw.table("results").query("model == 'stump'").final_f1.max() < 0.7


def test_a_domain_without_test_runs_is_refused(checkout):
    for number in (17, 22):
        (checkout / DOMAINS[0] / f"{number}_features_timeseries_60_sec.csv").unlink()
    with pytest.raises(rplab.RplabError, match="blackhole_var10_oo needs runs"):
        uppsala.uppsala_stream(load_data([checkout]))
