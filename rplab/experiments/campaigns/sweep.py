"""Campaign files, and the named scenarios that they expand to. docs/campaigns.md has the format.

Settings are handled as paths, such as `("radio", "rx_success")`, so that a fixed value, a swept
one and a varied one all reach the scenario in the same way.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from rplab.cache import digest
from rplab.errors import RplabError
from rplab.experiments.simulation import folder_name
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.plans import Plan
from rplab.simulations.scenario import Scenario
from rplab.simulations.settings import Settings

MAX_RUNS = 100_000
MAX_NESTING = 8
MAX_NAME = 120

Key = tuple[str, ...]
Axes = dict[Key, list[Any]]
Count = Annotated[int, Field(ge=1, le=MAX_RUNS)]


class Group(Settings):
    """Runs that share their settings. Every other name is a setting of each run's scenario."""

    model_config = ConfigDict(extra="allow")

    name: str = ""
    seeds: Count | Annotated[list[int], Field(min_length=1)] | None = None
    runs: Count | None = None
    sweep: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Any] = Field(default_factory=dict)


class Campaign(Group):
    """A campaign file: one group, or the defaults of several."""

    format: Annotated[int, Field(ge=1, le=1)] = 1
    description: str = ""
    engine: str = "embedded"
    csc: str | None = None
    csc_topology: bool = False
    image: str | None = None
    time_limit: float | None = None
    group: tuple[Group, ...] = ()


@dataclass(frozen=True)
class PlannedRun:
    """One run of a campaign. Without a `scenario`, `error` says why it can't be laid out."""

    name: str
    attack: str
    settings: dict[str, Any]
    """The swept and varied values, by dotted name."""
    scenario: Scenario | None
    error: str = ""


def expand(
    campaign: Campaign, where: str, layout: Mapping[str, Any] | None = None
) -> list[PlannedRun]:
    """Return the campaign's runs. `layout` holds settings that the file's own override.

    A mistake in the file refuses the whole campaign. A combination that merely doesn't work out,
    such as nodes out of reach, becomes a run with an `error`.
    """
    runs: dict[str, PlannedRun] = {}
    for group in campaign.group or (Group(),):
        for name, fixed, chosen in _combinations(campaign, group, where):
            if name in runs:
                raise RplabError(
                    f"{where}: two runs would be named {name}. "
                    "Remove the repeated value, or give each group a name."
                )
            if len(runs) == MAX_RUNS:
                raise RplabError(f"{where} has over {MAX_RUNS:,} runs.")
            settings = [*_paths(layout or {}, where), *fixed.items(), *chosen.items()]
            runs[name] = _plan(name, settings, chosen, f"{where}, run {name}")
    return list(runs.values())


def _combinations(
    campaign: Campaign, group: Group, where: str
) -> Iterator[tuple[str, dict[Key, Any], dict[Key, Any]]]:
    """Yield each run's name, its fixed settings, and its swept and varied ones with its seed."""
    fixed, sweep, vary = _inherit(campaign, group, where)
    repeats = group if group.seeds or group.runs else campaign
    if repeats.seeds and repeats.runs:
        raise RplabError(f"{where}: give seeds or runs, not both.")
    count = repeats.runs or repeats.seeds or 1
    numbers = range(1, count + 1) if isinstance(count, int) else count
    attack_given = sweep.pop(("attack",), None) or [fixed.pop(("attack",), None)]
    for attack in attack_given:
        names = _attack_names(attack, where)
        axes, decks = (_for_attacks(table, names) for table in (sweep, vary))
        if math.prod(map(len, axes.values())) * len(numbers) > MAX_RUNS:
            raise RplabError(f"{where} has over {MAX_RUNS:,} runs.")
        own = fixed if names is None else fixed | {("attack",): names}
        first = [group.name or campaign.name, "" if names is None else "+".join(names) or "none"]
        for point in itertools.product(*(enumerate(values, 1) for values in axes.values())):
            words = [_word(key, *choice) for key, choice in zip(axes, point, strict=True)]
            label = folder_name("-".join(filter(None, first + words)))
            if len(label) > MAX_NAME:
                label = f"{label[:MAX_NAME]}-{digest(label)[:8]}"
            swept = {key: value for key, (_, value) in zip(axes, point, strict=True)}
            for number in numbers:
                # Runs that share a seed are meant to be compared, so they are dealt alike.
                name, hand = (
                    (f"{label}-{number:02}", label) if repeats.runs else (f"{label}-s{number}", "")
                )
                seed = int(digest(name), 16) % 2**31 if repeats.runs else number
                dealt = {key: _deal(deck, number, f"{key} {hand}") for key, deck in decks.items()}
                yield name, own, dealt | swept | {("seed",): seed}


