"""The `label` and `attack` of each flow, from whichever columns its layout keeps them in."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa

from rplab.extract.flows.columns import Columns
from rplab.extract.flows.layouts import Layout
from rplab.extract.flows.schema import BENIGN, class_name
from rplab.extract.tables.cells import distinct

#: What the corrected CIC release's "- Attempted" flows (an attack that sent no payload) count as.
Attempted = Literal["benign", "attack"]

_UNNAMED_ATTACK = "attack"


def read_classes(columns: Columns, layout: Layout, attempted: Attempted) -> dict[str, Any]:
    """Return the two columns. Both are missing where a row has no label."""
    codes, spellings = distinct(columns.text(layout.class_key))
    names = np.array([*map(class_name, spellings), BENIGN, _UNNAMED_ATTACK], dtype=object)
    benign, unnamed = len(spellings), len(spellings) + 1
    only_tried = np.array([name.endswith("-attempted") for name in names], dtype=bool)
    columns.count(f"attempted attacks counted as {attempted}", only_tried[codes])
    if attempted == "benign":
        names[only_tried] = BENIGN
    label = np.where(names == "", np.nan, names != BENIGN)[codes]
    if layout.flag_key and columns.find(layout.flag_key):
        flag = np.where(only_tried[codes], label, columns.numbers(layout.flag_key))
        flagged = ~np.isnan(flag)
        if (unknown := flagged & (flag != 0) & (flag != 1)).any():
            raise columns.refusal(
                layout.flag_key, int(unknown.argmax()), "which is neither 0 nor 1."
            )
        columns.count("classes overruled by the 0/1 label", flag == 1 - label)
        codes = np.where(flag == 0, benign, np.where((flag == 1) & (label != 1), unnamed, codes))
        label = np.where(flagged, flag, label)
    attack = pa.array([name or None for name in names], pa.string()).take(codes)
    return {"label": label, "attack": attack}
