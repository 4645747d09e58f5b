from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rplab.detection.spells import Pool

ROW = st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(-4, 4))


@given(st.lists(ROW, min_size=1, max_size=7, unique_by=lambda row: row[:2]), st.integers(0, 5))
def test_margins_agree_with_trying_every_marking(rows, cost):
    track, time, evidence = np.array(rows).T
    order = sorted(range(len(rows)), key=rows.__getitem__)
    marks = np.array([*product([0, 1], repeat=len(rows))])
    changes = (np.diff(marks[:, order]) != 0) & (np.diff(track[order]) == 0)
    totals = marks @ evidence - cost * changes.sum(axis=1)
    expected = [totals[inside == 1].max() - totals[inside == 0].max() for inside in marks.T]
    pool = Pool(None, 0 * track, track, time.astype(float))
    np.testing.assert_allclose(pool.margins(evidence.astype(float), cost), expected, atol=1e-9)


def test_the_rows_around_one_are_of_its_own_track_and_in_order_of_time():
    track, time = np.array([1, 0, 0, 1, 0]), np.array([9.0, 5, 1, 2, 3])
    around = Pool(None, 0 * track, track, time).around(np.array([4, 0]))
    assert around.tolist() == [[4, 4, 2, 1, 4, 4], [0, 0, 3, 0, 0, 0]]
