"""Rendering figures as PNG and PDF, which takes most of a report's time."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from io import BytesIO
from pathlib import Path

from rplab import forks
from rplab.reporting import style
from rplab.reporting.blocks import Figure


def load_matplotlib() -> None:
    """Import what rendering needs, at a moment when other cores have work to do."""
    for module in ("figure", "style", "backends.backend_agg", "backends.backend_pdf"):
        import_module(f"matplotlib.{module}")


def write_figures(figures: Sequence[Figure], folder: Path) -> dict[str, bytes]:
    """Write each figure's files, and return its PNG by name."""
    if not figures:
        return {}
    narrow = [
        replace(one, name=f"{one.name}-1col", size=(style.ONE_COLUMN, one.column_height))
        for one in figures
        if one.column_height
    ]
    every, pngs = [*figures, *narrow], {}
    load_matplotlib()
    folder.mkdir(exist_ok=True)
    for figure, (png, pdf) in zip(every, forks.share_out(render, every), strict=True):
        (folder / f"{figure.name}.png").write_bytes(png)
        (folder / f"{figure.name}.pdf").write_bytes(pdf)
        pngs[figure.name] = png
    return pngs


def render(figure: Figure) -> tuple[bytes, bytes]:
    """The figure as PNG and as PDF."""
    import matplotlib.figure
    import matplotlib.style
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    # A user's own settings could send names through LaTeX.
    with matplotlib.style.context(["default", style.SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # It is drawn as a box.
        layout = ConstrainedLayoutEngine()
        canvas = matplotlib.figure.Figure(figure.size, dpi=150, layout=layout)
        FigureCanvasAgg(canvas)
        figure.draw(canvas)
        for axis in (axis for axes in canvas.axes for axis in (axes.xaxis, axes.yaxis)):
            if not axis.get_label_text():  # Placing even an empty label measures all ticks.
                axis.set_label_coords(0.5, 0.5)
        layout.execute(canvas)
        canvas.set_layout_engine(None)  # Otherwise each format is drawn twice.
        canvas.savefig(png := BytesIO(), format="png")
        with _plain_fonts():
            canvas.savefig(pdf := BytesIO(), format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()


@contextmanager
def _plain_fonts() -> Iterator[None]:
    """Embed fonts without their rules for placing glyphs, which a PDF has no use for.

    Trimming those to the glyphs in use takes a quarter of a figure's time.
    """
    from fontTools import subset

    usual = subset.Options
    unused = [*usual().drop_tables, "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    subset.Options = lambda **options: usual(**{"drop_tables": list(unused)} | options)
    try:
        yield
    finally:
        subset.Options = usual
