"""Flows made ready for a study: found, labelled and free of duplicates."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.errors import RplabError
from rplab.extract.flows.reader import read_flows
from rplab.extract.flows.schema import SCHEMA
from rplab.extract.flows.table import FlowFile
from rplab.paths import Paths, as_paths

DatasetName = Literal["cic", "unsw"]

TITLES = {"cic": "CIC-IDS-2017", "unsw": "UNSW-NB15"}

_WHERE_TO_GET = {
    "cic": "GeneratedLabelledFlows.zip from https://www.unb.ca/cic/datasets/ids-2017.html, or the "
    "corrected edition from https://intrusion-detection.distrinet-research.be/CNS2022/Datasets/",
    "unsw": "UNSW-NB15_1.csv to UNSW-NB15_4.csv from "
    "https://research.unsw.edu.au/projects/unsw-nb15-dataset",
}


@dataclass(frozen=True)
class Dataset:
    """The labelled, distinct flows of some files, and how many rows were dropped to get them."""

    table: pd.DataFrame
    files: tuple[FlowFile, ...]
    #: Reason -> rows.
    dropped: dict[str, int]

    @property
    def labels(self) -> NDArray[np.int64]:
        """1 for each attack flow, 0 for each benign one."""
        return np.asarray(self.table["label"], dtype=np.int64)

    def summary(self) -> dict[str, Any]:
        """Give the row counts and class balance, as plain values for JSON and reports."""
        return {
            "files": [Path(file.name).name for file in self.files],
            "layouts": sorted({file.layout for file in self.files}),
            "rows_read": sum(file.rows for file in self.files),
            "dropped": self.dropped,
            "rows": len(self.table),
            "attack_rows": int(self.labels.sum()),
            "classes": {str(name): n for name, n in self.table["attack"].value_counts().items()},
        }


def dataset_paths(wanted: dict[DatasetName, tuple[Paths, str]]) -> list[list[Path]]:
    """Resolve each dataset's (paths, option) or, given no paths, its folder under `data/`.

    One error says where to get, and where to put, all that are missing.
    """
    found, missing = [], []
    for name, (paths, option) in wanted.items():
        folder = Path("data", name)
        if not as_paths(paths) and not (folder.is_dir() and any(folder.iterdir())):
            missing.append(
                f"{TITLES[name]} doesn't come with rplab. Download {_WHERE_TO_GET[name]} into "
                f"{folder}/, or name its place with {option} PATH."
            )
        found.append(as_paths(paths) or [folder])
    if missing:
        raise RplabError(" ".join(missing))
    return found


def load_dataset(
    paths: Paths,
    name: DatasetName,
    option: str | None = None,
    own: bool | Collection[str] = False,
    for_graph: bool = False,
) -> Dataset:
    """Read a dataset and drop its unlabelled rows and duplicates.

    A duplicate repeats an earlier row in every column of the schema. `for_graph` also drops rows
    without addresses, and refuses a dataset that has none. `option` is named in messages.
    """
    [found] = dataset_paths({name: (paths, option or f"--{name}")})
    flows = read_flows(found, own)
    table, place = flows.table, ", ".join(map(str, found))
    if for_graph and not any(file.has_addresses for file in flows.files):
        layouts = ", ".join(sorted({file.layout for file in flows.files}))
        raise RplabError(
            f"{place} can't make a graph: its layout ({layouts}) has no addresses. "
            f"Use {_WHERE_TO_GET[name]}"
        )
    measured = table[[column for column in SCHEMA if column != "layout"]]
    reasons = {
        "unlabelled": table["label"].isna(),
        "without addresses": table[["src", "dst"]].isna().any(axis=1) & for_graph,
        "duplicates": pd.util.hash_pandas_object(measured, index=False).duplicated(),
    }
    kept = np.ones(len(table), dtype=bool)
    dropped = {}
    for reason, rows in reasons.items():
        dropped[reason] = int((kept & rows).sum())
        kept &= ~rows.to_numpy(bool)
    if not kept.any():
        raise RplabError(f"{place} has no labelled flows, which a study needs.")
    return Dataset(table[kept].reset_index(drop=True), flows.files, dropped)
