"""How detectors fare on attacks and networks that they have never seen.

    python benchmarks/unseen.py [PART ...] [--name NAME] [--model FOLDER]

left-out  Each attack, by a model that has neither its runs nor the features made for it.
invented  Attacks that no feature was made for, by the shipped model.
known     Each attack, by the shipped model.
lossy     The attacks with features of their own, when half the frames are heard.
benign    False alerts of the shipped model, with mobility, failures and bursts.
large     The same in networks of 50 to 150 nodes, which are larger than any it learned from.
firmware  Attacks in the firmware of real Contiki-NG, if ../shared is there.

The networks are of the kind that the shipped model learned from, but another NAME gives other
seeds, and but for `lossy`, every frame is heard. An attacker is named by an alert on its own
address or on one that it made up. Runs whose attacker never acted aren't counted.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from _invented import INVENTED
from _timing import empty_folder

import rplab
from rplab.experiments.campaigns.default import VISIBLE_ATTACKS, cached_campaign, default_groups
from rplab.experiments.shipping.recipes import RECIPES
from rplab.extract.labels import run_labels
from rplab.simulations.attacks import csma_attacks
from rplab.simulations.runs import load_run, node_number

FIRMWARE = Path(__file__).resolve().parents[2] / "shared" / "cooja" / "firmware"
RECIPE = RECIPES["captures"]
OWN_FEATURES = {
    **dict.fromkeys(("hf", "daof", "lr"), "-control"),
    **dict.fromkeys(("dr", "ir"), "-ranks"),
    "vn": "-versions",
    "bh": "-forwarding",
    "sinkhole": "-ranks,-forwarding",
    "wp": "-detour",
    "jam": "-spared",
}
RUNS, TRAINING_RUNS, BENIGN_RUNS, BENIGN_SECONDS = 15, 4, 250, 3600
LARGE_NODES, LARGE_RUNS, LARGE_SECONDS = [50, 60, 80, 100, 120, 150], 72, 1800
DAY = 86_400


def runs_of(name: str, attacks: list[str], runs: int = RUNS, **changes: Any) -> list[Path]:
    """Runs of the shipped campaign's kind. A fifth as many again are under TSCH."""
    values, groups = RECIPE.settings() | changes, []
    values["vary"]["sniffers"] = [values.pop("sniffers", [])]
    own = {(one.get("mac"), one.get("attack") == "none"): one for one in values["group"]}
    for attack, usual in zip(attacks, default_groups(attacks), strict=True):
        csma, tsch = own[None, True], own["tsch", True]
        if attack != "none":
            csma, tsch = usual, own["tsch", False] | {"sweep": {"attack": [attack]}}
        if attack == "none" or not rplab.ATTACKS[attack].needs_tsch:
            groups.append(csma | {"name": name, "runs": runs})
        groups.append(tsch | {"name": f"{name}-tsch", "runs": runs // 5})
    return cached_campaign(values | {"group": groups}, name)


def outcomes(model: str | Path, runs: list[Path]) -> Iterator[dict[str, Any]]:
    for folder in runs:
        run, found = load_run(folder), rplab.detect(model, folder)
        labels, windows, nodes = run_labels(run), found.windows, len(run.scenario.positions)
        codes, names = pd.factorize(windows["node"])
        truth = labels.attacks_of(windows["time"].to_numpy(), codes, list(names)) != "none"
        flagged = windows["malicious"].to_numpy() == 1
        guilty = {one.node for one in labels.attackers}
        guilty |= {one.address for one in labels.sent if (node_number(one.address) or 0) > nodes}
        start = min((one.start for one in labels.attackers), default=0)
        right = [a.raised - start for a in found.alerts if a.node in guilty and a.raised > start]
        if truth.any() or any(one.attack == "jam" for one in labels.attackers):
            yield {
                "attack": run.scenario.attack,
                "named": bool(right),
                "noticed": any(alert.raised > start for alert in found.alerts),
                "innocent": len({alert.node for alert in found.alerts} - guilty - {""}),
                "delay": min(right, default=None),
                "right": (truth & flagged).sum(),
                "wrong": (truth != flagged).sum(),
            }


def summarise(title: str, rows: list[dict[str, Any]]) -> None:
    table = pd.DataFrame(rows)
    groups = pd.concat([table, table.assign(attack="all")]).groupby("attack", sort=False)
    summary = groups[["named", "noticed", "innocent"]].mean()
    summary.insert(0, "runs", groups.size())
    summary["delay"] = groups["delay"].median()
    summary["f1"] = 1 / (1 + groups["wrong"].sum() / (2 * groups["right"].sum()))
    print(f"{title}\n{summary.round(3).to_string()}\n", flush=True)


def left_out(name: str, model: str) -> None:
    by_attack = dict[str, list[Path]]()
    for folder in RECIPE.runs():
        by_attack.setdefault(load_run(folder).scenario.attack, []).append(folder)
    benign, rows = by_attack.pop("none"), []
    for attack in csma_attacks():
        others = [
            one for key, own in by_attack.items() if key != attack for one in own[:TRAINING_RUNS]
        ]
        features = f"rpl,{OWN_FEATURES.get(attack, '')}".strip(",")
        trained = rplab.train(benign + others, attack, **RECIPE.options | {"features": features})
        rows += outcomes(trained.folder, runs_of(name, [attack]))
    summarise("Each attack left out", rows)


def invented(name: str, model: str) -> None:
    summarise("Invented attacks", [*outcomes(model, runs_of(name, list(INVENTED)))])


def known(name: str, model: str) -> None:
    summarise("Known attacks", [*outcomes(model, runs_of(name, [*csma_attacks(), "beacon"]))])


def lossy(name: str, model: str) -> None:
    sniffer = {"node": 1, "range": 10_000, "loss": 0.5}
    runs = runs_of(f"{name}-lossy", list(VISIBLE_ATTACKS), 2 * RUNS, sniffers=[sniffer])
    summarise("Half the frames", [*outcomes(model, runs)])


def benign(name: str, model: str) -> None:
    false_alerts("Benign", model, runs_of(name, ["none"], BENIGN_RUNS, duration=BENIGN_SECONDS))


def large(name: str, model: str) -> None:
    values = RECIPE.settings() | {"duration": LARGE_SECONDS}
    values["vary"] |= {"nodes": LARGE_NODES, "sniffers": [[]]}
    csma = next(one for one in values["group"] if one.get("attack") == "none" and "mac" not in one)
    values["group"] = [csma | {"name": f"{name}-large", "runs": LARGE_RUNS}]
    false_alerts("Large", model, cached_campaign(values, name))


def false_alerts(title: str, model: str, runs: list[Path]) -> None:
    scenarios = [load_run(run).scenario for run in runs]
    days = sum(len(one.positions) * one.duration for one in scenarios) / DAY
    alerts = rplab.detect(model, runs, keep_windows=False).alerts
    print(f"{title}: {len(alerts)} alerts in {len(runs)} runs of {days:.0f} node-days")
    for alert in alerts:
        print(" ", alert.run, alert.number, alert.start, alert.attack, *alert.features)


def firmware(name: str, model: str) -> None:
    if not FIRMWARE.is_dir():
        print("Attacks in the firmware are skipped: there is no ../shared/cooja.")
        return
    index = pd.read_csv(FIRMWARE / "index.csv")
    for at, row in index.iterrows():
        alerts = rplab.detect(model, FIRMWARE / row["file"], keep_windows=False).alerts
        right = [alert for alert in alerts if alert.number == row["node"]]
        index.loc[at, "delay"] = right[0].raised - row["start"] if right else None
        index.loc[at, "taken for"] = right[0].attack if right else ""
        index.loc[at, "others"] = " ".join(
            f"{a.number}:{a.attack}" for a in alerts if a not in right
        )
    print(index[["file", "node", "delay", "taken for", "others"]].to_string(index=False))
    print(f"Median delay: {index['delay'].median():.0f} s\n")


def main() -> None:
    parts = {
        one.__name__.replace("_", "-"): one
        for one in (left_out, invented, known, lossy, benign, large, firmware)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--name", default="fresh")
    parser.add_argument(
        "--model",
        default="shipped",
        type=lambda name: name if name == "shipped" else Path(name).resolve(),
    )
    asked = parser.parse_args()
    with empty_folder():
        for part in asked.parts:
            parts[part](asked.name, asked.model)


if __name__ == "__main__":
    main()
