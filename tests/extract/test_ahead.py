import threading

import numpy as np
import pytest

from rplab.extract.ahead import ahead
from rplab.extract.captures.sources import open_frames
from rplab.extract.windows import windows_from_frames
from tests.packets import dio, mac, multicast, pcap


def test_items_and_an_error_come_in_their_order():
    def items():
        for number in range(20):
            yield number, threading.current_thread()
        raise ValueError("the source's own")

    found = []
    with pytest.raises(ValueError, match="the source's own"):
        found.extend(ahead(items()))
    numbers, threads = zip(*found, strict=True)
    assert numbers == tuple(range(20))
    assert threads[0] is threading.current_thread() is not threads[1]


def test_a_consumer_that_stops_leaves_the_rest_undone_and_no_thread():
    source = ((number, threading.current_thread()) for number in range(100))
    items = ahead(source)
    _, (_, thread) = next(items), next(items)
    items.close()
    thread.join()
    assert next(source)[0] <= 4


def test_threads_change_no_chunk_of_windows(tmp_path, monkeypatch):
    path = tmp_path / "ever-more-nodes.pcap"
    frames = [(n / 3, mac(1 + n // 2, b"\xff\xff", multicast(dio()), n)) for n in range(400)]
    path.write_bytes(pcap(frames))

    def chunks():
        return list(windows_from_frames(open_frames(path, chunk_bytes=4096)))

    threaded = chunks()
    monkeypatch.setattr("rplab.extract.captures.sources.decoded_ahead", lambda stream: stream)
    assert len(threaded) > 5
    for one, other in zip(threaded, chunks(), strict=True):
        assert one.node_names == other.node_names
        assert np.array_equal(one.features, other.features)
