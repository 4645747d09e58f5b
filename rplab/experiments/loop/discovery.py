"""``rplab discover``: the windows most worth labelling, as a table to fill in."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.detection.chunks import Chunk, find_for, read_chunks
from rplab.detection.labelling import question_id
from rplab.detection.novelty import NO_REASON, Findings, Novelty, find
from rplab.detection.queries import QueryRound, store_queries
from rplab.detection.schema import load_model
from rplab.detection.second_opinion import reason_for
from rplab.detection.shipped import model_and_data, workspace
from rplab.detection.spells import FAMILIAR, Pool
from rplab.detection.store import Model
from rplab.display import Displayed
from rplab.errors import RplabError
from rplab.extract.finder import Source
from rplab.paths import Paths
from rplab.progress import Progress, quiet
from rplab.tables import table_writer

POOL_ROWS = 50_000
"""The most rows that are kept. Beyond that, a row's chance grows with its novelty."""
_OVERFLOW = 1.25
_SHARE_FOR_REASON = 0.1


@dataclass(frozen=True)
class Cluster:
    """Windows that are new in the same way."""

    number: int
    rows: int
    nodes: int
    novelty: float
    """The median over its rows. Known traffic is mostly below 1."""
    features: list[str]
    """What stands out from benign traffic."""
    questions: int
    reason: str
    """What the second opinion says of a tenth of its rows or more, or else the empty text."""


@dataclass(frozen=True)
class Discovery(Displayed):
    """What ``discover`` found."""

    rows: int
    questions: int
    clusters: list[Cluster]
    """Those that are asked about, in order of their total novelty. A probe may be in none."""
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Rows:
    """Rows that may be asked about, and what is known of each."""

    samples: Samples
    columns: dict[str, NDArray[Any]]

    def up_to(self, ticket: float) -> "_Rows":
        """A copy of the rows whose tickets are no higher."""
        kept = self.columns["ticket"] <= ticket
        columns = {name: column[kept] for name, column in self.columns.items()}
        return _Rows(self.samples.take(kept).detach(), columns)


class _Reservoir:
    """Keeps the ``POOL_ROWS`` rows with the lowest tickets, in their order."""

    def __init__(self) -> None:
        self.offered = 0
        self._parts: list[_Rows] = []
        self._held, self._last_ticket = 0, np.inf

    def add(self, rows: _Rows) -> None:
        self.offered += len(rows.samples)
        if len((part := rows.up_to(self._last_ticket)).samples):
            self._parts.append(part)
            self._held += len(part.samples)
        if self._held > _OVERFLOW * POOL_ROWS:
            self._thin()

    def emptied(self) -> _Rows:
        """All that it kept."""
        if self._held > POOL_ROWS:
            self._thin()
        parts, self._parts = self._parts, []
        columns = {k: np.concatenate([p.columns[k] for p in parts]) for k in parts[0].columns}
        return _Rows(Samples.concat([part.samples for part in parts]), columns)

    def _thin(self) -> None:
        tickets = np.concatenate([part.columns["ticket"] for part in self._parts])
        self._held, self._last_ticket = POOL_ROWS, np.sort(tickets)[POOL_ROWS - 1]
        for at, part in enumerate(self._parts):  # In place, so that they aren't all held twice.
            self._parts[at] = part.up_to(self._last_ticket)
        self._parts = [part for part in self._parts if len(part.samples)]


def discover(
    model: Paths | None = None,
    paths: Paths | None = None,
    out: str | Path = "labels.csv",
    *,
    count: int = 50,
    seed: int = 0,
    device: str = "auto",
    force: bool = False,
    progress: Progress = quiet,
) -> Discovery:
    """Write at most ``count`` rows to ask about, with empty ``label`` and ``attack`` columns.

    ``paths`` are anything that ``detect`` takes, and no label of theirs is read. The rows around
    the questions are kept in the model folder, for ``update`` to spread the answers over. Without
    ``model``, as in ``discover("site.pcap")``, the shipped one is asked, and they go to the cache.
    """
    if count < 1:
        raise RplabError(f"--count must be at least 1, not {count}.")
    (folder, paths), out, rng = model_and_data(model, paths), Path(out), np.random.default_rng(seed)
    current, notes = load_model(folder, device), list[str]()
    sources = find_for(current, paths, notes, [out])
    with table_writer(out, force) as write:
        novelty, reservoir = Novelty(current), _Reservoir()
        tracks: dict[tuple[int, str, str], int] = {}
        for number, run, chunk in _chunks(sources, current, notes, progress):
            keys = ((number, run, node) for node in chunk.node_names)
            track = np.array([tracks.setdefault(key, len(tracks)) for key in keys])[chunk.node]
            reservoir.add(_measure(chunk, track, current, novelty, rng))
        rows = reservoir.emptied()
        pool = _pool(rows, [*tracks])
        unknown = rows.columns["reason"] != NO_REASON
        found = find(pool, rows.columns["departure"], unknown, count, rng)
        source = np.array([number for number, *_ in tracks])[rows.columns["track"]]
        contents = [source.content for source in sources]
        asked = found.questions
        key, content = QueryRound(pool, source, contents, asked, found.cluster[asked]).pack()
        write(_questions(key, rows, found, [*tracks], [s.path.resolve() for s in sources], current))
        if len(asked):
            store_queries(workspace(folder), key, content)
    return Discovery(reservoir.offered, len(asked), _clusters(rows, found, current), notes)


