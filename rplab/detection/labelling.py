"""Reading a file of ``discover`` back, however a spreadsheet saved it, and spreading its answers.

Only ``id``, ``label`` and ``attack`` are read. Rows may be sorted, deleted or left unanswered.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.detection.chunks import find_for, is_table
from rplab.detection.propagation import spread
from rplab.detection.queries import KEY_LENGTH, QueryRound, load_queries
from rplab.detection.schema import in_columns
from rplab.detection.store import Model
from rplab.errors import RplabError
from rplab.extract.classes import ALIASES, BENIGN, UNNAMED, class_name
from rplab.extract.finder import Source
from rplab.extract.tables.names import plain_name

_ID = re.compile(rf"q([0-9a-f]{{{KEY_LENGTH}}})-(\d{{1,6}})", re.IGNORECASE)
_BINARY = re.compile(r"([01])(?:[.,]0+)?")
_UNANSWERED = {"", "na", "n-a", "nan", "null"}
_NO_NAME = {*_UNANSWERED, BENIGN, UNNAMED}
_LAG = 60.0  # The seconds by which an attack may have begun before its first spell.
_COLUMNS = ("id", "label", "attack")
_NO_HEADER = "has no header with the columns id and label, which 'rplab discover' writes"


def question_id(key: str, number: int) -> str:
    """A question's name, which no spreadsheet takes for a number or a date."""
    return f"q{key}-{number + 1}"


@dataclass
class Answers:
    """The classes that a user gave to some questions of one round."""

    queries: QueryRound
    classes: dict[int, str]
    """By the question's number, from 0."""


@dataclass
class UpdateData:
    """What a file of labels, and the data given with it, come to."""

    samples: list[Samples] = field(default_factory=list)
    cleared: list[Samples] = field(default_factory=list)
    """The benign rows among them that are sure enough to widen the second opinion's bounds."""
    data: list[Path] = field(default_factory=list)
    """The data that has labels of its own."""
    notes: list[str] = field(default_factory=list)
    answered: dict[str, tuple[str, int]] = field(default_factory=dict)
    """All answers so far, by question: the class, and the version that came before it."""


def learn_labels(labels: Path, data: list[Path], folder: Path, model: Model) -> UpdateData:
    """Spread the answers over the rows that ``discover`` kept.

    ``data`` may name the recordings that were looked through. Those without labels are the rows
    that are already kept. Those with labels of their own are learned in full instead.
    """
    by_key = read_answers(labels, folder)
    answers, update = by_key.values(), UpdateData(answered=_with_earlier(by_key, model, labels))
    asked_about = {content for one in answers for content in one.queries.contents}
    sources = find_for(model, data, update.notes, [labels]) if data else []
    again = [source for source in sources if source.content in asked_about]
    known_in_full = {source.content for source in again if _has_labels(source, model)}
    left_out = {source for source in again if source.content not in known_in_full}
    update.data = data
    if left_out:
        update.data = [file for one in sources if one not in left_out for file in one.files]
    if known_in_full:
        update.notes.append(
            f"{len(known_in_full)} of the recordings that {labels.name} asks about have labels of "
            "their own, which are used instead."
        )
    for one in answers:
        rows, cleared = _spread(one, model, known_in_full, labels)
        if len(rows):
            update.samples.append(rows)
            update.cleared.append(cleared)
            given = sum(name != BENIGN for name in one.classes.values())
            update.notes.append(
                f"{len(one.classes)} labels, {given} of them malicious, were spread over "
                f"{len(rows):,} rows, {rows.y.sum():,} of them malicious."
            )
    return update


def read_answers(labels: Path, folder: Path) -> dict[str, Answers]:
    """The answers in a file, for each round of queries of the model that it has questions from."""
    answers: dict[str, Answers] = {}
    for name, label, attack in _cells(labels):
        if not (kind := _class_of(label, attack, f"{labels}: row {name or 'without an id'}")):
            continue
        if not (found := _ID.fullmatch(name)):
            raise RplabError(
                f"{labels} has a label with the id {name!r}, which isn't one of 'rplab discover'. "
                "Leave that column as it was written."
            )
        key, number = found[1].lower(), int(found[2]) - 1
        if key not in answers:
            answers[key] = Answers(load_queries(folder, key, labels), {})
        if not 0 <= number < len(answers[key].queries.questions):
            raise RplabError(f"{labels} has the id {name}, but no such question was asked.")
        if answers[key].classes.setdefault(number, kind) != kind:
            raise RplabError(f"{labels} has row {name} twice, with different labels.")
    if not answers:
        raise RplabError(
            f"{labels} has no labels yet. Fill in its 'label' column: 1 for an attacker's window, "
            "and 0 for any other."
        )
    return answers


