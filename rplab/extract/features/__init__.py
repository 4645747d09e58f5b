"""The features of a window: their names, meanings and sets. `extractor` computes them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from rplab.errors import RplabError, listed
from rplab.registry import Registry, as_names

FEATURE_VERSION = 1
"""Stored with each model. A column keeps its meaning for good, so only a newer one is refused."""
FEATURE_SETS = ("rpl", "neutral", "counts")
LONGEST_WINDOW = 60
"""In seconds. Peers and alerts count on hearing from a node about so often."""
_WINDOW = re.compile(r"@(\d+)$")
PEERS = 4
"""How many neighbouring windows each window names."""


class Feature(NamedTuple):
    """One column of a window."""

    name: str
    meaning: str
    needs: str = ""
    """The frame fields that it can't do without, beyond time, sender and kind."""
    compute: Callable[[Any, Any], Any] | None = None
    """The function of a user's own feature."""


_RANK = "rank dst"
_DATA_RANK = "rank dst sender_rank"
_PACKET = "dst origin hop_flags"
_HOPS = "dst origin packet"
_OWN_DAO = "dst origin target"

GROUPS = {
    "counts": (
        Feature("log_frames", "frames sent"),
        Feature("log_dis", "DIS sent"),
        Feature("log_dio", "DIOs sent"),
        Feature("log_dao", "DAOs sent or forwarded"),
        Feature("log_data", "data frames sent or forwarded"),
        Feature("log_received", "frames addressed to it", "dst"),
        Feature("mean_length", "mean length of its frames", "length"),
        Feature("frame_share", "its share of the network's frames"),
        Feature("byte_share", "its share of the network's bytes", "length"),
        Feature("multicast_share", "share of its frames that are multicast", "dst"),
    ),
    "control": (
        Feature("dis_streak", "DIS in a row"),
        Feature("dis_rate", "rate of its DIS"),
        Feature("dis_ongoing", "still sending DIS"),
        Feature("dao_streak", "DAOs in a row that name no new parent", "dst origin"),
        Feature("dao_rate", "rate of DAOs that name no new parent", "dst origin"),
        Feature("dao_ongoing", "still sending DAOs that name no new parent", "dst origin"),
        Feature("poison_streak", "DIOs of infinite rank in a row", _RANK),
        Feature("poison_rate", "rate of its DIOs of infinite rank", _RANK),
        Feature("poison_ongoing", "still sending DIOs of infinite rank", _RANK),
        Feature("dis_needless", "sends DIS although it has a parent, or too fast"),
        Feature("false_poisons", "advertised an infinite rank, yet kept its route", _DATA_RANK),
        Feature("poisoned", "advertised an infinite rank and has sent nothing up since", _RANK),
        Feature("poison_odds", "odds that it keeps advertising an infinite rank falsely", _RANK),
        Feature("dao_odds", "odds that it keeps sending needless DAOs", "dst origin"),
        Feature("dio_rate", "recent multicast DIOs", "dst"),
        Feature("parent_switches", "recent changes of parent", "dst"),
    ),
    "versions": (
        Feature("version_streak", "versions announced before the root", "version rank dst"),
        Feature("version_rate", "rate at which it announces versions", "version rank dst"),
        Feature("version_ongoing", "still announcing versions", "version rank dst"),
        Feature("version_leads", "share of its DIOs that led with a version", "version rank dst"),
        Feature("version_copied", "announced a version with an unchanged rank", "version rank dst"),
        Feature("version_odds", "odds that it keeps forging versions", "version rank dst"),
    ),
    "ranks": (
        Feature("rank_too_low", "claims a lower rank than it can have", _RANK),
        Feature("rank_too_high", "advertises a higher rank than it has", _RANK),
        Feature("dio_below_data", "DIO rank below the rank in its data packets", _DATA_RANK),
        Feature("dio_above_data", "DIO rank above the rank in its data packets", _DATA_RANK),
        Feature("low_dios", "share of recent DIOs whose rank was too low", _RANK),
        Feature("high_dios", "share of recent DIOs whose rank was too high", _RANK),
        Feature("dio_recency", "how recent its last DIO is", _RANK),
        Feature("data_too_low", "data rank below its parent's plus the link's cost", _DATA_RANK),
        Feature("low_data", "share of recent data packets whose rank was too low", _DATA_RANK),
        Feature("low_rank_odds", "odds that it is claiming too low a rank", _RANK),
        Feature("high_rank_odds", "odds that it is advertising too high a rank", _RANK),
    ),
    "forwarding": (
        Feature("drop_run", "packets in a row that it took and didn't forward", _PACKET),
        Feature("drop_share", "share of the last 16 packets that it didn't forward", _PACKET),
        Feature("drop_share_lately", "share of the last 4 packets that it didn't forward", _PACKET),
        Feature("drop_recency", "how recently it failed to forward a packet", _PACKET),
        Feature("undelivered_share", "share of its own packets that missed the root", _PACKET),
        Feature("drop_odds", "odds that it is dropping packets", _PACKET),
    ),
    "conduct": (
        Feature("excess_dis", "solicits although it has a route, or too often"),
        Feature("excess_dio", "sends more DIOs than its Trickle timer allows", "dst"),
        Feature("excess_probes", "sends many unicast DIOs that nobody asked for", "dst"),
        Feature("excess_dao", "sends DAOs that nothing asked for", _OWN_DAO),
        Feature("excess_dao_acks", "acknowledges DAOs that weren't meant for it", _HOPS),
        Feature("excess_data", "sends far more data than its peers", "dst origin"),
        Feature("data_surge", "sends far more data than it used to", "dst origin"),
        Feature("repeated_data", "sends the same packet again and again", "dst origin packet"),
        Feature("odd_packets", "has changed to a port or hop limit that no peer uses", _HOPS),
        Feature("excess_icmp", "sends far more ICMPv6 than its peers", "dst origin"),
        Feature("excess_beacons", "sends more beacons than its peers"),
        Feature("excess_other", "sends many fragments, commands or unreadable frames", _HOPS),
        Feature("other_addresses", "sends under other addresses than its own", "sequence"),
        Feature("forged_frames", "sends under other addresses than its own", "sequence"),
        Feature("shared_address", "a second radio sends under a node's address", "sequence"),
        Feature("echoed", "a node's broadcasts are repeated by another radio", "sequence dst"),
        Feature("newcomers", "many new addresses appear, and none takes a route", _HOPS),
        Feature("noise", "corrupt frames fill the channel", "length"),
        Feature("spared", "is never sending when noise begins, as all others are", "length"),
        Feature("false_beacons", "sends beacons that contradict its parent's clock", "slot_number"),
        Feature("routeless_dios", "advertises a route, and never uses one", _HOPS),
        Feature("new_values", "is the first with new versions or settings", "version rank"),
        Feature("own_version", "advertises a version that the root doesn't", "version rank"),
        Feature("own_settings", "advertises settings that the root doesn't", "settings rank"),
        Feature("unprompted_dtsn", "raises its DTSN for no reason", "dtsn dst"),
        Feature("dio_under_parent", "advertises a rank that is no hop above its parent's", _RANK),
        Feature("data_under_parent", "gives its packets a rank below its parent's", _DATA_RANK),
        Feature("rank_over_parent", "claims a rank far above its parent's", _DATA_RANK),
        Feature("dio_unlike_data", "has one rank in its DIOs and another in data", _DATA_RANK),
        Feature("odd_daos", "names a false parent or target in its DAOs", "dst parent target"),
        Feature("false_flags", "flags packets as misrouted that aren't", _PACKET),
        Feature("unprompted_poisons", "gives up its route for no reason", _DATA_RANK),
        Feature("unprompted_switches", "changes its parent for no reason", _DATA_RANK),
        Feature("detour", "left a working parent for a worse one", _DATA_RANK),
        Feature("unrelayed_up", "doesn't forward packets on their way up", _HOPS),
        Feature("unrelayed_down", "doesn't forward packets on their way down", _HOPS),
        Feature("unrelayed_daos", "doesn't forward DAOs", _HOPS),
        Feature("unrelayed_dao_acks", "doesn't forward DAO-ACKs", _HOPS),
        Feature("singled_out", "doesn't forward some nodes' packets", _HOPS),
        Feature("invented", "forwards packets that it was never handed", _HOPS),
        Feature("altered", "changes the hop limit of packets that it forwards", _HOPS),
    ),
}
"""In the order of the columns. Each group is computed by the module or package of its name."""
NEUTRAL = ("counts", "conduct")
"""The groups that were made for no attack in particular, which are the set `neutral`."""
CONDUCT = tuple(feature.name for feature in GROUPS["conduct"])
LEAST_SENDERS = 3
"""Fewer are no network, and show nothing of what is usual in one."""
CAUSES = (
    *("excess_dis", "excess_data", "repeated_data", "other_addresses", "forged_frames", "spared"),
    *("false_beacons", "own_version", "own_settings", "false_flags", "invented", "altered"),
)
"""The deeds to which no attack drives its victims."""
DISTURBANCES = ("shared_address", "echoed", "newcomers", "noise")
"""The features of conduct that show an attack in its victims' windows, and not who is behind it."""

