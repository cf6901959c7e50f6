"""Finds the line that names the columns of a block of numbers, and where its rows begin."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.text.block import Block, Line, cells_of, is_comment
from daskclust.inputs.text.numerals import MISSING, Numerals

_UNIT = re.compile(r"[\[(].*[\])]|[-%1]|°?\w{0,3}(/\w+|\^?-\d)?|a\.u\.|counts")
FEWEST_ON_AN_AXIS = 8


class Header(NamedTuple):
    names: list[str] | None
    first_line: int  # of the rows, counting from 0
    line: Line | None = None
    note: str = ""


def holds_numbers(cells: Sequence[str], numerals: Numerals) -> bool:
    """If so, any words among them are mistakes, however many."""
    numbers = [cell for cell in cells if numerals.is_number(cell)]
    words = [cell for cell in cells if numerals.is_word(cell)]
    return bool(numbers) and (
        len(set(words)) <= len(set(numbers)) or len(words) <= 2 * len(numbers)
    )


def find_header(text: list[str], block: Block, is_there: bool | None, origin: str) -> Header:
    numerals = block.numerals
    columns = zip(*(row.cells for row in block.body), strict=True)
    numeric = [at for at, cells in enumerate(columns) if holds_numbers(cells, numerals)]
    if not numeric:
        raise InputError(f"{origin} has no column of numbers.")
    first = next((row for row in block.rows if _is_clean(row, numeric, numerals)), block.rows[0])
    above = [line for line in block.lines if line.start < first.start]
    # A row with a stray word or with gaps is still a row, and must not pass for a title.
    while above and _is_like_a_row(above[-1], block, numeric):
        first = above.pop()
    if is_there is not False:
        if named := _names_in_words(above, block, numeric):
            return _aligned(*named, block, numeric, origin)
        if names := _names_in_comment(text[: first.start], block):
            return Header(names, first.start)
        if is_there or _is_an_axis(first, block, numeric, origin):
            return Header(
                first.cells, first.stop, first, f"Line {first.start + 1} holds the column names."
            )
    elif above and len(above[-1].cells) == block.width:
        first = above[-1]
    note = f"Line {above[-1].start + 1} is taken for a title, not for names." if above else ""
    return Header(None, first.start, note=note)


def _is_clean(line: Line, numeric: list[int], numerals: Numerals) -> bool:
    cells = [line.cells[at] for at in numeric]
    return not any(map(numerals.is_word, cells)) and 2 * sum(map(numerals.is_number, cells)) > len(
        cells
    )


def _is_like_a_row(line: Line, block: Block, numeric: list[int]) -> bool:
    cells = [line.cells[at] for at in numeric if at < len(line.cells)]
    numbers, words = (
        sum(map(test, cells)) for test in (block.numerals.is_number, block.numerals.is_word)
    )
    if len(line.cells) != block.width:
        return numbers > 0 and not any(map(block.numerals.is_word, line.cells))
    return numbers >= max(words, 1) or (
        words == 0 and any(cell in MISSING and cell for cell in cells)
    )


def _names_in_words(above: list[Line], block: Block, numeric: list[int]) -> tuple[Line, int] | None:
    """The line with the most names, and where the rows begin."""

    def count(line: Line) -> int:
        names = {cell for cell in line.cells if cell}
        fits = max(block.filled_width - 1, min(block.width, 2)) <= len(line.cells)
        if block.delimiter == " " and len(line.cells) > block.width:
            return 0
        is_named = any(map(block.numerals.is_word, names)) and 2 * len(names) > len(numeric)
        return len(names) if fits and is_named else 0

    # Rows of nothing but gaps may stand between the names and the first number.
    for place in reversed(range(len(above))):
        line = above[place]
        is_units = all(_UNIT.fullmatch(cell) for cell in line.cells)
        if (
            place
            and is_units
            and above[place - 1].stop == line.start
            and count(above[place - 1]) >= max(count(line), 1)
        ):
            return above[place - 1], line.stop
        if count(line):
            return line, line.stop
    return None


def _aligned(line: Line, first_line: int, block: Block, numeric: list[int], origin: str) -> Header:
    names, width = list(line.cells), block.width
    while names and not names[-1]:
        names.pop()
    if len(names) <= width and (len(line.cells) >= width or len(names) >= block.filled_width):
        return Header(_padded(names, width), first_line, line)
    labels = [row.cells[0] for row in block.rows if row.start >= first_line]
    are_row_names = 0 not in numeric or all(map(str.isdigit, labels))
    if len(names) == block.filled_width - 1 and are_row_names and len(set(labels)) == len(labels):
        note = (
            f"The header has {len(names)} names for {len(names) + 1} columns. As in R, the first "
            f"column is taken for row names, and {names[-1]!r} is the last column."
        )
        return Header(_padded(["", *names], width), first_line, line, note)
    raise InputError(
        f"{origin}, line {line.start + 1} has {len(names)} names, but the rows have {width} cells. "
        f"Correct it, or read the file without names: --skip-rows {first_line} --no-header."
    )


def _padded(names: list[str], width: int) -> list[str]:
    return names + [""] * (width - len(names))


def _names_in_comment(text: list[str], block: Block) -> list[str] | None:
    """As NumPy and cpptraj write them."""
    last = next((line for line in reversed(text) if line.strip()), "")
    if not is_comment(last) or last.lstrip().startswith(("@", "#!")):
        return None
    names = cells_of(last.lstrip(" #%!/"), block.delimiter)
    return names if len(names) == block.width and any(map(block.numerals.is_word, names)) else None


def _is_an_axis(first: Line, block: Block, numeric: list[int], origin: str) -> bool:
    """Whether a first line of numbers holds names, such as wavelengths or 0, 1, 2."""
    is_number, value = block.numerals.is_number, block.numerals.value
    places = [at for at in numeric if at < len(first.cells) and is_number(first.cells[at])]
    others = [row.cells for row in block.rows if row.start > first.start]
    others = [cells for cells in others if all(is_number(cells[at]) for at in places)]
    if len(places) < 2 or not others:
        return False
    axis = np.array([value(first.cells[at]) for at in places])
    if not _is_ordered(axis):
        return False
    rows = np.array([[value(cells[at]) for at in places] for cells in others])
    steps, (low, high) = np.abs(np.diff(axis)), (rows.min(), rows.max())
    is_even, is_long = steps.max() < 1.05 * steps.min(), len(axis) >= FEWEST_ON_AN_AXIS
    is_apart = bool(np.mean((axis < 2 * low - high) | (axis > 2 * high - low)) > 0.5)
    is_unusual = is_apart or _is_ordered(rows).mean() < 0.1
    counts = [first.cells[at] for at in places] == [
        *map(str, range(int(axis[0]), int(axis[0]) + len(axis)))
    ] and axis[0] in (0, 1)
    if is_long and is_unusual and (is_even or is_apart):
        return True
    if counts and (rows % 1).any(axis=0).all() and (axis[0] == 0 or len(axis) > 2):
        return True
    if (counts and axis[0] == 0) or (is_long and is_unusual) or (is_apart and len(axis) > 2):
        raise InputError(
            f"{origin}, line {first.start + 1} holds numbers that may be column names. "
            "Pass --header if they are, or --no-header if they are a row."
        )
    return False


def _is_ordered(values: np.ndarray) -> Any:
    steps = np.diff(values)
    return (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)
