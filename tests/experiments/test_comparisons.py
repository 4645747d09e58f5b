import pandas as pd
import pytest
from scipy.stats import ttest_rel

from rplab.experiments.comparisons import Gap, gaps, in_words

SCORES = {"a": [0.5, 0.7, 0.9], "b": [0.49, 0.688, 0.889], "c": [0.6, 0.5, 0.7]}
RESULTS = pd.DataFrame(SCORES).rename_axis("seed").reset_index().melt("seed", var_name="method")


@pytest.mark.parametrize(
    ("pair", "verdict"), [("ab", "higher"), ("ba", "lower"), ("ac", "no clear difference")]
)
def test_a_gap_is_paired_by_seed_and_clear_only_if_its_interval_leaves_out_zero(pair, verdict):
    gap = Gap.of(RESULTS.sample(frac=1, random_state=0), "value", *pair)
    expected = ttest_rel(*(SCORES[name] for name in pair)).confidence_interval()
    assert (gap.mean - gap.margin, gap.mean + gap.margin) == pytest.approx(tuple(expected))
    assert gap.verdict == verdict and verdict in in_words("In F1", [gap])[0]


def test_one_seed_decides_nothing_and_absent_methods_are_left_out():
    found = gaps(RESULTS[RESULTS["seed"] == 0], "value", [("c", "a"), ("c", "d")])
    assert in_words("In F1", found) == [
        "In F1, c needs a second seed to be tested against a (+0.100)."
    ]
    assert in_words("In F1", []) == []