def _inherit(campaign: Campaign, group: Group, where: str) -> tuple[dict[Key, Any], Axes, Axes]:
    """Return what is fixed, swept and varied. A group's setting replaces the campaign's."""
    fixed: dict[Key, Any] = {}
    sweep: Axes = {}
    vary: Axes = {}
    for level in (campaign, group):
        for table, values in ((fixed, level.model_extra), (sweep, level.sweep), (vary, level.vary)):
            for key, value in _paths(values or {}, where):
                if key[0] in ("seed", "seeds"):
                    raise RplabError(f"{where}: set seeds above the first table: seeds = [1, 2].")
                if key[0] in Campaign.model_fields:
                    raise RplabError(f"{where}: {key[0]} belongs above the first table.")
                if table is not fixed and value == []:
                    raise RplabError(f"{where}: {'.'.join(key)} lists no values.")
                if level is campaign and table is vary and key in sweep:
                    raise RplabError(f"{where}: {'.'.join(key)} is both swept and varied.")
                for other in (fixed, sweep, vary):
                    other.pop(key, None)
                table[key] = value if table is fixed or isinstance(value, list) else [value]
    if ("attack",) in vary:
        raise RplabError(f"{where}: attack can be swept, but not varied.")
    if ("attack",) in fixed.keys() | sweep.keys() and ("attackers",) in fixed:
        raise RplabError(
            f"{where}: give attack or attackers, not both. "
            "Times and places for a swept attack go in [attacker]."
        )
    tables = {key[0] for key in (*fixed, *sweep, *vary)}
    if not tables & {"attack", "attackers"} and (unused := tables & {"attacker", *ATTACKS}):
        raise RplabError(f'{where}: {min(unused)} is set, but no attack is. Add attack = "...".')
    return fixed, sweep, vary


def _paths(table: Mapping[str, Any], where: str, prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Flatten nested tables and quoted dotted names alike."""
    for name, value in table.items():
        key = prefix + tuple(name.split("."))
        if len(key) > MAX_NESTING:
            raise RplabError(f"{where}: {'.'.join(key[:MAX_NESTING])} is nested too deeply.")
        if isinstance(value, Mapping):
            yield from _paths(value, where, key)
        elif key == ("nodes",):
            yield ("topology", "nodes"), value
        elif key == ("topology",) and not _holds_tables(value):
            yield ("topology", "kind"), value
        else:
            yield key, value


def _holds_tables(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, Mapping) for item in value)


def _attack_names(attack: Any, where: str) -> list[str] | None:
    """Parse `none`, `hf` or `hf+dr`. None means that the file lists `attackers` or has none."""
    if attack is None:
        return None
    if not isinstance(attack, str):
        raise RplabError(f"{where}: attack must be a name. A list of names goes under [sweep].")
    names = attack.replace(",", "+").split("+")
    return [] if attack.strip().lower() == "none" else [ATTACKS.resolve(name) for name in names]


def _for_attacks(axes: Axes, names: list[str] | None) -> Axes:
    """Leave out the parameters of attacks that a run doesn't have."""
    if names is None:
        return axes
    absent = {*ATTACKS, "attacker"}.difference(names, ["attacker"] if names else [])
    return {key: values for key, values in axes.items() if key[0] not in absent}


def _word(key: Key, position: int, value: Any) -> str:
    """A swept value as a part of a run's name: `grid`, `nodes25`, or `traffic2` for a table."""
    if isinstance(value, str):
        return value
    return f"{key[-1]}{position if isinstance(value, Mapping | list) else value}".lower()


def _deal(deck: list[Any], number: int, seed: str) -> Any:
    """The `number`-th value from a deck that is shuffled whenever it has been dealt out."""
    shuffle, position = divmod(number - 1, len(deck))
    return Random(f"{seed} {shuffle}").sample(deck, len(deck))[position]


def _plan(
    name: str, settings: list[tuple[Key, Any]], chosen: dict[Key, Any], where: str
) -> PlannedRun:
    values = _nest(settings, where)
    if (names := values.pop("attack", None)) is not None:
        values["attackers"] = [{"attack": attack} for attack in names]
    tables = {title: values.pop(title, {}) for title in ("attacker", *ATTACKS)}
    try:
        values["attackers"] = [
            {**entry, **tables["attacker"], **tables.get(entry.get("attack"), {})}
            for entry in values.get("attackers", ())
        ]
    except (TypeError, AttributeError):
        raise RplabError(f"{where}: attackers and their parameters must be tables.") from None
    plan = Plan.parse(values, where)
    for attacker in plan.attackers:
        if attacker.actions is None:
            ATTACKS[attacker.attack].parse(attacker.model_extra, f"{where}, {attacker.attack}")
    attack = "+".join(sorted({attacker.attack for attacker in plan.attackers})) or "none"
    shown = dict(_paths(_nest(list(chosen.items()), where), where))
    dotted = {".".join(key): value for key, value in shown.items()}
    try:
        return PlannedRun(name, attack, dotted, plan.resolve(name))
    except RplabError as error:
        return PlannedRun(name, attack, dotted, None, str(error))


def _nest(settings: list[tuple[Key, Any]], where: str) -> dict[str, Any]:
    """Build nested tables from paths. Later values win, and tables among them are merged."""
    values: dict[str, Any] = {}
    for prefix, given in settings:
        for key, value in _paths({".".join(prefix): given}, where):
            table = values
            for part in key[:-1]:
                table = table.setdefault(part, {})
                if not isinstance(table, dict):
                    raise RplabError(f"{where}: {part} must be a table, not {table!r:.40}.")
            table[key[-1]] = value
    return values
