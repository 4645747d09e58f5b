"""Campaign files, and the named scenarios that they expand to. docs/campaigns.md has the format.

Settings are handled as paths, such as `("radio", "rx_success")`, so that a fixed value, a swept
one and a varied one all reach the scenario in the same way.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from rplab.cache import digest
from rplab.errors import RplabError
from rplab.settings import StrictModel, readable_format
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.attacks.base import RESERVED
from rplab.simulations.plans import Plan
from rplab.simulations.recording import folder_name
from rplab.simulations.scenario import Network, Scenario, chooses, join_attacks, split_attacks

FORMAT = 1
MAX_RUNS = 100_000
MAX_NESTING = 8
MAX_NAME = 120
TRACE = ("mobility", "file")
TAKE_LISTS = {("sniffers",), ("mobility", "nodes"), ("mobility", "speed"), ("mobility", "moves")}
UNLISTED = {("attack",), ("positions",), ("mobility", "moves")}
"""Fixed settings that get no column in the manifest."""

Key = tuple[str, ...]
Values = dict[Key, Any]
Axes = dict[Key, list[Any]]
Count = Annotated[int, Field(ge=1, le=MAX_RUNS)]


class Group(StrictModel):
    """Runs that share their settings. Every other name is a setting of each run's scenario."""

    model_config = ConfigDict(extra="allow")

    name: str = ""
    seeds: Count | Annotated[list[int], Field(min_length=1)] | None = None
    runs: Count | None = None
    sweep: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Any] = Field(default_factory=dict)


class Campaign(Group):
    """A campaign file: one group, or the defaults of several."""

    format: Annotated[int, readable_format(FORMAT)] = FORMAT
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
    """Its `group`, and the fixed, swept and varied values, by dotted name."""
    scenario: Scenario | None
    error: str = ""


def expand(
    campaign: Campaign, where: str, layout: Mapping[str, Any] | None = None, base: Path = Path()
) -> list[PlannedRun]:
    """Return the campaign's runs. `layout` holds settings that the file's own override.

    A mistake in the file refuses the whole campaign. A combination that merely doesn't work out,
    such as nodes out of reach, becomes a run with an `error`. Traces are named from `base`.
    """
    _require_attack(campaign, where)
    combinations: dict[str, tuple[str | None, Values, Values]] = {}
    for title, group in _groups(campaign):
        for name, settings, chosen in _combinations(campaign, group, where):
            if name in combinations:
                raise RplabError(
                    f"{where}: two runs would be named {name}. "
                    "Remove the repeated value, or give each group a name."
                )
            if len(combinations) == MAX_RUNS:
                raise RplabError(f"{where} has over {MAX_RUNS:,} runs.")
            combinations[name] = title, settings, chosen
    given = dict(_paths(layout or {}, where))
    return [
        _plan(name, title, given | settings, chosen, base, f"{where}, run {name}")
        for name, (title, settings, chosen) in combinations.items()
    ]


def swept_values(campaign: Campaign, where: str) -> Iterator[tuple[str | None, Key, list[Any]]]:
    """Yield each group's title with each setting that it sweeps, besides the attack."""
    for title, group in _groups(campaign):
        _, sweep, _ = _inherit(campaign, group, where)
        yield from ((title, key, values) for key, values in sweep.items() if key != ("attack",))


def columns_of(key: Key, value: Any) -> dict[str, Any]:
    """What a setting's value puts into a run's row of the manifest."""
    return {".".join(path): part for path, part in _paths({".".join(key): value}, "campaign")}


def _groups(campaign: Campaign) -> list[tuple[str | None, Group]]:
    """Each group, with its name or else its number. A file without groups is one."""
    numbered = enumerate(campaign.group, 1)
    return [(g.name or str(n), g) for n, g in numbered] or [(campaign.name or None, Group())]


