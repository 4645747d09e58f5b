"""Judging a Wireshark export by what it has, and saying which attacks it can't show.

The features that it can't supply are set to their usual value in benign traffic. Which attacks the
model still sees then is measured, on the rows that it has held back.
"""

from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np

from rplab.detection.store import Model
from rplab.errors import RplabError, listed
from rplab.extract.features import EXPORT_SET, feature_names
from rplab.extract.frames import FIELDS, Frames, FrameStream, Kind
from rplab.extract.windows import Windows
from rplab.learn.detectors.base import THRESHOLD

NAMED_AS = {"sinkhole": "dr"}
"""An export shows a sinkhole's rank, and not the packets that it drops."""
SEES_ONLY = "In this export the model can see only"
_STILL_SEEN = 0.5
"""Of the windows of an attack that the model finds with all its features."""
_WITHOUT_HOPS = f"{EXPORT_SET},excess_dis"
_COLUMNS = {
    "dst": "Destination",
    "rank": "icmpv6.rpl.dio.rank",
    "version": "icmpv6.rpl.dio.version",
}


class ExportView:
    """A model's features, as far as an export supplies them."""

    def __init__(self, model: Model, stream: FrameStream) -> None:
        self._model, self._stream, self._features = model, stream, model.detector.features
        benign = model.held_back.samples.y == 0
        self._usual = np.median(model.held_back.samples.x[benign], axis=0)
        possible = feature_names(",".join(self._features), stream.fields)
        self._is_whole = set(self._features) <= set(possible)
        self.supplied = self._supplied(stream.fields)
        """The features to extract."""
        if not self._is_whole and not self._seen(stream.fields):
            lacking = [name for name in self._features if name not in self.supplied]
            raise RplabError(
                f"{stream.name} can show none of this model's attacks. It lacks the columns for "
                f"these features: {listed(lacking, 8)}. Give the capture itself, or leave MODEL "
                "out: the shipped model reads exports."
            )
        self._empty = {"rank", "version", "origin"}
        stream.chunks = self._watched(stream.chunks)

    def completed(self, windows: Windows) -> Windows:
        """The windows with all of the model's features."""
        x = np.tile(self._usual, (len(windows), 1))
        x[:, self._columns(self.supplied)] = windows.select(self.supplied).features
        return replace(windows, features=x, feature_names=self._features)

    def blind_spots(self) -> str:
        """What the export, once read, has turned out to be able to show, and what not."""
        from rplab.simulations.attacks import ATTACKS

        fields = self._stream.fields - self._empty
        seen = self._seen(fields)
        seen += [name for name, same in NAMED_AS.items() if same in seen and name not in seen]
        known = dict.fromkeys([*self._model.detector.kinds[1:], *ATTACKS.built_in])
        shown, hidden = (
            listed([ATTACKS[name].title if name in ATTACKS.built_in else name for name in names])
            for names in (seen, [name for name in known if name not in seen])
        )
        advice = "Give the capture itself"
        if lacking := [column for field, column in _COLUMNS.items() if field not in fields]:
            advice += f", or add the columns {listed(lacking)}"
        if not (self._is_whole or set(self._features) <= set(feature_names(EXPORT_SET))):
            advice += ". Without MODEL, the shipped model sees more in an export"
        return f"{SEES_ONLY}: {shown or 'no attack'}. It can't see: {hidden}. {advice}."

    def _supplied(self, fields: Set[str]) -> list[str]:
        """A model of captures gets only the features that mean the same without hops."""
        fit = feature_names(",".join(self._features) if self._is_whole else _WITHOUT_HOPS, fields)
        return [name for name in self._features if name in fit]

    def _columns(self, names: list[str]) -> list[int]:
        return [self._features.index(name) for name in names]

    def _seen(self, fields: Set[str]) -> list[str]:
        """The attacks that the model still finds with what these fields supply."""
        held, detector = self._model.held_back.samples, self._model.detector
        held = held.take(held.y == 1).detach()
        table, kept = (
            np.tile(self._usual, (len(held.table), 1)),
            self._columns(self._supplied(fields)),
        )
        table[:, kept] = held.table[:, kept]
        before, after = (
            np.bincount(held.kind, detector.score(rows) >= THRESHOLD, len(held.kinds))
            for rows in (held, replace(held, table=table))
        )
        return [held.kinds[kind] for kind in np.flatnonzero(after > _STILL_SEEN * before)]

    def _watched(self, chunks: Iterator[Frames]) -> Iterator[Frames]:
        """A column may be empty throughout, and a display filter may have left out the data."""
        for chunk in chunks:
            records = chunk.records
            data = records[np.isin(records["kind"], (Kind.UDP, Kind.TCP))]
            rows = {"rank": records, "version": records, "origin": data}
            self._empty = {name for name in self._empty if not (rows[name][name] >= 0).any()}
            yield chunk


def is_export(stream: FrameStream) -> bool:
    """Whether a source has only some of a frame's fields."""
    return stream.fields != FIELDS
