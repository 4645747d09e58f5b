"""Writing a report: the page, and its figures and tables as files for a paper."""

import base64
import re
from contextlib import AbstractContextManager
from pathlib import Path

import jinja2

from rplab import __version__
from rplab.outputs import added_to, atomic_folder
from rplab.reporting.blocks import Figure, Report, Table
from rplab.reporting.figures import write_figures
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
        "µ": r"$\mu$",
        "†": r"$\dagger$",
    }
)
_PROSE = 60
"""A column with a cell of more characters is set as paragraphs."""


def page_folder(source: Path, out: str | Path | None, force: bool) -> AbstractContextManager[Path]:
    """Stage the report of a run or a study, for ``out`` or for the ``source`` folder itself."""
    if out is not None and Path(out).resolve() != source.resolve():
        return atomic_folder(Path(out), "report", {"of": str(source.resolve())}, force)
    return added_to(source, "report", force)


def write_report(report: Report, folder: Path) -> Path:
    """Write ``report.html``, ``figures/`` and ``tables/`` into a folder that is being staged."""
    for table in report.blocks(Table):
        write_table(table.data, folder / "tables" / f"{table.name}.csv")
        (folder / "tables" / f"{table.name}.tex").write_text(latex(table, report), "utf-8")
    pngs = write_figures(report.blocks(Figure), folder / "figures")
    images = {name: base64.b64encode(png).decode() for name, png in pngs.items()}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.tests["figure"] = lambda block: isinstance(block, Figure)
    templates.tests["numeric"] = lambda name, table: table.is_numeric(name)
    page = templates.get_template("page.html")
    path = folder / "report.html"
    path.write_text(page.render(report=report, images=images, version=__version__), "utf-8")
    return path


def latex(table: Table, report: Report) -> str:
    """A ``table`` environment. One that is wider than the line shrinks to fit."""
    header, rows = table.text()
    lines = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows)]
    alignment = "".join(_alignment(table, name) for name in header)
    # LaTeX numbers tables itself, and has its own opening quotation marks.
    caption = re.sub(r"^Table \w+\. ", "", table.caption).translate(_LATEX)
    caption = re.sub(r'"([^"]*)"', r"``\1''", caption)
    # The title's initials keep the labels of several reports apart in one paper.
    initials = "".join(re.findall(r"\b[a-z]", report.title.lower()))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{initials}-{table.name}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            lines[0],
            r"\midrule",
            *lines[1:],
            r"\bottomrule",
            r"\end{tabular}}",
            "\\end{table}\n",
        ]
    )


def _alignment(table: Table, name: str) -> str:
    if table.is_numeric(name):
        return "r"
    return r"p{0.6\linewidth}" if table.data[name].astype(str).str.len().max() > _PROSE else "l"
