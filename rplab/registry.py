"""Names for attacks, detectors and strategies: ours load on demand, and users add their own."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar, cast

from rplab.errors import LIKENESS, RplabError

T = TypeVar("T")

REGISTERED: dict[tuple[str, str], Any] = {}
"""What users have added, by kind and name. Parallel jobs copy it to their workers."""


def as_names(names: str | Iterable[str] | None) -> list[str] | None:
    """A list of names, from a list or from one comma-separated text. None stays None."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return None if names is None else list(names)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Registry(Generic[T]):
    """The things of one kind. ``built_in`` maps each name to ``"module:attribute"``."""

    def __init__(self, kind: str, built_in: Mapping[str, str]) -> None:
        self.kind = kind
        self.built_in = built_in

    def register(self, name: str, entry: T) -> None:
        """Add ``entry``, or replace an earlier one of the user's. Built-in names are reserved."""
        if name in self.built_in:
            raise RplabError(f"'{name}' is a built-in {self.kind}. Give yours another name.")
        REGISTERED[self.kind, name] = entry

    def resolve(self, name: str) -> str:
        """The registered spelling of ``name``, whatever its letter case. Imports nothing."""
        if name in self:
            return name
        for known in self:
            if _folded(known) == _folded(name):
                return known
        guess = self._nearest(name)
        hint = f" Did you mean '{guess}'?" if guess else ""
        raise RplabError(f"Unknown {self.kind} '{name}'.{hint} Choose from: {', '.join(self)}.")

    def _nearest(self, name: str) -> str | None:
        """The entry that `name` misspells, or spells out as its class does."""
        spelt_out = {_folded(at.partition(":")[2]): known for known, at in self.built_in.items()}
        names = spelt_out | {_folded(known): known for known in self}
        return next(map(names.get, get_close_matches(_folded(name), names, 1, LIKENESS)), None)

    def __iter__(self) -> Iterator[str]:
        yield from self.built_in
        yield from (name for kind, name in REGISTERED if kind == self.kind)

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or (self.kind, name) in REGISTERED

    def __getitem__(self, name: str) -> T:
        name = self.resolve(name)
        if name in self.built_in:
            return cast(T, resolve_name(self.built_in[name]))
        return cast(T, REGISTERED[self.kind, name])
