"""From malicious windows to alerts: one for each spell in which a node keeps looking malicious.

Each node has a running sum of evidence, as in Page's CUSUM test. A malicious window adds its
weight and a benign one takes ``DOUBT`` away. An alert is raised at ``ENOUGH``, which stray windows
don't reach. It ends when the sum is back at 0, or after ``SILENCE`` seconds without a malicious
window.

Whoever deviates first is the cause. While it is blamed, and for ``AFTERMATH`` seconds more, what
other nodes do in the manner of victims counts for nothing, and neither does a classifier's word
against a node whose address was borrowed. A disturbance that shows in its victims alone, such as
noise, is one alert that names no node.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rplab.detection.chunks import Chunk
from rplab.detection.evidence import MISCONDUCT, could_be_victims, misconduct, weights
from rplab.detection.reference import ReferenceSet
from rplab.detection.schema import in_words
from rplab.detection.second_opinion import reason_for
from rplab.detection.verdicts import Unusual, Verdicts
from rplab.extract.captures.addresses import cooja_number
from rplab.extract.classes import UNKNOWN
from rplab.extract.features import LEAST_SENDERS

ENOUGH = 6.0
DOUBT = 0.5
MOST = 12.0
"""The sum's ceiling, so that an alert ends soon after a long attack does."""
SILENCE = 180
"""Three times the interval of a node that reports once a minute."""
AFTERMATH = 300
"""As long as RPL Lite waits before it gives up a DODAG."""
NO_ONE = None
_REASONS = 2


@dataclass(frozen=True)
class Alert:
    """A node's spell of malicious windows. Times are seconds on the capture's clock."""

    id: int
    run: str
    node: str
    """The radio that sent the windows, under whatever address. Empty for a disturbance."""
    attack: str
    """The attack that most of the windows were taken for, or "unknown"."""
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
    reason: str = ""
    """What its first features measure, in words."""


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
    unusual: Counter[str] = field(default_factory=Counter)
    """How often each feature was the furthest beyond the second opinion's bounds."""

    def add(self, evidence: float, score: float, attack: str) -> None:
        self.evidence = min(self.evidence + evidence, MOST)
        self.scores += score
        self.attacks[attack] += 1

    def note(self, unusual: Unusual | None, row: int) -> None:
        if unusual is not None and unusual.excess[row]:
            self.unusual[unusual.names[unusual.feature[row]]] += 1


