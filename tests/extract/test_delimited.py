import csv
import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.extract.delimited import find_layout, layout_of, read_batches, to_numbers


def rows_of(content):
    layout = layout_of(content, "table.csv")
    batches = read_batches(io.BytesIO(content), layout)
    return layout, [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize(
    "text",
    [
        "name,size\na,1.5\nb,2000\n",
        "\ufeffname;size\r\na;1,5\r\nb;2.000\r\n",
        "name;size\na;1,5\nb;2\u202f000\n",
        "sep=;\nname;size\na;1.5\nb;2000",
        "Results, week 1\t\n\n name \t size\n\t\na\t 1.5\n  \nb\t2,000\n\n",
        'Title,\n"name","size"\n"a","1,5"\nname,size\n"b","2 000"\n',
        "name|size\ra|15e-1\rb|+2000\r",
    ],
)
def test_files_as_people_save_them(text):
    layout, rows = rows_of(text.encode())
    assert layout.columns == ("name", "size")
    assert [name for name, _ in rows] == ["a", "b"]
    assert to_numbers(pa.array([size for _, size in rows]), layout).tolist() == [1.5, 2000]


@given(
    st.lists(st.tuples(st.text('ab,;" \né', max_size=6), st.floats(allow_nan=False)), max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, decimal):
    rows, file = [("first", 0.5), *rows], io.StringIO()
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(["text", "number", "more"])
    writer.writerows([text, repr(number).replace(".", decimal), 1] for text, number in rows)
    layout, found = rows_of(file.getvalue().encode())
    assert [row[0] for row in found] == [text.strip() for text, _ in rows]
    numbers = to_numbers(pa.array([row[1] for row in found]), layout)
    assert numbers.tolist() == [number for _, number in rows]


def test_cells_that_are_no_numbers():
    layout = layout_of(b"a;b\n0.5;1\n", "table.csv")
    cells = pa.array(["26.086.502.075.195.300", "1.586.461", "", "n/a", "1,5", "0.25"])
    assert np.isnan(to_numbers(cells, layout)).tolist() == [True] * 5 + [False]


def test_repeated_names_and_no_rows():
    layout, rows = rows_of(b"a,a,b\n")
    assert (layout.columns, rows) == (("a", "a.1", "b"), [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a;b\n1,234;2\n", "1,234 could be a decimal or a thousands mark"),
        (b"a,b\n1,2\n1,2\n1,2,3\n", "3 cells where the header has 2: '1,2,3'"),
        (b"1,2\n3,4\n", "no header row"),
        (b"\n\n", "is empty"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_files_are_refused(content, message):
    with pytest.raises(RplabError, match=message):
        rows_of(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(RplabError, match="doesn't exist"):
        find_layout(tmp_path / "missing.csv")


REFUSED_WHILE_READING_AHEAD = r"""
import io, time
from rplab.errors import RplabError
from rplab.extract import delimited

class Slow(io.BytesIO):
    def read(self, size):
        for _ in range(200 * (self.tell() > 2 * delimited.BATCH_BYTES)):
            time.sleep(0.001)
        return super().read(size)

text = b"a,b\n1,2\n1,2\n3\n" + b"1,2\n" * 2 * delimited.BATCH_BYTES
try:
    list(delimited.read_batches(Slow(text), delimited.layout_of(text, "file")))
except RplabError as error:
    print(error)
"""


def test_python_ends_cleanly_after_a_large_file_is_refused():
    command = [sys.executable, "-c", REFUSED_WHILE_READING_AHEAD]
    assert "a row has 1 cell" in subprocess.check_output(command, text=True, timeout=30)
