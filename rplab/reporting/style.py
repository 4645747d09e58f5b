"""The look of figures. Series differ in marker, dash or hatch too, so greyscale stays legible."""

from typing import Any

ONE_COLUMN, TWO_COLUMNS = 3.5, 7.16
"""The widths of a two-column paper, in inches, as IEEE has them."""
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#222222", "#cc79a7", "#d55e00", "#56b4e9", "#999999")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_LEGEND_KEY, _LEGEND_LETTER = 0.55, 0.062  # inches
_HATCHES = ("", "///", "...", "\\\\\\", "xxx", "---", "ooo")

SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # Or else every drawing measures all ticks, to find room for the title.
    "font.size": 9,
    "grid.color": "#dddddd",
    "hatch.linewidth": 0.6,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A "$" in a user's name stays a dollar sign.
    "axes.formatter.use_mathtext": False,
}


def line(index: int) -> dict[str, Any]:
    """Keywords for the ``index``-th series of ``Axes.plot``."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
    }


def bar(index: int) -> dict[str, Any]:
    """Keywords for the ``index``-th series of ``Axes.bar``."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "hatch": _HATCHES[index % len(_HATCHES)],
        "edgecolor": "white",
    }


def legend_above(figure: Any, axes: Any) -> None:
    """The legend of ``axes`` over the whole figure, in as many columns as fit."""
    handles, labels = axes.get_legend_handles_labels()
    entry = _LEGEND_KEY + _LEGEND_LETTER * max(map(len, labels))
    columns = max(1, min(len(labels), int(figure.get_figwidth() / entry)))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, fontsize=8)


def log_scale(axis: Any) -> None:
    """Make ``axes.xaxis`` or ``axes.yaxis`` logarithmic, with labels that need no mathtext."""
    from matplotlib.ticker import NullFormatter

    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
