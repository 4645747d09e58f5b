"""Making a few labels go far: from the rows that were asked about to the spells like them.

Two kinds of likeness correct each other. Rows with similar features tend to be of one class, and a
node keeps its class for spells. Each answer first passes to the like rows of its own node. A forest
then learns from those and from the reference set, and its votes say where each node's spells begin
and end. So the quiet windows in the middle of an attack are labelled too, though no answer
resembles them. Rows that stay in doubt get no label.

An attacker that borrows an address breaks the second likeness: its windows alternate with the
owner's. Benign answers inside its spells show that, and its windows are then judged one by one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.detection.novelty import Novelty
from rplab.detection.spells import Pool
from rplab.detection.store import Model
from rplab.learn.detectors.base import THRESHOLD
from rplab.learn.neighbours import nearest

_BENIGN, _OPEN, _UNLIKE = 0, -1, -2
"""Beside the attacks' codes: benign, no class, and like no question at all."""
_CLOSEST = 20  # The rows that an answer passes to at first, where rows have no node.
_ROUNDS, _ROWS_PER_CLASS = 2, 2000
_ENCLOSED = 2  # So many benign answers inside an attack's spells are no slip.
_MAJORITY = 0.6  # The votes that a row needs where it is judged by itself.
_SEED_COST = 2.0  # Of a spell's start or end, in rows that are like an answer.
_CHANGE_COST, _SURE, _ANSWER = 4.0, 1.0, 1e3  # In the log-odds of the forest's votes.
_DOUBT = 0.05  # Added to each side's share of the votes, so that no row alone is certain.
_PREFERRED_NOVELTY = 0.5, 4.0


def spread(
    pool: Pool, asked: NDArray[np.int64], answers: Sequence[str | None], model: Model
) -> tuple[Samples, NDArray[np.bool_]]:
    """The pool's rows with the classes that the answers imply, and which of them have one.

    ``answers`` has a class, or None, for each row in ``asked``. A new row that is closest to an
    unanswered question gets no class, and a new spell unlike all answers is never called benign.
    """
    rng = np.random.default_rng(model.detector.settings.seed)
    kinds = tuple(dict.fromkeys([*model.reference.samples.kinds, *filter(None, answers)]))
    codes = np.array([_OPEN if name is None else kinds.index(name) for name in answers])
    scores = model.detector.score(pool.samples)
    departures, _ = Novelty(model).measure(pool.samples, scores)
    given = _Answers(pool, asked, codes, departures)
    kind = given.seeds(flagged=scores >= THRESHOLD)
    # False alarms start at the unusual benign rows, so those are the first to be learned.
    weight = given.novelty.clip(*_PREFERRED_NOVELTY) ** 2
    known = model.reference.samples
    points, known_points = model.reference.embed(pool.samples.x), model.reference.points
    for _ in range(_ROUNDS):
        drawn = np.argsort(rng.exponential(size=len(kind)) / np.where(kind == _BENIGN, weight, 1))
        members = (drawn[kind[drawn] == code] for code in range(len(kinds)))
        rows = np.concatenate([own[:_ROWS_PER_CLASS] for own in members])
        forest = _forest(rng, n_estimators=40, max_features=0.3, min_samples_leaf=3)
        forest.fit(np.vstack([known_points, points[rows]]), np.append(known.kind, kind[rows]))
        votes = np.zeros((len(points), len(kinds)))
        votes[:, forest.classes_] = forest.predict_proba(points)
        kind = given.classes(votes)
    kind = given.unmixed(kind, points, rng)
    return replace(pool.samples, kind=kind.clip(min=0), kinds=kinds), kind != _OPEN


