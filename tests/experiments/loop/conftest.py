import shutil

import numpy as np
import pandas as pd
import pytest

from rplab.experiments.loop.training import train
from rplab.experiments.simulation import simulate
from tests.learn.toy import toy


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Runs by name, such as hf-1. The attacks last from second 120 to 240."""
    folder = tmp_path_factory.mktemp("runs")
    for attack in ("none", "hf", "daof"):
        for seed in (1, 2, 3):
            simulate(
                out=folder / f"{attack}-{seed}", attack=attack, nodes=9, duration=360, seed=seed
            )
    return {run.name: run for run in folder.iterdir()}


@pytest.fixture(scope="session")
def trained(runs, tmp_path_factory):
    """A model that knows hf and not daof. It isn't to be changed."""
    data = [runs[name] for name in ("none-1", "hf-1", "hf-2")]
    return train(data, tmp_path_factory.mktemp("trained") / "model").folder


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Writes a feature table of these toy attacks, and returns its path."""

    def write(*attacks, seed=0, poisoned=False):
        samples = toy(*attacks, seed=seed, rows=200)
        frame = pd.DataFrame(samples.x, columns=samples.features)
        frame["label"] = samples.y * (not poisoned)
        frame["attack"] = np.array(samples.kinds)[samples.kind]
        frame.to_csv(path := tmp_path_factory.mktemp("tables") / "table.csv", index=False)
        return path

    return write


@pytest.fixture(scope="session")
def trained_on_tables(table, tmp_path_factory):
    return train(table("a"), tmp_path_factory.mktemp("trained") / "model").folder


@pytest.fixture
def table_model(trained_on_tables, tmp_path):
    """A model that knows the toy attack a."""
    return shutil.copytree(trained_on_tables, tmp_path / "table-model")
