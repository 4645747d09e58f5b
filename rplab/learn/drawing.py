"""Drawing the rows to learn from, run by run, where there are more than memory should hold."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import MOST_ROWS, Samples
from rplab.extract.classes import BENIGN
from rplab.learn.sampling import rarity

if TYPE_CHECKING:
    from rplab.learn.detectors.base import Detector

_HISTORIES_IN_A_STRETCH = 10


class Drawn(NamedTuple):
    """Rows, with the peers and the history that a detector reads."""

    samples: Samples
    weight: NDArray[np.float64]
    """How many rows each stands for: 1 / its chance of being drawn."""


def draw(runs: Iterable[Samples], rows: Mapping[str, int], detector: "Detector") -> Drawn:
    """All rows of the ``runs``, or else about ``MOST_ROWS``. ``rows`` counts them by class.

    Only one run is held at a time. As in ``thin``, unusual benign rows are preferred, if the
    detector thins at all. The same runs, in the same order, give the same rows for one seed.
    """
    thins = detector.settings.thin
    shares = shares_of(rows, detector.options["benign"] if thins else np.inf)
    rng = np.random.default_rng([detector.settings.seed, detector.tasks, len(rows)])
    weights = []

    def part_of(run: Samples) -> Samples:
        chance = np.array([shares.get(name, 1.0) for name in run.kinds])[run.kind]
        if thins and shares.get(BENIGN, 1) < 1 and (benign := run.y == 0).any():
            unusual = rarity(run.take(benign))
            chance[benign] *= (1 + unusual / unusual.mean()) / 2
        drawn = _luck(run, rng) < chance
        weights.append(1 / np.minimum(chance[drawn], 1))
        return run.take(drawn).detach()

    samples = Samples.gathered(part_of(detector.with_context(run)) for run in runs)
    return Drawn(samples, np.concatenate(weights))


def shares_of(rows: Mapping[str, int], ratio: float) -> dict[str, float]:
    """The share of each class to draw, for a detector that learns ``ratio`` benign rows for each.

    Attack rows are to benign rows as they would be without a limit. The most frequent attacks are
    cut first, all to one size, so that a rare attack stays whole.
    """
    benign = rows.get(BENIGN, 0)
    attacks = {name: count for name, count in rows.items() if name != BENIGN}
    malicious = sum(attacks.values())
    learned = malicious + min(benign, ratio * max(malicious, 1))
    room, shares = malicious * min(MOST_ROWS / max(learned, 1), 1), {}
    benign_share = min((MOST_ROWS - room) / max(benign, 1), 1)
    for done, name in enumerate(sorted(attacks, key=attacks.__getitem__)):
        quota = min(attacks[name], room / (len(attacks) - done))
        shares[name], room = quota / attacks[name], room - quota
    return shares | {BENIGN: benign_share}


def _luck(run: Samples, rng: np.random.Generator) -> NDArray[np.float64]:
    """Uniform numbers. Rows that have a context share one with those near, whose context it is."""
    has_context = run.history > 1 or run.peers.shape[1]
    nodes = max(run.node.max(initial=0) + 1, 1)
    stretch = _HISTORIES_IN_A_STRETCH * run.history * nodes if has_context else 1
    return rng.random(len(run) // stretch + 1)[np.arange(len(run)) // stretch]