def _combinations(
    campaign: Campaign, group: Group, where: str
) -> Iterator[tuple[str, Values, Values]]:
    """Yield each run's name, all its settings with the strongest last, and those that it drew."""
    fixed, sweep, vary = _inherit(campaign, group, where)
    of_group = set(_keys(group, where))
    repeats = group if group.seeds or group.runs else campaign
    if repeats.seeds and repeats.runs:
        raise RplabError(f"{where}: give seeds or runs, not both.")
    count = repeats.runs or repeats.seeds or 1
    numbers = range(1, count + 1) if isinstance(count, int) else count
    attack_given = sweep.pop(("attack",), None) or [fixed.pop(("attack",), None)]
    for attack in attack_given:
        names = _attack_names(attack, where)
        present = _listed_attacks(fixed, sweep | vary) if names is None else names
        axes, decks = (_for_attacks(table, present) for table in (sweep, vary))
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
                chosen = dealt | swept | {("seed",): seed}
                settings = sorted((own | chosen).items(), key=lambda item: item[0] in of_group)
                yield name, dict(settings), chosen


def _inherit(campaign: Campaign, group: Group, where: str) -> tuple[Values, Axes, Axes]:
    """Return what is fixed, swept and varied. A group's setting replaces the campaign's."""
    fixed: Values = {}
    sweep: Axes = {}
    vary: Axes = {}
    for level in (campaign, group):
        for table, values in ((fixed, level.model_extra), (sweep, level.sweep), (vary, level.vary)):
            for key, value in _paths(values or {}, where):
                if key[0] in ("seed", "seeds"):
                    raise RplabError(f"{where}: set seeds above the first table: seeds = [1, 2].")
                if key[0] in Campaign.model_fields:
                    raise RplabError(f"{where}: {key[0]} belongs above the first table.")
                if table is fixed and isinstance(value, list) and _takes_no_list(key):
                    raise RplabError(
                        f"{where}: {'.'.join(key)} takes one value. "
                        "A list of them goes under [sweep] or [vary]."
                    )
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
    return fixed, sweep, vary


def _takes_no_list(key: Key) -> bool:
    """Whether this is a setting of ours that holds one value. A user's attack may take lists."""
    if key[0] in ("attacker", *ATTACKS.built_in):
        return key[-1] in RESERVED or key[0] != "attacker"
    return key[0] in {"topology", *Network.model_fields} and key not in TAKE_LISTS


def _keys(level: Group, where: str) -> Iterator[Key]:
    """Yield all that the campaign or a group sets, sweeps or varies itself."""
    for table in (level.model_extra or {}, level.sweep, level.vary):
        yield from (key for key, _ in _paths(table, where))


def _attack_tables() -> list[str]:
    """The tables that hold attackers' settings, the most general first."""
    return ["attacker", *(name for name in ATTACKS if name not in Plan.model_fields)]


def _require_attack(campaign: Campaign, where: str) -> None:
    """Refuse attackers' settings in a file that says nothing of attacks."""
    tables = {key[0] for level in (campaign, *campaign.group) for key in _keys(level, where)}
    if not tables & {"attack", "attackers"} and (unused := tables.intersection(_attack_tables())):
        raise RplabError(f'{where}: {min(unused)} is set, but no attack is. Add attack = "...".')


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
    return [ATTACKS.resolve(name) for name in split_attacks(attack)]


def _listed_attacks(fixed: Values, axes: Axes) -> list[str] | None:
    """The attacks of a group's `[[attackers]]`, or None if they aren't the same in every run."""
    entries = fixed.get(("attackers",), [])
    if ("attackers",) in axes or not isinstance(entries, list):
        return None
    return [str(entry.get("attack")).strip() for entry in entries if isinstance(entry, dict)]


def _for_attacks(axes: Values, names: list[str] | None) -> Values:
    """Leave out the parameters of attacks that a run doesn't have."""
    if names is None:
        return axes
    present = {name.casefold() for name in names} | ({"attacker"} if names else set())
    absent = {title for title in _attack_tables() if title.casefold() not in present}
    return {key: values for key, values in axes.items() if key[0] not in absent}


def _word(key: Key, position: int, value: Any) -> str:
    """A swept value as a part of a run's name: `grid`, `rate1to5`, or `traffic2` for a table."""
    if isinstance(value, str):
        return Path(value).stem if key == TRACE else value
    if isinstance(value, Mapping) and value.keys() == {"from", "to"}:
        value = f"{value['from']}to{value['to']}"
    elif isinstance(value, list) and key == ("mobility", "speed"):
        value = "to".join(map(str, value))
    return f"{key[-1]}{position if isinstance(value, Mapping | list) else value}".lower()