class _Answers:
    """What the answers say about each row of a pool."""

    def __init__(
        self,
        pool: Pool,
        asked: NDArray[np.int64],
        codes: NDArray[np.int64],
        departures: NDArray[np.float32],
    ) -> None:
        self.pool, self.asked, self.codes = pool, asked, codes
        self.novelty = np.linalg.norm(departures, axis=1)
        self.strange = pool.in_new_spell(self.novelty)
        self.closest, self.distance = _closest(departures, departures[asked])
        self.like = np.where(self.distance < self.novelty, codes[self.closest], _UNLIKE)
        """The answer that a row is closer to than to anything that the model knows."""
        self.own = np.full(len(departures), _UNLIKE)
        """The same among the answers on its own node."""
        self.accused = np.full(len(departures), _OPEN)
        """The attack that its node was said to run, at the nearest time."""
        for track in np.unique(pool.track[asked]):
            rows, mine = np.flatnonzero(pool.track == track), pool.track[asked] == track
            at, distance = _closest(departures[rows], departures[asked[mine]])
            self.own[rows] = np.where(distance < self.novelty[rows], codes[mine][at], _UNLIKE)
            if (mine := mine & (codes > _BENIGN)).any():
                apart = np.abs(pool.time[rows, None] - pool.time[asked[mine]])
                self.accused[rows] = codes[mine][apart.argmin(axis=1)]
        self.attacker = self.accused > _BENIGN
        attacked = np.isin(pool.recording, pool.recording[self.attacker])
        self.bystander = attacked & ~self.attacker & ~pool.alone
        """Another node of its recording is a known attacker, whose victim it may be."""
        self.cleared = np.isin(pool.track, pool.track[asked[codes == _BENIGN]]) & ~self.attacker
        self.unexplained = self.strange & (self.like == _UNLIKE) & ~self.cleared

    def seeds(self, flagged: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Each row's class where the answers leave little doubt. The model ``flagged`` some."""
        harmless = (~self.strange | self.bystander) & (self.like <= _BENIGN) & ~flagged
        kind = np.where((harmless & ~self.unexplained) | (self.own == _BENIGN), _BENIGN, _OPEN)
        no_say = self.strange & (self.own != _BENIGN)
        margin = self._margins(np.select([self.own > _BENIGN, no_say], [1, 0], -1), _SEED_COST)
        spell = self.attacker & (margin > -_SURE)
        kind[spell] = np.where(margin > _SURE, self.accused, _OPEN)[spell]
        for number, code in enumerate(self.codes):
            cell = np.flatnonzero((self.like == code) & (self.closest == number) & self.pool.alone)
            kind[cell[np.argsort(self.distance[cell], kind="stable")[:_CLOSEST]]] = code
        return self._as_answered(kind)

    def classes(self, votes: NDArray[np.float64]) -> NDArray[np.int64]:
        """Each row's class, given the forest's ``votes`` of shape (rows, classes)."""
        benign = votes[:, _BENIGN]
        margin = self._margins(np.log((1 - benign + _DOUBT) / (benign + _DOUBT)), _CHANGE_COST)
        attack = np.where(self.attacker, self.accused, 1 + votes[:, 1:].argmax(axis=1))
        kind = np.where((margin < -_SURE) & ~self.unexplained, _BENIGN, _OPEN)
        sure = (margin > _SURE) & np.isin(attack, self.codes) & ~self.bystander
        kind[sure] = attack[sure]
        kind[self.cleared & (self.own == _BENIGN)] = _BENIGN
        return self._as_answered(kind)

    def unmixed(
        self, kind: NDArray[np.int64], points: NDArray[np.float32], rng: np.random.Generator
    ) -> NDArray[np.int64]:
        """The classes, with an attack's rows told from the benign ones that its spells enclose."""
        around, kind = np.split(kind[self.pool.around(self.asked)], 2, axis=1), kind.copy()
        for attack in np.unique(self.codes[self.codes > _BENIGN]):
            before, after = ((side == attack).any(axis=1) for side in around)
            enclosed = (self.codes == _BENIGN) & before & after
            if enclosed.sum() >= _ENCLOSED:
                used = enclosed | (self.codes == attack)
                forest = _forest(rng, n_estimators=100, max_features=0.5)
                forest.fit(points[self.asked[used]], enclosed[used])
                missed = (kind == _OPEN) | (self.attacker & (kind == _BENIGN))
                rows = (kind == attack) | (missed & (self.like == attack) & (self.novelty > 1))
                benign = forest.predict_proba(points[rows])[:, 1]
                sure = [benign > _MAJORITY, 1 - benign > _MAJORITY]
                kind[rows] = np.select(sure, [_BENIGN, attack], _OPEN)
        return self._as_answered(kind)

    def _margins(self, evidence: NDArray[np.float64], change_cost: float) -> NDArray[np.float64]:
        evidence, answered = evidence.astype(float), self.codes != _OPEN
        evidence[self.asked[answered]] = np.where(self.codes > _BENIGN, _ANSWER, -_ANSWER)[answered]
        return self.pool.margins(evidence, change_cost)

    def _as_answered(self, kind: NDArray[np.int64]) -> NDArray[np.int64]:
        kind[self.like == _OPEN] = _OPEN
        kind[self.asked] = self.codes
        return kind


def _closest(
    points: NDArray[np.float32], centres: NDArray[np.float32]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Each point's nearest centre, and the distance to it."""
    index = nearest(points, centres)
    return index, np.linalg.norm(points - centres[index], axis=1)


def _forest(rng: np.random.Generator, **size: float) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    seed = int(rng.integers(2**31))
    return ExtraTreesClassifier(class_weight="balanced", random_state=seed, **size)
