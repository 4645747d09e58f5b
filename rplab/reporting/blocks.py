"""What a report is made of. Every text is plain, and is escaped wherever it is written."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from rplab.display import html_table

if TYPE_CHECKING:
    import matplotlib.figure

SPREAD = " sd"
"""A column ``X sd`` holds the spread of column ``X``. Pages show both in one cell."""
_FIGURES = re.compile(r"(?:[-+−±%.,()\d ]|to)*|none|unknown")


@dataclass(frozen=True)
class Table:
    """A table, also saved as ``tables/<name>.csv`` and ``.tex``. Missing numbers stay empty."""

    name: str
    caption: str
    data: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)
    """A format specification by column, such as ``".1%"``. Floats default to ``".3f"``."""

    def text(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows as they are shown."""
        header = [name for name in self.data.columns if not name.endswith(SPREAD)]
        rows = self.data.to_dict("records")
        return header, [[self._cell(row, name) for name in header] for row in rows]

    def is_numeric(self, name: str) -> bool:
        """Whether a column holds numbers, or texts such as "1.5 ± 0.2", and so is set right."""
        column = self.data[name].dropna()
        if column.dtype.kind in "iuf":
            return True
        cells = list(map(str, column))
        return all(map(_FIGURES.fullmatch, cells)) and any(map(str.isdigit, "".join(cells)))

    def _cell(self, row: Mapping[str, object], name: str) -> str:
        value, spread = row[name], row.get(name + SPREAD)
        if pd.isna(value):
            return ""
        if isinstance(value, str):
            return value
        spec = self.formats.get(name, "z.3f" if isinstance(value, float) else "")
        text = format(value, spec)
        return text if pd.isna(spread) else f"{text} ± {format(spread, spec.replace('+', ''))}"


@dataclass(frozen=True)
class Figure:
    """A figure, also saved as ``figures/<name>.png`` and ``.pdf``.

    ``draw`` fills an empty Matplotlib figure of ``size`` inches, in the style of ``style.py``.
    """

    name: str
    caption: str
    draw: Callable[["matplotlib.figure.Figure"], None]
    size: tuple[float, float] = (8, 4)
    column_height: float | None = None
    """Its height when drawn one column wide as well, as ``<name>-1col``."""


Block = TypeVar("Block", Table, Figure)


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and figures."""

    heading: str
    blocks: Sequence[str | Table | Figure]


@dataclass(frozen=True)
class Report:
    """A page that opens with its findings in plain words."""

    title: str
    findings: Sequence[str]
    sections: Sequence[Section]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table's data, by the name of its file in `tables/`."""
        return {table.name: table.data for table in self.blocks(Table)}

    def main_table(self) -> Table | None:
        """The first table, which the terminal shows too."""
        return next(iter(self.blocks(Table)), None)

    def blocks(self, kind: type[Block]) -> list[Block]:
        """All tables, or all figures."""
        return [b for section in self.sections for b in section.blocks if isinstance(b, kind)]

    def _repr_html_(self) -> str:
        table = self.main_table()
        findings = "".join(f"<li>{escape(finding)}</li>" for finding in self.findings)
        shown = f"{html_table(*table.text())}<p>{escape(table.caption)}</p>" if table else ""
        return f"<h4>{escape(self.title)}</h4><ul>{findings}</ul>{shown}"


def mean_and_spread(
    results: pd.DataFrame, by: Sequence[str], columns: Mapping[str, str]
) -> pd.DataFrame:
    """Each column's mean and standard deviation within the groups ``by``, ready for a ``Table``.

    ``columns`` maps names in ``results`` to titles. Groups keep their order of first appearance.
    """
    groups = results.groupby(list(by), sort=False, observed=True)
    summary = {}
    for name, title in columns.items():
        summary[title] = groups[name].mean()
        summary[title + SPREAD] = groups[name].std()
    titles = {name: name.replace("_", " ").capitalize() for name in by}
    return pd.DataFrame(summary).reset_index().rename(columns=titles)
