"""Writing a report: the page, and its figures and tables as files for a paper."""

import base64
import re
import warnings
from pathlib import Path

import jinja2

from rplab import __version__
from rplab.experiments.report import style
from rplab.experiments.report.blocks import Figure, Report, Table
from rplab.outputs import atomic_file
from rplab.tables import write_table

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\n": " ",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "→": r"$\rightarrow$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "Δ": r"$\Delta$",
        "λ": r"$\lambda$",
    }
)


def write_report(report: Report, folder: Path) -> Path:
    """Write ``report.html``, ``figures/`` and ``tables/`` into an output folder of ours."""
    images = {}
    for section in report.sections:
        for block in section.blocks:
            if isinstance(block, Figure):
                images[block.name] = _write_figure(block, folder / "figures")
            elif isinstance(block, Table):
                write_table(block.data, folder / "tables" / f"{block.name}.csv", force=True)
                _write_text(latex(block), folder / "tables" / f"{block.name}.tex")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.tests["figure"] = lambda block: isinstance(block, Figure)
    page = templates.get_template("page.html")
    path = folder / "report.html"
    _write_text(page.render(report=report, images=images, version=__version__), path)
    return path


def latex(table: Table) -> str:
    """A ``table`` environment that needs the booktabs package."""
    header, rows = table.text()
    lines = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows)]
    alignment = "".join("r" if table.data[name].dtype.kind in "iuf" else "l" for name in header)
    # LaTeX numbers tables itself, and has its own opening quotation marks.
    caption = re.sub(r"^Table \w+\. ", "", table.caption).translate(_LATEX)
    caption = re.sub(r'"([^"]*)"', r"``\1''", caption)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{table.name}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            lines[0],
            r"\midrule",
            *lines[1:],
            r"\bottomrule",
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def _write_text(text: str, path: Path) -> None:
    with atomic_file(path, force=True) as staged:
        staged.write_text(text, encoding="utf-8")


def _write_figure(figure: Figure, folder: Path) -> str:
    """Save the figure, and return the PNG in base 64."""
    import matplotlib.figure

    with matplotlib.rc_context(style.SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # It is drawn as a box.
        canvas = matplotlib.figure.Figure(figsize=figure.size, layout="constrained")
        figure.draw(canvas)
        with atomic_file(folder / f"{figure.name}.png", force=True) as staged:
            canvas.savefig(staged, dpi=150)
            image = staged.read_bytes()
        canvas.set_layout_engine("none")
        with atomic_file(folder / f"{figure.name}.pdf", force=True) as staged:
            canvas.savefig(staged, metadata={"CreationDate": None})
    return base64.b64encode(image).decode()
