"""Generative replay (Shin et al., 2017)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.errors import RplabError
from rplab.learn.mixtures import Mixture
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Strategy


@dataclass(eq=False)
class GenerativeReplay(Strategy):
    """The loss is taken over the new rows and ``draw`` rows from a generator. It stores no row.

    The paper's generator is a GAN that is trained again on its own output, and the old model labels
    its rows. Ours is a ``Mixture`` for each task and class, which is fitted once and so doesn't
    decay, and whose rows come with their class. Tasks are drawn equally often.

    For a model of sequences, a row is generated together with its history. For a model of graphs,
    its peers are generated benign rows.
    """

    needs_gradients = False
    keeps_statistics = True
    candidates = ({"clusters": 2}, {"clusters": 32})

    clusters: int = 8
    draw: int = 10_000

    def epoch_rows(self, new: int) -> int:
        return new + self.draw * bool(self.state)

    def prepare(self, new: Rows, rng: np.random.Generator) -> None:
        like = plain_rows(new)
        self._imagined = [self.imagine(like, rng)] if self.state else []

    def training_rows(self, new: Rows) -> Rows:
        return Samples.concat([plain_rows(new), *self._imagined])

    def remember(self, new: Rows, rng: np.random.Generator) -> None:
        rows, self._imagined = plain_rows(new), []
        if (latest := Mixture.fit(flattened(rows), rows.kind, self.clusters, rng)) is not None:
            self.state = vars(Mixture(**self.state).joined(latest) if self.state else latest)

    def imagine(self, like: Samples, rng: np.random.Generator) -> Samples:
        """Rows of the earlier tasks."""
        return as_samples(*Mixture(**self.state).draw(self.draw, rng), like, rng)


def plain_rows(rows: Rows) -> Samples:
    """The same rows, if they are of a type that can be made up."""
    if not isinstance(rows, Samples):
        raise RplabError("This strategy can't make up a graph of flows. Use 'moments'.")
    return rows


def flattened(rows: Samples) -> NDArray[np.float32]:
    """Each row with its history, side by side."""
    return rows.last(rows.history).reshape(len(rows), -1)


def as_samples(
    x: NDArray[np.float32], kind: NDArray[np.int64], like: Samples, rng: np.random.Generator
) -> Samples:
    """The reverse of ``flattened``, with as much history and as many peers as ``like`` has."""
    table = x.reshape(-1, len(like.features))
    rows = np.arange(like.history - 1, len(table), like.history)
    peers = np.full((len(table), like.peers.shape[1]), -1, np.int32)
    if (like.peers >= 0).any() and (kind == 0).any():
        peers[rows] = rng.choice(rows[kind == 0], peers[rows].shape)
    places = places_of(len(table), node=np.arange(len(table)) // like.history)
    return replace(like, table=table, peers=peers, rows=rows, kind=kind, places=places)
