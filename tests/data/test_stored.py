import pickle
from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rplab.data.stored import StoredTable, joined

CELLS = np.arange(60, dtype=np.float32).reshape(20, 3)


@given(st.lists(st.integers(0, 19), max_size=12), st.lists(st.integers(0, 2), min_size=1))
def test_a_stored_table_gives_what_the_array_would(rows, columns):
    first, second, third = np.split(CELLS, [7, 8])
    on_disk = [StoredTable.of(part, partial(np.copy, part)) for part in (first, third)]
    table = pickle.loads(pickle.dumps(joined([on_disk[0], second, on_disk[1]])))
    table, expected = table.take(columns, axis=1), CELLS[:, columns]
    assert len(table) == len(CELLS)
    for index in (np.array(rows, int), np.array([rows, rows[::-1]], int), 7):
        assert np.array_equal(table.take(index, axis=0), expected[index])
