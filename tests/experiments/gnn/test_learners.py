import numpy as np

from rplab.experiments.gnn.learners import RuleLearner
from rplab.learn.graphs.rows import FlowRows


def test_the_xgboost_control_is_deep_enough_for_flows():
    """No sum of trees of depth 2, the default for windows, can learn the parity of three bits."""
    bits = np.random.default_rng(0).integers(2, size=(400, 3))
    rows = FlowRows(bits.astype(np.float32), np.zeros((400, 4), np.int64), bits.sum(axis=1) % 2)
    learner = RuleLearner("xgboost", seed=0)
    learner.learn(rows, steps=0)
    assert ((learner.score(rows) >= 0.5) == rows.y).all()