LISTING = "listing"
"""A group for Wireshark exports, which is computed only when asked for, and isn't part of `rpl`."""
GROUPS[LISTING] = (
    Feature("below_parent_times", "how often its rank has been no hop above its parent's", _RANK),
    Feature("below_parent_seconds", "how long its rank has been no hop above its parent's", _RANK),
    Feature("below_all_parents", "advertises a rank that no parent could give it", _RANK),
    Feature("dio_flood", "sends far more DIOs than the others, unasked", "dst"),
    Feature("dao_flood", "sends far more DAOs than the others, unasked", "dst"),
    Feature("data_flood", "sends far more data than the others", "dst origin"),
)
_LISTED = tuple(feature.name for feature in GROUPS[LISTING])
EXPORT_SET = "export"
_FIT_FOR_EXPORTS = (
    *("dis_streak", "dis_rate", "dis_ongoing", "dis_needless"),
    *("version_streak", "version_rate", "version_ongoing", "version_leads", "version_copied"),
    *_LISTED,
)
"""The set `export`: the features that mean the same with and without hops, strobes and slots."""

_BUILT_IN = {feature.name: feature for group in GROUPS.values() for feature in group}
_OWN = Registry[Feature]("feature", {})


class Features(Mapping[str, Feature]):
    """The features of `rpl` by name: ours, and then those that the user has registered."""

    def register(self, name: str, compute: Callable[[Any, Any], Any]) -> None:
        """Add ``compute(frames, windows)``, which gives a number for each window, to set `rpl`."""
        from rplab.extract.tables.names import plain_name, roles_of

        taken = map(plain_name, (*_BUILT_IN, *FEATURE_SETS, *GROUPS, EXPORT_SET, "all"))
        if plain_name(name) in taken or any(vars(roles_of([name])).values()):
            raise RplabError(f"The name '{name}' has a meaning in rplab's tables. Choose another.")
        if not name.isidentifier() or not callable(compute):
            raise RplabError("Register a name of letters, digits and '_', and then a function.")
        meaning = (compute.__doc__ or name).strip().partition("\n")[0].rstrip(".")
        _OWN.register(name, Feature(name, meaning, compute=compute))

    def __getitem__(self, name: str) -> Feature:
        return _OWN[name] if name in _OWN else _BUILT_IN[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*(name for name in _BUILT_IN if name not in _LISTED), *_OWN])

    def __len__(self) -> int:
        return len(list(iter(self)))


