"""Working ahead on a thread, so that decoding, features and output each get a core.

Kernels and Arrow release the interpreter's lock. A stage has one thread and keeps its order, so no
result depends on the threads.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from rplab.extract.frames import Frames, FrameStream

Item = TypeVar("Item")

_ITEMS_AHEAD = 2


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, and the same error. The source must never wait for input, nor yield None.

    The first item is made on the calling thread: it may take the compiler, and only there can that
    be interrupted.
    """
    if (item := next(items, None)) is None:
        return
    thread = ThreadPoolExecutor(1)
    try:
        orders = iter(lambda: thread.submit(next, items, None), None)
        coming = deque(islice(orders, _ITEMS_AHEAD))
        while item is not None:
            yield item
            item = coming.popleft().result()
            coming.append(next(orders))
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


def decoded_ahead(source: FrameStream) -> FrameStream:
    """The stream of a finished file. It knows no names yet from the chunks that are ahead."""
    stream = FrameStream(source.name, notes=source.notes, is_stored=True)
    steps = ((chunk, len(source.nodes), len(source.dodags)) for chunk in source.chunks)

    def chunks() -> Iterator[Frames]:
        for chunk, nodes, dodags in ahead(steps):
            stream.nodes += source.nodes[len(stream.nodes) : nodes]
            stream.dodags += source.dodags[len(stream.dodags) : dodags]
            stream.format = source.format
            yield chunk
        stream.format = source.format

    stream.chunks = chunks()
    return stream
