"""Takes the columns of plain numbers out of a block of CSV, several times as fast as Arrow does.

It judges nothing. Arrow gets every column that has any other cell, if only an empty one, and the
whole block if a row is irregular. So a table is the same with this step and without it.
"""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from rplab.extract.kernels import kernel, step

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64] | NDArray[np.float64]

# What a column has shown so far. Each includes those before it.
_WHOLE, _DECIMAL, _OTHER, _UNWANTED = range(4)
_LF, _CR, _MINUS, _PLUS, _ZERO, _SMALL_E, _CAPITAL_E = b"\n\r-+0eE"
_ONE = np.uint64(1)  # An unsigned index spares Numba the test for a negative one.
_EXACT, _ROOM_FOR_A_DIGIT = 2**53, 10**17
_POWERS = np.array([float(10**n) for n in range(23)])  # A float holds no higher one exactly.
_SPLITTER = 2.0**27 + 1


def take_numbers(
    lines: bytes, marks: str, names: Sequence[str], wanted: Collection[str], text: Collection[str]
) -> tuple[dict[str, Numbers], Sequence[str], bytes]:
    """Return the wanted columns of numbers, and the header and the lines of a CSV of the others.

    `marks` are the separator and the decimal mark. The columns named in `text` are no numbers.
    """
    if marks[0] == marks[1] or b'"' in lines or not lines.endswith(b"\n"):
        return {}, names, lines
    data, (separator, point) = np.frombuffer(lines, np.uint8), marks.encode()
    rows = np.count_nonzero(data == _LF)
    if rows * max(len(names), 2) > len(data):  # Empty lines, for which no memory should be taken.
        return {}, names, lines
    kind_of = {name: _OTHER if name in text else _WHOLE for name in wanted}
    kinds = np.array([kind_of.get(name, _UNWANTED) for name in names], np.uint8)
    places = np.flatnonzero(kinds != _UNWANTED)
    values, starts = np.empty((len(places), rows)), np.empty((rows, len(places)), np.uint32)
    if not _scan(data, separator, point, kinds, values, starts):
        return {}, names, lines
    others, rest = np.flatnonzero(kinds[places] == _OTHER), np.empty(len(data) + rows, np.uint8)
    size = _gather(data, separator, starts, others, rest)
    numbers = {
        names[place]: column.astype(np.int64 if kinds[place] == _WHOLE else np.float64)
        for place, column in zip(places.tolist(), values, strict=True)
        if kinds[place] != _OTHER
    }
    # Each row ends with one more, empty cell. Its name is one that no header can hold.
    return numbers, [*(names[place] for place in places[others]), "\n"], rest[:size].tobytes()


def load() -> None:
    """Load the kernels. That may take the compiler, which can't be interrupted on a thread."""
    take_numbers(b"1,a\n", ",.", ["n", "t"], ["n", "t"], [])


@kernel
def _scan(
    data: Bytes,
    separator: int,
    point: int,
    kinds: Bytes,
    values: NDArray[np.float64],
    starts: NDArray[np.uint32],
) -> bool:
    """Fill in each wanted cell's start and value, or return False at an irregular row."""
    at = np.uint64(0)
    for row in range(len(starts)):
        slot, byte = np.uint64(0), separator
        for column, kind in enumerate(kinds):
            if byte != separator:
                return False
            start = at
            if kind < _OTHER:
                at, values[slot, row], found = _number(data, start, separator, point)
                if found > kind:
                    kinds[column] = found
            if kind != _UNWANTED:
                starts[row, slot] = start
                slot += _ONE
            while not _ends_cell(data[at], separator):
                at += _ONE
            byte, at = data[at], at + _ONE
        if byte == _CR:
            byte, at = data[at], at + _ONE
        if byte != _LF:
            return False
    return True


@kernel
def _gather(
    data: Bytes, separator: int, starts: NDArray[np.uint32], slots: NDArray[np.intp], out: Bytes
) -> int:
    """Copy some columns, and return the number of bytes."""
    size = np.uint64(0)
    for row in range(len(starts)):
        for slot in slots:
            at = np.uint64(starts[row, slot])
            while not _ends_cell(data[at], separator):
                out[size] = data[at]
                at, size = at + _ONE, size + _ONE
            out[size] = separator
            size += _ONE
        out[size] = _LF
        size += _ONE
    return int(size)


@step
def _ends_cell(byte: int, separator: int) -> bool:
    return byte == separator or (byte <= _CR and (byte == _LF or byte == _CR))  # noqa: SIM109


@step
def _digits(data: Bytes, start: np.uint64, number: int) -> tuple[np.uint64, int]:
    """Append digits to a number while it has room, and return where they end."""
    at = start
    while _ZERO <= data[at] <= _ZERO + 9 and number < _ROOM_FOR_A_DIGIT:
        at, number = at + _ONE, 10 * number + (data[at] - _ZERO)
    return at, number


@step
def _number(
    data: Bytes, start: np.uint64, separator: int, point: int
) -> tuple[np.uint64, float, int]:
    """Read as much as fits -12.5e-3. Return where that ends, its value and the cell's kind."""
    sign, power = 1.0, 0
    at, digits = _digits(data, start, 0)
    if at == start:
        if data[start] != _MINUS:
            return at, 0.0, _OTHER
        sign, (at, digits) = -1.0, _digits(data, start + _ONE, 0)
        if at == start + _ONE:
            return at, 0.0, _OTHER
    if _ends_cell(data[at], separator):
        return at, sign * digits, _WHOLE if digits <= _EXACT else _OTHER
    if data[at] == point:
        first = at + _ONE
        at, digits = _digits(data, first, digits)
        power = -int(np.int64(at - first))
    if data[at] in (_SMALL_E, _CAPITAL_E):
        mark = data[at + _ONE]
        first = at + _ONE + np.uint64(mark in (_MINUS, _PLUS))
        at, exponent = _digits(data, first, 0)
        if at == first:
            return at, 0.0, _OTHER
        power += -exponent if mark == _MINUS else exponent
    value = _nearest(digits, power) if _ends_cell(data[at], separator) else -1.0
    return at, sign * value, _DECIMAL if value >= 0 else _OTHER


@step
def _nearest(digits: int, power: int) -> float:
    """The float nearest to digits * 10**power, or -1 where that isn't certain."""
    if abs(power) >= len(_POWERS):
        return -1.0
    scale, rounded = float(_POWERS[abs(power)]), float(digits)
    if power > 0:
        return rounded * scale if digits <= _EXACT else -1.0
    quotient = rounded / scale
    if digits <= _EXACT:
        return quotient
    # The digits were rounded before the division. Dekker's exact product gives what is left over.
    (a, b), (c, d), product = _halves(quotient), _halves(scale), quotient * scale
    left = rounded - product - (a * c - product + a * d + b * c + b * d) + (digits - int(rounded))
    low, high = quotient + left / scale * (1 - 1e-12), quotient + left / scale * (1 + 1e-12)
    return low if low == high else -1.0


@step
def _halves(number: float) -> tuple[float, float]:
    """Two floats of 26 bits each that add up to it."""
    high = _SPLITTER * number - (_SPLITTER * number - number)
    return high, number - high