def _chunks(
    sources: list[Source], model: Model, notes: list[str], progress: Progress
) -> Iterator[tuple[int, str, Chunk]]:
    several = len(sources) > 1
    for number, source in enumerate(sources):
        for chunk in read_chunks(source, model, notes, progress=quiet if several else progress):
            if len(chunk.samples):
                yield number, chunk.run or source.name, chunk
        if several:
            progress("Reading", number + 1, len(sources))


def _measure(
    chunk: Chunk, track: NDArray[np.int64], model: Model, novelty: Novelty, rng: np.random.Generator
) -> _Rows:
    samples = model.detector.with_context(chunk.samples)
    scores = model.detector.score(samples)
    departures, reasons = novelty.measure(samples, scores)
    lengths = np.linalg.norm(departures, axis=1)
    columns = {
        "track": track,
        "time": chunk.time.astype(np.float64),
        "row": np.zeros(len(track), np.int64) if chunk.row is None else chunk.row,
        "score": scores,
        "reason": reasons,
        "departure": departures,
        "novelty": lengths.astype(np.float64),
        "ticket": rng.exponential(size=len(track)) / np.maximum(lengths, FAMILIAR) ** 2,
    }
    return _Rows(samples, columns)


def _pool(rows: _Rows, tracks: list[tuple[int, str, str]]) -> Pool:
    track, time = rows.columns["track"], rows.columns["time"]
    placed = np.array([bool(node) for *_, node in tracks])[track] & np.isfinite(time)
    alone, numbers = len(tracks) + np.arange(len(track)), dict[tuple[int, str], int]()
    recording = np.array([numbers.setdefault(key[:2], len(numbers)) for key in tracks])[track]
    return Pool(rows.samples, recording, np.where(placed, track, alone), np.where(placed, time, 0))


def _questions(
    key: str,
    rows: _Rows,
    found: Findings,
    tracks: list[tuple[int, str, str]],
    paths: list[Path],
    model: Model,
) -> pa.Table:
    """The table to fill in, by run, node and time, so that each node is looked up once."""
    about = {name: column[found.questions] for name, column in rows.columns.items()}
    places = [tracks[track] for track in about["track"]]
    standouts = map(model.reference.standouts, rows.samples.take(found.questions).x)
    text = partial(pa.array, type=pa.string())
    whole = (about["time"] == np.floor(about["time"])).all()
    columns = {
        "id": text([question_id(key, number) for number in range(len(places))]),
        "run": text([run for _, run, _ in places]),
        "time": pa.array(
            about["time"].astype(np.int64) if whole else about["time"], from_pandas=True
        ),
        "node": text([node for *_, node in places]),
        **({"row": about["row"]} if about["row"].any() else {}),
        "label": pa.nulls(len(places), pa.int8()),
        "attack": pa.nulls(len(places), pa.string()),
        "cluster": found.cluster[found.questions],
        "stands_for": found.stands_for,
        "novelty": about["novelty"].round(1),
        "score": about["score"].round(2),
        "features": text([" ".join(names) for names in standouts]),
        "reason": text([_in_words(reason, model) for reason in about["reason"]]),
        "path": text([str(paths[number]) for number, *_ in places]),
    }
    return pa.table(columns).take(np.lexsort((about["row"], about["time"], about["track"])))


def _clusters(rows: _Rows, found: Findings, model: Model) -> list[Cluster]:
    clusters = []
    asked_about = found.cluster[found.questions]
    numbers, questions = np.unique(asked_about[asked_about > 0], return_counts=True)
    for number, asked in zip(numbers.tolist(), questions.tolist(), strict=True):
        members = found.cluster == number
        nodes = len(np.unique(rows.columns["track"][members]))
        novelty = float(np.median(rows.columns["novelty"][members]))
        features = model.reference.standouts(rows.samples.take(members).x.mean(axis=0))
        size, given = int(members.sum()), Counter(rows.columns["reason"][members].tolist())
        del given[NO_REASON]
        common = [one for one, count in given.most_common(1) if count >= _SHARE_FOR_REASON * size]
        reason = _in_words(common[0], model) if common else ""
        clusters.append(Cluster(number, size, nodes, novelty, features, asked, reason))
    return clusters


def _in_words(reason: int, model: Model) -> str:
    if model.opinion is None or reason == NO_REASON:
        return ""
    return reason_for(model.opinion.features[reason])
