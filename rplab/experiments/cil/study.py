"""Running the study: from data to a folder of results."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.data import splits
from rplab.data.loading import load_data
from rplab.data.recordings import Data, Recording
from rplab.data.splits import Split, StudyRows
from rplab.errors import RplabError, listed
from rplab.experiments.campaigns.default import VISIBLE_ATTACKS, default_runs
from rplab.experiments.cil import opinions, paper, regimes
from rplab.experiments.cil.jobs import Inputs, Job, ablations, shelve, tables
from rplab.experiments.models import failed_models, refuse_if_all_failed
from rplab.experiments.predictions import Predictions, shelf
from rplab.experiments.studies import PREDICTIONS, Study, StudyFolder, save
from rplab.extract.classes import class_name
from rplab.extract.features import FEATURE_SETS, feature_names, with_window
from rplab.learn.detectors import CONTROL, DETECTORS, PAPER_MODELS
from rplab.learn.detectors.base import MEMORY, DetectorSettings
from rplab.learn.detectors.own import made_up_rows
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet
from rplab.registry import as_names
from rplab.simulations.attacks import ATTACKS

PAPER_ATTACKS = ("hf", "dr", "vn")
FACTORS = ("strategy", "memory", "features")


def cil_eval(
    data: Paths = (),
    out: str | Path | None = None,
    *,
    models: Any = None,
    attacks: Sequence[str] | None = None,
    seeds: int = 3,
    strategy: str | None = None,
    memory: int = MEMORY,
    features: Sequence[str] = opinions.FEATURES,
    window: int = 1,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    binary: bool = False,
    paper_protocol: bool = False,
    ablate: Sequence[str] = (),
    sequence: bool = False,
    tune: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = quiet,
) -> StudyFolder:
    """Run the RPL study, and return the folder that holds ``results.csv`` and ``report.html``.

    Args:
        data: Runs, folders of runs, labelled captures or feature tables. Without any, the default
            campaign is simulated.
        out: The folder to write; by default a new one under ``results``.
        models: Names, estimators and modules, as in ``evaluate``. By default, those of the paper's
            five that the strategy applies to. The control, ``stump``, is always run.
        attacks: By default those in the data, or the paper's three. ``["all"]`` simulates the
            eight that have features of their own.
        seeds: Each seed is another split and another initialisation.
        strategy: How models are updated, such as ``replay+ewc``; by default each family's own.
        memory: The most exemplars that a model may keep.
        features: Sets, groups and single columns. A minus drops one, as in ``rpl,-log_dis``.
            The second opinion sees the same, and conduct too where ``-conduct`` drops it.
        window: The seconds in a window.
        keep: Columns of tables to use as features, though they seem to give the label away.
        drop: Columns of tables to leave out.
        binary: Learn one class for all attacks, as in the paper's experiments, and name none.
        paper_protocol: Split, scale and update as the paper's code does. For feature tables.
        ablate: Any of ``strategy``, ``memory`` and ``features``, or ``all``, to vary in turn.
            A column's name drops that column, and ``columns`` each in turn.
        sequence: Also learn all attacks one after another, in several orders.
        tune: Choose the trees' size and the penalties' strengths on validation runs, for each
            model, seed and experiment.
    """
    paths = as_paths(data)
    models, attacks = DETECTORS.names_of(models), as_names(attacks)
    features, watched = (with_window(one, window) for one in (features, opinions.watched(features)))
    attacks = attacks and [class_name(name) for name in attacks]
    ablate = as_names(ablate) or ()
    factors = tuple(dict.fromkeys(f for w in ablate for f in (FACTORS if w == "all" else [w])))
    study = Study("cil-eval", seeds, jobs, scheduler, progress)
    if device != "auto":
        study.device(device)
    models = _models(models, strategy)
    settings = DetectorSettings(strategy=strategy, memory=memory, named=not binary, device=device)
    options = {
        "models": models,
        "attacks": attacks,
        "detector": settings.model_dump(),
        "features": features,
        "keep": keep,
        "drop": drop,
        "paper_protocol": paper_protocol,
        "ablate": factors,
        "sequence": sequence,
        **({"tune": True} if tune else {}),
        **({"own_models": described} if (described := DETECTORS.described(models)) else {}),
    }
    asked = study.request([paths], options)
    folder = study.folder(out, asked)
    with study.running(folder, asked, force) as staged:
        if not paths:
            attacks = VISIBLE_ATTACKS if attacks == ["all"] else attacks or PAPER_ATTACKS
            registered = {class_name(name): name for name in ATTACKS}
            names = [ATTACKS.resolve(registered.get(name, name)) for name in attacks]
            _check_attacks(attacks, attacks)
            _dropped_columns(factors, feature_names(features))
            failed_models(models, settings, made_up_rows(feature_names(features)))
            paths += default_runs(names, jobs=jobs, scheduler=scheduler, progress=progress)
        load = partial(
            load_data,
            paths,
            in_memory=scheduler is not None,
            keep=keep,
            drop=drop,
            keep_identifiers=paper_protocol,
            progress=progress,
        )
        loaded = paper.normalised(load(watched)) if paper_protocol else load(watched)
        attacks = _check_attacks(attacks, loaded.attacks)
        whole = StudyRows.of(loaded, window)
        pools = {features: whole if watched == features else opinions.without_conduct(whole)}
        samples = pools[features].samples
        columns = _dropped_columns(factors, samples.features)
        if "features" in factors and not any(one.is_table for one in loaded.recordings):
            sets = [with_window(name, window) for name in FEATURE_SETS]
            pools |= {name: StudyRows.of(load(name), window) for name in sets if name != features}
        divide = paper.tested_rows if paper_protocol else splits.tested_rows
        tested = [divide(loaded.recordings, seed) for seed in range(seeds)]
        for mask in tested:
            splits.check_split(Split(pools[features], mask), attacks)
        validated = (
            _validation_rows(loaded, pools[features], attacks, tested, divide) if tune else []
        )
        unusual = [opinions.flagged(Split(whole, mask), attacks) for mask in tested]
        summary = _summary(loaded, attacks, asked) | {"features": len(samples.features)}
        rows = Predictions(loaded.recordings, samples)
        del loaded, whole
        failures = failed_models(models, settings, samples.take(~tested[0]))

        work = []  # The networks are slowest, so they start first.
        for model in reversed([name for name in models if name not in failures]):
            own = paper.settings_for(model, settings) if paper_protocol else settings
            for seed in range(seeds):
                main = Job(model, own.changed(seed=seed), features)
                work += [main, *ablations(main, factors, list(pools), columns)]
                if sequence:
                    work.append(replace(main, file="sequence", experiment=regimes.sequences))
        if CONTROL not in models:
            control = DetectorSettings(memory=memory, thin=not paper_protocol)
            work += [
                Job(CONTROL, control.changed(seed=n), features, "control") for n in range(seeds)
            ]
        inputs = Inputs(pools, attacks, tested, validated, unusual)
        with shelf(staged) as put:
            finished, causes = study.attempt(
                inputs.run, work, device, lambda job: job.model, keep=partial(shelve, put)
            )
            failures |= {work[index].model: cause for index, cause in causes.items()}
            refuse_if_all_failed(models, failures)
            done = [files for at, files in finished.items() if work[at].model not in failures]
            inputs.write_predictions(done, rows, staged / PREDICTIONS)
        files = tables(done, [*models, CONTROL], attacks)
        files["splits"] = pd.concat(rows.split(mask, {"seed": n}) for n, mask in enumerate(tested))
        if summary["split_by_row"]:
            del files["runs"]
        save(staged, summary | {"failures": failures}, files)
    return folder


def _dropped_columns(factors: Sequence[str], columns: Sequence[str]) -> Sequence[str]:
    for factor in set(factors) - {*FACTORS, "columns", *columns}:
        choices = listed([*FACTORS, "all", "columns", *columns])
        raise RplabError(f"Can't ablate '{factor}'. Choose from: {choices}.")
    return [name for name in columns if name in factors or "columns" in factors]


def _models(wanted: Sequence[str] | None, strategy: str | None) -> list[str]:
    models = list(wanted or PAPER_MODELS)
    if strategy is None:
        return models
    if not wanted:
        return [model for model in models if DETECTORS[model].supports(strategy)]
    for model in models:
        if not DETECTORS[model].supports(strategy):
            DETECTORS[model](DetectorSettings(strategy=strategy))  # It says which would apply.
    return models


def _check_attacks(wanted: Sequence[str] | None, present: Sequence[str]) -> list[str]:
    """The attacks to study, in the order in which rplab lists them."""
    names = present if not wanted or wanted == ["all"] else wanted
    spelling = {name.casefold(): name for name in present}
    for name in names:
        if name.casefold() not in spelling:
            raise RplabError(f"The data has no attack '{name}', only: {', '.join(present)}.")
    chosen = {spelling[name.casefold()] for name in names}
    if len(chosen) < 2:
        found = f"only '{chosen.pop()}'" if chosen else "none"
        raise RplabError(
            f"The study needs at least two attacks, one known and one new, and has {found}."
        )
    return [name for name in dict.fromkeys([*ATTACKS, *present]) if name in chosen]


def _validation_rows(
    data: Data,
    pool: StudyRows,
    attacks: Sequence[str],
    tested: Sequence[NDArray[np.bool_]],
    divide: Callable[[Sequence[Recording], int], NDArray[np.bool_]],
) -> list[NDArray[np.bool_]]:
    masks = [splits.validation_rows(data.recordings, seed, divide) for seed in range(len(tested))]
    try:
        for mask, withheld in zip(masks, tested, strict=True):
            splits.check_split(Split(pool, mask, withheld), attacks)
    except RplabError:
        raise RplabError(
            "--tune takes validation runs from the training runs, and there are too few. Give at "
            "least three runs of each attack, with different seeds."
        ) from None
    return masks


def _summary(data: Data, attacks: Sequence[str], asked: Mapping[str, Any]) -> dict[str, Any]:
    """What the report says about the data and the method."""
    groups: dict[str, Counter[str]] = {}
    for recording in data.recordings:
        if not recording.attacks or set(recording.attacks) & set(attacks):
            samples = recording.samples
            group = groups.setdefault("+".join(recording.attacks) or "benign", Counter())
            group.update(recordings=1, rows=len(samples), malicious=int(samples.y.sum()))
    return {
        "asked": asked,
        "split_by_row": any(recording.network is None for recording in data.recordings),
        "data": groups,
        "notes": data.notes,
    }
