from math import log1p

import pytest


def test_counts_of_one_second(air):
    air.dio(5.1, 0, 128)
    air.dis(5.2, 1)
    air.data(5.3, 1, 0, 256, attempts=2)
    air.dao(5.5, 1, 0, 1)
    air.dis(6.0, 1)
    table = air.windows("counts").to_frame()
    assert list(zip(table.time, table.node, strict=True)) == [(5, "0"), (5, "1"), (6, "1")]
    expected = {
        "log_frames": [log1p(1), log1p(4), log1p(1)],
        "log_dis": [0, log1p(1), log1p(1)],
        "log_dio": [log1p(1), 0, 0],
        "log_dao": [0, log1p(1), 0],
        "log_data": [0, log1p(2), 0],
        "log_received": [log1p(3), 0, 0],
        "mean_length": [50 / 127] * 3,
        "frame_share": [0.2, 0.8, 1],
        "byte_share": [0.2, 0.8, 1],
        "multicast_share": [1, 0.25, 1],
    }
    assert list(table.columns[2:]) == list(expected)
    for name, values in expected.items():
        assert table[name].tolist() == pytest.approx(values), name
