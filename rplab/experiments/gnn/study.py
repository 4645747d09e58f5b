"""Runs the study, and saves its results and its report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from rplab.errors import RplabError
from rplab.experiments.gnn.methods import UNDER_EVERY_SPLIT, Method, find_methods
from rplab.experiments.gnn.settings import Settings
from rplab.experiments.studies import Study, StudyFolder, save
from rplab.extract.flows.datasets import Dataset, DatasetName, dataset_paths, load_dataset
from rplab.extract.flows.features import common_features
from rplab.extract.flows.holdout import distinct_splits
from rplab.extract.flows.literal import PAPER_COLUMNS, has_paper_features
from rplab.paths import Paths
from rplab.progress import Progress, quiet
from rplab.registry import as_names

_NAMES: tuple[DatasetName, DatasetName] = ("cic", "unsw")
#: The models that also learn each dataset with the paper's features, whatever else is asked for.
_WITH_PAPER_FEATURES = ("gcn", "skip-gcn", "xgboost")


def gnn_eval(
    cic: Paths = (),
    unsw: Paths = (),
    out: Path | str | None = None,
    *,
    methods: Iterable[str] | None = None,
    seeds: int = 4,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = quiet,
    **options: Any,
) -> StudyFolder:
    """Learn each dataset alone, CIC and then UNSW, and one dataset's attacks one by one.

    Without paths, the datasets are looked for in `data/cic` and `data/unsw`. Without
    `methods`, all are run, and the main ones under every split. Returns the folder with
    `results.csv` and `report.html`. `options` are the fields of `Settings`, such as `memory`.
    """
    study = Study("gnn-eval", seeds, jobs, scheduler, progress)
    settings, chosen = (settings or Settings()).changed(**options), find_methods(as_names(methods))
    chosen = list(dict.fromkeys([*chosen, *find_methods(["majority"])]))
    repeated = find_methods(UNDER_EVERY_SPLIT) if methods is None else []
    paths = dataset_paths({"cic": (cic, "--cic"), "unsw": (unsw, "--unsw")})
    asked = study.request(paths, {"methods": [method.name for method in chosen], **dict(settings)})
    folder = study.folder(out, asked)
    with study.running(folder, asked, force) as staged:
        own = True if settings.features == "pearson" else PAPER_COLUMNS
        datasets: list[Dataset] = []
        for name, given in zip(_NAMES, paths, strict=True):
            progress("Reading the datasets", len(datasets), len(_NAMES))
            datasets.append(load_dataset(given, name, own=own, for_graph=True))
            _check_family(datasets[-1], name)
        progress("Reading the datasets", len(datasets), len(_NAMES))
        _run(study, datasets, chosen, repeated, settings, staged)
    return folder


def _check_family(dataset: Dataset, name: DatasetName) -> None:
    """Refuse the other dataset's files, which the report would present under the wrong name."""
    other = next(one for one in _NAMES if one != name)
    for layout in dataset.table["layout"].dropna().unique():
        if layout.startswith(other):
            file = next(file for file in dataset.files if file.layout in (layout, "rplab"))
            raise RplabError(
                f"{file.name} has the layout {layout}. Give it as --{other}, not --{name}."
            )


def _run(
    study: Study,
    datasets: list[Dataset],
    methods: list[Method],
    repeated: list[Method],
    settings: Settings,
    folder: Path,
) -> None:
    """Run `methods` under the split of `settings`, and `repeated` under the others."""
    # PyTorch loads only now, so that bad input is refused at once.
    from rplab.experiments.gnn.tasks import Corpus
    from rplab.experiments.gnn.trials import Alone, Experiments, InTurn

    device, seeds = study.device(settings.device), study.seeds
    aligned = common_features(*(dataset.table for dataset in datasets))
    first = Corpus("cic", datasets[0].table, aligned)
    corpora = first, first.followed_by("unsw", datasets[1].table)
    described = {
        corpus.name: dataset.summary() | corpus.describe(seeds, settings.features, settings.split)
        for corpus, dataset in zip(corpora, datasets, strict=True)
    }
    summary = {"seeds": seeds, "settings": dict(settings), "device": device, "datasets": described}

    models = dict.fromkeys(method.model for method in methods)
    literal = settings.features != "paper" and all(has_paper_features(d.table) for d in datasets)
    splits = distinct_splits(settings.split, [found["splits"] for found in described.values()])
    items: list[Alone | InTurn] = []
    for seed in range(seeds):
        with_paper_features = [m for m in models if literal and m.name in _WITH_PAPER_FEATURES]
        items += [Alone(model, "paper", seed, "random") for model in with_paper_features]
        items += [InTurn(method, seed, settings.split) for method in methods]
        # These are short, so they fill the cores that the long jobs leave idle.
        items += [Alone(model, settings.features, seed, settings.split) for model in models]
        items += [InTurn(method, seed, split) for split in splits[1:] for method in repeated]
    jobs = {item.work: item for item in items}
    done = study.map(Experiments(corpora, settings), list(jobs.values()), device)
    outcomes = dict(zip(jobs, done, strict=True))
    tables: dict[str, list[dict[str, Any]]] = {}
    for item in items:
        for name, rows in outcomes[item.work].items():
            tables.setdefault(name, []).extend(item.labelled(name, row) for row in rows)
    save(folder, summary, {name: pd.DataFrame(rows) for name, rows in tables.items() if rows})
