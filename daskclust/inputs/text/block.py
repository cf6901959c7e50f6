"""Finds the block of numbers among the first lines of a text, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from daskclust.errors import InputError
from daskclust.inputs.options import Reading
from daskclust.inputs.table import require_width
from daskclust.inputs.text.numerals import (
    MISSING,
    Numerals,
    fitting_numerals,
    is_measurement,
    require_unambiguous,
)

COMMENT_MARKS = ("#", "@", "%", "!", "//")
DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_LATER_NUMBER = re.compile(r'(^|[,;|\s])"?[-+.]?\d')
_MARKED_ROW = re.compile(r' *([#@%!]|//)(.*[,;|\t] *|\w+ +)"?[-+.]?\d')
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?]|###+[,;\t]\S*\d)")


class Line(NamedTuple):
    start: int  # counting from 0
    stop: int
    cells: list[str]


class Block(NamedTuple):
    delimiter: str
    styles: list[Numerals]  # that fit its numbers equally well
    lines: list[Line]  # all but comments and blank ones
    rows: list[Line]  # those of its width that hold a number

    @property
    def numerals(self) -> Numerals:
        return self.styles[0]

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    @property
    def filled_width(self) -> int:
        """Without the empty cells that delimiters at the end of each line make."""
        return next(
            n for n in range(self.width, 0, -1) if any(row.cells[n - 1] for row in self.rows)
        )

    @property
    def body(self) -> list[Line]:
        """Rows that are sure not to be titles."""
        return self.rows[len(self.rows) // 2 :]


def split(lines: Sequence[str], delimiter: str) -> list[Line]:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader, result = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), []
    start = 0
    for cells in reader:
        result.append(Line(start, reader.line_num, [cell.strip() for cell in cells]))
        start = reader.line_num
    return result


def cells_of(line: str, delimiter: str) -> list[str]:
    return split([line], delimiter)[0].cells


def is_comment(line: str) -> bool:
    """A row may begin with an error from a spreadsheet, such as #N/A."""
    line = line.lstrip(" ")
    return line.startswith(COMMENT_MARKS) and not _SPREADSHEET_ERROR.match(line)


def is_like_names(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a line holds at least half of these names, as a header does after a change."""
    shared = {cell for cell in set(cells) & set(names) if cell and not is_measurement(cell)}
    return len(shared) > 0 and 2 * len(shared) >= min(len(cells), len(names))


def find_block(
    lines: list[str], reading: Reading, origin: str, marked_rows: Collection[int]
) -> Block:
    """`marked_rows` are lines that begin with a comment mark, but are known to be rows."""
    delimiters = [DELIMITERS[reading.delimiter]] if reading.delimiter else DELIMITERS.values()
    kept = {*marked_rows, *_rows_that_are_all_marked(lines)}
    lines = ["\n" if is_comment(line) and at not in kept else line for at, line in enumerate(lines)]
    tried = [each for each in delimiters if reading.delimiter or _may_divide(lines, each)]
    blocks = [block for each in tried if (block := _block(lines, each, reading.decimal))]
    if not blocks:
        raise InputError(
            f"{origin} holds no rows of numbers in its first {len(lines):,} lines. For molecules, "
            "use --smiles COLUMN."
        )
    best = max(blocks, key=_merit)
    if best.delimiter == "," and not reading.delimiter and _could_be_decimals(best, reading):
        by_spaces = next(block for block in blocks if block.delimiter == " ")
        best = _two_columns_or_one(best, by_spaces, reading, origin)
    require_width(best.width, origin)
    columns = list(zip(*(row.cells for row in best.rows), strict=True))
    require_unambiguous(best.styles, columns, best.delimiter, origin)
    return best


def _may_divide(lines: list[str], delimiter: str) -> bool:
    """Spaces also stand for tabs, and for no delimiter where a line is one number."""
    text = "".join(lines)
    if delimiter in text or delimiter != " ":
        return delimiter in text
    return "\t" in text or any(is_measurement(line.strip().strip('"')) for line in lines)


def _rows_that_are_all_marked(lines: list[str]) -> list[int]:
    """Those of a table that names each row as in "#1" or "% FBS 5", and so ends in such lines."""
    filled = [line for line in lines if line.strip()]
    if len(filled) < 2 or not all(map(_MARKED_ROW.match, filled[-2:])):
        return []
    if sum(not is_comment(line) and bool(_LATER_NUMBER.search(line)) for line in filled) > 1:
        return []
    return [at for at, line in enumerate(lines) if _MARKED_ROW.match(line)]


def _block(text: list[str], delimiter: str, decimal: str | None) -> Block | None:
    try:
        lines = [line for line in split(text, delimiter) if any(line.cells)]
    except csv.Error:  # a long line that this delimiter does not divide
        return None
    styles = fitting_numerals([cell for line in lines for cell in line.cells], decimal)
    rows = [line for line in lines if any(map(styles[0].is_number, line.cells))]
    if not rows:
        return None
    width = Counter(len(row.cells) for row in rows[len(rows) // 3 :]).most_common(1)[0][0]
    rows = [row for row in rows if len(row.cells) == width]
    # Titles have no say in how the numbers are written.
    styles = fitting_numerals([cell for row in rows for cell in row.cells], decimal)
    return Block(delimiter, styles, lines, rows)


def _merit(block: Block) -> tuple[bool, bool, bool, float]:
    """Text often holds commas and spaces, so the rarer delimiters need fewer numbers to win."""
    later = block.lines[len(block.lines) // 2 :]
    regular = [line for line in later if len(line.cells) == block.width]
    cells = [cell for line in regular for cell in line.cells if cell not in MISSING]
    share = sum(map(block.numerals.is_number, cells)) / max(len(cells), 1)
    is_rare = block.width > 1 and block.delimiter not in ", "
    return 2 * len(regular) >= len(later) and share > 0, share == 1, is_rare, share


def _could_be_decimals(block: Block, reading: Reading) -> bool:
    is_number = Numerals(",").is_number
    fitting = sum(is_number(",".join(row.cells)) for row in block.body)
    return block.width == 2 and reading.decimal != "." and fitting > 0.9 * len(block.body)


def _two_columns_or_one(two: Block, one: Block, reading: Reading, origin: str) -> Block:
    above = [line for line in two.lines if line.start < min(two.rows[0].start, one.rows[0].start)]
    if reading.decimal or (above and len(above[-1].cells) == 1 and one.width == 1):
        return one
    if above or one.width > 1:
        return two
    raise InputError(
        f"{origin}: {','.join(two.body[0].cells)} may be two columns, or one with a decimal comma. "
        "Pass --delimiter , for two or --decimal , for one."
    )
