"""From malicious windows to alerts: one for each spell in which a node keeps looking malicious.

Each node has a running sum of evidence, as in Page's CUSUM test. A malicious window adds 1 and a
benign one takes ``DOUBT`` away. An alert is raised at ``ENOUGH``, which stray windows don't reach.
It ends when the sum is back at 0, or after ``SILENCE`` seconds without a malicious window.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rplab.detection.chunks import Chunk
from rplab.detection.reference import ReferenceSet
from rplab.extract.captures.addresses import cooja_number

ENOUGH = 6.0
DOUBT = 0.5
MOST = 12.0
"""The sum's ceiling, so that an alert ends soon after a long attack does."""
SILENCE = 180
"""Three times the interval of a node that reports once a minute."""


@dataclass(frozen=True)
class Alert:
    """A node's spell of malicious windows. Times are seconds on the capture's clock."""

    id: int
    run: str
    node: str
    attack: str
    """The attack that most of the windows were taken for."""
    start: int
    end: int
    """From the start of the first malicious window to the end of the last one so far."""
    raised: int
    """The end of the window that completed the evidence."""
    windows: int
    score: float
    """The mean score of its malicious windows."""
    features: tuple[str, ...]
    """The features that stood out most from benign traffic."""
    values: tuple[float, ...] = ()
    """Their means over the malicious windows."""
    number: int | None = None
    """The node's number in Cooja or in a run, where its address tells it."""
    elapsed: int = 0
    """The seconds from the beginning of the capture to ``start``."""


AlertEvent = tuple[Literal["raised", "ended"], Alert]


@dataclass
class _Spell:
    start: float
    last: float
    total: NDArray[np.float64]
    """The sum of the malicious windows' features."""
    evidence: float = 0.0
    scores: float = 0.0
    attacks: Counter[str] = field(default_factory=Counter)
    id: int = 0
    """0 until the alert is raised."""
    raised: float = 0.0
    elapsed: float = 0.0


class Alerts:
    """Follows the nodes of one recording at a time. Where chunks are cut changes no event."""

    def __init__(self, window: int = 1) -> None:
        self._window = window
        self._spells: dict[str, _Spell] = {}
        self._count = 0
        self._run = ""
        self._ended: list[Alert] | None = None

    @property
    def ended(self) -> list[Alert] | None:
        """The alerts that have ended, as they were raised. None if no row had a time and node."""
        return self._ended and sorted(self._ended, key=lambda alert: alert.id)

    def add(
        self,
        run: str,
        chunk: Chunk,
        scores: NDArray[np.float64],
        attacks: NDArray[np.str_],
        malicious: NDArray[np.bool_],
        reference: ReferenceSet | None,
    ) -> list[AlertEvent]:
        """Take in scored windows, and return what they bring about, in order."""
        events = self.finish(reference) if run != self._run else []
        self._run, names = run, chunk.node_names
        placed = np.flatnonzero(np.isfinite(chunk.time))
        if not len(placed) or not any(names):
            return events
        self._ended = self._ended or []
        time, node = chunk.time[placed], chunk.node[placed]
        watched = np.array([name in self._spells for name in names])
        watched[node[malicious[placed]]] = True
        new_second = np.concatenate([[True], time[1:] != time[:-1]])
        visited = placed[watched[node] | new_second]
        table, rows, now = chunk.samples.table, chunk.samples.rows, None
        columns = (visited, chunk.time[visited], chunk.node[visited], malicious[visited])
        for at, second, index, flagged in zip(*(c.tolist() for c in columns), strict=True):
            if self._spells and second != now:
                now = second
                over = [n for n, s in self._spells.items() if not 0 <= now - s.last <= SILENCE]
                events += self._end(over, reference)
            spell = self._spells.get(name := names[index])
            if flagged:
                if spell is None:
                    spell = self._spells[name] = _Spell(second, second, np.zeros(table.shape[1]))
                    spell.elapsed = chunk.elapsed[at]
                spell.last, spell.evidence = second, min(spell.evidence + 1, MOST)
                spell.total += table[rows[at]]
                spell.scores += scores[at]
                spell.attacks[str(attacks[at])] += 1
                if not spell.id and spell.evidence >= ENOUGH:
                    self._count += 1
                    spell.id, spell.raised = self._count, second
                    events.append(("raised", self._alert(name, spell, reference)))
            elif spell is not None:
                spell.evidence -= DOUBT
                if spell.evidence <= 0:
                    events += self._end([name], reference)
        return events

    def finish(self, reference: ReferenceSet | None) -> list[AlertEvent]:
        """End the alerts that are still open."""
        return self._end(list(self._spells), reference)

    def _end(self, names: list[str], reference: ReferenceSet | None) -> list[AlertEvent]:
        spells = {name: self._spells.pop(name) for name in names}
        alerts = [self._alert(name, spell, reference) for name, spell in spells.items() if spell.id]
        if self._ended is not None:
            self._ended += alerts
        return [("ended", alert) for alert in alerts]

    def _alert(self, node: str, spell: _Spell, reference: ReferenceSet | None) -> Alert:
        windows = spell.attacks.total()
        means = spell.total / windows
        names = reference.samples.features if reference else ()
        standouts = tuple(reference.standouts(means)) if reference else ()
        return Alert(
            spell.id,
            self._run,
            node,
            attack=spell.attacks.most_common(1)[0][0],
            start=int(spell.start),
            end=int(spell.last) + self._window,
            raised=int(spell.raised) + self._window,
            windows=windows,
            score=round(float(spell.scores) / windows, 3),
            features=standouts,
            values=tuple(round(float(means[names.index(name)]), 3) for name in standouts),
            number=cooja_number(node.lower()) or None,
            elapsed=int(spell.elapsed),
        )
