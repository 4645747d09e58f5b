import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rplab.experiments.benchmark import measures, ranking
from rplab.learn import metrics


def cells(tp, fp):
    """Of 100 attack rows and 300 benign ones."""
    tp, fp = np.asarray(tp), np.asarray(fp)
    return np.stack([300 - fp, fp, 100 - tp, tp], axis=-1)


def test_a_matrix_worked_by_hand():
    found = measures.of_matrix(cells([[100, 0], [50, 100]], [[0, 0], [0, 100]]), np.arange(2))
    assert found == pytest.approx(
        {
            "final_f1": 2 / 3,
            "forgetting": 1 / 3,
            "forgetting_recall": 1 / 3,
            "forgetting_precision": 0,
            "average_f1": (1 + 2 / 3) / 2,
            "learned_f1": (1 + 2 / 3) / 2,
            "backward_transfer": -1 / 3,
            "forward_transfer": -0.4,
            "final_precision": 0.75,
            "final_recall": 0.75,
            "trivial_f1": 0.4,
        }
    )
    noisy = measures.of_matrix(cells([[100, 0], [100, 100]], [[0, 0], [200, 0]]), np.arange(2))
    assert (noisy["forgetting_recall"], noisy["forgetting_precision"]) == pytest.approx((0, 0.5))


@settings(max_examples=20)
@given(st.integers(2, 6), st.integers(0, 1000))
def test_the_parts_of_forgetting_add_up_to_the_usual_measure(size, seed):
    tp, fp = np.random.default_rng(seed).integers(101, size=(2, size, size))
    f1, found = 2 * tp / (tp + fp + 100), measures.of_matrix(cells(tp, fp), np.arange(size))
    parts = found["forgetting_recall"] + found["forgetting_precision"]
    assert parts == pytest.approx(metrics.forgetting(f1))
    assert found["backward_transfer"] == pytest.approx(metrics.backward_transfer(f1))
    trivial = np.full(size, 0.4)
    assert found["forward_transfer"] == pytest.approx(metrics.forward_transfer(f1, trivial))


def runs_table(found):
    """`found[method]` is the attack rows found, of 1,000, by order, task and run."""
    index = [
        (method, order, f"t{task}", f"r{run}", tp, 0, 1000 - tp)
        for method, counts in found.items()
        for (order, task, run), tp in np.ndenumerate(counts)
    ]
    return pd.DataFrame(index, columns=["method", "order", "task", "run", "tp", "fp", "fn"])


def test_with_runs_alike_a_difference_is_students_paired_test():
    a, b = np.array([900, 700, 800, 600]), np.array([880, 690, 760, 590])
    alike = {"a": a[:, None, None].repeat(3, 2), "b": b[:, None, None].repeat(3, 2)}
    found = ranking.estimates(runs_table(alike))
    gap, oracle = found["a"] - found["b"], stats.ttest_rel(2 * a / (a + 1000), 2 * b / (b + 1000))
    assert gap.p == pytest.approx(oracle.pvalue)
    assert gap.mean + gap.margin == pytest.approx(oracle.confidence_interval().high)


def test_with_one_order_the_interval_is_that_of_the_runs():
    tp = np.array([790, 800, 810, 820])
    (found,) = ranking.estimates(runs_table({"a": tp[None, None]})).values()
    assert found.margin == pytest.approx(metrics.interval(2 * tp / (tp + 1000)), rel=0.05)
    (lone,) = ranking.estimates(runs_table({"a": tp[None, None, :1]})).values()
    assert math.isnan(lone.margin)
    (one_each,) = ranking.estimates(runs_table({"a": tp[None, :, None]})).values()
    assert one_each.margin == pytest.approx(found.margin, rel=0.05)


def test_groups_part_real_differences_and_not_luck_with_runs():
    """Each method suits some runs, in every order. Orders alone would call them all different."""
    rng, lucky = np.random.default_rng(0), 0
    for _ in range(12):
        level = {"a": 800, "b": 800, "c": 800, "d": 800, "e": 500}
        luck = {name: rng.integers(-80, 81, (1, 3, 4)) for name in level}
        found = {name: level[name] + luck[name] + rng.integers(3, size=(3, 3, 4)) for name in level}
        ranked = ranking.estimates(runs_table(found))
        groups = ranking.groups(ranked, ranking.comparisons(ranked))
        assert groups.pop("e") > max(groups.values())
        lucky += max(groups.values()) > 1
    assert lucky <= 1
