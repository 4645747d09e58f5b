"""The odds that a node is attacking now: a hidden Markov model, filtered event by event.

A node is honest, or attacks in one of three ways, and may start or stop at any time. Each event
multiplies the odds of each way by how much likelier it is under that way than from an honest node.
So an event counts for little where honest nodes often cause it, and one that a sniffer missed
counts for nothing. A running mean can do neither.
"""

import numpy as np

from rplab.extract.kernels import step
from rplab.extract.state import Record, record_type

WAYS = 3
ATTACK_SECONDS = 1000.0  # for which an attack is expected to last
PRIOR = 0.008  # the odds of each way, after a long time without evidence
_MOST_ODDS = 1e4
_LEAST_SHOWN, _MOST_SHOWN = 0.03, 100.0  # the odds at which a column is 0 and 1

BELIEF = record_type(time="f8", odds=("f8", WAYS))
"""The odds of each way against honesty, as of a time."""


@step
def wait(belief: Record, now: float) -> None:
    """Let time pass, in which an attack may have begun or ended."""
    elapsed = max(now - belief.time, 0.0)
    ended = elapsed / (elapsed + ATTACK_SECONDS)
    honest = 1 + ended * total(belief)
    for way in range(WAYS):
        belief.odds[way] = (belief.odds[way] * (1 - ended) + PRIOR * ended) / honest
    belief.time += elapsed


@step
def weigh(belief: Record, way: int, ratio: float) -> None:
    """Take in an event that is `ratio` times as likely under this way as from an honest node."""
    belief.odds[way] = min(belief.odds[way] * ratio, _MOST_ODDS)


@step
def total(belief: Record) -> float:
    """Return the odds of any attack."""
    return float(belief.odds[0] + belief.odds[1] + belief.odds[2])


@step
def copy(belief: Record, into: Record) -> None:
    into.time = belief.time
    for way in range(WAYS):
        into.odds[way] = belief.odds[way]


@step
def shown(odds: float) -> float:
    """Return odds as a column holds them: their logarithm, between 0 and 1. Even odds give 0.43."""
    if odds <= _LEAST_SHOWN:
        return 0.0
    return float(np.log(min(odds, _MOST_SHOWN) / _LEAST_SHOWN) / np.log(_MOST_SHOWN / _LEAST_SHOWN))