def _with_earlier(
    answers: dict[str, Answers], model: Model, labels: Path
) -> dict[str, tuple[str, int]]:
    """Join these answers to those that the model has learned, none of which they may change."""
    answered = dict(model.record.get("answered", {}))
    for key, one in answers.items():
        for number, kind in one.classes.items():
            name = question_id(key, number)
            learned, before = answered.setdefault(name, (kind, model.version))
            if learned != kind:
                raise RplabError(
                    f"{labels} changes row {name} from '{learned}' to '{kind}', and an update "
                    f"can't unlearn an answer. Run 'rplab rollback --to {before}' first."
                )
    return answered


def _cells(labels: Path) -> Iterator[tuple[str, ...]]:
    """Each row's id, label and attack, as text."""
    from rplab.extract.tables.reader import open_table  # `discover` on a capture needs no reader.

    table = open_table(
        labels, lambda cells: {"id", "label"} <= {*map(plain_name, cells)}, _NO_HEADER
    )
    wanted = [name for name in table.columns if plain_name(name) in _COLUMNS]
    for row in table.read(text=wanted).select(wanted).to_pylist():
        cells = {plain_name(name): cell for name, cell in row.items()}
        yield tuple(cells.get(name, "") for name in _COLUMNS)


def _class_of(label: str, attack: str, where: str) -> str | None:
    """The class that two cells state, or None if they state none. ``label`` has the last word."""
    if binary := _BINARY.fullmatch(label):
        label = binary[1]
    elif re.fullmatch(r"[\d\W]*\d[\d\W]*", label):
        raise RplabError(f"{where} has the label {label!r}. Write 1 for an attack, 0 for benign.")
    stated, named = class_name(label), class_name(attack)
    if stated in _UNANSWERED:
        return None if label.startswith("?") or named in _UNANSWERED else named
    if stated not in (BENIGN, UNNAMED, *ALIASES):
        raise RplabError(
            f"{where} has the label {label!r}. Write 1 for an attack and 0 for benign, or leave "
            "it empty. An attack's name goes in the column 'attack'."
        )
    return stated if stated == BENIGN or named in _NO_NAME else named


def _has_labels(source: Source, model: Model) -> bool:
    if not is_table(source, model):
        return source.is_labelled
    from rplab.data.feature_tables import read_feature_table

    try:
        read_feature_table(source.path, only=model.detector.features)
    except RplabError:
        return False
    return True


def _spread(
    answers: Answers, model: Model, left_out: Collection[str], labels: Path
) -> tuple[Samples, Samples]:
    """The rows that get a class, and those of them that are cleared."""
    queries, numbers = answers.queries, sorted(answers.classes)
    samples = in_columns(queries.pool.samples, model.detector.features, labels)
    named = _name_attacks([answers.classes[n] for n in numbers], queries.cluster[numbers].tolist())
    classes = map(dict(zip(numbers, named, strict=True)).get, range(len(queries.questions)))
    rows, kept = spread(
        replace(queries.pool, samples=samples), queries.questions, [*classes], model
    )
    wanted = np.array([content not in left_out for content in queries.contents])[queries.source]
    cleared = _cleared(queries, answers.classes, kept & (rows.y == 1)) & (rows.y == 0)
    return rows.take(kept & wanted), rows.take(kept & wanted & cleared)


def _cleared(
    queries: QueryRound, classes: dict[int, str], malicious: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The rows of nodes with a benign answer, up to their recording's first ``malicious`` row.

    Bounds follow extremes, so one row of a victim, or from a spell's edge, would blind them.
    """
    pool = queries.pool
    benign = queries.questions[[number for number, name in classes.items() if name == BENIGN]]
    start = np.full(pool.recording.max() + 1, np.inf)
    np.minimum.at(
        start, pool.recording[malicious & ~pool.alone], pool.time[malicious & ~pool.alone]
    )
    early = pool.time < start[pool.recording] - _LAG
    return np.asarray(np.isin(pool.track, pool.track[benign]) & early)


def _name_attacks(classes: list[str], clusters: list[int]) -> list[str]:
    """An unnamed attack takes the commonest name in its cluster, or else the file's only name."""
    named = [(c, n) for c, n in zip(clusters, classes, strict=True) if n not in (BENIGN, UNNAMED)]
    names = {name for _, name in named}
    fallback = names.pop() if len(names) == 1 else UNNAMED
    common = {cluster: name for (cluster, name), _ in reversed(Counter(named).most_common())}
    return [
        common.get(cluster, fallback) if name == UNNAMED else name
        for cluster, name in zip(clusters, classes, strict=True)
    ]
