import multiprocessing
import os
import signal
import sys

import pytest

from rplab import forks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are for Linux")


@pytest.fixture
def started(monkeypatch):
    """What a fork sets once it has taken an item."""
    monkeypatch.setattr(forks, "_processes", 2)
    yield multiprocessing.Event()
    assert not multiprocessing.active_children()


def test_a_session_does_the_work_itself():
    assert forks.share_out(lambda _: os.getpid(), range(3)) == [os.getpid()] * 3


def test_results_come_in_order_from_forks_too(started):
    def square(number):
        started.set()
        return number**2, os.getpid()

    steps = []
    results = forks.share_out(square, range(9), lambda: steps.append(1), started.wait)
    assert [value for value, _ in results] == [0, 1, 4, 9, 16, 25, 36, 49, 64]
    assert results[0][1] != os.getpid() and len(steps) == 9


def test_the_work_of_a_killed_fork_is_done_again_and_its_error_is_raised_here(started):
    here = os.getpid()

    def invert(number):
        if os.getpid() != here:
            started.set()
            os.kill(os.getpid(), signal.SIGKILL)
        return 1 / number

    assert forks.share_out(invert, [2, 4], meanwhile=started.wait) == [0.5, 0.25]
    started.clear()
    with pytest.raises(ZeroDivisionError):
        forks.share_out(invert, [0, 4], meanwhile=started.wait)


def test_an_interrupt_ends_the_forks(started):
    def forever(_):
        started.set()
        while True:
            signal.pause()

    def interrupt():
        started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        forks.share_out(forever, [1, 2], meanwhile=interrupt)
