"""A large table's numbers are read by a kernel. Python's `float` and Arrow are its oracles."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rplab.errors import RplabError
from rplab.extract.tables.digits import take_numbers
from rplab.extract.tables.reader import Table


def taken(cells):
    lines = "".join(f"{cell},x\n" for cell in cells).encode()
    return take_numbers(lines, ",.", ["number", "word"], ["number"], [])[0].get("number")


def test_every_number_is_the_nearest_float():
    rng = np.random.default_rng(0)
    floats = rng.uniform(1, 10, 20_000) * 10.0 ** rng.integers(-4, 9, 20_000)
    cells = [repr(number) for number in floats.tolist()]
    cells += [f"-{number:.17E}" for number in floats] + [f"{number:.3e}" for number in floats]
    assert taken(cells).tolist() == [float(cell) for cell in cells]


def test_whole_numbers_stay_integers():
    numbers = taken(["0", "-7", "007", str(2**53)])
    assert (numbers.dtype, numbers.tolist()) == (np.int64, [0, -7, 7, 2**53])


@pytest.mark.parametrize(
    "cell", ["", "-", "NaN", "0x1f", "1.2.3", "1e", "1e99", "1 ", "9007199254740993", "1" * 30]
)
def test_a_column_with_any_other_cell_is_left_to_arrow(cell):
    assert taken(["1", cell, "2.5"]) is None


def test_a_number_halfway_between_two_floats_is_left_to_arrow():
    assert taken(["4503599627370496.5"]) is None


def read(content, is_large, columns):
    table = Table("table.csv", content, lambda: iter([content]))
    table.is_large = is_large
    table.find_header(lambda cells: cells[0] == "a")
    try:
        rows = table.read(columns, text=["b"])
    except RplabError as error:
        return str(error)
    return rows.schema, repr(rows.to_pydict()), table.left_out


CELLS = st.one_of(
    st.integers(-(2**64), 2**64).map(str),
    st.floats().map(repr),
    st.text("0123456789.-+eE", max_size=5),
    st.sampled_from(["", " ", "Total", "0x1f", " é ", '"q"', "\r", "\n", "1;2", "2024-01-02"]),
)


@settings(deadline=None)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=4),
    st.sampled_from([",.", ";,", "\t."]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([None, ["c"], ["c", "b"]]),
)
@example([["5.", "-0", "1E+3"], ["Total", "", "1001"]], ";,", "\r\n", None)
def test_a_table_is_the_same_with_the_kernel_and_without(rows, marks, ending, columns):
    lines = [marks[0].join(row) + ending for row in [["a", "b", "c"], ["0.5", "x", "1"], *rows]]
    content = "".join(lines).replace(".", marks[1]).encode()
    assert read(content, True, columns) == read(content, False, columns)
