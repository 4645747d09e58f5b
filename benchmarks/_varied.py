"""A campaign of the default one's attacks, on networks that also move, fail, fade and burst."""

import tomllib

from rplab.experiments.campaigns.default import DEFAULT_CAMPAIGN, VISIBLE_ATTACKS

EVENTS = [
    [],
    [],
    [{"kind": "global_repair", "time": 450}],
    [{"kind": "reboot", "time": 480}],
    [{"kind": "late_join", "time": 420}],
    [{"kind": "fail", "time": 380}],
    [{"kind": "fade", "time": 500, "loss": 0.8}],
    [{"kind": "burst", "time": 350}],
]


def varied(name, runs):
    """So many CSMA runs of each attack, a quarter as many over TSCH, and twice as many benign."""
    settings = tomllib.loads(DEFAULT_CAMPAIGN.read_text()) | {"name": name, "runs": runs}
    settings["vary"] |= {
        "events": EVENTS,
        "objective": ["mrhof", "mrhof", "mrhof", "of0"],
        "mobility": [{}] * 7 + [{"share": 0.25, "speed": 1}],
    }
    groups = {group.get("attack"): group for group in settings["group"] if "mac" not in group}
    tsch = next(group for group in settings["group"] if "sweep" in group)["vary"]
    settings["group"] = [{"attack": "none", "runs": 2 * runs}, *map(groups.get, VISIBLE_ATTACKS)]
    for group in list(settings["group"]):
        vary = group.get("vary", {}) | {"tsch": tsch["tsch"], "traffic": tsch["traffic"]}
        if group["attack"] != "none":
            vary["attacker.start"] = tsch["attacker"]["start"]
        changes = {"name": f"{name}-tsch", "mac": "tsch", "runs": group.get("runs", runs) // 4}
        settings["group"].append(group | changes | {"vary": vary})
    return settings
