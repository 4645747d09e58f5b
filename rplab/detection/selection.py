"""Choosing the few new rows to ask about, spread over behaviours, nodes and recordings.

One attacker's windows are nearly copies of each other, so a node counts by how new its spells are,
and not by how much it sends. An answer tells most about its own spell, less about like rows of
other nodes, and least about other recordings. Questions are chosen greedily, each to tell most.
"""

import numpy as np
from numpy.typing import NDArray

from rplab.detection.spells import Pool

_ROWS_OF_A_SPELL = 10  # A node with so few new rows is half as suspect.
_STRAY = 0.01  # How much a new row counts outside a spell.
_UNKNOWN = 1.0  # In logarithms of novelty.
_SAME_NODE, _SAME_RECORDING, _ELSEWHERE = 0.7, 0.6, 0.4
_PROBES = 0.25  # Their largest share of the questions.
_COUNT_FOR_PROBES = 16  # With fewer questions, there would be too few probes to tell.
_FADING = 120.0  # The seconds over which an answer's reach falls from 1 to ``_SAME_NODE``.


def importance(
    pool: Pool, novelty: NDArray[np.float32], unknown: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """How much it matters to know each row's class. 0 for a row that isn't new.

    A node's rows share its suspicion: the mean logarithm of the novelty in its new spells. Victims
    are strange too, so a node counts for less the further it is behind its recording's strangest.
    The second opinion blames only a row's sender, so the rows that it calls ``unknown`` count more.
    """
    lasting = pool.in_new_spell(novelty) | unknown
    share = (np.log(novelty.clip(min=1)) + _UNKNOWN * unknown) * np.where(lasting, 1, _STRAY)
    total = np.bincount(pool.track, share)[pool.track]
    rows = np.bincount(pool.track, lasting)[pool.track]
    suspicion = total / (rows + _ROWS_OF_A_SPELL)
    highest = np.zeros(pool.recording.max() + 1)
    np.maximum.at(highest, pool.recording, suspicion)
    new = share > 0
    suspicion, weight = suspicion[new], np.zeros(len(share))
    lead = (suspicion / highest[pool.recording[new]]) ** 2
    weight[new] = share[new] / total[new] * np.minimum(suspicion, 1) * lead
    return weight


def reach(pool: Pool, rows: NDArray[np.int64]) -> NDArray[np.float32]:
    """Shape (rows, rows): how far an answer on one row would settle another just like it."""
    recording, track, time = pool.recording[rows], pool.track[rows], pool.time[rows]
    result = np.full((len(rows), len(rows)), _ELSEWHERE, np.float32)
    result[recording[:, None] == recording] = _SAME_RECORDING
    one, other = np.nonzero(track[:, None] == track)
    recent = np.exp(-np.abs(time[one] - time[other]) / _FADING)
    result[one, other] = _SAME_NODE + (1 - _SAME_NODE) * recent
    result[:, pool.alone[rows]] = 1
    return result


def with_probes(
    pool: Pool, departures: NDArray[np.float32], picks: NDArray[np.int64], count: int
) -> NDArray[np.int64]:
    """At most ``count`` questions: the first ``picks``, and probes beside some of them.

    A probe is the neighbour in time that is least like the pick. If their answers differ, the
    node's windows are of two senders, as when an attacker borrows its address.
    """
    if count < _COUNT_FOR_PROBES:
        return picks
    most = int(_PROBES * count)
    first = picks[: count - most]
    near = pool.around(first)
    apart = np.linalg.norm(departures[near] - departures[first, None], axis=2)
    # Between two senders the distance recurs, whereas one odd window or an edge is met once.
    recurring = np.sort(apart, axis=1)[:, -2]
    chosen = np.argsort(-recurring, kind="stable")[: min(most, np.count_nonzero(recurring))]
    probes = np.setdiff1d(near[chosen, apart[chosen].argmax(axis=1)], picks)
    return np.append(picks[: count - len(probes)], probes)


def most_telling(tells: NDArray[np.float32], count: int) -> list[int]:
    """Greedy facility location: each pick adds most to Σ_i max over picks of ``tells``[pick, i]."""
    known, picks = np.zeros(tells.shape[1], np.float32), list[int]()
    for _ in range(count):
        best = int(np.maximum(known, tells).sum(axis=1).argmax())
        if (tells[best] <= known).all():
            break
        picks.append(best)
        known = np.maximum(known, tells[best])
    return picks
