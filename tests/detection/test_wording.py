import numpy as np
import pytest

from rplab.detection.alerts import Alert
from rplab.detection.elapsed import Stopwatch
from rplab.detection.wording import alert_columns, announcement

EPOCH = 1_700_000_000


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([2, 2, 300], [2, 2, 300]),  # a simulation's clock
        ([400, 410], [0, 10]),  # a piece cut from one
        ([EPOCH, EPOCH + 7200], [0, 7200]),
        ([EPOCH, EPOCH + 90, 5, 15], [0, 90, 91, 101]),  # the sniffer restarts
        ([5, 15, EPOCH, EPOCH + 9], [5, 15, 16, 25]),  # and learns the date
    ],
)
def test_the_time_since_the_beginning_wherever_the_stream_is_cut(times, expected):
    for cut in range(len(times)):
        stopwatch = Stopwatch()
        assert [*stopwatch.read(times[:cut]), *stopwatch.read(times[cut:])] == expected


def test_a_table_may_be_in_any_order_and_lack_times():
    elapsed = Stopwatch(in_order=False).read([EPOCH + 9, np.nan, EPOCH, EPOCH + 4])
    np.testing.assert_array_equal(elapsed, [9, np.nan, 0, 4])


def test_an_address_that_is_not_coojas_stays_and_an_alert_may_name_no_one():
    when = {"start": EPOCH + 30, "end": EPOCH + 50, "raised": EPOCH + 36, "elapsed": 30}
    rest = {
        "windows": 9,
        "score": 1.0,
        "features": ("dis_rate",),
        "reason": "rate of its DIS",
        **when,
    }
    alerts = [Alert(1, "site", node, "hf", **rest) for node in ("0x12ab", "")]
    columns = alert_columns(alerts)
    assert (columns["Node"], columns["To (s)"]) == (["0x12ab", "no known sender"], [50, 50])
    assert "Address" not in columns
    assert announcement(alerts[0]) == "Alert 1: hf by 0x12ab since 30 s: rate of its DIS."
