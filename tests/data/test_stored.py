import pickle
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.data.stored import StoredSamples, pooled


def run(number, rows, attack):
    """Two nodes, each of which is the other's peer."""
    row = np.arange(rows)
    x = 1000 * number + np.arange(3 * rows).reshape(rows, 3)
    places = places_of(rows, node=row % 2, time=100 * (row // 2) + number / 2)
    return Samples.of("fgh", x, np.where(row % 3, attack, "none"), row[:, None] ^ 1, places)


RUNS = [run(0, 8, "a"), run(1, 2, "b"), run(2, 10, "a")]


@given(
    st.lists(st.integers(0, 19), min_size=1, max_size=12),
    st.lists(st.sampled_from("fgh"), min_size=1, unique=True),
    st.integers(1, 3),
)
def test_stored_samples_give_what_those_in_memory_do(rows, features, history):
    mixed = [StoredSamples.instead_of(RUNS[0]), RUNS[1], StoredSamples.instead_of(RUNS[2])]
    stored, held = (
        replace(pool.with_features(features).take(np.array(rows)), history=history)
        for pool in (pickle.loads(pickle.dumps(pooled(mixed))), Samples.concat(RUNS))
    )
    read = stored.in_memory()
    for name in ("x", "y", "kind", "kinds", "run", "node", "time"):
        assert np.array_equal(getattr(stored, name), getattr(held, name)), name
        assert np.array_equal(getattr(read, name), getattr(held, name)), name
    assert np.array_equal(read.last(history), held.last(history))
    assert np.array_equal(read.table[read.peers[read.rows]], held.table[held.peers[held.rows]])