FEATURES = Features()


def with_window(features: Sequence[str], window: int) -> str:
    """The one text that says which windows to make, such as "rpl,-log_dis@5" for five seconds."""
    if window not in range(1, LONGEST_WINDOW + 1):
        raise RplabError(
            f"--window must be from 1 to {LONGEST_WINDOW} whole seconds, not {window}."
        )
    return ",".join(as_names(features) or ["rpl"]) + (f"@{window:.0f}" if window > 1 else "")


def window_of(features: str) -> int:
    """The seconds in a window, from the text of `with_window`."""
    return int(found[1]) if (found := _WINDOW.search(features)) else 1


def chosen_features(features: str, columns: Sequence[str] | None = None) -> tuple[str, ...]:
    """The columns of sets, groups and single features, less those after a minus.

    For a table, give its `columns`. `rpl` is all of them, as is any set of which it has none.
    """
    known = list(FEATURES if columns is None else columns)
    words = {
        name: [one.name for one in group if one.name in known] for name, group in GROUPS.items()
    }
    words["neutral"] = [name for group in NEUTRAL for name in words[group]] or known
    words |= {"counts": words["counts"] or known} | {n: [n] for n in known} | {"rpl": known}
    if columns is None:
        words |= {LISTING: [*_LISTED], EXPORT_SET: [*_FIT_FOR_EXPORTS]} | {n: [n] for n in _LISTED}
    asked = as_names(_WINDOW.sub("", features)) or ["rpl"]
    chosen = dict.fromkeys(known if asked[0].startswith(("-", "+")) else ())
    for word in asked:
        if not (names := words.get(name := word.lstrip("+-"))):
            choices = list(dict.fromkeys([*FEATURE_SETS, *filter(words.get, words)]))
            raise RplabError(
                f"Unknown feature {name!r}. If it is your own, register it first. Else choose "
                f"from: {listed(choices, 60)}."
            )
        if word.startswith("-"):
            chosen = {other: None for other in chosen if other not in names}
        else:
            chosen |= dict.fromkeys(names)
    if not chosen:
        raise RplabError(f"'{features}' leaves no feature.")
    return tuple(chosen)


def feature_names(features: str = "rpl", fields: Set[str] | None = None) -> tuple[str, ...]:
    """The chosen columns, or those of them that a source with only these `fields` allows."""
    names = chosen_features(features)
    return tuple(n for n in names if fields is None or fields >= set(FEATURES[n].needs.split()))


def own_features(features: str) -> list[str]:
    """Those of the chosen columns that the user has registered."""
    return [name for name in chosen_features(features) if name in _OWN]


def feature_groups(features: str) -> list[str]:
    """The groups to compute for the chosen columns. A user's own feature may read any."""
    names = {*chosen_features(features), *(FEATURES if own_features(features) else ())}
    return [name for name in GROUPS if any(feature.name in names for feature in GROUPS[name])]


def needs_packets(features: str) -> bool:
    """Whether any of the chosen columns looks inside frames."""
    return feature_groups(features) != ["counts"]


def describe(name: str) -> str:
    """Say in a few words what a feature measures. A column of a user's own table keeps its name."""
    return FEATURES[name].meaning if name in FEATURES else name
