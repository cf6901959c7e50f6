"""Finds the line that names the columns of a block of numbers, and where its rows begin.

No line that could be a row is ever passed over without a word.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from daskclust.errors import InputError
from daskclust.inputs.text.block import Block, Line, cells_of, is_comment, is_like_names
from daskclust.inputs.text.numerals import MISSING, holds_numbers, is_measurement
from daskclust.inputs.text.numeric_names import CORNER, has_corner, holds_names

_UNIT = re.compile(
    r"[\[(].*[\])]|[-=_ ]+|.*[/°%µ^].*|\w{1,3}|(?i:a\.u\.|deg\w*|(count|second|minute|hour|day)s?)"
)


class Header(NamedTuple):
    names: list[str] | None
    first_line: int  # of the rows, counting from 0
    line: Line | None = None
    note: str = ""


def find_header(text: list[str], block: Block, is_there: bool | None, origin: str) -> Header:
    columns = zip(*(row.cells for row in block.body), strict=True)
    numeric = [at for at, cells in enumerate(columns) if holds_numbers(cells, block.numerals)]
    if not numeric:
        raise InputError(f"{origin} has no column of numbers.")
    first = next((row for row in block.rows if _is_clean(row, block, numeric)), block.rows[0])
    above = [line for line in block.lines if line.start < first.start]
    # A row with a stray word or with gaps is still a row, and must not pass for a title.
    while above and _is_like_a_row(above[-1], block, numeric):
        first = above.pop()
    note = f"Line {first.start + 1} holds the column names."
    in_numbers = Header(first.cells, first.stop, first, note)
    if is_there is False:
        is_row = above and len(above[-1].cells) == block.width
        return Header(None, (above[-1] if is_row else first).start)
    if has_corner(first, block, numeric):
        return in_numbers
    if header := _names_in_words(above, block, numeric, origin):
        _require_first_table(header, above, origin)
        return header
    if names := _names_in_one_line(text[: first.start], block, numeric):
        return Header(names, first.start)
    if holds_names(first, block, numeric, origin, is_asked=bool(is_there)):
        return in_numbers
    note = f"Line {above[-1].start + 1} is taken for a title, not for names." if above else ""
    return Header(None, first.start, note=note)


def _require_first_table(header: Header, above: list[Line], origin: str) -> None:
    """Rows under an earlier header of other columns must not pass for titles."""
    assert header.line
    titles = [line for line in above if line.start < header.line.start]
    for names, row in pairwise(titles):
        is_table = len(names.cells) == len(row.cells) and any(map(is_measurement, row.cells))
        has_names = not any(map(is_measurement, names.cells))
        if is_table and has_names and is_like_names(names.cells, header.line.cells):
            raise InputError(
                f"{origin}, line {header.line.start + 1}: the header changes here, from that in "
                f"line {names.start + 1}. Split the file, or leave out the rows above with "
                f"--skip-rows {header.line.start}."
            )


def _is_clean(line: Line, block: Block, numeric: list[int]) -> bool:
    cells, numerals = [line.cells[at] for at in numeric], block.numerals
    n_numbers = sum(map(numerals.is_number, cells))
    return 2 * n_numbers > len(cells) and not any(map(numerals.is_word, cells))


def _names(line: Line, numeric: list[int]) -> list[str]:
    """What it has above the numeric columns that is neither a value nor a gap."""
    cells = (line.cells[at] for at in numeric if at < len(line.cells))
    return [cell for cell in cells if cell not in MISSING and not is_measurement(cell)]


def _is_like_a_row(line: Line, block: Block, numeric: list[int]) -> bool:
    values = [line.cells[at] for at in numeric if at < len(line.cells) and line.cells[at]]
    n_names = len(_names(line, numeric))
    if len(line.cells) != block.width:
        # A row that has lost a cell still has its name.
        is_named = len(line.cells) == block.width - 1 and 0 not in numeric
        return bool(values) and not any(map(block.numerals.is_word, line.cells[is_named:]))
    return bool(values) and 2 * n_names <= len(values)


def _names_in_words(
    above: list[Line], block: Block, numeric: list[int], origin: str
) -> Header | None:
    """The nearest line that names most numeric columns. Whatever follows it is read as rows."""

    def can_name(line: Line) -> bool:
        if block.delimiter == " " and len(line.cells) > block.width:
            return False
        # R's header is one short, and so stands one column to the left.
        is_short = len(line.cells) < block.width
        places = [at - is_short for at in numeric if at >= is_short]
        is_long_enough = len(line.cells) >= max(block.filled_width - 1, min(block.width, 2))
        has_empty_corner = line.cells[0] == ""
        return is_long_enough and 2 * len(_names(line, places)) > len(places) - has_empty_corner

    for place in reversed(range(len(above))):
        line, before = above[place], above[place - 1]
        cells = _names(line, numeric)
        are_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
        # Under a line that only names groups of columns, short words are the names.
        is_named = place and can_name(before) and len(_names(before, numeric)) >= len(cells)
        if are_units and is_named and before.stop == line.start:
            header = _aligned(before, line.stop, block, numeric, origin)
            note = f"Line {line.start + 1} is taken for units. {header.note}".strip()
            return header._replace(note=note)
        if can_name(line) and cells:
            return _aligned(line, line.stop, block, numeric, origin)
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


def _names_in_one_line(text: list[str], block: Block, numeric: list[int]) -> list[str] | None:
    """In a comment, as NumPy and cpptraj write them, or aligned, with spaces inside them."""
    last = next((line for line in reversed(text) if line.strip()), "")
    bare = last.strip(" #%!/\r\n")
    readings = [cells_of(bare, block.delimiter)] if is_comment(last) else []
    # Outside a comment, a lone cell is a title.
    if block.delimiter == " " and (block.width > 1 or is_comment(last)):
        readings.append(re.split(r" {2,}|\t", bare))
    for names in readings:
        if len(names) == block.width and (
            any(block.numerals.is_word(names[at]) for at in numeric) or CORNER.fullmatch(names[0])
        ):
            return names
    return None
