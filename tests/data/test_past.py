"""The inputs that are made of a series' own past."""

from dataclasses import replace

import numpy as np
import pytest

from rplab.data import past
from rplab.data.places import places_of
from rplab.data.recordings import Data, Recording
from rplab.data.samples import Samples
from rplab.errors import RplabError


def series(x, **places):
    names = [f"f{column}" for column in range(x.shape[1])]
    return Samples.of(names, x, places=places_of(len(x), **places, in_order=False))


def by_brute_force(x):
    z = np.arcsinh(x.astype(float))
    stretches = [[z[max(t + 1 - span, 0) : t + 1] for span in (10, 90)] for t in range(len(x))]
    now = np.array([np.r_[a.mean(0), a.std(0), b.mean(0), b.std(0)] for a, b in stretches])
    usual = [np.median(now[: t + 1 : 10], axis=0) for t in range(len(x))]
    return np.hstack([x, now, now - usual])


@pytest.mark.parametrize("seed", range(3))
def test_each_series_is_summarised_from_its_own_earlier_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.gamma(1, 50, (500, 2)).astype(np.float32)
    run, node, time = rng.integers(2, size=500), rng.integers(2, size=500), rng.permutation(500)
    node[0] = 7  # A series of one row.
    samples = series(x, run=run, node=node, time=time)
    summaries, steps = past.with_past(samples), past.with_steps(samples)
    for key in np.unique(run * 10 + node):
        rows = np.flatnonzero(run * 10 + node == key)
        rows = rows[np.argsort(time[rows])]
        np.testing.assert_allclose(summaries.x[rows], by_brute_force(x[rows]), atol=1e-4)
        padded = np.vstack([x[rows[:1]]] * 9 + [x[rows]])
        wanted = [padded[t : t + 10].ravel() for t in range(len(rows))]
        np.testing.assert_array_equal(steps.x[rows], wanted)
    assert summaries.features[2] == "f0 (mean of 10)"
    assert summaries.features[-1] == "f1 (change in sd of 90)"
    assert steps.features[-1] == "f1 (0 back)"


def test_the_start_of_a_run_leaves_no_trace_that_tells_the_time():
    x = np.tile([[300.0, 0], [300, 2]], (500, 1))
    x[:10] *= 3
    late = past.with_past(series(x)).x[300::2]
    np.testing.assert_allclose(late, np.broadcast_to(late[0], late.shape), atol=1e-5)


def test_what_has_no_order_or_is_too_large_is_refused(monkeypatch):
    run = Recording("run.csv", series(np.ones((30, 2))), "network")
    pooled = replace(run, name="all.csv", network=None)
    assert past.as_input(Data([pooled]), "raw").recordings == [pooled]
    with pytest.raises(RplabError, match=r"in order of time, and all\.csv has none"):
        past.as_input(Data([run, pooled]), "past")
    with pytest.raises(RplabError, match="Choose from: raw, steps, past"):
        past.as_input(Data([run]), "future")
    monkeypatch.setattr(past, "MAX_CELLS", 59)
    with pytest.raises(RplabError, match="59 cells, and has 60"):
        past.as_input(Data([run]), "steps")