class Alerts:
    """Follows the nodes of one recording at a time. Where chunks are cut changes no event."""

    def __init__(self, window: int = 1) -> None:
        self._window = window
        self._spells: dict[str | None, _Spell] = {}
        self._blamed: dict[str | None, float] = {}
        self._framed: dict[str, float] = {}
        """When another radio last sent under each address."""
        self._first_senders: set[str] = set()
        self._count = 0
        self._run = ""
        self._ended: list[Alert] | None = None

    @property
    def ended(self) -> list[Alert] | None:
        """The alerts that have ended, as they were raised. None if no row had a time and node."""
        return self._ended and sorted(self._ended, key=lambda alert: alert.id)

    def add(
        self, run: str, chunk: Chunk, verdicts: Verdicts, reference: ReferenceSet | None
    ) -> list[AlertEvent]:
        """Take in scored windows, and return what they bring about, in order."""
        events = self.finish(reference) if run != self._run else []
        self._run, names = run, chunk.node_names
        placed = np.flatnonzero(np.isfinite(chunk.time))
        if not len(placed) or not any(names):
            return events
        self._ended = self._ended or []
        sender = chunk.radio
        weight, excusable = (
            weights(verdicts, self._has_peers(sender, names)),
            could_be_victims(verdicts),
        )
        disturbance = verdicts.disturbance
        disturbed = np.zeros(len(sender), bool) if disturbance is None else disturbance.excess > 0
        watched = np.array([name in self._spells for name in names])
        watched[sender[verdicts.malicious | (sender != chunk.node)]] = True
        new_second = np.diff(chunk.time[placed], prepend=np.nan) != 0
        visited, now = placed[watched[sender[placed]] | disturbed[placed] | new_second], None
        columns = chunk.time, sender, chunk.node, weight, excusable, disturbed
        for at, second, index, address, evidence, is_excusable, is_disturbed in zip(
            visited.tolist(), *(column[visited].tolist() for column in columns), strict=True
        ):
            if self._spells and second != now:
                now = second
                over = [n for n, s in self._spells.items() if not 0 <= now - s.last <= SILENCE]
                events += self._end(over, reference)
            name = names[index]
            if address != index:
                self._framed[names[address]] = second
            elif 0 <= second - self._framed.get(name, -np.inf) <= AFTERMATH:
                evidence = misconduct(verdicts, at)  # Other features go by the address.
            if evidence and not (is_excusable and self._is_explained(name, second)):
                spell = self._spell(name, chunk, at)
                spell.add(evidence, verdicts.scores[at], str(verdicts.attacks[at]))
                spell.note(verdicts.conduct, at)
                events += self._raise(name, reference)
            elif not evidence and name in self._spells:
                self._spells[name].evidence -= DOUBT
                if self._spells[name].evidence <= 0:
                    events += self._end([name], reference)
            if is_disturbed and not self._is_explained(NO_ONE, second):
                spell = self._spell(NO_ONE, chunk, at)
                spell.add(MISCONDUCT, 1.0, UNKNOWN)
                spell.note(disturbance, at)
                events += self._raise(NO_ONE, reference)
        return events

    def finish(self, reference: ReferenceSet | None) -> list[AlertEvent]:
        """End the alerts that are still open."""
        events = self._end(list(self._spells), reference)
        self._blamed.clear()
        self._framed.clear()
        self._first_senders.clear()
        return events

    def _has_peers(self, sender: NDArray[np.int32], names: Sequence[str]) -> NDArray[np.bool_]:
        """For each row, whether `LEAST_SENDERS` have been heard by then."""
        alone = 0
        while alone < len(sender) and len(self._first_senders) < LEAST_SENDERS:
            self._first_senders.add(names[sender[alone]])
            alone += len(self._first_senders) < LEAST_SENDERS
        return np.arange(len(sender)) >= alone

    def _is_explained(self, name: str | None, second: float) -> bool:
        """Whether another was blamed first, and was still at it a short while ago."""
        if name in self._spells and self._spells[name].id:
            return False
        return any(n != name and 0 <= second - t <= AFTERMATH for n, t in self._blamed.items())

    def _spell(self, name: str | None, chunk: Chunk, at: int) -> _Spell:
        """The node's spell, which now includes this row."""
        samples, second = chunk.samples, float(chunk.time[at])
        if name not in self._spells:
            total = np.zeros(len(samples.features))
            self._spells[name] = _Spell(second, second, total, elapsed=float(chunk.elapsed[at]))
        spell = self._spells[name]
        spell.last = second
        spell.total += samples.table[samples.rows[at]]
        return spell

    def _raise(self, name: str | None, reference: ReferenceSet | None) -> list[AlertEvent]:
        spell = self._spells[name]
        if not spell.id and spell.evidence < ENOUGH:
            return []
        self._blamed[name] = spell.last
        if spell.id:
            return []
        self._count += 1
        spell.id, spell.raised = self._count, spell.last
        self._blamed = {n: t for n, t in self._blamed.items() if spell.last - t <= AFTERMATH}
        return [("raised", self._alert(name, spell, reference))]

    def _end(self, names: list[str | None], reference: ReferenceSet | None) -> list[AlertEvent]:
        spells = {name: self._spells.pop(name) for name in names}
        alerts = [self._alert(name, spell, reference) for name, spell in spells.items() if spell.id]
        if self._ended is not None:
            self._ended += alerts
        return [("ended", alert) for alert in alerts]

    def _alert(self, node: str | None, spell: _Spell, reference: ReferenceSet | None) -> Alert:
        windows, attack = spell.attacks.total(), spell.attacks.most_common(1)[0][0]
        means = spell.total / windows
        names = reference.samples.features if reference else ()
        standouts = tuple(reference.standouts(means)) if reference else ()
        reason = in_words(standouts)
        if attack == UNKNOWN:
            standouts = tuple(name for name, _ in spell.unusual.most_common(_REASONS))
            reason = "; ".join(dict.fromkeys(map(reason_for, standouts)))
        return Alert(
            spell.id,
            self._run,
            node or "",
            attack=attack,
            start=int(spell.start),
            end=int(spell.last) + self._window,
            raised=int(spell.raised) + self._window,
            windows=windows,
            score=round(float(spell.scores) / windows, 3),
            features=standouts,
            values=tuple(round(float(means[names.index(n)]), 3) for n in standouts if n in names),
            number=cooja_number((node or "").lower()) or None,
            elapsed=int(spell.elapsed),
            reason=reason,
        )
