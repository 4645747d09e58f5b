import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.extract.features import clock
from rplab.extract.frames import blank_records

YEAR_2106 = 4_294_967_000.0


def timed(times, size=1000):
    records = blank_records(len(times))
    records["time"] = times
    chunks = (records[start : start + size] for start in range(0, len(times), size))
    parts = list(clock.whole_seconds(chunks, "x.pcap"))
    assert all(len(part.frames) == len(part.now) for part in parts)
    return np.concatenate([p.second for p in parts]), np.concatenate([p.now for p in parts])


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        ([1.5, 2.1, 1.9, 2.5, 3.0], [1, 2, 2, 2, 3]),
        ([1.5, YEAR_2106, 1.7, 2.5], [1, 1, 1, 2]),
        ([1.5, YEAR_2106, YEAR_2106, 7e8, 1.7, 2.5], [1, 1, 1, 1, 1, 2]),
        ([1e9, 0.0, 1e9 + 1, 1e9 + 2], [1e9, 1e9, 1e9 + 1, 1e9 + 2]),
        ([1.5, np.nan, np.inf, 1e300, 2.5], [1, 1, 1, 1, 2]),
        ([1.5, 100.0, 200.0, 300.0], [1, 100, 200, 300]),
        ([1.5, 100.0, 0.0, 101.0, 102.0], [1, 100, 100, 101, 102]),
        ([900.5, 901.0, 0.5, 1.5, 2.5], [900, 901, 0, 1, 2]),
        ([YEAR_2106, 1.5, 2.5], [YEAR_2106, 1, 2]),
    ],
    ids=["jitter", "wild", "burst", "1970", "nan", "sparse", "after-gap", "restart", "wild-first"],
)
def test_seconds(times, seconds):
    assert timed(times)[0].tolist() == seconds


@given(st.lists(st.floats(0, 30) | st.floats(), min_size=1, max_size=40), st.integers(1, 7))
def test_steady_time_never_falls_and_ignores_chunking(times, size):
    second, now = timed(times)
    assert len(now) == len(times)
    assert (np.diff(now) >= 0).all()
    assert np.array_equal(np.diff(second) != 0, np.diff(np.floor(now)) != 0)
    assert np.array_equal(timed(times, size), (second, now))


def test_a_clock_that_stands_still_is_refused(monkeypatch):
    monkeypatch.setattr(clock, "MAX_FRAMES_PER_SECOND", 10)
    with pytest.raises(RplabError, match=r"x\.pcap .* stand still"):
        timed([3.0] * 20, size=4)
