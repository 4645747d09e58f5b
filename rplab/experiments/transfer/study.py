"""The transfer study, from the data's paths to a folder of results, a model and a report."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from rplab.experiments.studies import Study, StudyFolder, save
from rplab.experiments.transfer import domains
from rplab.experiments.transfer.methods import (
    ABLATIONS,
    CURVE_METHODS,
    CURVE_PERCENTS,
    EVERY_METHOD,
    TTL_IDS,
    UNDER_EVERY_SPLIT,
    Inputs,
    ablations,
    choose,
)
from rplab.experiments.transfer.saved import DISTANCES
from rplab.experiments.transfer.settings import Settings
from rplab.experiments.transfer.trials import Job, Outcome, Trial, main_trial, run_job
from rplab.extract.flows.holdout import SPLITS, distinct_splits
from rplab.learn.transfer.store import save_model
from rplab.paths import Paths
from rplab.progress import Progress, quiet
from rplab.registry import as_names
from rplab.tables import write_table

Trials = list[Trial]


def transfer_study(
    source: Paths = (),
    target: Paths = (),
    out: Path | str | None = None,
    *,
    methods: Sequence[str] | None = None,
    ablate: Sequence[str] = (),
    seeds: int = 4,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = quiet,
    **options: Any,
) -> StudyFolder:
    """Learn a source domain, adapt to a target with few labels, and return the results' folder.

    Args:
        source: Flow files or folders of them, or else runs, folders of runs and labelled captures.
            By default `data/cic`.
        target: The same kind of data from another domain. By default `data/unsw`.
        out: Where `results.csv`, `in_domain.csv`, `report.html` and TTL-IDS's `model` go.
        methods: Names from `methods.METHODS`, and single `ABLATIONS`. The majority is always
            included. By default all are run, and the main ones under every split.
        ablate: The `methods.PARTS` of TTL-IDS to drop in turn, or `all`.
        seeds: How many times to repeat it, each with its own split, labels and weights.
        settings: The split, the labels, the networks' sizes, and the curve.
        jobs: Parallel jobs, by default one per core. Results don't depend on it.
        scheduler: The address of a Dask cluster to run the jobs on.
        force: Replace what `out` already holds.
        progress: Called as the work advances.
        **options: The fields of `Settings`, such as `percent`.
    """
    settings, names = (settings or Settings()).changed(**options), choose(as_names(methods))
    dropped = ablations(as_names(ablate) or ())
    study = Study("transfer-eval", seeds, jobs, scheduler, progress)
    device, paths = study.device(settings.device), domains.resolve(source, target)
    request = study.request(paths, {"methods": names, "ablate": dropped, **dict(settings)})
    folder = study.folder(out, request)
    with study.running(folder, request, force) as staged:
        pair = domains.read_domains(paths, progress)
        if not all(domain.summary["has_addresses"] for domain in pair):
            settings = settings.changed(history=0)
        if pair[0].reads == "captures" or not pair[1].summary["has_addresses"]:
            settings = settings.changed(labels="random")
        tables = _plan(names, dropped, methods is None, pair, settings)
        splits = dict.fromkeys(trial.split for trials in tables.values() for trial in trials)
        for split, seed in itertools.product(splits, range(seeds)):
            domains.check_split(pair[0], seed, split, "--source")
            domains.check_split(pair[1], seed, split, "--target")
        outcomes = study.map(partial(run_job, *pair, settings), _jobs(tables, seeds), device)
        summary = {"reads": pair[0].reads, "seeds": seeds, **dict(settings), "device": device}
        summary |= {"source": _described(pair[0]), "target": _described(pair[1])}
        save(staged, summary | {"ablation": "ablation" in tables}, _results(outcomes, tables))
        for outcome in outcomes:
            if outcome.model is not None:
                save_model(outcome.model, pair[0].reads, staged / "model")
                write_table(outcome.picture, staged / "embedding.csv")
    return folder


def _described(domain: domains.Domain) -> dict[str, Any]:
    return domain.summary | {
        "splits": {split: domain.splitter.rule(split) for split in SPLITS},
        "features": (domain.own or domain.timeline).tokens.values.shape[1],
    }


def _plan(
    names: Sequence[str],
    dropped: Sequence[str],
    by_default: bool,
    pair: Sequence[domains.Domain],
    settings: Settings,
) -> dict[str, Trials]:
    """The trials of each table of results, without those that would be void."""
    void = {"flows": {"no-payload"}, "captures": {"address-rule"}}[pair[0].reads]
    if not settings.history:
        void |= {"shuffled-hosts", "xgboost-history"}

    def trials(methods: Sequence[str], variants: Sequence[Settings] = (settings,)) -> Trials:
        return [main_trial(name, one) for name in methods if name not in void for one in variants]

    tables = {
        "results": trials([name for name in names if name not in ABLATIONS]),
        "in_domain": trials([name for name in names if EVERY_METHOD[name].in_domain]),
    }
    if by_default and pair[0].reads == "flows":
        tables["splits"] = trials(UNDER_EVERY_SPLIT, _other_conditions(pair, settings))
    if settings.curve:
        shares = [settings.changed(percent=percent) for percent in CURVE_PERCENTS]
        tables["curve"] = trials(CURVE_METHODS if by_default else names, shares)
    if ablated := [name for name in ABLATIONS if name in (*names, *dropped)]:
        tables["ablation"] = trials([TTL_IDS, *ablated])
    return tables


def _other_conditions(pair: Sequence[domains.Domain], settings: Settings) -> list[Settings]:
    """Each split that the data allows, with few labels and with all, and labels drawn at random."""
    splits = distinct_splits(settings.split, [_described(domain)["splits"] for domain in pair])
    conditions = [
        settings.changed(split=split, percent=percent)
        for percent in (settings.percent, 100)
        for split in splits
    ]
    return list(dict.fromkeys([*conditions, settings.changed(labels="random")]))


def _jobs(tables: dict[str, Trials], seeds: int) -> list[Job]:
    """One job for each seed and network, the longest first. No trial is run twice."""
    groups: dict[tuple[Inputs | None, bool], dict[Trial, None]] = {}
    for table, trials in tables.items():
        for trial in trials:
            key = EVERY_METHOD[trial.method].network, table == "in_domain"
            groups.setdefault(key, {})[trial] = None
    work = [
        Job(seed, network, tuple(trials), in_domain)
        for (network, in_domain), trials in groups.items()
        for seed in range(seeds)
    ]
    return sorted(work, key=lambda job: job.network is None or job.network.encoder != "transformer")


def _results(outcomes: Sequence[Outcome], tables: dict[str, Trials]) -> dict[str, pd.DataFrame]:
    across = pd.DataFrame([row for outcome in outcomes for row in outcome.transfer])
    across = across.reindex(columns=across.columns.union(DISTANCES, sort=False))
    within = pd.DataFrame([row for outcome in outcomes for row in outcome.in_domain])
    return {
        name: pd.DataFrame(trials).merge(rows)[rows.columns]
        for name, trials in tables.items()
        for rows in [within if name == "in_domain" else across]
    }