def _deal(deck: list[Any], number: int, seed: str) -> Any:
    """The `number`-th value from a deck that is shuffled whenever it has been dealt out."""
    shuffle, position = divmod(number - 1, len(deck))
    return Random(f"{seed} {shuffle}").sample(deck, len(deck))[position]


def _plan(
    name: str, group: str | None, settings: Values, chosen: Values, base: Path, where: str
) -> PlannedRun:
    values = _nest(settings, where)
    own = _nest(chosen, where)
    if chooses(own, "mac", "csma") and "tsch" not in own:
        values.pop("tsch", None)  # It is meant for the runs with the other MAC.
    final, drawn = (dict(_paths(table, where)) for table in (values, own))
    if isinstance(final.get(TRACE), str):
        values["mobility"]["file"] = str(base / final[TRACE])
    _fill_in_attackers(values, where)
    plan = Plan.parse(values, where, also=_other_names())
    attacks = [attacker.declaration(plan.objective, where)[1] for attacker in plan.attackers]
    attack = join_attacks(declared["attack"] for declared in attacks)
    fixed = _for_attacks(_listed_parameters(final) | final, split_attacks(attack))
    keys = [*(key for key in drawn if key in final), *(key for key in fixed if key not in UNLISTED)]
    shown = {"group": group} if group else {}
    shown |= {".".join(key): (fixed | final)[key] for key in keys}
    try:
        return PlannedRun(name, attack, shown, plan.resolve(name))
    except RplabError as error:
        return PlannedRun(name, attack, shown, None, str(error).removeprefix(f"{name}: "))


def _listed_parameters(settings: Values) -> Values:
    """What `[[attackers]]` set, as `hf.rate` and so on, unless `attacker.*` overrides it.

    Of several entries for one attack, the last stands.
    """
    entries = ({str(entry["attack"]).strip(): entry} for entry in settings.get(("attackers",), ()))
    return {
        key: value
        for entry in entries
        for key, value in _paths(entry, "attackers")
        if key[1] not in ("attack", "actions") and ("attacker", *key[1:]) not in settings
    }


def _fill_in_attackers(values: dict[str, Any], where: str) -> None:
    """Turn `attack` into `attackers`, and move `attacker.*`, `hf.*` and so on into those."""
    if (names := values.pop("attack", None)) is not None:
        values["attackers"] = [{"attack": attack} for attack in names]
    tables = {title.casefold(): values.pop(title, {}) for title in _attack_tables()}
    for title, table in tables.items():
        if not isinstance(table, dict):
            raise RplabError(f"{where}: {title} must be a table, as in {title}.start = 200.")
    if isinstance(entries := values.get("attackers"), list):  # The plan refuses other shapes.
        values["attackers"] = [
            _merged(
                _merged(entry, tables["attacker"]),
                tables.get(str(entry.get("attack")).strip().casefold(), {}),
            )
            if isinstance(entry, dict)
            else entry
            for entry in entries
        ]


def _merged(table: dict[str, Any], stronger: dict[str, Any]) -> dict[str, Any]:
    """Merge inner tables too, so that one end of a ramp or one firmware variable can be set."""
    both = (
        name for name in stronger if all(isinstance(t.get(name), dict) for t in (table, stronger))
    )
    return table | stronger | {name: _merged(table[name], stronger[name]) for name in both}


def _other_names() -> Iterator[str]:
    """What a campaign may set besides a scenario's settings."""
    yield from (*Campaign.model_fields, "attack", "nodes", "attacker")
    yield from (f"attacker.{name}" for name in RESERVED)
    for attack in ATTACKS:
        yield from (f"{attack}.{name}" for name in ATTACKS[attack].model_fields)


def _nest(settings: Values, where: str) -> dict[str, Any]:
    """Build nested tables from paths. Later values win, and tables among them are merged."""
    values: dict[str, Any] = {}
    for prefix, given in settings.items():
        for key, value in _paths({".".join(prefix): given}, where):
            table = values
            for part in key[:-1]:
                if key[-2:] in ((part, "from"), (part, "to")) and not isinstance(
                    table.get(part), dict
                ):
                    table[part] = {}  # A ramp replaces a number.
                table = table.setdefault(part, {})
                if not isinstance(table, dict):
                    raise RplabError(f"{where}: {part} must be a table, not {table!r:.40}.")
            table[key[-1]] = value
    return values
