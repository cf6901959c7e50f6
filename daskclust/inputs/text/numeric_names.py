"""Tells a first line of names that are numbers, such as wavelengths or doses, from a row."""

import re
from typing import Any

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.text.block import Block, Line

FEWEST_ON_AN_AXIS, FEWEST_TO_COMPARE = 8, 5
CORNER = re.compile(
    r"(?i)((sample|file|gene|compound|cell|well)[ _.]?(names?|ids?)?s?|names?|ids?|labels?|class"
    r"|wavelengths?|wavenumbers?|m/z|nm|ppm|cm-1|country)( ?[(\[].*)?"
)


def has_corner(first: Line, block: Block, numeric: list[int]) -> bool:
    """Whether its first cell heads the rows' labels, as "Sample" or pandas' empty cell does."""
    if len(first.cells) != block.width or block.width < 2:
        return False
    labels = [row.cells[0] for row in block.rows if row.start > first.start]
    labels = [label for label in labels if label != first.cells[0]] or labels
    if first.cells[0] == "":
        are_labels = 0 not in numeric or all(map(str.isdigit, labels))
        are_distinct = len(set(first.cells)) == block.width and len(set(labels)) == len(labels)
        return are_labels and are_distinct and _is_odd(first, block, numeric)
    return bool(CORNER.fullmatch(first.cells[0])) and first.cells[0] not in labels


def holds_names(first: Line, block: Block, numeric: list[int], origin: str, is_asked: bool) -> bool:
    """It raises where that cannot be told."""
    cells, line, rows = _compared(first, block, numeric)
    if is_asked or not rows.size:
        return is_asked
    if len(set(cells)) < len(cells):
        if _may_be_repeated_names(cells, line, rows):
            raise _doubt(first, origin)
        return False
    if _is_axis(line, rows):
        steps = np.abs(np.diff(line))
        if steps.max() < 1.05 * steps.min() or _is_apart(line, rows):
            return True
    if _counts_columns(cells) and (rows % 1).any(axis=0).all():
        return True
    may_be_odd = len(cells) > 1 or cells == ["0"]
    if (
        _is_axis(line, rows)
        or _counts_columns(cells)
        or (may_be_odd and _is_odd(first, block, numeric))
    ):
        raise _doubt(first, origin)
    return False


def _doubt(first: Line, origin: str) -> InputError:
    return InputError(
        f"{origin}, line {first.start + 1} holds numbers that may be column names. "
        "Pass --header if they are, or --no-header if they are a row."
    )


def _may_be_repeated_names(cells: list[str], line: np.ndarray, rows: np.ndarray) -> bool:
    """Repeats mostly mark a row, such as 0,0,0. But pandas joins frames under 0,1,2,0."""
    is_unlike_rows = _is_apart(line, rows) or np.mean(rows % 1 > 0) > 0.4
    counts_on = (line[1:] == 0) | (line[1:] == line[:-1] + 1)
    if line[0] == 0 and counts_on.all() and all(map(str.isdigit, cells)):
        return bool(line.max() > 1 or (line.max() == 1 and is_unlike_rows))
    is_varied = len(set(cells)) > max(len(cells) / 2, 2)
    return is_varied and len(rows) >= FEWEST_TO_COMPARE and _is_apart(line, rows)


def _compared(
    first: Line, block: Block, numeric: list[int]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Its numbers as written and as values, and those of the other rows in the same columns."""
    numerals = block.numerals
    places = [at for at in numeric if at < len(first.cells) and numerals.is_number(first.cells[at])]
    cells, *others = ([row.cells[at] for at in places] for row in (first, *block.rows))
    others = [each for each in others if each != cells and numerals.are_numbers(each)]
    values = np.array([list(map(numerals.value, each)) for each in (cells, *others)])
    values = np.nan_to_num(values, posinf=1e100, neginf=-1e100)
    return cells, values[0], values[1:]


def _is_odd(first: Line, block: Block, numeric: list[int]) -> bool:
    """Far from the other rows, or whole numbers where those have fractions."""
    cells, line, rows = _compared(first, block, numeric)
    if len(rows) < FEWEST_TO_COMPARE or not cells:
        return first.cells[0] == ""
    is_whole = all(map(str.isdigit, cells)) and bool(((rows % 1 > 0).mean(axis=0) > 0.8).all())
    return is_whole or _is_apart(line, rows) or _counts_columns(cells)


def _counts_columns(cells: list[str]) -> bool:
    """As pandas names the columns of a plain matrix."""
    return len(cells) > 1 and cells == list(map(str, range(len(cells))))


def _is_axis(line: np.ndarray, rows: np.ndarray) -> bool:
    """It is long and ordered, unlike the rows or far from them."""
    if len(line) < FEWEST_ON_AN_AXIS or not _is_ordered(line):
        return False
    return _is_apart(line, rows) or _is_ordered(rows).mean() < 0.1


def _is_apart(line: np.ndarray, rows: np.ndarray) -> bool:
    low, high = rows.min(axis=0), rows.max(axis=0)
    return bool(np.mean((line < 3 * low - 2 * high) | (line > 3 * high - 2 * low)) > 0.5)


def _is_ordered(values: np.ndarray) -> Any:
    steps = np.diff(values)
    return (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)
