"""Seeded, stratified splits that keep look-alike rows on one side."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int64]

#: Of training, validation and test rows.
SHARES = (0.6, 0.2, 0.2)


def twin_groups(features: ArrayLike) -> Indices:
    """Number the rows so that those with identical features share a number."""
    return twin_groups_in([features])


def twin_groups_in(pieces: Iterable[ArrayLike]) -> Indices:
    """The `twin_groups` of rows that come a piece at a time."""
    tables = (pd.DataFrame(np.asarray(piece)) for piece in pieces)
    return _codes(pd.concat(pd.util.hash_pandas_object(table, index=False) for table in tables))


def split_rows(
    strata: ArrayLike,
    shares: Sequence[float] = SHARES,
    seed: int = 0,
    groups: ArrayLike | None = None,
) -> list[Indices]:
    """Divide the rows into parts of the given shares, each stratum on its own.

    Rows of one group stay together, and count under the stratum of the group's first row. Returns
    the sorted row numbers of each part.
    """
    stratum_of_row = _codes(strata)
    group_of_row = np.arange(len(stratum_of_row)) if groups is None else _codes(groups)
    _, first_rows, sizes = np.unique(group_of_row, return_index=True, return_counts=True)
    stratum_of_group = stratum_of_row[first_rows]
    edges = np.cumsum(shares)[:-1] / np.sum(shares)
    random = np.random.default_rng(seed)
    part_of_group = np.empty(len(sizes), dtype=np.int64)
    for stratum in np.unique(stratum_of_group):
        members = random.permutation(np.flatnonzero(stratum_of_group == stratum))
        ends = np.cumsum(sizes[members])
        middles = (ends - sizes[members] / 2) / ends[-1]
        part_of_group[members] = np.searchsorted(edges, middles)
    part_of_row = part_of_group[group_of_row]
    return [np.flatnonzero(part_of_row == part) for part in range(len(shares))]


def draw_rows(strata: ArrayLike, count: int, seed: int = 0) -> Indices:
    """Draw `count` rows (all, if there are fewer), each stratum in proportion. Sorted."""
    stratum_of_row = _codes(strata)
    sizes = np.bincount(stratum_of_row)
    count = min(count, len(stratum_of_row))
    quotas, remainders = np.divmod(sizes * count, max(len(stratum_of_row), 1))
    quotas[np.argsort(-remainders, kind="stable")[: count - quotas.sum()]] += 1
    random = np.random.default_rng(seed)
    drawn = np.zeros(len(stratum_of_row), dtype=bool)
    for stratum, quota in enumerate(quotas):
        drawn[random.choice(np.flatnonzero(stratum_of_row == stratum), quota, replace=False)] = True
    return np.flatnonzero(drawn)


def _codes(values: ArrayLike) -> Indices:
    """Number the distinct values from 0, in order of first appearance."""
    series = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))
    return np.asarray(pd.factorize(series, use_na_sentinel=False)[0], dtype=np.int64)
