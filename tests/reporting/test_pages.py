import math
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from rplab.reporting import (
    Figure,
    Report,
    Section,
    Table,
    mean_and_spread,
    read_results,
    write_report,
)
from rplab.reporting.dodag import separated
from rplab.reporting.page import latex

HOSTILE = r"=<script>alert(1)</script> $\input{x}$ 100%"


def test_users_text_stays_text_in_the_page_the_figure_and_the_tables(tmp_path):
    table = Table("t", HOSTILE, pd.DataFrame({"Name": [HOSTILE], "F1": [0.5]}))
    figure = Figure("f", HOSTILE, lambda canvas: canvas.subplots().set_title(HOSTILE), (3, 1))
    report = Report(HOSTILE, [HOSTILE], [Section(HOSTILE, [HOSTILE, table, figure])])
    page = write_report(report, tmp_path).read_text(encoding="utf-8")
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 9
    assert [link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:"]
    assert pd.read_csv(tmp_path / "tables/t.csv").Name[0] == "'" + HOSTILE
    assert r"\$\textbackslash{}input\{x\}\$ 100\%" in (tmp_path / "tables/t.tex").read_text()
    assert (tmp_path / "figures/f.pdf").read_bytes().startswith(b"%PDF")


def test_a_mean_and_its_spread_share_a_cell_and_missing_numbers_stay_empty():
    results = pd.DataFrame({"model": list("bbac"), "f1": [0.1, 0.3, 0.5, math.nan]})
    table = Table("t", "", mean_and_spread(results, ["model"], {"f1": "F1"}))
    assert table.text() == (["Model", "F1"], [["b", "0.200 ± 0.141"], ["a", "0.500"], ["c", ""]])


def test_a_wide_table_with_prose_and_hostile_text_compiles_within_the_line(tmp_path):
    pdflatex = shutil.which("pdflatex") or pytest.skip("needs pdflatex")
    numbers = {f"Δ column {n} (µs)": [0.5] for n in range(12)}
    prose = pd.DataFrame({"Name": [HOSTILE + " †"], "What it is": ["word " * 80]})
    tables = (Table("a", HOSTILE, pd.DataFrame(numbers)), Table("b", 'A "b".', prose))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        + "".join(latex(table, Report(HOSTILE, [], [])) for table in tables)
        + r"\end{document}",
        encoding="utf-8",
    )
    command = [pdflatex, "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout
    assert b"Overfull" not in log


@pytest.mark.parametrize(
    "text",
    [
        "model,f1\nNA,0.5\n007,\n",
        "\ufeffResults\r\n\r\nmodel;f1\r\nNA;0,5\r\n;\r\n007;\r\n;0,5\r\n",
    ],
)
def test_results_read_alike_after_a_spreadsheet_saved_them(tmp_path, text):
    (tmp_path / "results.csv").write_bytes(text.encode())
    table = read_results(tmp_path / "results.csv", text=["model"])
    assert table.model.tolist() == ["NA", "007"]
    assert table.f1.tolist() == pytest.approx([0.5, math.nan], nan_ok=True)


def test_overlapping_nodes_are_drawn_apart_and_others_stay():
    points = separated(np.array([[0.0, 0], [0, 0], [0, 0], [0.2, 0.1], [9, 9]]), 1.0)
    assert pdist(points).min() > 0.95
    assert points[-1] == pytest.approx([9, 9], abs=0.01)


def test_figures_are_set_right_even_where_they_are_text():
    cells = {"A": ["+1,200", "none"], "B": ["9.5% ± 1", ""], "C": ["none"] * 2, "D": ["v2", "3"]}
    assert "{tabular}{rrll}" in latex(Table("t", "", pd.DataFrame(cells)), Report("", [], []))
