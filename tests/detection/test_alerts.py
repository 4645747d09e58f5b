import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.data.samples import Samples
from rplab.detection.alerts import SILENCE, Alerts
from rplab.detection.chunks import Chunk
from rplab.detection.reference import ReferenceSet
from rplab.detection.verdicts import Verdicts
from tests.learn.toy import FEATURES, toy

ATLAS = ReferenceSet.of(toy("a"), np.random.default_rng(0))


def events(windows, cuts=()):
    """The events of windows (time, node, malicious), in which feature fb is high if malicious."""
    time, node, malicious = np.array(windows, int).reshape(-1, 3).T
    samples = Samples.of(FEATURES, np.outer(malicious, [0, 3, 0, 0]))
    alerts, found = Alerts(), []
    for rows in np.split(np.arange(len(time)), sorted(cuts)):
        chunk, flags = (
            Chunk(samples.take(rows), time[rows], node[rows], "xyz"),
            malicious[rows] == 1,
        )
        verdicts = Verdicts(0.9 * flags, np.where(flags, "b", "none"), flags)
        found += alerts.add("run", chunk, verdicts, ATLAS)
    return found + alerts.finish(ATLAS)


def spans(windows):
    return [(a.node, a.start, a.end) for kind, a in events(windows) if kind == "ended"]


def test_an_attack_is_one_alert():
    (_, raised), (_, ended) = events([(t, 1, 100 <= t < 200) for t in range(300)])
    assert (raised.start, raised.end, raised.id) == (100, raised.raised, ended.id)
    assert (ended.node, ended.attack, ended.start, ended.end) == ("y", "b", 100, 200)
    assert (ended.windows, ended.score, ended.features[0]) == (100, 0.9, "fb")


@pytest.mark.parametrize("strays", [[50], [50, 51, 52], range(0, 1000, 5)])
def test_strays_raise_none(strays):
    assert events([(t, 0, t in strays) for t in range(1000)]) == []


def test_strays_of_different_nodes_dont_add_up():
    assert events([(t, node, t < 3) for t in range(9) for node in range(3)]) == []


def test_a_few_missed_windows_dont_split_an_alert():
    assert spans([(t, 0, t % 20 < 15) for t in range(100)]) == [("x", 0, 95)]


def test_a_node_that_speaks_once_a_minute_is_caught():
    assert spans([(t, 2, 1) for t in range(0, 601, 60)]) == [("z", 0, 601)]


def test_silence_and_a_clock_that_restarts_end_an_alert():
    times = [*range(500, 520), *range(520 + SILENCE, 540 + SILENCE), *range(20)]
    assert [start for _, start, _ in spans([(t, 0, 1) for t in times])] == [500, 520 + SILENCE, 0]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0, 1, 1, 1, 99]), st.integers(0, 1), st.integers(0, 4)),
        min_size=40,
    ),
    st.lists(st.integers(0, 60)),
)
def test_cuts_change_no_event_and_every_alert_ends(steps, cuts):
    step, node, luck = np.array(steps).T
    windows = np.column_stack([step.cumsum(), node, luck < 4])
    found = events(windows)
    assert events(windows, cuts) == found
    raised, ended = ([a.id for kind, a in found if kind == k] for k in ("raised", "ended"))
    assert raised == sorted(ended) == list(range(1, len(raised) + 1))
